"""The sources that a methods paragraph cites."""

REFERENCES = {
    "Abraham 2022": "Abraham IT (2022). On geometric & topological methods for analysis of biophysical time series "
    "data. Dissertation, University of Illinois Urbana-Champaign.",
    "Baryshnikov and Schlafly 2016": "Baryshnikov Y, Schlafly E (2016). Cyclicity in multivariate time series and "
    "applications to functional MRI data. IEEE Conference on Decision and Control.",
    "Dimitriadis et al. 2023": "Dimitriadis SI, Routley B, Linden DEJ, Singh KD (2023). Multiplexity of human brain "
    "oscillations as a personal brain signature.",
    "Sakoe and Chiba 1978": "Sakoe H, Chiba S (1978). Dynamic programming algorithm optimization for spoken word "
    "recognition. IEEE Transactions on Acoustics, Speech, and Signal Processing 26.",
    "Shahsavarani et al. 2020": "Shahsavarani S, Abraham IT, Zimmerman BJ, Baryshnikov YM, Husain FT (2020). Comparing "
    "cyclicity analysis with pre-established functional connectivity methods to identify individuals and subject "
    "groups using resting state fMRI. Frontiers in Computational Neuroscience 13.",
    "Varoquaux et al. 2010": "Varoquaux G, Baronnet F, Kleinschmidt A, Fillard P, Thirion B (2010). Detection of brain "
    "functional-connectivity difference in post-stroke patients using group-level covariance modeling. MICCAI.",
    "Winkler et al. 2014": "Winkler AM, Ridgway GR, Webster MA, Smith SM, Nichols TE (2014). Permutation inference for "
    "the general linear model. NeuroImage 92.",
    "Zimmerman et al. 2019": "Zimmerman BJ, Abraham I, Schmidt SA, Baryshnikov Y, Husain FT (2019). Dissociating "
    "tinnitus patients from healthy controls using resting-state cyclicity analysis and clustering. Network "
    "Neuroscience 3.",
}
_KINDS = {
    "Abraham 2022": "area_dynamics dominant_channels cyclic_order embedding ramps synergies separability",
    "Baryshnikov and Schlafly 2016": "lead_matrix spectrum",
    "Dimitriadis et al. 2023": "coupling_modes hmm hmm_fingerprint",
    "Sakoe and Chiba 1978": "dtw",
    "Shahsavarani et al. 2020": "lagged_correlation dtw fingerprint classify",
    "Varoquaux et al. 2010": "tangent",
    "Winkler et al. 2014": "group_difference",
    "Zimmerman et al. 2019": "lead_matrix cyclic_order wilks leader_graph loadings classify",
}


def cited(kind: str) -> list[str]:
    """List the sources of a kind of step. Another package's step has none."""
    return [source for source, kinds in _KINDS.items() if kind in kinds.split()]

"""Every step, on a small and a large cohort, by every route."""

from dataclasses import replace

from cohorts import eeg, emg, fmri, postures, symbols
from routes import Case, compare_all

import cyclicdask as cd
from cyclicdask.jobs.catalogue import kinds

SMALL, LARGE = (fmri, 26, 37, 211), (fmri, 402, 101, 853)
GROUPS = [(fmri, 94, 37, 61), (fmri, 602, 83, 61)]
LEAD, HMM = cd.LeadMatrix(), {"symbols": 7, "iterations": 20, "tolerance": 0, "restarts": 1}


def _scans(title, step, peers, large=LARGE, small=SMALL):
    return Case(title, step if isinstance(step, list) else [step], peers, [small, large])


def _groups(title, step, peers, large=(fmri, 2402, 83, 61), earlier=(LEAD,), variable="matrix"):
    return Case(title, [step], peers, [GROUPS[0], large], earlier, variable)


CASES = [
    _scans("`preprocess`", cd.Preprocess(band=(0.008, 0.08)), {"SciPy": "scipy_preprocess"}),
    _scans("`lead_matrix`", LEAD, {"cyclicityanalysis": "cyclicityanalysis_lead"}),
    _scans(
        "`lead_matrix` of EEG",
        LEAD,
        {"cyclicityanalysis": "cyclicityanalysis_lead"},
        (eeg, 4, 61, 150_001),
        (eeg, 4, 21, 15_001),
    ),
    Case(
        "`spectrum`",
        [cd.Spectrum()],
        {"cyclicityanalysis": "cyclicityanalysis_spectrum"},
        [SMALL, (fmri, 602, 101, 211)],
        (LEAD,),
    ),
    _scans("`area_dynamics`, slope", cd.AreaDynamics(), {"NumPy": "numpy_slope_events"}, (fmri, 6, 101, 853)),
    _scans(
        "`area_dynamics`, persistence",
        cd.AreaDynamics(method="persistence"),
        {"gudhi": "gudhi_events"},
        (fmri, 26, 101, 853),
    ),
    _scans(
        "`cyclicity_test`",
        cd.CyclicityTest(),
        {"NumPy": "numpy_cyclicity_test"},
        (fmri, 6, 101, 853),
        (fmri, 6, 37, 211),
    ),
    _scans(
        "`signature`", cd.Signature(), {"pysiglib": "pysiglib_signature"}, (fmri, 202, 43, 853), (fmri, 26, 11, 211)
    ),
    _scans("`winding_number`", cd.WindingNumber(), {"NumPy": "numpy_winding"}, (fmri, 102, 101, 853)),
    _scans("`correlation`", cd.Correlation(), {"`numpy.corrcoef`": "numpy_correlation"}),
    _scans("`correlation`, partial", cd.Correlation(partial=True), {"nilearn": "nilearn_partial"}),
    _scans("`tangent`", cd.Tangent(), {"nilearn": "nilearn_tangent"}, (fmri, 202, 101, 853)),
    _scans("`lagged_correlation`", cd.LaggedCorrelation(max_lag=10), {"NumPy": "numpy_lags"}),
    _scans(
        "`dtw`",
        cd.Dtw(),
        {"tslearn": "tslearn_dtw", "dtaidistance": "dtaidistance_dtw"},
        (fmri, 2, 53, 611),
        (fmri, 6, 37, 211),
    ),
    _scans(
        "`windows` and lead matrices",
        [cd.Windows(length=90), LEAD],
        {"cyclicityanalysis": "cyclicityanalysis_windows"},
        (fmri, 202, 53, 853),
    ),
    _scans(
        "`epochs` and lead matrices",
        [cd.Epochs(), LEAD],
        {"cyclicityanalysis": "cyclicityanalysis_epochs"},
        (fmri, 202, 53, 853),
    ),
    _scans(
        "`embedding`, eigenmap",
        cd.Embedding(neighbors=15),
        {"scikit-learn": "sklearn_eigenmap"},
        (postures, 4, 27, 7001),
        (postures, 6, 13, 701),
    ),
    _scans(
        "`embedding`, diffusion map",
        cd.Embedding(method="diffusion_map", neighbors=15),
        {"pydiffmap": "pydiffmap_map"},
        (postures, 6, 27, 7001),
        (postures, 6, 13, 701),
    ),
    _scans("`ramps`", cd.Ramps(), {"SciPy": "scipy_ramps"}, (emg, 14, 14, 11), (emg, 2, 5, 3)),
    Case(
        "`synergies`",
        [cd.Synergies()],
        {"scikit-learn": "sklearn_synergies"},
        [(postures, 6, 13, 701), (postures, 42, 27, 3001)],
        (cd.Embedding(),),
        "coordinates",
    ),
    _scans(
        "`complexity`", cd.Complexity(window=2), {"pybdm": "pybdm_complexity"}, (eeg, 2, 31, 75_001), (eeg, 2, 21, 7501)
    ),
    _scans(
        "`coupling_modes`", cd.CouplingModes(), {"NumPy": "numpy_coupling"}, (eeg, 2, 21, 30_001), (eeg, 2, 7, 7501)
    ),
    _scans("`hmm`", cd.Hmm(**HMM), {"hmmlearn": "hmmlearn_paths"}, (symbols, 26, 61, 1201), (symbols, 6, 21, 211)),
    _groups(
        "`dominant_channels`",
        cd.DominantChannels(),
        {"SciPy": "scipy_dominant"},
        earlier=(LEAD, cd.Spectrum()),
        variable="vector",
    ),
    _groups(
        "`cyclic_order`",
        cd.CyclicOrder(),
        {"NumPy": "numpy_cyclic_order"},
        earlier=(LEAD, cd.Spectrum()),
        variable="vector",
    ),
    _groups("`fingerprint`", cd.Fingerprint(), {"scikit-learn": "sklearn_fingerprint"}),
    _groups(
        "`robustness`",
        cd.Robustness(parameter="closure"),
        {"SciPy": "scipy_robustness"},
        earlier=(cd.LeadMatrix(sweep={"closure": ["chord", "end_match"]}),),
    ),
    _groups(
        "`group_difference`", cd.GroupDifference(group="group"), {"`permuted_ols`": "nilearn_permutations"}, GROUPS[1]
    ),
    _groups(
        "`group_difference`, pooled",
        cd.GroupDifference(group="group", variance="pooled"),
        {"`permuted_ols`": "nilearn_permutations"},
        GROUPS[1],
    ),
    _groups("`classify`, PCA and SVM", cd.Classify(target="group"), {"scikit-learn": "sklearn_pca_svm"}, GROUPS[1]),
    _groups(
        "`classify`, Wilks and LDA",
        cd.Classify(target="group", model="lda", reduce="wilks"),
        {"scikit-learn": "sklearn_wilks_lda"},
        GROUPS[1],
    ),
    _groups("`wilks`", cd.Wilks(group="group"), {"scikit-learn": "sklearn_wilks"}, GROUPS[1]),
    _groups("`leader_graph`", cd.LeaderGraph(group="group"), {"networkx": "networkx_layers"}),
    _groups("`loadings`", cd.Loadings(group="group"), {"scikit-learn": "sklearn_loadings"}),
    _groups("`cohort_embedding`", cd.CohortEmbedding(neighbors=15), {"scikit-learn": "sklearn_cohort_eigenmap"}),
    _scans(
        "`demographics`",
        cd.Demographics(group="group", variables=["sex", "age"]),
        {"pandas": "pandas_demographics"},
        (fmri, 2402, 5, 61),
        GROUPS[0],
    ),
    Case(
        "`separability`",
        [cd.Separability()],
        {"scikit-learn": "sklearn_separability"},
        [(postures, 10, 13, 701), (postures, 70, 27, 3001)],
        (cd.Preprocess(detrend=False, scale="none"),),
        "series",
    ),
    _scans(
        "`hmm_fingerprint`",
        cd.HmmFingerprint(**HMM),
        {"hmmlearn": "hmmlearn_fingerprint"},
        (symbols, 42, 21, 601),
        (symbols, 10, 7, 211),
    ),
]


SHARED = {
    "correlation": r"np\.matmul", "fingerprint": r"np\.matmul", "loadings": r"np\.matmul|linalg.*\.eigh",
    "tangent": r"np\.matmul|linalg.*\.eigh", "separability": r"^sklearn\.", "classify": r"^sklearn\.",
    "demographics": r"^scipy\.",
}  # fmt: skip
"""By kind, the library calls that the peer makes too."""


def run(folder, *wanted):
    assert {step.kind for case in CASES for step in case.steps} == set(kinds())
    compare_all([replace(case, shared=SHARED.get(case.steps[0].kind, "")) for case in CASES], folder, wanted)

"""The built-in steps, in a package for each field. Each step has a file of its own, named after its kind."""

KINDS_BY_FIELD = {
    "cleaning": ("preprocess", "epochs", "windows"),
    "cyclicity": (
        "lead_matrix",
        "spectrum",
        "cyclicity_test",
        "area_dynamics",
        "signature",
        "winding_number",
        "cyclic_order",
        "dominant_channels",
        "leader_graph",
    ),
    "connectivity": ("correlation", "lagged_correlation", "dtw", "tangent"),
    "groups": ("classify", "demographics", "fingerprint", "group_difference", "loadings", "robustness", "wilks"),
    "embeddings": ("embedding", "cohort_embedding", "separability"),
    "emg": ("ramps", "synergies"),
    "eeg": ("complexity", "coupling_modes", "hmm", "hmm_fingerprint"),
}

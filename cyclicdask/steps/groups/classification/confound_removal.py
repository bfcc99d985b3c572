"""Taking what covariates predict out of features and out of permutations."""

import numpy as np

from cyclicdask.numerics.grouped import group_means, mean_of_known

MOST_STRATA = 6
FEWEST_IN_STRATUM = 8


def without_confounds(x: np.ndarray, confounds: np.ndarray, fitted: np.ndarray) -> np.ndarray:
    """(row, feature) less its regression on (row, term), which is fitted on some rows. NaN stays, and so do means."""
    known = x[fitted]
    known -= mean_of_known(known)
    known[np.isnan(known)] = 0
    terms = confounds - confounds[fitted].mean(axis=0)
    terms /= np.maximum(np.abs(terms).max(axis=0), 1e-300)
    return x - terms @ (np.linalg.pinv(terms[fitted], 1e-9) @ known)


def propensity_strata(labels: np.ndarray, confounds: np.ndarray, families: np.ndarray) -> np.ndarray:
    """A number for each row, shared by the families whose confounds predict about the same label."""
    classes = np.eye(labels.max() + 1)[labels]
    predicted = classes - without_confounds(classes, confounds, np.arange(len(labels)))
    strongest = np.linalg.svd(predicted, full_matrices=False)[2][0]
    propensity = group_means(predicted @ strongest[:, None], families)[:, 0].round(9)
    strata = max(1, min(MOST_STRATA, len(propensity) // FEWEST_IN_STRATUM))
    below = np.searchsorted(np.sort(propensity), propensity)
    return (below * strata // len(propensity))[families]

"""Remove what covariates predict from the features, and keep permutations from undoing that."""

import numpy as np

from cyclicdask.numerics.grouped import group_means, mean_of_known

MOST_STRATA = 6
FEWEST_IN_STRATUM = 8


def without_confounds(x: np.ndarray, confounds: np.ndarray, fitted: np.ndarray) -> np.ndarray:
    """Subtract from (row, feature) values their regression on (row, term) confounds.

    The regression is fitted on the `fitted` rows alone. Missing values stay missing, and the means do not change.
    """
    known = x[fitted]
    known -= mean_of_known(known)
    known[np.isnan(known)] = 0
    terms = confounds - confounds[fitted].mean(axis=0)
    terms /= np.maximum(np.abs(terms).max(axis=0), 1e-300)
    return x - terms @ (np.linalg.pinv(terms[fitted], 1e-9) @ known)


def propensity_strata(labels: np.ndarray, confounds: np.ndarray, families: np.ndarray) -> np.ndarray:
    """Number each row's stratum, which holds the families whose confounds predict about the same label."""
    classes = np.eye(labels.max() + 1)[labels]
    predicted = classes - without_confounds(classes, confounds, np.arange(len(labels)))
    strongest = np.linalg.svd(predicted, full_matrices=False)[2][0]
    propensity = group_means(predicted @ strongest[:, None], families)[:, 0].round(9)
    strata = max(1, min(MOST_STRATA, len(propensity) // FEWEST_IN_STRATUM))
    below = np.searchsorted(np.sort(propensity), propensity)
    return (below * strata // len(propensity))[families]

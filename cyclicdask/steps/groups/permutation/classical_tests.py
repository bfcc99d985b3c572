"""P-values of Welch's, Pearson's and Fisher's tests. `scipy.stats` takes longer to import than a small job to run."""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtrc, fdtrc, gammaln


def welch(samples: Sequence[np.ndarray]) -> float:
    """For equal means, by t for two samples and by F for more."""
    sizes, means, variances = np.array([(len(x), x.mean(), x.var(ddof=1) / len(x)) for x in samples]).T
    groups = len(samples)
    with np.errstate(all="ignore"):
        if groups == 2:  # either may be constant
            freedom = variances.sum() ** 2 / (variances**2 / (sizes - 1)).sum() if variances.any() else 1
            return float(fdtrc(1, freedom, (means[0] - means[1]) ** 2 / variances.sum()))
        shares = 1 / variances / (1 / variances).sum()
        freedom = (groups**2 - 1) / (3 * ((1 - shares) ** 2 / (sizes - 1)).sum())
        between = ((means - shares @ means) ** 2 / variances).sum() / (groups - 1)
        return float(fdtrc(groups - 1, freedom, between / (1 + 2 * (groups - 2) / (3 * freedom))))


def chi_squared(counts: np.ndarray) -> float:
    """For independence, in a table without empty rows or columns."""
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    freedom = (counts.shape[0] - 1) * (counts.shape[1] - 1)
    return float(chdtrc(freedom, ((counts - expected) ** 2 / expected).sum())) if freedom else 1.0


def fisher(counts: np.ndarray) -> float:
    """The chance of the 2 × 2 tables with these margins that are no likelier than this one."""
    (a, b), (c, d) = counts
    moves = np.arange(-min(a, d), min(b, c) + 1)
    logs = -gammaln(1 + counts.ravel() + moves[:, None] * [1, -1, -1, 1]).sum(axis=1)
    chances = np.exp(logs - logs.max())
    return float(chances[logs <= logs[min(a, d)] + 1e-7].sum() / chances.sum())

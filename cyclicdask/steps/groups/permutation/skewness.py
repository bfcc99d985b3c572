"""How skewed each group's errors are, and which tests that can mislead.

A right-skewed sample that misses its tail has both a low mean and a low variance, so t has a heavy tail on the other
side. The same sample also looks less skewed than its source. Estimates are therefore pooled over the features, and
then moved by a margin toward the harmful side. Skewness and scale are L-moments (Hosking 1990), which a few extreme
values do not dominate.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import erf, ndtri

from cyclicdask.numerics.grouped import mean_of_known

EVIDENT = 1.75
"""Standard errors from zero at which a group counts as skewed."""
MARGIN = 1.0
"""Standard errors by which the model's skew is moved toward the harmful side."""
WIDE_MARGIN = 3.0
"""The margin within which a feature is still at risk."""
SCALE_MARGIN = 2.0
"""A margin on scales, relative to that on skew."""
OUTLYING = 3.0
"""Standard errors from the other features at which an estimate is not pooled with them."""
SPREAD_BY_CHANCE = 1.0
"""Standard errors of the spread between features that are put down to chance."""
ALIKE_IN_SCALE = 0.2
ALIKE_IN_SKEW = 0.1
"""Groups whose log scales and L-skewness differ by less, with a standard error to spare, can be permuted."""
SMALL_SAMPLE_BIAS = 1.5
"""A sample's L-skewness is too small by about this share over its size."""
HARMLESS_INFLATION = 1.15
"""Skew is ignored if it multiplies the tail probability of t by less than this."""
MOST_SKEW = 0.85


class ErrorModel(NamedTuple):
    """The model of each feature's errors in each group: lognormal, mirrored where `sigma` is negative."""

    sigma: np.ndarray  # (group, feature)
    scale: np.ndarray  # (group, feature), the second L-moment
    side: np.ndarray  # (feature,), the sign of t's heavy tail

    def of(self, features: np.ndarray) -> "ErrorModel":
        """Return the model of some features alone."""
        return ErrorModel(self.sigma[:, features], self.scale[:, features], self.side[features])


def l_moments(residuals: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    """Describe each of `count` groups of rows, in a (4, group, feature) array.

    The four figures are the L-skewness, the L-scale, the size and the tied share. The last is the share of rows that
    repeat the least or the greatest value, as the zeros among counts do.
    """
    moments = np.full((4, count, residuals.shape[1]), np.nan)
    for group in range(count):
        ordered = np.sort(residuals[groups == group], axis=0)
        size = len(ordered)
        if size < 3:
            continue
        below = np.arange(size) / (size - 1)
        two_below = below * (np.arange(size) - 1) / (size - 2)
        scale = np.maximum((2 * below - 1) @ ordered / size, 1e-9)
        moments[0, group] = (6 * two_below - 6 * below + 1) @ ordered / size / scale
        moments[1, group] = scale
        moments[2, group] = size
        tied = np.maximum(*(np.count_nonzero(np.abs(ordered - end) < 1e-9, axis=0) for end in ordered[[0, -1]]))
        moments[3, group] = np.where(tied > 1, tied / size, 0)
    return moments


def chance_of_constant_group(moments: np.ndarray) -> np.ndarray:
    """Find the chance that a feature's constant group arose by ties, given how often the other features tie.

    A constant group hides its variance, so t is large however little the means differ. A feature without one gets zero.
    """
    _, _, sizes, tied = moments
    constant = tied == 1
    usual = np.nan_to_num(mean_of_known(np.where(constant, np.nan, tied).T))[:, None]
    return np.where(constant, usual ** np.nan_to_num(sizes), 0).max(axis=0)


def redundancy(residuals: np.ndarray) -> float:
    """Return the mean squared correlation between the columns of (row, feature), beyond what chance gives."""
    x = np.nan_to_num(residuals - mean_of_known(residuals))
    x = x[:, x.any(axis=0)]
    if x.shape[1] < 2 or len(x) < 4:
        return 1.0
    x /= np.linalg.norm(x, axis=0)
    squares = (x.T @ x)[np.triu_indices(x.shape[1], 1)] ** 2
    chance = 1 / (len(x) - 1)
    return max(float(squares.mean() - chance) / (1 - chance), 0.0)


def _pooled(values: np.ndarray, noise: np.ndarray, shared: float) -> tuple[np.ndarray, np.ndarray]:
    """Shrink (group, feature) estimates with variance `noise` toward each group's mean, as far as features agree.

    `shared` is the part of the noise that features have in common. Returns the estimates and their standard errors.
    """
    shared += (1 - shared) / values.shape[1]
    mean = mean_of_known(values.T)[:, None]
    own_noise = noise * (1 - shared)
    by_chance = own_noise * (1 + SPREAD_BY_CHANCE * np.sqrt(2 / values.shape[1]))
    spread = np.maximum(mean_of_known(((values - mean) ** 2 - by_chance).T), 0)[:, None]
    weight = spread / (spread + own_noise + 1e-300)
    weight[np.abs(values - mean) > OUTLYING * np.sqrt(noise)] = 1
    estimates = mean + weight * (values - mean)
    return np.nan_to_num(estimates), np.nan_to_num(np.sqrt(noise * shared + weight * own_noise))


def _sigma(l_skewness: np.ndarray) -> np.ndarray:
    """Return the σ of the lognormal with about this L-skewness. It is never quite zero, since it is a divisor."""
    sigma = 2.05 * np.arctanh(np.clip(l_skewness, -MOST_SKEW, MOST_SKEW))
    return np.where(np.abs(sigma) < 1e-3, 1e-3, sigma)


def _skewness_of_estimate(errors: ErrorModel, weights: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return the skewness of a weighted sum of the groups' means."""
    variation = np.sqrt(np.expm1(errors.sigma**2))
    skewness = np.sign(errors.sigma) * (variation**2 + 3) * variation / np.sqrt(sizes)
    deviations = weights * errors.scale * variation / erf(np.abs(errors.sigma) / 2) / np.sqrt(sizes)
    return (skewness * deviations**3).sum(axis=0) / ((deviations**2).sum(axis=0) + 1e-100) ** 1.5


@dataclass(frozen=True, slots=True)
class _Estimates:
    """The estimated skew and scale of each (group, feature). Scales are relative to the feature's other groups."""

    skew: np.ndarray
    skew_error: np.ndarray
    evident: np.ndarray
    log_scale: np.ndarray
    scale_error: np.ndarray
    sizes: np.ndarray

    @classmethod
    def of(cls, moments: np.ndarray, shared: float) -> "_Estimates":
        """Pool the `l_moments` over the features. Their variances are about those of lognormal samples."""
        sizes = np.nan_to_num(moments[2], nan=2)
        noise = 0.1866 / sizes + 0.8 / sizes**2
        skew, _ = _pooled(moments[0], noise, shared)
        usual_squared_skew = np.minimum(mean_of_known(skew.T)[:, None] ** 2, 0.25)
        skew, skew_error = _pooled(moments[0], noise * (1 + 4 * usual_squared_skew), shared)
        log_scale = np.log(np.where(moments[3] == 1, np.nan, moments[1]))
        noise = 0.52 * np.exp(8.5 * np.minimum(skew**2, 0.25)) / sizes
        log_scale += noise / 2  # the logarithm of an unbiased estimate is biased
        relative_noise = noise * (1 - 2 / len(sizes)) + noise.sum(axis=0) / len(sizes) ** 2
        log_scale, scale_error = _pooled(log_scale - mean_of_known(log_scale), relative_noise, shared)
        evident = np.abs(skew) > EVIDENT * skew_error
        return cls(skew * (1 + SMALL_SAMPLE_BIAS / sizes), skew_error, evident, log_scale, scale_error, sizes)

    def alike(self) -> np.ndarray:
        """Mark the features whose groups have about the same distribution."""
        scales = np.ptp(self.log_scale, axis=0) + 2 * self.scale_error.max(axis=0)
        skews = np.ptp(self.skew, axis=0) + self.skew_error.max(axis=0)
        return (scales < ALIKE_IN_SCALE) & (skews < ALIKE_IN_SKEW)

    def likely(self, harmful: np.ndarray, side: np.ndarray) -> ErrorModel:
        """Model the errors with evident skew alone. Skew of the `harmful` sign, and its group's scale, get a margin."""
        margin = MARGIN * harmful * (harmful * self.skew > 0)
        return self._errors(self.evident * (self.skew + margin * self.skew_error), harmful, MARGIN, side)

    def possible(self, harmful: np.ndarray, side: np.ndarray) -> ErrorModel:
        """Model the errors with every group's skew moved toward the `harmful` sign by the wide margin."""
        return self._errors(self.skew + WIDE_MARGIN * harmful * self.skew_error, harmful, WIDE_MARGIN, side)

    def _errors(self, skew: np.ndarray, harmful: np.ndarray, margin: float, side: np.ndarray) -> ErrorModel:
        log_scale = self.log_scale + (harmful * skew > 0) * margin * SCALE_MARGIN * self.scale_error
        return ErrorModel(_sigma(skew), np.exp(log_scale), side)


def harmful_errors(
    moments: np.ndarray, shared: float, weights: np.ndarray | None, t: np.ndarray, permuted: bool
) -> tuple[ErrorModel, np.ndarray, np.ndarray]:
    """Find the least favourable errors that the `l_moments` allow.

    Returns those errors, a mask of the features that they affect, and a mask of the features at risk. A feature is at
    risk if its t lies on a side whose tail may be heavy.

    `weights` are those of the groups in the estimate, or None for F, which has no sides. If the test has `permuted`,
    skew does no harm where the groups are alike.
    """
    estimates = _Estimates.of(moments, shared)
    # By Edgeworth's expansion, an estimate of skewness κ multiplies the tails beyond ±t by about exp(∓κ t³ / 3).
    critical = -ndtri(0.025 / len(t))
    harmless = 3 * np.arccosh(HARMLESS_INFLATION) / critical**3
    unprotected = ~estimates.alike() if permuted else np.ones(len(t), bool)
    above = np.ones(len(t))
    if weights is None:
        errors = estimates.likely(np.sign(estimates.skew), above)
        alone = np.eye(len(estimates.sizes))[..., None]
        each = [_skewness_of_estimate(errors, own, estimates.sizes) for own in alone]
        return errors, unprotected & (np.abs(each).max(axis=0) > harmless), unprotected
    column = weights[:, None]

    def worst(model: Callable[[np.ndarray, np.ndarray], ErrorModel], side: np.ndarray) -> tuple[ErrorModel, np.ndarray]:
        """Return the errors that make the tail on one side heaviest, and how harmful they are."""
        errors = model(-side * np.sign(column), side)
        return errors, -side * _skewness_of_estimate(errors, column, estimates.sizes)

    _, harm_below = worst(estimates.likely, -above)
    _, harm_above = worst(estimates.likely, above)
    errors, harm = worst(estimates.likely, np.where(harm_below > harm_above, -above, above))
    _, harm_at_most = worst(estimates.possible, np.sign(t))
    # A group that is mostly one value may hide a tail, on the side where the other features have theirs.
    usual_side = np.sign(estimates.skew.mean(axis=1, keepdims=True))
    hidden = ((moments[3] > 0.5) & (usual_side * column * t < 0)).any(axis=0)
    return errors, unprotected & (harm > harmless), unprotected & ((harm_at_most > harmless) | hidden)

"""Test statistics of a linear model, as functions of a few projections of the residuals.

With r the residuals of the nuisance model and `u = Bᵀ r` for a small basis B, an estimate is `a · u`, and its
variance is `w · r² − uᵀ M u`. Permuting or flipping the rows of B and w then gives the Freedman-Lane statistics of a
block of permutations in one matrix product. Robust variances are HC2, which for two groups is Welch's.
"""

from dataclasses import dataclass

import numpy as np

from cyclicdask.numerics.jit import kernel

RANK_TOLERANCE = 1e-9


def span(columns: np.ndarray, apart_from: np.ndarray | None = None) -> np.ndarray:
    """An orthonormal basis of what the columns add to the orthonormal `apart_from`."""
    columns = columns / np.maximum(np.linalg.norm(columns, axis=0), 1e-300)
    if apart_from is not None:
        columns = columns - apart_from @ (apart_from.T @ columns)
    basis, strength, _ = np.linalg.svd(columns, full_matrices=False)
    return basis[:, strength > RANK_TOLERANCE]


def indicators(codes: np.ndarray) -> np.ndarray:
    return (codes[:, None] == np.unique(codes)).astype(float)


@dataclass(frozen=True, slots=True)
class Design:
    """`tested` is one column, or an indicator for each of three or more groups.

    `blocks` limit permutations, and the rows of one of the `families` are resampled together.
    """

    tested: np.ndarray
    nuisance: np.ndarray
    blocks: np.ndarray
    families: np.ndarray
    robust: bool

    def rows(self, present: np.ndarray) -> "Design":
        return Design(
            self.tested[present], self.nuisance[present], self.blocks[present], self.families[present], self.robust
        )

    def groups(self) -> np.ndarray:
        """A number from 0 for each row's group. A tested number is cut into ranges, narrower at its ends."""
        if self.tested.shape[1] > 1:
            return self.tested.argmax(axis=1)
        values, codes = np.unique(self.tested[:, 0], return_inverse=True)
        if len(values) <= 3:
            return codes
        cuts = (1 / 3, 2 / 3) if len(codes) < 30 else (0.12, 0.35, 0.65, 0.88)
        return np.searchsorted(cuts, (codes.argsort(kind="stable").argsort() + 0.5) / len(codes))


@dataclass(frozen=True, slots=True)
class Statistic:
    """The square of t, or F, for one way of resampling."""

    basis: np.ndarray  # (row, k)
    weights: np.ndarray  # (row, variance)
    estimates: np.ndarray  # (estimate, k)
    forms: np.ndarray  # (variance, k, k); diagonal when there is one variance
    sizes: np.ndarray  # of the groups, when each has its own variance

    def __call__(self, u: np.ndarray, squares: np.ndarray) -> np.ndarray:
        """From (resample, k, feature) projections, and (resample or 1, variance, feature) weighted squares."""
        if len(self.forms) == 1:
            return _ratios(u, squares, self.estimates, np.diag(self.forms[0]).copy())
        explained = np.stack([np.einsum("bkf,bkf->bf", form @ u, u) for form in self.forms], axis=1)
        means, precision = self.estimates @ u, 1 / np.maximum(squares - explained, 1e-12 * squares + 1e-150)
        share, groups = precision / precision.sum(axis=1, keepdims=True), len(self.sizes)
        between = (precision * (means - (share * means).sum(axis=1, keepdims=True)) ** 2).sum(axis=1) / (groups - 1)
        return between / (
            1 + 2 * (groups - 2) / (groups**2 - 1) * ((1 - share) ** 2 / (self.sizes[:, None] - 1)).sum(axis=1)
        )


@kernel
def _ratios(u: np.ndarray, squares: np.ndarray, estimates: np.ndarray, form: np.ndarray) -> np.ndarray:
    count, size, features = u.shape
    ratios, estimate, variance = np.empty((count, features)), np.empty(features), np.empty(features)
    for b in range(count):
        total = squares[min(b, len(squares) - 1), 0]
        for k in range(size):
            for f in range(features):
                variance[f] = (variance[f] if k else total[f]) - form[k] * u[b, k, f] ** 2
        for e in range(len(estimates)):
            for k in range(size):
                for f in range(features):
                    estimate[f] = (estimate[f] if k else 0.0) + estimates[e, k] * u[b, k, f]
            for f in range(features):
                least = 1e-12 * total[f] + 1e-300
                ratios[b, f] = (ratios[b, f] if e else 0.0) + estimate[f] ** 2 / (
                    variance[f] if variance[f] > least else least
                )
    return ratios


class Model:
    """A design, decomposed. It is not `testable` if its rows are too few for the question."""

    def __init__(self, design: Design) -> None:
        self.design, self.null = design, span(design.nuisance)
        self.effect = span(design.tested, self.null)
        self.full = np.hstack([self.null, self.effect])
        self.freedom, columns = len(self.full) - self.full.shape[1], design.tested.shape[1]
        ones = np.count_nonzero(design.tested, axis=0)
        binary = np.isin(design.tested, (0, 1)).all() and (ones < len(self.full)).all()
        enough = not binary or min(ones.min(), len(self.full) - ones.max()) >= 2
        self.testable = self.freedom > 0 and self.effect.shape[1] == max(columns - 1, 1) and enough

    def contrast(self) -> np.ndarray:
        """The weights that give the tested column's coefficient."""
        return self.effect[:, 0] / (self.effect[:, 0] @ self.design.tested[:, 0])

    def errors(self, r: np.ndarray) -> np.ndarray:
        """From the nuisance model's residuals to the full model's, with the variance that leverage took put back."""
        room = 1 - (self.full**2).sum(axis=1, keepdims=True)
        return (r - self.effect @ (self.effect.T @ r)) / np.sqrt(np.where(room > RANK_TOLERANCE, room, np.inf))

    def statistic(self, permuted: bool) -> Statistic:
        """Residuals sum to zero in each block however they are permuted, so those projections are then left out."""
        tested, full, count = self.design.tested, self.full, len(self.full)
        if tested.shape[1] == 1:
            contrasts = self.contrast()[:, None]
        elif self.design.robust:  # each group's mean, adjusted to the nuisance's overall mean
            others = span(self.design.nuisance, span(np.ones((count, 1))))
            contrasts = np.linalg.pinv(np.hstack([tested, others]))[: tested.shape[1]].T
        else:
            contrasts = self.effect
        if self.design.robust:
            room = 1 - (full**2).sum(axis=1, keepdims=True)
            weights = contrasts**2 / np.where(room > RANK_TOLERANCE, room, np.inf)
        else:
            weights = np.full((count, 1), (contrasts**2).sum() / self.freedom)
        scaled = [weight[:, None] * full for weight in (weights / weights.max()).T] if self.design.robust else []
        basis = span(np.hstack([full, *scaled]), span(indicators(self.design.blocks)) if permuted else None)
        along, forms = basis.T @ full, []
        for weight in weights.T:
            cross = basis.T @ (weight[:, None] * full) @ along.T
            forms.append(cross + cross.T - along @ (full.T @ (weight[:, None] * full)) @ along.T)
        if len(forms) == 1:
            values, turn = np.linalg.eigh(forms[0])
            basis, forms = basis @ turn, [np.diag(values)]
        return Statistic(basis, weights, contrasts.T @ basis, np.array(forms), tested.sum(axis=0))

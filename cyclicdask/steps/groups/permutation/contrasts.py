"""The test statistics of a linear model, as functions of a few projections of the residuals.

Let r be the residuals of the nuisance model, and `u = Bᵀ r` their projections on a small basis B. An estimate is then
`a · u`, and its variance is `w · r² − uᵀ M u`. Permuting or flipping the rows of B and w therefore gives the
Freedman-Lane statistics of many permutations in one matrix product. Robust variances are HC2, which for two groups is
Welch's.
"""

from dataclasses import dataclass

import numpy as np

RANK_TOLERANCE = 1e-9


def span(columns: np.ndarray, apart_from: np.ndarray | None = None) -> np.ndarray:
    """Return an orthonormal basis of what the columns add to `apart_from`, which is itself orthonormal."""
    columns = columns / np.maximum(np.linalg.norm(columns, axis=0), 1e-300)
    if apart_from is not None:
        columns = columns - apart_from @ (apart_from.T @ columns)
    basis, strength, _ = np.linalg.svd(columns, full_matrices=False)
    return basis[:, strength > RANK_TOLERANCE]


def indicators(codes: np.ndarray) -> np.ndarray:
    """Return a column of zeros and ones for each code that occurs."""
    return (codes[:, None] == np.unique(codes)).astype(float)


@dataclass(frozen=True, slots=True)
class Design:
    """The regressors of a comparison, and the ways in which its rows may be resampled.

    `tested` is one column, or an indicator for each of three or more groups. Rows are permuted only within `blocks`,
    and the rows of one of the `families` are resampled together. A `robust` design lets the groups differ in variance.
    """

    tested: np.ndarray
    nuisance: np.ndarray
    blocks: np.ndarray
    families: np.ndarray
    robust: bool

    def rows(self, present: np.ndarray) -> "Design":
        """Return the design of the `present` rows alone."""
        return Design(
            self.tested[present], self.nuisance[present], self.blocks[present], self.families[present], self.robust
        )

    def groups(self) -> np.ndarray:
        """Number each row's group from 0. A tested number is cut into ranges, which are narrower at its ends."""
        if self.tested.shape[1] > 1:
            return self.tested.argmax(axis=1)
        values, codes = np.unique(self.tested[:, 0], return_inverse=True)
        if len(values) <= 3:
            return codes
        cuts = (1 / 3, 2 / 3) if len(codes) < 30 else (0.12, 0.35, 0.65, 0.88)
        return np.searchsorted(cuts, (codes.argsort(kind="stable").argsort() + 0.5) / len(codes))


@dataclass(frozen=True, slots=True)
class Statistic:
    """The square of t, or F, in the form that suits one way of resampling."""

    basis: np.ndarray  # (row, k)
    weights: np.ndarray  # (row, variance)
    estimates: np.ndarray  # (estimate, k)
    forms: np.ndarray  # (variance, k, k); diagonal when there is one variance
    sizes: np.ndarray  # of the groups, when each has its own variance

    def __call__(self, u: np.ndarray, squares: np.ndarray) -> np.ndarray:
        """Compute the (resample, feature) statistics.

        `u` is (resample, k, feature) projections. `squares` is (resample or 1, variance, feature) weighted sums of
        squares.
        """
        if len(self.forms) == 1:
            variance = squares[:, 0] - np.diag(self.forms[0]) @ (u * u)
            estimates = self.estimates @ u
            return np.einsum("bef,bef->bf", estimates, estimates) / np.maximum(variance, 1e-12 * squares[:, 0] + 1e-300)
        explained = np.stack([np.einsum("bkf,bkf->bf", form @ u, u) for form in self.forms], axis=1)
        # Welch's F
        groups = len(self.sizes)
        means = self.estimates @ u
        precision = 1 / np.maximum(squares - explained, 1e-12 * squares + 1e-150)
        share = precision / precision.sum(axis=1, keepdims=True)
        grand_mean = (share * means).sum(axis=1, keepdims=True)
        between = (precision * (means - grand_mean) ** 2).sum(axis=1) / (groups - 1)
        imbalance = ((1 - share) ** 2 / (self.sizes[:, None] - 1)).sum(axis=1)
        return between / (1 + 2 * (groups - 2) / (groups**2 - 1) * imbalance)


class LinearModel:
    """A design as orthonormal bases: of the nuisance (`null`), of what is tested (`effect`), and of both (`full`).

    It is not `testable` if it has too few rows for the question.
    """

    def __init__(self, design: Design) -> None:
        self.design = design
        self.null = span(design.nuisance)
        self.effect = span(design.tested, self.null)
        self.full = np.hstack([self.null, self.effect])
        self.freedom = len(self.full) - self.full.shape[1]
        columns = design.tested.shape[1]
        ones = np.count_nonzero(design.tested, axis=0)
        binary = np.isin(design.tested, (0, 1)).all() and (ones < len(self.full)).all()
        enough = not binary or min(ones.min(), len(self.full) - ones.max()) >= 2
        self.testable = self.freedom > 0 and self.effect.shape[1] == max(columns - 1, 1) and enough

    def contrast(self) -> np.ndarray:
        """Return the weights of the rows that give the tested column's coefficient."""
        return self.effect[:, 0] / (self.effect[:, 0] @ self.design.tested[:, 0])

    def _unexplained(self) -> np.ndarray:
        """Return one less each row's leverage. It is infinite for a row that is fitted exactly, to give no weight."""
        room = 1 - (self.full**2).sum(axis=1, keepdims=True)
        return np.where(room > RANK_TOLERANCE, room, np.inf)

    def errors(self, r: np.ndarray) -> np.ndarray:
        """Turn the nuisance model's residuals into the full model's, and restore the variance that leverage took."""
        return (r - self.effect @ (self.effect.T @ r)) / np.sqrt(self._unexplained())

    def statistic(self, permuted: bool) -> Statistic:
        """Build the statistic for permuted or for flipped residuals.

        Permuted residuals still sum to zero in each block, so their basis leaves those sums out.
        """
        tested = self.design.tested
        full = self.full
        count = len(full)
        if tested.shape[1] == 1:
            contrasts = self.contrast()[:, None]
        elif self.design.robust:  # each group's mean, adjusted to the nuisance's overall mean
            others = span(self.design.nuisance, span(np.ones((count, 1))))
            contrasts = np.linalg.pinv(np.hstack([tested, others]))[: tested.shape[1]].T
        else:
            contrasts = self.effect
        if self.design.robust:
            weights = contrasts**2 / self._unexplained()
        else:
            weights = np.full((count, 1), (contrasts**2).sum() / self.freedom)
        scaled = [weight[:, None] * full for weight in (weights / weights.max()).T] if self.design.robust else []
        basis = span(np.hstack([full, *scaled]), span(indicators(self.design.blocks)) if permuted else None)
        along = basis.T @ full
        forms = []
        for weight in weights.T:
            cross = basis.T @ (weight[:, None] * full) @ along.T
            forms.append(cross + cross.T - along @ (full.T @ (weight[:, None] * full)) @ along.T)
        if len(forms) == 1:
            values, turn = np.linalg.eigh(forms[0])
            basis = basis @ turn
            forms = [np.diag(values)]
        return Statistic(basis, weights, contrasts.T @ basis, np.array(forms), tested.sum(axis=0))

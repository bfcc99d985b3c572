"""The channels that carry a cohort's cycle (Abraham 2022, sections 4.3.2-3; Zimmerman et al. 2019, Fig. 1)."""

import functools
from typing import Annotated, ClassVar, Self

import numpy as np
from pydantic import Field, model_validator
from rapidfuzz.distance import Levenshtein

from cyclicdask.errors import count
from cyclicdask.model.findings import LEVEL, order_verdict
from cyclicdask.model.outline import Outline
from cyclicdask.model.output import Output
from cyclicdask.model.result import Result
from cyclicdask.model.stack import Cohort
from cyclicdask.model.step import Context
from cyclicdask.model.validation import Off
from cyclicdask.numerics.grouped import false_discovery_rates, group_means, mean_of_known
from cyclicdask.steps.cyclicity.order.ellipse import fit_ellipses
from cyclicdask.steps.cyclicity.order.modes import ModeStep, check_mode
from cyclicdask.steps.cyclicity.order.phases import positions
from cyclicdask.steps.cyclicity.order.vectors import Vectors, cuts, shares_of

LARGEST_MODULI = 10
UNKNOWN = -1


def _fit_and_mark(share: Vectors) -> tuple[np.ndarray, ...]:
    """Fit each scan's ellipse, and read its ratio.

    Also mark the channels outside the ellipse, and those with the largest moduli, as 1, 0 or `UNKNOWN`.
    """
    vectors = share.read()
    missing = np.isnan(vectors)
    forms, levels = fit_ellipses(vectors)
    forms[missing.all(axis=1)] = np.nan
    negated = -(vectors.real**2 + vectors.imag**2)
    smaller = negated > np.sort(negated)[:, :LARGEST_MODULI][:, -1:]
    marks = (np.where(missing, np.int8(UNKNOWN), own) for own in (levels > 1 + 1e-9, ~smaller))
    return forms, *share.spectra.read("ratio"), *marks


def _count_marks(share: tuple[np.ndarray, np.ndarray, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """For each subset and channel, sum the subjects' mean marks, and count the subjects that have one."""
    marks, subjects, subsets = share
    means = group_means(np.where(marks == UNKNOWN, np.float32(np.nan), marks), subjects)
    known = ~np.isnan(means)
    sums = [np.add.reduce(means[subset], where=known[subset]) for subset in subsets]
    return np.array(sums), np.array([np.count_nonzero(known[subset], axis=0) for subset in subsets])


def _marked_shares(
    marks: np.ndarray, subjects: np.ndarray, context: Context, rows: np.ndarray, subsets: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return how often each channel is marked in some `rows`, averaged over subjects, and the number of those.

    Both have a row for each of the (subset, subject) masks in `subsets`. The default is one subset of everyone.
    """
    scans = np.flatnonzero(rows)
    distinct, subject = np.unique(subjects[scans], return_inverse=True)
    if subsets is None:
        subsets = np.ones((1, len(distinct)), bool)
    shares = [
        (marks[scans[own]], subject[own], subsets[:, np.unique(subject[own])]) for own in cuts(subject, marks.shape[1])
    ]
    sums, trials = context.sum(_count_marks, shares)
    return sums / np.where(trials > 0, trials, np.nan), trials


class DominantChannels(ModeStep):
    """Find the channels that stand out in the leading eigenvector more often than the others do.

    An eigenvector gives each channel a point in the complex plane. An ellipse `a x² + 2b xy + c y² = 1` is fitted to
    each scan's points, among the positive semi-definite forms, and a channel dominates the scan if it lies outside.
    A channel is dominant if its share of scans exceeds the mean share, in a one-sided binomial test over subjects with
    false discovery control. The subjects must also share an order at all: `p` is the test of `cyclic_order`.

    Dominance measures a channel's weight in the leading eigenvector. That grows with its amplitude and with its
    share of the global signal, so a dominant channel is neither a leader nor the source of the wave.
    """

    kind = "dominant_channels"
    version = 3
    outputs: ClassVar = {
        "share": Output(("channel",), "How often the channel dominates, averaged over subjects"),
        "dominant": Output(("channel",), "Whether the channel is dominant", "bool"),
        "q": Output(
            ("channel",),
            "Adjusted p-value for a share above the mean share; at least `p`, if that is over 0.05",
            p_value=True,
        ),
        "p": Output((), "P-value for an order that the subjects share; NaN under six subjects", p_value=True),
        "subjects": Output(("channel",), "Subjects that have the channel, among those used", "int"),
        "stability": Output(("subset_a", "subset_b"), "Levenshtein distance between random subsets' lists"),
        "top_share": Output(("{by}", "channel"), "How often the channel is among the 10 largest moduli"),
        "ellipse": Output(("scan", "coefficient"), "The coefficients of the fitted ellipse"),
        "used": Output(("scan",), "Whether the scan was used", "bool"),
        "note": Output((), "Which scans were used, and why", "text"),
    }

    min_ratio_sd: Annotated[float | None, Off] = Field(
        None,
        description="Use scans whose ratio is this many standard deviations over the mean. The dissertation has 1, "
        "which favours people who move. Default: all scans.",
    )
    min_subjects: int = Field(30, ge=1, description="Use all scans if that would keep fewer subjects than this.")
    fdr: float = Field(0.05, gt=0, lt=1, description="The false discovery rate of the test over channels.")
    min_share: Annotated[Annotated[float, Field(gt=0, le=1)] | None, Off] = Field(
        None, description="In place of the test, take the channels with at least this share."
    )
    top: Annotated[Annotated[int, Field(ge=1)] | None, Off] = Field(
        None, description="In place of the test, take this many channels with the largest share."
    )
    subsets: int = Field(12, ge=2, le=1000, description="The number of random subsets of subjects, for `stability`.")
    by: Annotated[str | None, Off] = Field(None, description="A column by which to split `top_share`.")

    @model_validator(mode="after")
    def _one_rule(self) -> Self:
        if self.min_share and self.top:
            raise ValueError("min_share and top are two rules for the same choice. Keep one.")
        return self

    def columns(self) -> list[str]:
        return [*super().columns(), *filter(None, [self.by])]

    def plan(self, outline: Outline) -> Self:
        outline.require_column(self.by, "by")
        return super().plan(outline)

    def compute(self, cohort: Cohort, context: Context) -> Result:
        check_mode(self.mode, len(cohort.data.axes.labels("mode")))
        subjects = self.families(cohort.table)
        shares = shares_of(cohort.data, self.mode, subjects, np.ones(len(subjects), bool))
        in_order = np.argsort(np.concatenate([share.rows for share in shares]))
        fits = zip(*context.map(_fit_and_mark, shares), strict=True)
        forms, ratios, outside, largest = (np.concatenate(parts)[in_order] for parts in fits)
        del fits
        valid = (outside != UNKNOWN).any(axis=1)
        if not valid.any():
            raise self.lacking_mode()
        used, note = self._subset(ratios, valid, subjects)
        p = self.test_order(shares if used.all() else shares_of(cohort.data, self.mode, subjects, used), context)
        dominating = functools.partial(_marked_shares, outside, subjects, context)
        (share,), (trials,) = dominating(used)
        q, dominant = self._decide(share, trials, p)
        subsets = self._random_subsets(len(np.unique(subjects[valid])), len(np.unique(subjects[used])), context)
        groups, members = cohort.table.groups(self.by)
        top_share = np.vstack([_marked_shares(largest, subjects, context, rows)[0] for rows in members])
        values = {
            "share": share,
            "dominant": dominant,
            "q": q,
            "p": p,
            "subjects": trials,
            "stability": self._stability(*dominating(valid, subsets), p),
            "top_share": top_share if self.by else top_share[0],
            "ellipse": forms,
            "used": used,
            "note": f"{self._choice(dominant)}, from {note}; {order_verdict(p)}",
        }
        return Result(values, {"channel": cohort.data.channels, "coefficient": ("a", "b", "c"), **groups})

    def _choice(self, dominant: np.ndarray) -> str:
        chosen = int(np.count_nonzero(dominant))
        if self.top or self.min_share:
            return f"{count(chosen, 'channel')} chosen by share, without a test"
        return count(chosen, "dominant channel")

    def _subset(self, ratios: np.ndarray, valid: np.ndarray, subjects: np.ndarray) -> tuple[np.ndarray, str]:
        """Choose the scans to use by their ratios, and describe the choice."""
        finite = ratios[valid & np.isfinite(ratios)]
        everyone = f"all {np.count_nonzero(valid)} scans"
        if self.min_ratio_sd is None or len(finite) < 2:
            return valid, everyone
        cut = finite.mean() + self.min_ratio_sd * finite.std(ddof=1)
        high = valid & (ratios > cut)
        kept = len(np.unique(subjects[high]))
        if kept < self.min_subjects:
            return valid, f"{everyone}, as too few subjects ({kept}) have a ratio over {cut:.3g}"
        return high, f"the {np.count_nonzero(high)} scans of {kept} subjects with a ratio over {cut:.3g}"

    def _decide(self, share: np.ndarray, trials: np.ndarray, p: float) -> tuple[np.ndarray, np.ndarray]:
        """Return each channel's adjusted p-value, and whether it is chosen. A subject is one trial."""
        from scipy.stats import binom

        hits = np.floor(share * trials + 0.5)
        q = false_discovery_rates(binom.sf(hits - 1, trials, float(mean_of_known(share))))
        if p > LEVEL:
            q = np.maximum(q, p)
        if self.top:
            return q, (positions(-share) < self.top) & (trials > 0)
        return q, share >= self.min_share if self.min_share else (q <= self.fdr) & (p <= LEVEL)

    def _random_subsets(self, subjects: int, used: int, context: Context) -> np.ndarray:
        """Draw (subset, subject) masks. A subset has `used` subjects, but at most half of all."""
        rng = context.rng(self.kind)
        subsets = np.zeros((self.subsets, subjects), bool)
        for subset in subsets:
            subset[rng.choice(subjects, min(used, (subjects + 1) // 2), replace=False)] = True
        return subsets

    def _stability(self, shares: np.ndarray, trials: np.ndarray, p: float) -> np.ndarray:
        """Compare the channels that the subsets choose."""
        choices = (self._decide(share, own, p)[1] for share, own in zip(shares, trials, strict=True))
        lists = [np.flatnonzero(chosen).tolist() for chosen in choices]
        return np.array([[Levenshtein.distance(a, b) for a in lists] for b in lists], float)

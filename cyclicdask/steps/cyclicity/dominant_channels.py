"""The channels that carry a cohort's cycle (Abraham 2022, sections 4.3.2-3; Zimmerman et al. 2019, Fig. 1)."""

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
from cyclicdask.steps.cyclicity.order.modes import ModeStep, read_mode
from cyclicdask.steps.cyclicity.order.phases import positions

LARGEST_MODULI = 10


def _fit_and_mark(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Fit each scan's ellipse. Mark the channels outside it, and those with the largest moduli, as 1, 0 or NaN."""
    forms, levels = fit_ellipses(vectors)
    negated = -(vectors.real**2 + vectors.imag**2)
    unknown = np.where(np.isnan(negated), np.float32(np.nan), np.float32(0))
    smaller = negated > np.sort(negated)[:, :LARGEST_MODULI][:, -1:]
    return forms, unknown + (levels > 1 + 1e-9), unknown + ~smaller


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
        vectors, ratios = read_mode(cohort.data, self.mode)
        valid = ~np.isnan(vectors).all(axis=1)
        subjects = self.families(cohort.table)
        blocks = map(_fit_and_mark, np.array_split(vectors, 1 + len(vectors) // 1024))
        forms, outside, largest = (np.concatenate(parts) for parts in zip(*blocks, strict=True))
        forms[~valid] = np.nan
        used, note = self._subset(ratios, valid, subjects)
        p = self.test_order(vectors[used], subjects[used], context)
        del vectors
        by_subject = group_means(outside[used], subjects[used])
        share, q, dominant = self._decide(by_subject, p)
        groups, members = cohort.table.groups(self.by)
        top_share = np.array([mean_of_known(group_means(largest[rows], subjects[rows])) for rows in members])
        values = {
            "share": share,
            "dominant": dominant,
            "q": q,
            "p": p,
            "subjects": np.count_nonzero(~np.isnan(by_subject), axis=0),
            "stability": self._stability(group_means(outside[valid], subjects[valid]), len(by_subject), p, context),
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

    def _decide(self, by_subject: np.ndarray, p: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each channel's share, its adjusted p-value, and whether it is chosen. A subject is one trial."""
        from scipy.stats import binom

        share = mean_of_known(by_subject)
        trials = np.count_nonzero(~np.isnan(by_subject), axis=0)
        hits = np.floor(share * trials + 0.5)
        q = false_discovery_rates(binom.sf(hits - 1, trials, float(mean_of_known(share))))
        if p > LEVEL:
            q = np.maximum(q, p)
        if self.top:
            return share, q, (positions(-share) < self.top) & (trials > 0)
        return share, q, share >= self.min_share if self.min_share else (q <= self.fdr) & (p <= LEVEL)

    def _stability(self, by_subject: np.ndarray, used: int, p: float, context: Context) -> np.ndarray:
        """Compare the channels that random subsets choose. A subset has `used` subjects, but at most half of all."""
        rng = context.rng(self.kind)
        size = min(used, (len(by_subject) + 1) // 2)
        draws = (rng.choice(len(by_subject), size, replace=False) for _ in range(self.subsets))
        lists = [np.flatnonzero(self._decide(by_subject[draw], p)[2]).tolist() for draw in draws]
        return np.array([[Levenshtein.distance(a, b) for a in lists] for b in lists], float)

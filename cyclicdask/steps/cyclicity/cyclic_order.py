"""A cohort's cyclic order and its permutation-count matrix (Abraham 2022, section 4.3.3)."""

import functools
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from cyclicdask.errors import UsageError
from cyclicdask.model.findings import LEVEL, order_verdict
from cyclicdask.model.outline import Outline
from cyclicdask.model.output import Output
from cyclicdask.model.result import Result
from cyclicdask.model.stack import Cohort
from cyclicdask.model.step import Context, Use
from cyclicdask.model.validation import Channels, Off
from cyclicdask.steps.cleaning.choice import FEWEST_DOMINANT, dominant_channels
from cyclicdask.steps.cyclicity.order.modes import ModeStep, check_mode
from cyclicdask.steps.cyclicity.order.phases import phase
from cyclicdask.steps.cyclicity.order.placing import align, count_places, resampled_places
from cyclicdask.steps.cyclicity.order.vectors import Vectors, shares_of

BOUNDS = (0.025, 0.975)
NAMED_AT_EACH_END = 3
MOST_PRINTED = 20


class CyclicOrder(ModeStep):
    """Find the order in which channels follow one another in a cohort, and how often scans put each channel where.

    Each scan's eigenvector v places the channels on a circle, which must be cut somewhere to give an order. With the
    `template` alignment, each v is rotated onto the leading eigenvector of `Σ v v*`, and every circle is cut in the
    middle of that template's largest gap. With `centre_of_mass`, the published rule, each circle is cut at its own
    centre of mass, and channels are sorted by their mean position. A channel that a scan lacks keeps its usual place
    there without being counted, so that the others do not shift.

    Noise has an order too, so read `p` first. The test takes each subject's `Im(v v*)` over all channels, before any
    are chosen, and scales it to unit norm. The norm of their sum is compared with what flipping the subjects' signs
    gives, as reversing time would. With `by`, a group's `p` is at least that of all the groups together, by Fisher's
    method.
    """

    kind = "cyclic_order"
    version = 2
    outputs: ClassVar = {
        "counts": Output(("{by}", "channel", "position"), "Scans that have the channel at the position", "int"),
        "order": Output(("{by}", "position"), "The channels from leader to follower", "text", needs_p=True),
        "p": Output(("{by}",), "P-value for an order that the subjects share; NaN under six subjects", p_value=True),
        "mean_position": Output(("{by}", "channel"), "Mean position over scans", needs_p=True),
        "position_interval": Output(("{by}", "channel", "bound"), "95% bootstrap interval of its place in the order"),
        "template": Output(("{by}", "channel"), "The cohort's common eigenvector, cut at phase zero", "complex"),
        "agreement": Output(
            ("scan",), "|⟨v, template⟩|, or NaN if the scan was not used. It is as high without lags, and no evidence"
        ),
        "scans": Output(("{by}",), "Scans used", "int"),
        "note": Output((), "Which channels and scans were used", "text"),
    }

    alignment: Literal["template", "centre_of_mass"] = Field(
        "template", description="How each scan's circle is cut into an order."
    )
    channels: Annotated[Channels | str | None, Off] = Field(
        None, description="Channel names, or the name of a `dominant_channels` step. Default: all."
    )
    scans: Annotated[str | None, Off] = Field(
        None, description="The name of a `dominant_channels` step whose scans to use. Default: all."
    )
    by: Annotated[str | None, Off] = Field(None, description="A column, each of whose values gets its own order.")
    bootstraps: int = Field(
        200, ge=0, le=100_000, description="The number of resamples of subjects, for the intervals."
    )

    def columns(self) -> list[str]:
        return [*super().columns(), *filter(None, [self.by])]

    def uses(self) -> dict[str, Use]:
        return {"channels": dominant_channels(self.channels), "scans": Use(self.scans, "used")}

    def plan(self, outline: Outline) -> Self:
        outline.require_channels(self.channels if isinstance(self.channels, tuple) else (), "channels")
        outline.require_column(self.by, "by")
        return super().plan(outline)

    def finding(self, result: Result) -> str:
        lines = [str(result["note"])]
        groups = [f"{self.by} = {level}: " for level in result.labels[self.by]] if self.by else [""]
        for i, group in enumerate(groups):
            row = i if self.by else ...
            p = float(result["p"][row])
            lines.append(group + order_verdict(p))
            if not p > LEVEL:
                intervals = dict(zip(result.channels, result["position_interval"][row], strict=True))
                lines += _described([name for name in result["order"][row].tolist() if name], intervals)
        return "\n  ".join(lines)

    def compute(self, cohort: Cohort, context: Context) -> Result:
        check_mode(self.mode, len(cohort.data.axes.labels("mode")))
        chosen = context.given.get("channels", self.channels)
        channels = tuple(dict.fromkeys(chosen or cohort.data.channels))
        selected = np.ravel(context.given.get("scans", True))
        families = self.families(cohort.table)
        agreement = np.full(len(families), np.nan)
        groups, members = cohort.table.groups(self.by)
        p = []
        parts = []
        for member in members:
            shares = shares_of(cohort.data, self.mode, families, member & selected)
            p.append(self.test_order(shares, context))
            parts.append(self._order(shares, channels, context))
            agreement[np.concatenate([share.rows for share in shares])] = parts[-1].pop("agreement")
        parts = [part | {"p": own} for part, own in zip(parts, _corrected_over_groups(p), strict=True)]
        size = max(np.count_nonzero(part["order"]) for part in parts)
        if not size:
            if all(np.isnan(vectors[self.mode]).all() for vectors in cohort.data.each("vector")):
                raise self.lacking_mode()
            raise UsageError("no scan has two of the chosen channels. Choose others.")
        values = {name: np.array([part[name] for part in parts]) if self.by else parts[0][name] for name in parts[0]}
        values |= {name: values[name][..., :size] for name in ("counts", "order")}
        which = f"{len(channels)} chosen channels" if chosen else f"all {len(channels)} channels"
        if "channels" in context.given and not chosen:
            which += f" (fewer than {FEWEST_DOMINANT} are dominant)"
        note = f"{which}, in {np.count_nonzero(~np.isnan(agreement))} of {len(agreement)} scans"
        return Result(values | {"agreement": agreement, "note": note}, {"channel": channels, "bound": BOUNDS, **groups})

    def _order(self, shares: list[Vectors], channels: tuple[str, ...], context: Context) -> dict[str, Any]:
        """Compute one group's outputs. A channel that none of its scans has gets no position."""
        names = np.array(channels)
        size = len(names)
        part: dict[str, Any] = {
            "counts": np.zeros((size, size), np.int64),
            "order": np.zeros_like(names),
            "mean_position": np.full(size, np.nan),
            "position_interval": np.full((size, len(BOUNDS)), np.nan),
            "template": np.full(size, complex(np.nan, np.nan)),
            "scans": 0,
            "agreement": np.nan,
        }
        by_template = self.alignment == "template"
        alignment = align(shares, channels, by_template, context)
        if alignment is None:
            return part
        live = np.isin(names, alignment.channels)
        counts, agreements = context.sum(functools.partial(count_places, alignment), shares)
        mean_position = counts @ np.arange(len(counts)) / counts.sum(axis=1)
        ranking = phase(alignment.template) if by_template else mean_position
        families = [share.families[~np.isnan(own)] for share, own in zip(shares, agreements, strict=True)]
        part["counts"][live, : len(counts)] = counts
        part["order"][: len(counts)] = names[live][np.argsort(ranking, kind="stable")]
        part["mean_position"][live] = mean_position
        part["template"][live] = alignment.template
        part["agreement"] = np.concatenate(agreements)
        part["scans"] = sum(map(len, families))
        if self.bootstraps and np.ptp(np.concatenate(families)):
            means = None if by_template else mean_position
            rng = context.rng(self.kind)
            again = resampled_places(shares, families, alignment, means, self.bootstraps, rng, context)
            part["position_interval"][live] = np.quantile(again, BOUNDS, axis=0, method="inverted_cdf").T
        return part


def _corrected_over_groups(p: list[float]) -> np.ndarray:
    """Raise each group's p-value to that of all the groups, so that more groups do not mean more false orders."""
    tested = [own for own in p if not np.isnan(own)]
    if len(tested) < 2:
        return np.array(p)
    from scipy.special import chdtrc

    return np.maximum(p, chdtrc(2 * len(tested), -2 * np.log(tested).sum()))


def _described(order: list[str], intervals: dict[str, np.ndarray]) -> list[str]:
    """Write out the order, without its middle if it is long, and say how certain the places at its ends are."""

    def placed(names: list[str]) -> str:
        return ", ".join("{} ({:.0f}-{:.0f})".format(name, *intervals[name]) for name in names)

    half = MOST_PRINTED // 2
    chain = " → ".join(order if len(order) <= MOST_PRINTED else [*order[:half], "…", *order[-half:]])
    if not order or np.isnan(intervals[order[0]]).any():
        return [chain] if order else []
    ends = min(NAMED_AT_EACH_END, len(order) // 2)
    return [
        chain,
        f"leaders, with 95% intervals of their positions from 0 to {len(order) - 1}: {placed(order[:ends])}",
        f"followers: {placed(order[-ends:])}",
    ]

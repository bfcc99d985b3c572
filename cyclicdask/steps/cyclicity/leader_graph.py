"""Who leads whom in each group (Zimmerman et al. 2019, Figs. 7-8)."""

import functools
from typing import Annotated, ClassVar, Self

import numpy as np
from pydantic import Field

from cyclicdask.errors import JobError, UsageError
from cyclicdask.model.findings import LEVEL, p_text
from cyclicdask.model.outline import Outline
from cyclicdask.model.output import PAIR, PAIR_MATRIX, Output
from cyclicdask.model.result import Result
from cyclicdask.model.stack import Cohort
from cyclicdask.model.step import Context, Use
from cyclicdask.model.validation import Off, Pairs
from cyclicdask.numerics.grouped import group_means
from cyclicdask.steps.cleaning.features import FeatureMap, FeatureValues, Units, seconds_to_read_features
from cyclicdask.steps.cyclicity.layers import earliest_layers
from cyclicdask.steps.groups.design.adjustment import AdjustingStep
from cyclicdask.steps.groups.design.feature_step import LEFT_OUT, reasons_to_leave_out
from cyclicdask.steps.groups.design.study_design import study
from cyclicdask.steps.groups.permutation.permutation_test import memory_of_test, permutation_test, seconds_of_test
from cyclicdask.steps.groups.permutation.resampling import PermutationTest


def _best_pairs(result: Result) -> list[tuple[str, str]]:
    if result["best"].shape != (len(result.labels.get("channel", ())),) * 2:
        raise UsageError("the step named in `pairs` did not choose pairs. Give it a pair matrix.")
    return [(result.channels[a], result.channels[b]) for a, b in np.argwhere(result["best"])]


class LeaderGraph(AdjustingStep):
    """Measure how consistently each chosen pair has one direction in each group, and sort channels into layers.

    Each channel is put one layer after the last that leads it. Channels on a cycle share a layer. The layers describe
    the sample, and are not a test.

    `flipped` is a test: the groups must differ as in `group_difference`, and two of them must have opposite directions,
    each by a sign test. If another step chose the pairs, it chose from all, so `p` is corrected over all pairs.
    """

    kind = "leader_graph"
    version = 2
    takes = PAIR_MATRIX
    outputs: ClassVar = {
        "consistency": Output(("{group}", *PAIR), "Mean over subjects of the sign; +1 if a always leads b"),
        "flipped": Output(PAIR, "Whether groups differ significantly, and two have opposite directions", "bool"),
        "p": Output(PAIR, "Family-wise p-value for a difference between the groups", only_with="group", p_value=True),
        "layer": Output(("{group}", "channel"), "The earliest possible layer, from 0"),
        "left_out": LEFT_OUT,
        "note": Output((), "What `p` tests", "text", only_with="group"),
    }

    group: Annotated[str | None, Off] = Field(None, description="The column of group labels. Default: one group.")
    pairs: Annotated[Pairs | str | None, Off] = Field(
        None, description="Pairs of channel names, or the name of a `wilks` step for its best. Default: all."
    )
    permutations: int = Field(999, ge=1, le=1_000_000, description="The number of resamples, for `p`.")

    def label_column(self) -> str | None:
        return self.group

    def is_random(self) -> bool:
        return bool(self.group)

    def uses(self) -> dict[str, Use]:
        return {"pairs": Use(self.pairs, "best", _best_pairs)}

    def plan(self, outline: Outline) -> Self:
        outline.require_column(self.group, "group")
        listed = self.pairs if isinstance(self.pairs, tuple) else ()
        outline.require_channels((name for pair in listed for name in pair), "pairs")
        if outline.variable and not outline.variable.antisymmetric:
            raise JobError("input", "is not antisymmetric, so it has no directions. Use a lead matrix or delays.")
        self.needed_columns(outline.table)
        return self

    def finding(self, result: Result) -> str | None:
        if not self.group:
            return None
        if np.isnan(result["p"]).all():
            return str(result["note"])
        flipped = np.count_nonzero(result["flipped"]) // 2
        pairs = np.count_nonzero(~np.isnan(result["p"])) // 2
        smallest = p_text(np.nanmin(result["p"]))
        return (
            f"{flipped:,} of {pairs:,} pairs flip their direction (for a difference, smallest family-wise {smallest})"
        )

    def seconds(self, scans: int, values: int) -> float:
        testing = seconds_of_test(scans, values, self.permutations) if self.group else 0
        return seconds_to_read_features(scans, values) + 2e-8 * scans * values + testing

    def memory(self, scans: int, values: int) -> int:
        testing = memory_of_test(scans, values, self.permutations) if self.group else 0
        return max(min(16 * scans * values, 2**30), testing)

    def compute(self, cohort: Cohort, context: Context) -> Result:
        channels = cohort.data.channels
        labelled = [*filter(None, [self.group])]
        units = Units.by(cohort.table, labelled)
        pairs = context.given.get("pairs", self.pairs)
        chosen = np.full((len(channels),) * 2, pairs is None)
        for a, b in pairs or ():
            chosen[channels.index(a), channels.index(b)] = True
        features = FeatureMap(chosen.shape, np.flatnonzero(np.triu(chosen | chosen.T, 1)), -1)
        groups, members = units.table.groups(self.group)
        families = self.families_of_units(cohort.table, units)
        pieces = units.values(cohort.data, features).pieces()
        means, leads = zip(*context.map(functools.partial(_signs, members, families), pieces), strict=True)
        consistency = features.fold(np.hstack(means), signed=True)
        directions = features.fold(np.hstack(leads), signed=True)
        layers = np.array([earliest_layers(own > 0) for own in consistency])
        p, note = self._differences(cohort, features, context) if self.group else (np.nan, "")
        values = {
            "consistency": consistency if self.group else consistency[0],
            "flipped": (directions > 0).any(axis=0) & (directions < 0).any(axis=0) & (p <= LEVEL),
            "layer": layers if self.group else layers[0],
            "left_out": np.array(reasons_to_leave_out(cohort.table, ["subject", *labelled])),
        }
        return Result(values | ({"p": p, "note": note} if self.group else {}), {"channel": channels, **groups})

    def _differences(self, cohort: Cohort, features: FeatureMap, context: Context) -> tuple[np.ndarray, str]:
        """Return the family-wise p of the chosen pairs. Also say what was tested, or why nothing could be."""
        assert self.group
        cohort = self.comparable(cohort, context)
        p = np.full(features.shape, np.nan)
        try:
            plan = study(self, cohort.table, cohort.table.levels(self.group)[0])
        except JobError as error:
            return p, f"no pair is called flipped, as the groups cannot be tested: {error}"
        among = FeatureMap.of_stack(cohort.data, upper=True) if "pairs" in context.given else features
        seed = int(context.rng(self.kind).integers(2**62))
        test = PermutationTest(plan.design, plan.schemes, self.permutations, seed)
        if len(features):
            found = permutation_test(test, plan.responses(cohort.data, among), context)
            p = features.fold(found.p_fwe[np.isin(among.entries, features.entries)])
        return p, plan.description


def _signs(members: list[np.ndarray], families: np.ndarray, piece: FeatureValues) -> tuple[np.ndarray, np.ndarray]:
    """Return each group's mean sign of some pairs, and its direction in them."""
    signs = np.sign(piece.read())
    directions = [_direction(group_means(signs[rows], families[rows])) for rows in members]
    return group_means(signs, np.argmax(members, axis=0)), np.array(directions)


def _direction(signs: np.ndarray) -> np.ndarray:
    """Give each column of (family, pair) the direction, +1 or -1, that a one-sided sign test finds, or else 0."""
    from scipy.stats import binom

    leads = np.count_nonzero(signs > 0, axis=0)
    follows = np.count_nonzero(signs < 0, axis=0)
    p = binom.sf(np.maximum(leads, follows) - 1, leads + follows, 0.5)
    return np.sign(leads - follows) * (p <= LEVEL)

"""Who leads whom in each group (Zimmerman et al. 2019, Figs. 7-8)."""

from typing import Annotated, ClassVar, Self

import numpy as np
from pydantic import Field

from cyclicdask.core.feature_step import LEFT_OUT, reasons_to_leave_out
from cyclicdask.core.features import FeatureMap, Units
from cyclicdask.core.outline import Outline
from cyclicdask.core.output import PAIR, PAIR_MATRIX, Output
from cyclicdask.core.result import Result
from cyclicdask.core.stack import Cohort
from cyclicdask.core.step import Borrow, CohortStep, Context
from cyclicdask.core.validation import Off, Pairs
from cyclicdask.errors import JobError, UsageError
from cyclicdask.kernels.graphs import earliest_layers, to_signs
from cyclicdask.kernels.grouped import group_means


def _best_pairs(result: Result) -> list[tuple[str, str]]:
    if result["best"].shape != (len(result.labels.get("channel", ())),) * 2:
        raise UsageError("the step named in `pairs` did not choose pairs. Give it a pair matrix.")
    return [(result.channels[a], result.channels[b]) for a, b in np.argwhere(result["best"])]


class LeaderGraph(CohortStep):
    """How consistently each chosen pair has one direction in each group, and the layers that this implies.

    Each channel is put one layer after the last that leads it. Channels on a cycle share a layer.
    """

    kind = "leader_graph"
    takes = PAIR_MATRIX
    borrows: ClassVar = {"pairs": Borrow("best", _best_pairs)}
    outputs: ClassVar = {
        "consistency": Output(("{group}", *PAIR), "Mean over subjects of the sign; +1 if a always leads b"),
        "flipped": Output(PAIR, "Whether two groups have opposite directions", "bool"),
        "layer": Output(("{group}", "channel"), "The earliest possible layer, from 0"),
        "left_out": LEFT_OUT,
    }

    group: Annotated[str | None, Off] = Field(None, description="The column of group labels. Default: one group.")
    pairs: Annotated[Pairs | str | None, Off] = Field(
        None, description="Pairs of channel names, or the name of a `wilks` step for its best. Default: all."
    )

    def columns(self) -> list[str]:
        return ["subject", *filter(None, [self.group])]

    def plan(self, outline: Outline) -> Self:
        outline.require_column(self.group, "group")
        outline.require_channels(
            (name for pair in self.pairs for name in pair) if isinstance(self.pairs, tuple) else (), "pairs"
        )
        if outline.variable and not outline.variable.antisymmetric:
            raise JobError("input", "is not antisymmetric, so it has no directions. Use a lead matrix or delays.")
        return self

    def compute(self, cohort: Cohort, context: Context) -> Result:
        channels, units = cohort.data.channels, Units.by(cohort.table, self.columns()[1:])
        pairs = context.given.get("pairs", self.pairs)
        chosen = np.full((len(channels),) * 2, pairs is None)
        for a, b in pairs or ():
            chosen[channels.index(a), channels.index(b)] = True
        features = FeatureMap(chosen.shape, np.flatnonzero(np.triu(chosen | chosen.T, 1)), -1)
        groups, members = units.table.groups(self.group)
        codes = np.argmax(members, axis=0)
        means = [group_means(to_signs(block), codes) for block in units.blocks(cohort.data, features)]
        consistency = features.fold(np.concatenate(means, axis=1), signed=True)
        layers = np.array([earliest_layers(own > 0) for own in consistency])
        values = {
            "consistency": consistency if self.group else consistency[0],
            "flipped": (consistency > 0).any(axis=0) & (consistency < 0).any(axis=0),
            "layer": layers if self.group else layers[0],
            "left_out": np.array(reasons_to_leave_out(cohort.table, self.columns())),
        }
        return Result(values, {"channel": channels, **groups})

"""Covariance in the tangent space at the cohort's geometric mean (Varoquaux et al. 2010), as nilearn has it."""

import functools
from typing import Any, ClassVar

import numpy as np

from cyclicdask.errors import UsageError
from cyclicdask.model.breaks import centre_sides
from cyclicdask.model.output import PAIR, PAIR_MATRIX, Output
from cyclicdask.model.result import Result
from cyclicdask.model.stack import Cohort, Stack
from cyclicdask.model.step import CohortStep, Context, ScanStep, Use
from cyclicdask.numerics.conditioning import centred
from cyclicdask.numerics.covariance import ledoit_wolf
from cyclicdask.numerics.missing import usable
from cyclicdask.steps.cleaning.choice import take_pairs
from cyclicdask.steps.connectivity.tangent_space import Summand, cohort_mean, tangent


class Tangent(ScanStep):
    """Measure how each scan's covariance deviates from the cohort's, as `log(M^(-1/2) C M^(-1/2))`.

    C is the scan's Ledoit-Wolf covariance. M is the geometric mean over all the selected scans, so adding a scan
    changes every result. Inside `classify` and `cd.Features`, M comes from the training scans alone. A scan that lacks
    some channels is compared with the block of M for the channels that it has.
    """

    kind = "tangent"
    outputs: ClassVar = {"matrix": Output(PAIR, "Deviation from the mean covariance", symmetric=True, fitted=True)}

    def uses(self) -> dict[str, Use]:
        return {"input": Use(_Covariance()), "mean": Use(_Mean(), "mean", _reference)}

    def seconds(self, samples: int, channels: int) -> float:
        return 1e-4 + 3e-10 * channels**3

    def compute(self, data: Result, context: Context) -> Result:
        channels, mean, whitener = context.given["mean"]
        covariance = take_pairs(data["matrix"], data.channels, channels)
        return Result({"matrix": tangent(covariance, mean, whitener)}, {"channel": channels})


class _Covariance(ScanStep):
    kind = "tangent:covariance"
    at_breaks = (centre_sides,)
    outputs: ClassVar = {"matrix": Output(PAIR, "Ledoit-Wolf covariance", symmetric=True, per_rate=True)}

    def seconds(self, samples: int, channels: int) -> float:
        return 5e-5 + samples * channels * (1e-9 + 2e-11 * channels)

    def compute(self, data: Result, context: Context) -> Result:
        x = usable(data["series"])
        return data.derive(matrix=x.pairs(ledoit_wolf(centred(x.values, x.kept), int(np.count_nonzero(x.kept)))))


def _on_share(function: Summand, share: Stack) -> np.ndarray:
    return function(share.each("matrix"))


class _Mean(CohortStep):
    kind = "tangent:mean"
    takes = PAIR_MATRIX
    outputs: ClassVar = {"mean": Output(PAIR, "Geometric mean"), "whitener": Output(PAIR, "Its inverse root")}

    def columns(self) -> list[str]:
        return []

    def compute(self, cohort: Cohort, context: Context) -> Result:
        if len(cohort.data) < 2:
            raise UsageError("tangent matrices are deviations from a cohort's mean. Give it at least two scans.")
        shares = cohort.data.shares(1e-4 + 3e-10 * len(cohort.data.channels) ** 3)
        mean, whitener = cohort_mean(
            lambda function: functools.reduce(np.add, context.map(functools.partial(_on_share, function), shares))
        )
        return Result({"mean": mean, "whitener": whitener}, {"channel": cohort.data.channels})


def _reference(result: Result) -> tuple[Any, ...]:
    return result.channels, result["mean"], result["whitener"]

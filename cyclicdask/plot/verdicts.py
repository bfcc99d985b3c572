"""Decide what the test of a cohort's order allows a figure to show."""

from dataclasses import dataclass

import numpy as np
import xarray as xr

from cyclicdask.model.findings import LEVEL, order_verdict
from cyclicdask.plot import picking
from cyclicdask.plot.panel import JobData
from cyclicdask.plot.picking import StepResult


@dataclass(frozen=True, slots=True)
class OrderVerdict:
    """The `text` for a figure's title, and the p-value behind it, which is NaN for an order that was not tested."""

    text: str = "untested order"
    p: float = np.nan

    @property
    def allows_order(self) -> bool:
        """Whether channels may be sorted, numbered, and called leaders or followers."""
        return np.isnan(self.p) or self.p <= LEVEL

    def sentence(self) -> str:
        """Return the verdict as a sentence for a caption."""
        if np.isnan(self.p):
            return "This order is untested, and noise has an order too."
        return f"The subjects share {self.text}."


def verdict_of(result: StepResult, group: object = None) -> OrderVerdict:
    """Return the verdict in a `cyclic_order` or `dominant_channels` result. One that has no `p` is untested."""
    if "p" not in picking.dataset(result).data_vars:
        return OrderVerdict()
    p = float(picking.of_group(result, "p", [], group)[0])
    return OrderVerdict(order_verdict(p), p)


def verdict_on_matrices(matrices: xr.Dataset, job: JobData) -> OrderVerdict:
    """Return the verdict of a step that tested the whole cohort's order in these matrices, if the job has one."""
    for result in job.steps.values():
        tests_order = result.attrs.get("kind") in ("cyclic_order", "dominant_channels") and "p" in result
        if tests_order and job.input_of(job.input_of(result)).attrs == matrices.attrs:
            dims = result["p"].dims
            if all(dim in matrices.coords and not matrices[dim].ndim for dim in dims):  # only those of sweeps
                return verdict_of(result.sel({dim: matrices[dim].item() for dim in dims}))
    return OrderVerdict()

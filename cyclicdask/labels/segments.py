"""Results of a cohort step whose rows were the segments of scans."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from cyclicdask.model.output import Output
from cyclicdask.model.result import Result


def by_segment(outputs: Mapping[str, Output]) -> dict[str, Output]:
    """Replace the dimension `scan` with `scan, segment` in a cohort step's outputs."""
    return {
        name: replace(output, dims=("scan", "segment", *output.dims[1:])) if "scan" in output.dims else output
        for name, output in outputs.items()
    }


def fold_segments(result: Result, outputs: Mapping[str, Output], counts: list[int]) -> Result:
    """Reshape a cohort result to match `by_segment`. `counts` has each scan's number of segments."""
    values = dict(result.values)
    filled = np.arange(max(counts)) < np.array(counts)[:, None]
    for name in values:
        if "scan" in outputs[name].dims:
            rows = result[name]
            values[name] = np.zeros((*filled.shape, *rows.shape[1:]), rows.dtype)
            if rows.dtype.kind in "fc":
                values[name][:] = np.nan
            values[name][filled] = rows
    return replace(result, values=values)

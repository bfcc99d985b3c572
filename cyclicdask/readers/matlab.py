"""MATLAB files, with the layouts of CONN and DPABI."""

import re
from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from cyclicdask.errors import ReadError
from cyclicdask.model.scan import Block
from cyclicdask.readers.arrays import NAME_LISTS, recordings, variable_channels
from cyclicdask.readers.mat_files import load_variables
from cyclicdask.readers.source import LimitError, Recording, Source

_CONN_COVARIATE = re.compile(r"Gr[ae]y Matter|White Matter|CSF|Effect of .*|realignment|scrubbing|QC_.*|QA_.*")


def _conn(source: Source, names: list[str], data: list[Any]) -> Recording:
    """A region's first component is its mean signal. Tissue components and covariates are confounds."""
    regions, confounds = [], []
    for name, cell in zip(names, data, strict=True):
        if np.size(cell):
            x = np.asarray(cell, float).reshape(len(cell), -1)
            if _CONN_COVARIATE.fullmatch(name):
                confounds.append(Block(x, variable_channels(name, x.shape[1]), role="confound"))
            else:
                regions.append(Block(x[:, :1], (name,)))
    source.check_size(max((len(block.values) for block in regions), default=0), len(regions))
    return Recording([Block.joined(blocks) for blocks in (regions, confounds) if blocks])


def _recordings(source: Source, variables: Mapping[str, Any]) -> Iterator[Recording]:
    asked = [variable.name for variable in source.options.variables]
    names, data = variables.get("names"), variables.get("data")
    if isinstance(names, list) and isinstance(data, list) and len(names) == len(data) and asked in ([], ["data"]):
        yield _conn(source, names, data)
    elif "ROISignals" in variables and asked in ([], ["ROISignals"]):
        yield from recordings(source, {"ROISignals": variables["ROISignals"]}, None, "columns")
    else:
        yield from recordings(source, variables, None)


def read(source: Source) -> Iterator[Recording]:
    def needed(outline: Mapping[str, Any], sizes: Mapping[str, int]) -> list[str]:
        """The variables to load from a large file, unless its outline is over a limit."""
        try:
            deque(_recordings(source, outline), 0)
        except LimitError:
            raise
        except ReadError:  # the outline lacks what lies in some cells and structures
            pass
        asked, names = source.options.variables, list(sizes)
        roots = {variable.name.partition(".")[0] for variable in asked}
        if roots <= set(names) and any(variable.role == "signal" for variable in asked):
            names = [name for name in names if name in (*roots, *NAME_LISTS)]
        source.check_memory(sum(map(sizes.__getitem__, names)))
        return names

    yield from _recordings(source, load_variables(source.path, needed))

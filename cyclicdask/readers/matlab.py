"""MATLAB files, v5 and v7.3, with the layouts of CONN and DPABI."""

import re
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from cyclicdask.core.scan import Block
from cyclicdask.readers.arrays import recordings, variable_channels
from cyclicdask.readers.source import Recording, Source

_CONN_COVARIATE = re.compile(r"Gr[ae]y Matter|White Matter|CSF|Effect of .*|realignment|scrubbing|QC_.*|QA_.*")


def _flattened(variables: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """A structure's fields are named `structure.field`."""
    for name, value in variables.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        elif not str(name).startswith("__"):
            is_cell = isinstance(value, np.ndarray) and value.dtype.kind == "O"
            yield prefix + str(name), value.ravel().tolist() if is_cell else value


def _load(source: Source) -> dict[str, Any]:
    from scipy.io import loadmat
    from scipy.io.matlab import matfile_version

    with source.path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        if matfile_version(file)[0] < 2:
            return dict(_flattened(loadmat(file, simplify_cells=True)))
        from pymatreader import read_mat

        return dict(_flattened(read_mat(source.path)))


def _conn(names: list[str], data: list[Any]) -> Recording:
    """A region's first component is its mean signal. Tissue components and covariates are confounds."""
    regions, confounds = [], []
    for name, cell in zip(names, data, strict=True):
        if np.size(cell):
            x = np.asarray(cell, float).reshape(len(cell), -1)
            if _CONN_COVARIATE.fullmatch(name):
                confounds.append(Block(x, variable_channels(name, x.shape[1]), role="confound"))
            else:
                regions.append(Block(x[:, :1], (name,)))
    return Recording([Block.joined(blocks) for blocks in (regions, confounds) if blocks])


def read(source: Source) -> Iterator[Recording]:
    variables = _load(source)
    asked = [variable.name for variable in source.options.variables]
    names, data = variables.get("names"), variables.get("data")
    if isinstance(names, list) and isinstance(data, list) and len(names) == len(data) and asked in ([], ["data"]):
        yield _conn(names, data)
    elif "ROISignals" in variables and asked in ([], ["ROISignals"]):
        yield from recordings(source, {"ROISignals": variables["ROISignals"]}, None, "columns")
    else:
        yield from recordings(source, variables, None)

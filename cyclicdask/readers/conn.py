"""Reads the region files of the CONN toolbox, such as `ROI_Subject001_Condition001.mat`."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from cyclicdask.errors import ReadError
from cyclicdask.model.scan import Block, Sensor
from cyclicdask.readers.arrays import variable_channels
from cyclicdask.readers.source import Recording, Source

VARIABLES = ("names", "data", "xyz", "conditionweights", "conditionname", "data_sessions")
"""All that is read of such a file. Its derivatives and filter banks are many times larger."""

_NUISANCE = re.compile(r"Gr[ae]y Matter|White Matter|CSF|Effect of .*|realignment|scrubbing|QC_.*|QA_.*")


def is_conn(variables: Mapping[str, Any]) -> bool:
    """Tell whether the cell arrays `names` and `data` are there, and of one length."""
    names = variables.get("names")
    data = variables.get("data")
    return isinstance(names, list) and isinstance(data, list) and len(names) == len(data)


def _positions(variables: Mapping[str, Any]) -> list[tuple[float, float, float] | None]:
    """Give the centre of each region in millimetres. CONN writes NaN for its covariates."""
    xyz = variables.get("xyz")
    if not isinstance(xyz, list) or len(xyz) != len(variables["names"]):
        return [None] * len(variables["names"])
    return [tuple(place.tolist()) if np.shape(place) == (3,) and np.isfinite(place).all() else None for place in xyz]


def _rows_and_joins(variables: Mapping[str, Any], count: int) -> tuple[np.ndarray, list[int]]:
    """Find the rows that belong to the file's condition, and those among them that do not follow the one before.

    A condition's file holds the rows of all sessions. Its first weight is positive within the condition, and its
    fourth is each row's number within its session.
    """
    weights = variables.get("conditionweights", [])
    weights = weights if isinstance(weights, list) else [weights]
    belongs = np.ravel(weights[0]) > 0 if weights else np.ones(count, bool)
    numbers = np.ravel(weights[3]) if len(weights) > 3 else np.arange(count)
    sessions = np.ravel(variables.get("data_sessions", np.zeros(count)))
    if not len(belongs) == len(numbers) == len(sessions) == count:
        raise ReadError(f"its weights or sessions do not match its {count} rows. Run CONN's denoising step again.")
    rows = np.flatnonzero(belongs)
    if not len(rows):
        raise ReadError("none of its rows belongs to its condition. Leave it out with --pattern.")
    follows = (np.diff(rows) == 1) & (np.diff(numbers[rows]) == 1) & (np.diff(sessions[rows]) == 0)
    return rows, (np.flatnonzero(~follows) + 1).tolist()


def recording(source: Source, variables: Mapping[str, Any]) -> Recording:
    """Take each region's first component, which is its mean. Tissue components and covariates are confounds."""
    entries = [
        (name, np.asarray(cell, float).reshape(len(cell), -1), position)
        for name, cell, position in zip(variables["names"], variables["data"], _positions(variables), strict=True)
        if np.size(cell)
    ]
    has_positions = any(position and not _NUISANCE.fullmatch(name) for name, _, position in entries)
    regions, confounds, sensors = [], [], []
    for name, values, position in entries:
        if _NUISANCE.fullmatch(name) or (has_positions and position is None):
            confounds.append(Block(values, variable_channels(name, values.shape[1]), role="confound"))
        else:
            regions.append(Block(values[:, :1], (name,)))
            sensors.append(Sensor(position=position))
    if not regions:
        raise ReadError("it holds CONN's covariates, and no regions. Leave it out with --pattern.")
    sensors += [Sensor() for block in confounds for _ in block.channels]

    count = len(regions[0].values)
    source.check_size(count, len(regions))
    rows, joins = _rows_and_joins(variables, count)
    joined = [Block.joined(blocks) for blocks in (regions, confounds) if blocks]
    blocks = [Block(block.values[rows], block.channels, role=block.role) for block in joined]
    notes = ["rows outside the condition of a CONN file are left out"] if len(rows) < count else []
    return Recording(blocks, sensors=sensors, joins=joins, notes=notes)

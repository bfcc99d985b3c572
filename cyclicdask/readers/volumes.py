"""What fMRI pipelines did to a scan's volumes: which they dropped at the start, and which they censored."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from cyclicdask.errors import ReadError
from cyclicdask.model.confounds import NON_STEADY_STATE, matching
from cyclicdask.model.scan import Block
from cyclicdask.numerics.blocks import blocks
from cyclicdask.readers.source import AmbiguityError, Recording


def restore_censored(recording: Recording, outliers: tuple[np.ndarray, str] | None, fields: Mapping[str, Any]) -> None:
    """XCP-D deletes high-motion volumes or interpolates them, by its mode. Either way they become censored rows."""
    if outliers is None:
        if deleted := fields.get("NumberOfVolumesDiscardedByMotionScrubbing"):
            raise AmbiguityError(
                f"its sidecar says that {deleted} volumes were deleted, but not which, so lags would be measured "
                "across the gaps. Put an _outliers.tsv beside it, or denoise without scrubbing."
            )
        return
    outlying, name = outliers
    samples = len(recording.blocks[0].values)
    if samples not in (len(outlying), np.count_nonzero(~outlying)):
        raise ReadError(
            f"it has {samples} samples, but {name} lists {len(outlying)} volumes, of which "
            f"{np.count_nonzero(~outlying)} are kept. Take both from the same run of the pipeline."
        )
    for i, block in enumerate(recording.blocks):
        if len(block.values) == samples:
            values = np.full((len(outlying), len(block.channels)), np.nan)
            values[~outlying] = block.values[~outlying] if samples == len(outlying) else block.values
            recording.blocks[i] = replace(block, values=values)


def dropped_at_start(confounds: Block | None, fields: Mapping[str, Any], samples: int, by_xcp_d: bool) -> int:
    """Count the volumes that were dropped from the start of the scan, as far as its other files tell."""
    stated = fields.get("NumberOfVolumesDiscardedByNonsteadyStatesDetector")
    if isinstance(stated, int):
        return stated
    if confounds is None:
        return 0
    surplus = max(len(confounds.values) - samples, 0)
    flagged = len(matching(confounds.channels, NON_STEADY_STATE))
    return surplus if by_xcp_d or surplus == flagged else 0


def before_steady_state(confounds: Block) -> np.ndarray:
    """Mark the volumes that fMRIPrep found to be brighter because the magnetisation had not settled."""
    columns = [confounds.channels.index(name) for name in matching(confounds.channels, NON_STEADY_STATE)]
    return np.count_nonzero(confounds.values[:, columns] > 0, axis=1) > 0


def zeroed_rows(values: np.ndarray, signals: np.ndarray) -> np.ndarray:
    """Mark the rows in which every one of the `signals` is exactly zero, as AFNI writes a censored volume.

    Rows are not marked where zeros are a natural value: in counts, in rectified series, or in one or two channels.
    """
    zeroed = np.zeros(len(values), bool)
    if np.count_nonzero(signals) < 3:
        return zeroed
    first = values[:, signals.argmax()]
    candidates = np.flatnonzero((first == 0) | np.isnan(first))
    for some in blocks(len(candidates), len(signals)):
        rows = values[candidates[some]][:, signals]
        zeroed[candidates[some]] = (rows == 0).any(axis=1) & ~np.nan_to_num(rows).any(axis=1)
    if not zeroed[1:].any() or zeroed.all():  # a path may well start at the origin
        return np.zeros(len(values), bool)
    nonzero = np.zeros(len(signals), int)
    for some in blocks(*values.shape):
        nonzero += np.count_nonzero(np.nan_to_num(values[some]), axis=0)
    nonzero = nonzero[signals & (nonzero > 0)]
    others = np.count_nonzero(~zeroed) * len(nonzero)
    is_natural = len(nonzero) < 3 or (others - nonzero.sum()) / others > 0.01
    return zeroed & (not is_natural)

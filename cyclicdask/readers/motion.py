"""Head motion: each program's way of writing its six parameters, and the figures that they give."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cyclicdask.model.confounds import DISPLACEMENT, MOTION, modern_name
from cyclicdask.model.scan import Block

HEAD_RADIUS = 50
"""Millimetres, by which rotations count as displacements (Power et al. 2012)."""


class Convention(NamedTuple):
    """`names` are those that the program gives its files. `columns` hold x, y and z, then the turns about them."""

    names: re.Pattern[str]
    columns: tuple[int, ...]
    in_degrees: bool


CONVENTIONS = {
    "spm": Convention(re.compile(r"rp_.*\.txt"), (0, 1, 2, 3, 4, 5), False),
    "fsl": Convention(re.compile(r".*\.par"), (3, 4, 5, 0, 1, 2), False),
    # 3dvolreg writes roll (about z), pitch (x) and yaw (y), and then shifts along z, x and y.
    "afni": Convention(re.compile(r"(dfile.*|motion_demean|mot_demean.*)\.1D"), (4, 5, 3, 1, 2, 0), True),
    # The other six columns are derivatives.
    "hcp": Convention(re.compile(r"(.*_)?Movement_Regressors\.txt"), (0, 1, 2, 3, 4, 5), True),
}


def convention_of(file_name: str) -> str | None:
    """Name the program that gives its motion files such a name."""
    return next((program for program, own in CONVENTIONS.items() if own.names.fullmatch(file_name)), None)


def framewise_displacement(motion: np.ndarray) -> np.ndarray:
    """Sum the changes of three translations in millimetres and three rotations in radians. The first is NaN."""
    return np.abs(np.diff(motion, axis=0, prepend=np.nan)) @ np.repeat([1.0, HEAD_RADIUS], 3)


def motion_confounds(values: np.ndarray, program: str) -> Block:
    """Give a program's parameters under fMRIPrep's names and in its units, with their framewise displacement."""
    convention = CONVENTIONS[program]
    motion = values[:, convention.columns].astype(float)
    if convention.in_degrees:
        motion[:, 3:] = np.radians(motion[:, 3:])
    return Block(np.column_stack([motion, framewise_displacement(motion)]), (*MOTION, DISPLACEMENT), role="confound")


def motion_figures(blocks: Sequence[Block]) -> dict[str, float]:
    """Give the largest translation (mm) and rotation (degrees), and the mean displacement (mm).

    Without the six parameters, a confound may still give the displacement.
    """
    columns = [dict(zip(map(modern_name, block.channels), block.values.T, strict=True)) for block in blocks]
    for own in columns:
        if set(MOTION) <= own.keys():
            motion = np.column_stack([own[name] for name in MOTION])
            motion = motion[np.isfinite(motion).all(axis=1)]
            if len(motion) > 1:
                return {
                    "max_translation": float(np.abs(motion[:, :3]).max()),
                    "max_rotation": float(np.degrees(np.abs(motion[:, 3:]).max())),
                    "mean_displacement": float(framewise_displacement(motion)[1:].mean()),
                }
    for own in columns:
        if DISPLACEMENT in own:
            displacement = own[DISPLACEMENT][1:]
            if np.isfinite(displacement).any():
                return {"mean_displacement": float(displacement[np.isfinite(displacement)].mean())}
    return {}

"""Orders of points on the circle."""

import numpy as np

TURN = 2 * np.pi


def cut_at_largest_gap(vectors: np.ndarray) -> np.ndarray:
    """Rotate each row of complex points, so that phase zero lies in the middle of its largest angular gap."""
    angles = np.sort(np.angle(vectors))
    gaps = angles - np.concatenate([angles[:, -1:] - TURN, angles[:, :-1]], axis=1)
    cuts = (angles - gaps / 2)[np.arange(len(vectors)), gaps.argmax(axis=1)]
    return vectors * np.exp(-1j * cuts)[:, None]


def phase(vectors: np.ndarray) -> np.ndarray:
    """Return the angles of complex points, from 0 to 2π."""
    angle = np.angle(vectors)
    return np.where(angle < 0, angle + TURN, angle)


def positions(values: np.ndarray) -> np.ndarray:
    """Give each value's place in the increasing order of its row, from 0. Ties keep their order."""
    return values.argsort(kind="stable").argsort()

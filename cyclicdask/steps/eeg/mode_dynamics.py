"""Summaries of each pair's sequence of modes."""

import numpy as np

from cyclicdask.numerics.jit import kernel


@kernel
def _count(mode: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    windows, size, _ = mode.shape
    visits, runs = np.zeros((count, size, size)), np.zeros((count, size, size))
    moves, changes = np.zeros((size, count, count)), np.zeros((size, size))
    commonest, votes = np.full((windows, size), np.nan), np.zeros(count, np.int64)
    for w in range(windows):
        if np.isnan(mode[w, 0, 0]):
            continue
        follows = w > 0 and not np.isnan(mode[w - 1, 0, 0])
        for a in range(size):
            votes[:] = 0
            for b in range(size):
                now, before = int(mode[w, a, b]), int(mode[w - 1, a, b]) if follows else -1
                visits[now, a, b] += 1
                runs[now, a, b] += now != before
                votes[now] += now != 0
                if follows and a != b:
                    moves[a, before, now] += 1
                    changes[a, b] += now != before
            commonest[w, a] = votes.argmax()
    return visits, runs, moves, changes, commonest


def mode_dynamics(mode: np.ndarray, count: int, step: float) -> dict[str, np.ndarray]:
    """Of (window, channel, channel) modes, in which a censored window is NaN and ends every run."""
    visits, runs, moves, changes, commonest = _count(mode, count)
    valid = ~np.isnan(mode[:, 0, 0])
    with np.errstate(invalid="ignore"):
        return {
            "channel_mode": commonest,
            "share": visits / np.count_nonzero(valid),
            "dwell_time": step * visits / runs,
            "flexibility": changes / np.count_nonzero(valid[1:] & valid[:-1]),
            "transition": moves / moves.sum(axis=2, keepdims=True),
        }

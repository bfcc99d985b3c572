"""Summaries of each pair's sequence of modes."""

import numpy as np


def mode_dynamics(mode: np.ndarray, count: int, step: float) -> dict[str, np.ndarray]:
    """Summarise (window, channel, channel) modes, of which there are `count`. Windows are `step` seconds apart.

    A censored window is NaN, and ends every stay in a mode.
    """
    windows, size, _ = mode.shape
    valid = ~np.isnan(mode[:, 0, 0])
    follows = np.append(False, valid[1:] & valid[:-1])[valid]
    visits, stays = np.zeros((2, count, size, size))
    moves = np.zeros((size, count, count))
    changes = np.zeros((size, size))
    commonest = np.full((windows, size), np.nan)
    channels = np.arange(size)
    for a in range(size):
        now = mode[valid, a].astype(np.int64)
        before = np.roll(now, 1, axis=0)
        begins = (now != before) | ~follows[:, None]
        visits[:, a] = _cross_table(now, channels, count, size)
        stays[:, a] = _cross_table(now[begins], np.nonzero(begins)[1], count, size)
        changes[a] = begins[follows].sum(axis=0)
        others = follows[:, None] & (channels != a)
        moves[a] = _cross_table(before[others], now[others], count, count)
        votes = _cross_table(now, np.arange(len(now))[:, None], count, len(now))
        votes[0] = 0
        commonest[valid, a] = votes.argmax(axis=0)
    with np.errstate(invalid="ignore"):
        return {
            "channel_mode": commonest,
            "share": visits / np.count_nonzero(valid),
            "dwell_time": step * visits / stays,
            "flexibility": changes / np.count_nonzero(follows),
            "transition": moves / moves.sum(axis=2, keepdims=True),
        }


def _cross_table(rows: np.ndarray, columns: np.ndarray, height: int, width: int) -> np.ndarray:
    """Count how often each row number occurs with each column number."""
    return np.bincount((rows * width + columns).ravel(), minlength=height * width).reshape(height, width)

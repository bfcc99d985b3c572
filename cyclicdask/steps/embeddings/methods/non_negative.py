"""Non-negative factorisation, by coordinate descent on the squared error (Cichocki and Phan 2009).

Both factors have a row for each component, so that a step of the descent runs along memory.
"""

import numpy as np

from cyclicdask.errors import ScanError
from cyclicdask.numerics.jit import finite_kernel
from cyclicdask.steps.embeddings.methods.embedded import Embedded, Settings
from cyclicdask.steps.embeddings.methods.factorisations import principal_axes

MOST_ROUNDS, TOLERANCE = 1000, 1e-4


@finite_kernel
def _descend(factor: np.ndarray, gram: np.ndarray, targets: np.ndarray) -> float:
    """Give each row in turn its best values, in place. Returns the size of the gradients that were free to act."""
    total, size = 0.0, factor.shape[1]
    for row in range(len(factor)):
        for other in range(len(factor)):
            weight = gram[row, other]
            for i in range(size):
                targets[row, i] -= weight * factor[other, i]
        step = 1 / gram[row, row] if gram[row, row] else 0.0
        for i in range(size):
            total += abs(targets[row, i]) if factor[row, i] > 0 or targets[row, i] > 0 else 0.0
            factor[row, i] = max(factor[row, i] + step * targets[row, i], 0.0)
    return total


def _start(x: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The larger signed part of each singular pair, with the mean for zeros (Boutsidis and Gallopoulos 2008)."""
    axes, _ = principal_axes(x, count, 1e-13)
    parts = [np.maximum(np.array([side, -side]), 0) for side in (axes.T @ x.T, axes.T)]
    lengths = np.linalg.norm(parts[0], axis=2), np.linalg.norm(parts[1], axis=2)
    larger = (lengths[0] * lengths[1]).argmax(axis=0), np.arange(axes.shape[1])
    balance = np.sqrt(lengths[1][larger] / lengths[0][larger])[:, None]
    activations, patterns = parts[0][larger] * balance, parts[1][larger] / balance
    return np.where(activations < 1e-6, x.mean(), activations), np.where(patterns < 1e-6, x.mean(), patterns)


def _fit(x: np.ndarray, start: np.ndarray, patterns: np.ndarray, *, learn: bool) -> tuple[np.ndarray, bool]:
    """The activations, and whether they converged. If the patterns are to `learn`, they change in place."""
    count, first = len(patterns), 0.0
    both = np.concatenate([start, x.T], out=np.empty((count + x.shape[1], len(x))))  # one product serves the two
    activations, turned = both[:count], both[count:]
    for _ in range(MOST_ROUNDS):
        targets = np.matmul(patterns, turned)
        gradient = _descend(activations, patterns @ patterns.T, targets)
        if learn:
            products = np.matmul(activations, both.T)
            gradient += _descend(patterns, products[:, :count].copy(), products[:, count:].copy())
        first = first or gradient
        if gradient <= TOLERANCE * first + 1e-12 * x.size:  # the start may be the best already
            return activations, True
    return activations, False


def non_negative(x: np.ndarray, settings: Settings) -> Embedded:
    """Activations of patterns of unit length. `explained` adds up to the uncentred variance accounted for."""
    if x.min() < 0:
        raise ScanError(
            f"nmf needs values of 0 or more, and the lowest is {x.min():.3g}. Set `envelope` in preprocess, or use "
            "another method."
        )
    size = x.mean()
    x = x / size
    start, patterns = map(np.ascontiguousarray, _start(x, settings.components))
    activations, converged = _fit(x, start, patterns, learn=True)
    explained = (activations * (patterns @ x.T)).sum(axis=1) / np.vdot(x, x)
    order, scale = np.argsort(-explained), size * np.linalg.norm(patterns, axis=1)

    def extend(new: np.ndarray) -> np.ndarray:
        found, _ = _fit(np.maximum(new, 0) / size, np.zeros((len(patterns), len(new))), patterns, learn=False)
        return (found.T * scale)[:, order]

    return Embedded((activations.T * scale)[:, order], extend, {"explained": explained[order], "converged": converged})

"""The geometric mean of covariance matrices, and their logarithms about it. Missing channels are NaN."""

import functools
from collections.abc import Callable, Iterable

import numpy as np

from cyclicdask.errors import UsageError
from cyclicdask.numerics.covariance import inverse_root, matrix_function
from cyclicdask.numerics.inversion import invert

Summand = Callable[[Iterable[np.ndarray]], np.ndarray]
MOST_STEPS = 60
REMEMBERED_STEPS = 6
TOLERANCE = 1e-7
"""For the norm of the mean tangent matrix over its number of entries, as in nilearn."""


def tangent(covariance: np.ndarray, mean: np.ndarray, whitener: np.ndarray) -> np.ndarray:
    """`log(W C W)`, with `W` the inverse root of the mean's block for the scan's live channels."""
    live = ~np.isnan(np.diag(covariance) + np.diag(mean))
    block = np.ix_(live, live)
    if not live.all():
        covariance, whitener = covariance[block], matrix_function(inverse_root, mean[block])
    logarithm = matrix_function(np.log, whitener @ covariance @ whitener)
    logarithm = (logarithm + logarithm.T) / 2
    if live.all():
        return logarithm
    full = np.full(mean.shape, np.nan)
    full[block] = logarithm
    return full


def _moment_sums(covariances: Iterable[np.ndarray]) -> np.ndarray:
    """The sums of the matrices and of their inverses; and, on a diagonal, how many have each channel."""
    sums = np.empty(0)
    for covariance in covariances:
        sums = sums if sums.size else np.zeros((3, *covariance.shape))
        live = ~np.isnan(np.diag(covariance))
        block = ... if live.all() else np.ix_(live, live)
        inverse = covariance[block].copy()
        sums[0][block] += inverse
        invert(inverse)
        sums[1][block] += inverse
        sums[2].flat[:: len(live) + 1] += live
    return sums


def _midpoint(arithmetic: np.ndarray, inverse_harmonic: np.ndarray) -> np.ndarray:
    """The geometric mean of the arithmetic and harmonic means, which is close to that of all the matrices."""
    root = np.linalg.cholesky(arithmetic)
    return root @ matrix_function(inverse_root, root.T @ inverse_harmonic @ root) @ root.T


def _pull(channels: np.ndarray, root: np.ndarray, inverse: np.ndarray, covariances: Iterable[np.ndarray]) -> np.ndarray:
    """The sum of the logarithms about `root rootᵀ`, in the frame of `root`.

    A scan that lacks channels pulls on the block that it has: that is the gradient of its distance from it.
    """
    total = np.zeros(root.shape)
    for whole in covariances:
        covariance = whole if channels.all() else whole[np.ix_(channels, channels)]
        live = ~np.isnan(np.diag(covariance))
        if live.all():
            values, vectors = np.linalg.eigh(inverse @ covariance @ inverse.T)
        elif live.any():
            basis, triangle = np.linalg.qr(root[live].T)
            whitener = np.linalg.inv(triangle.T)
            values, vectors = np.linalg.eigh(whitener @ covariance[np.ix_(live, live)] @ whitener.T)
            vectors = basis @ vectors
        else:
            continue
        total += (vectors * np.log(values)) @ vectors.T
    return total


def _geometric_mean(start: np.ndarray, mean_pull: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> np.ndarray:
    """The matrix at which `mean_pull(root, inverse)` vanishes, by limited-memory BFGS along geodesics.

    Moving the root along with the mean transports earlier steps and gradients, so they compare as they are.
    """
    root = np.linalg.cholesky(start)
    history: list[tuple[np.ndarray, np.ndarray]] = []
    step = before = None
    for _ in range(MOST_STEPS):
        force = mean_pull(root, np.linalg.inv(root))
        if step is not None and before is not None and np.vdot(step, before - force) > 0:
            history = [*history[1 - REMEMBERED_STEPS :], (step, before - force)]
        step, weights = force.copy(), []
        for moved, change in reversed(history):
            weights.append(np.vdot(moved, step) / np.vdot(moved, change))
            step -= weights[-1] * change
        if history:
            step *= np.vdot(*history[-1]) / np.vdot(history[-1][1], history[-1][1])
        for (moved, change), weight in zip(history, reversed(weights), strict=True):
            step += (weight - np.vdot(change, step) / np.vdot(moved, change)) * moved
        # This step will shrink the force about as much as the last did, so no further pass is needed to see it.
        size = float(np.linalg.norm(force))
        expected = size if before is None else size * min(1, size / float(np.linalg.norm(before)))
        root, before = root @ matrix_function(np.exp, step / 2), force
        if expected <= TOLERANCE * force.size:
            return root @ root.T
    raise UsageError(
        f"the covariances' geometric mean was not found in {MOST_STEPS} steps. Scale the channels alike in preprocess."
    )


def cohort_mean(total: Callable[[Summand], np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The geometric mean and its inverse root. `total` sums a function over parts of the cohort's covariances."""
    sums, inverses, counts = total(_moment_sums)
    live = np.diag(counts) > 0
    block, scans = np.ix_(live, live), np.diag(counts)[live]
    weights = np.sqrt(np.outer(scans, scans))
    mean, whitener = np.full((2, *sums.shape), np.nan)
    mean[block] = _geometric_mean(
        _midpoint(sums[block] / weights, inverses[block] / weights),
        lambda root, inverse: total(functools.partial(_pull, live, root, inverse)) / scans.max(),
    )
    whitener[block] = matrix_function(inverse_root, mean[block])
    return mean, whitener

"""The geometric mean of covariance matrices, and their logarithms about it. Missing channels are NaN."""

import functools
from collections.abc import Callable, Iterable

import numpy as np

from cyclicdask.errors import UsageError
from cyclicdask.numerics.covariance import inverse_root, matrix_function

Summand = Callable[[Iterable[np.ndarray]], np.ndarray]
"""A function of some covariances, whose values over the parts of a cohort can be added up."""
MOST_STEPS = 60
REMEMBERED_STEPS = 6
TOLERANCE = 1e-7
"""The search ends when the mean tangent matrix has this norm for each of its entries, as in nilearn."""


def tangent(covariance: np.ndarray, mean: np.ndarray, whitener: np.ndarray) -> np.ndarray:
    """Compute `log(W C W)`, where W is the inverse square root of the mean's block for the scan's live channels."""
    live = ~np.isnan(np.diag(covariance) + np.diag(mean))
    block = np.ix_(live, live)
    if not live.all():
        covariance = covariance[block]
        whitener = matrix_function(inverse_root, mean[block])
    logarithm = matrix_function(np.log, whitener @ covariance @ whitener)
    logarithm = (logarithm + logarithm.T) / 2
    if live.all():
        return logarithm
    full = np.full(mean.shape, np.nan)
    full[block] = logarithm
    return full


def _moment_sums(covariances: Iterable[np.ndarray]) -> np.ndarray:
    """Sum the matrices and their inverses. The diagonal of a third matrix counts those that have each channel."""
    sums = np.empty(0)
    for covariance in covariances:
        sums = sums if sums.size else np.zeros((3, *covariance.shape))
        live = ~np.isnan(np.diag(covariance))
        block = ... if live.all() else np.ix_(live, live)
        sums[0][block] += covariance[block]
        sums[1][block] += np.linalg.inv(covariance[block])
        sums[2].flat[:: len(live) + 1] += live
    return sums


def _midpoint(arithmetic: np.ndarray, inverse_harmonic: np.ndarray) -> np.ndarray:
    """Return the geometric mean of the arithmetic and the harmonic mean, as a first guess at that of all."""
    root = np.linalg.cholesky(arithmetic)
    return root @ matrix_function(inverse_root, root.T @ inverse_harmonic @ root) @ root.T


def _pull(channels: np.ndarray, root: np.ndarray, inverse: np.ndarray, covariances: Iterable[np.ndarray]) -> np.ndarray:
    """Sum the logarithms of the covariances about `root rootᵀ`, in the frame of `root`.

    A scan that lacks channels pulls only on the block that it has, which is the gradient of its distance from that
    block.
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


def bfgs_step(force: np.ndarray, history: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """Turn a force into a step by the two-loop recursion, given earlier steps and their changes in force."""
    step = force.copy()
    weights = []
    for moved, change in reversed(history):
        weights.append(np.vdot(moved, step) / np.vdot(moved, change))
        step -= weights[-1] * change
    if history:
        moved, change = history[-1]
        step *= np.vdot(moved, change) / np.vdot(change, change)
    for (moved, change), weight in zip(history, reversed(weights), strict=True):
        step += (weight - np.vdot(change, step) / np.vdot(moved, change)) * moved
    return step


def _geometric_mean(start: np.ndarray, mean_pull: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> np.ndarray:
    """Find the matrix at which `mean_pull(root, inverse)` vanishes, by limited-memory BFGS along geodesics.

    The root moves along with the mean. That transports earlier steps and gradients, so they can be compared directly.
    """
    root = np.linalg.cholesky(start)
    history: list[tuple[np.ndarray, np.ndarray]] = []
    step = before = None
    for _ in range(MOST_STEPS):
        force = mean_pull(root, np.linalg.inv(root))
        if step is not None and before is not None and np.vdot(step, before - force) > 0:
            history = [*history[1 - REMEMBERED_STEPS :], (step, before - force)]
        step = bfgs_step(force, history)
        # This step will shrink the force about as much as the last did, so no further pass is needed to see it.
        size = float(np.linalg.norm(force))
        expected = size if before is None else size * min(1, size / float(np.linalg.norm(before)))
        root = root @ matrix_function(np.exp, step / 2)
        before = force
        if expected <= TOLERANCE * force.size:
            return root @ root.T
    raise UsageError(
        f"the covariances' geometric mean was not found in {MOST_STEPS} steps. Scale the channels alike in preprocess."
    )


def cohort_mean(total: Callable[[Summand], np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Return the geometric mean and its inverse square root. `total` sums a function over the cohort's parts."""
    sums, inverses, counts = total(_moment_sums)
    live = np.diag(counts) > 0
    block = np.ix_(live, live)
    scans = np.diag(counts)[live]
    weights = np.sqrt(np.outer(scans, scans))
    mean, whitener = np.full((2, *sums.shape), np.nan)
    mean[block] = _geometric_mean(
        _midpoint(sums[block] / weights, inverses[block] / weights),
        lambda root, inverse: total(functools.partial(_pull, live, root, inverse)) / scans.max(),
    )
    whitener[block] = matrix_function(inverse_root, mean[block])
    return mean, whitener

"""All the scans' tangent matrices, about the geometric mean of each training set in turn.

A training set's mean is near the whole cohort's, so Newton's method starts there. Suppose that a whitened covariance
has the eigenvectors U and the log eigenvalues l. A step T of the mean changes its logarithm by `−U (K ∘ UᵀTU) Uᵀ` to
first order, where `K[j,k] = d coth d` and `d = (l[j] − l[k]) / 2`. This gives the Hessian, and it also lets the last,
short step be taken without new eigenvectors. So a split usually needs one eigendecomposition for each scan.

The test scans affect only where the search starts. It ends within `TOLERANCE` of the training scans' own mean.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from cyclicdask.numerics.covariance import inverse_root, matrix_function
from cyclicdask.steps.connectivity.tangent_space import MOST_STEPS, TOLERANCE, bfgs_step, cohort_mean, tangent

VALUES_AT_ONCE = 30_000
"""Matrices are multiplied in batches of about this many values, which stay in the processor's cache."""
MOST_NEWTON_STEPS = 6
SCANS_FOR_FIRST_STEP = 40
"""The first step only has to come near, so its Hessian is taken from this many scans at most."""


def _batches(rows: np.ndarray, channels: int) -> Iterator[np.ndarray]:
    size = max(1, VALUES_AT_ONCE // channels**2)
    return (rows[first : first + size] for first in range(0, len(rows), size))


def _is_short(step: np.ndarray) -> bool:
    """Check that a step's square, which bounds what the first order leaves out, is within the tolerance."""
    return bool(np.linalg.norm(step @ step) <= TOLERANCE * step.size)


@dataclass(frozen=True, slots=True)
class Whitened:
    """The eigenvectors and log eigenvalues of covariances that are whitened by `mean`.

    They are found in double precision. Single precision is enough to keep them, since logarithms are well scaled.
    """

    mean: np.ndarray
    whitener: np.ndarray
    vectors: np.ndarray
    logs: np.ndarray

    @classmethod
    def by(cls, mean: np.ndarray, covariances: np.ndarray) -> Self:
        whitener = matrix_function(inverse_root, mean)
        vectors = np.empty(covariances.shape, np.float32)
        logs = np.empty(covariances.shape[:2], np.float32)
        for rows in _batches(np.arange(len(covariances)), len(mean)):
            values, vectors[rows] = np.linalg.eigh(whitener @ covariances[rows] @ whitener)
            logs[rows] = np.log(values)
        return cls(mean, whitener, vectors, logs)

    def _sensitivity(self, rows: np.ndarray) -> np.ndarray:
        """Return K for each of these scans."""
        halves = self.logs[rows] / 2
        gaps = halves[:, :, None] - halves[:, None, :]
        gaps += 1e-25  # d coth d tends to one at zero
        gaps /= np.tanh(gaps)
        return gaps

    def _force(self, train: np.ndarray) -> np.ndarray:
        """Return the mean logarithm of the `train` scans, which vanishes at their geometric mean."""
        total = np.zeros(self.mean.shape)
        for rows in _batches(train, len(total)):
            vectors = self.vectors[rows]
            total += ((vectors * self.logs[rows, None]) @ vectors.mT).sum(axis=0)
        return total / len(train)

    def _fall_in_force(self, train: np.ndarray, step: np.ndarray) -> np.ndarray:
        """Multiply a step by the Hessian."""
        total = np.zeros(step.shape)
        step = step.astype(np.float32)
        for rows in _batches(train, len(total)):
            vectors = self.vectors[rows]
            total += (vectors @ (self._sensitivity(rows) * (vectors.mT @ step @ vectors)) @ vectors.mT).sum(axis=0)
        return total / len(train)

    def newton_step(self, train: np.ndarray, sample: np.ndarray) -> np.ndarray:
        """Find the step to the mean of the `train` scans, with the Hessian of a `sample` of them.

        A long step will be followed by another, so it only has to come near enough for that one to be short.
        """
        force = self._force(train)
        step = move = force / self._sensitivity(train[:8]).mean()
        tolerance = TOLERANCE * force.size
        goal = (tolerance if _is_short(step) else math.sqrt(tolerance)) / 2
        history: list[tuple[np.ndarray, np.ndarray]] = []
        expected = size = float(np.linalg.norm(force))
        while expected > goal and len(history) < MOST_STEPS:
            history.append((move, self._fall_in_force(sample, move)))
            force = force - history[-1][1]
            move = bfgs_step(force, history)
            step = step + move
            before = size
            size = float(np.linalg.norm(force))
            expected = size * min(1, 2 * size / before)  # this move shrinks the force about as much as the last did
        return (step + step.T) / 2

    def root_after(self, step: np.ndarray) -> np.ndarray:
        """Return a matrix R such that `R Rᵀ` is the mean after a step."""
        return np.linalg.solve(self.whitener, matrix_function(np.exp, step / 2))

    def tangents_after(self, step: np.ndarray) -> np.ndarray:
        """Return each scan's tangent matrix about the mean after a short step."""
        root = self.root_after(step)
        rotation = (matrix_function(inverse_root, root @ root.T) @ root).astype(np.float32)
        step = step.astype(np.float32)
        diagonal = np.arange(len(step))
        tangents = np.empty_like(self.vectors)
        for rows in _batches(np.arange(len(tangents)), len(step)):
            vectors = self.vectors[rows]
            logarithms = self._sensitivity(rows) * (vectors.mT @ -step @ vectors)
            logarithms[:, diagonal, diagonal] += self.logs[rows]
            vectors = rotation @ vectors
            tangents[rows] = vectors @ logarithms @ vectors.mT
        return tangents


def starting_point(covariances: np.ndarray) -> Whitened | None:
    """Whiten the covariances by the whole cohort's mean. There is no such start if any of them lacks a channel."""
    if np.isnan(covariances.diagonal(axis1=1, axis2=2)).any():
        return None
    return Whitened.by(cohort_mean(lambda function: function(covariances))[0], covariances)


def training_tangents(
    covariances: np.ndarray, start: Whitened | None, train: np.ndarray, entries: np.ndarray
) -> np.ndarray:
    """Return these `entries` of each scan's tangent matrix about the geometric mean of the `train` scans.

    Without a `start`, or if Newton's method does not settle, the mean is found from the beginning.
    """
    if whitened := start:
        sample = train[:: math.ceil(len(train) / SCANS_FOR_FIRST_STEP)]
        for _ in range(MOST_NEWTON_STEPS):
            step = whitened.newton_step(train, sample)
            sample = train
            if _is_short(step):
                tangents = whitened.tangents_after(step)
                if np.linalg.norm(tangents[train].mean(axis=0, dtype=float)) <= TOLERANCE * step.size:
                    return tangents.reshape(len(tangents), -1).take(entries, axis=1).astype(float)
            root = whitened.root_after(step)
            whitened = Whitened.by(root @ root.T, covariances)
    mean, whitener = cohort_mean(lambda function: function(covariances[row] for row in train))
    return np.array([tangent(matrix, mean, whitener).take(entries) for matrix in covariances])

"""t-SNE (van der Maaten and Hinton 2008), with scikit-learn's affinities and schedule.

Every pair's repulsion is summed. In vector registers that is faster than Barnes and Hut's approximation, for as many
points as may be landmarks.
"""

import numpy as np
from scipy import sparse

from cyclicdask.numerics.jit import finite_kernel
from cyclicdask.steps.embeddings.methods.neighbors import nearest

PHASES = (250, 12.0, 0.5), (750, 1.0, 0.8)
"""Steps, the exaggeration of the affinities, and the momentum."""
LEAST_EXTENT = 1e-6
"""Exaggeration shrinks data without clusters toward a point, from which float32 could not bring them back."""


def affinities(x: np.ndarray, perplexity: float) -> sparse.csr_array:
    """Joint probabilities over `3 × perplexity` neighbours. Each point's width is found by bisecting its logarithm."""
    others, squared = nearest(x, min(int(3 * perplexity + 1), len(x) - 1))
    excess = squared - squared[:, :1]
    excess /= excess[:, -1:] + 1e-300
    level = np.zeros((len(x), 1))
    for step in 16 / 2.0 ** np.arange(24):
        energy = np.exp(level) * excess
        weights = np.exp(-np.minimum(energy, 60))
        total = weights.sum(axis=1, keepdims=True)
        entropy = np.log(total) + np.einsum("ij,ij->i", weights, energy)[:, None] / total
        level += np.where(entropy > np.log(perplexity), step, -step)
    given = sparse.csr_array(
        ((weights / total).ravel(), others.ravel(), others.shape[1] * np.arange(len(x) + 1)), (len(x), len(x))
    )
    return (given + given.T) / (2 * len(x))


@finite_kernel
def gradient(y: np.ndarray, starts: np.ndarray, columns: np.ndarray, joint: np.ndarray) -> np.ndarray:
    """Of the Kullback-Leibler divergence, `4 Σ (p − w / Σ w) w (yᵢ − yⱼ)` with `w = 1 / (1 + |yᵢ − yⱼ|²)`.

    `y` is (component, point), in float32.
    """
    (components, points), one, total = y.shape, np.float32(1), 0.0
    w, pull, push = np.empty(points, np.float32), np.empty_like(y), np.empty_like(y)
    for i in range(points):
        w[:] = one
        for k in range(components):
            for j in range(points):
                w[j] += (y[k, i] - y[k, j]) ** 2
        own = -one
        for j in range(points):
            w[j] = one / w[j]
            own += w[j]
        total += float(own)
        for k in range(components):
            towards = away = np.float32(0)
            for entry in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
                towards += joint[entry] * w[columns[entry]] * (y[k, i] - y[k, columns[entry]])
            for j in range(points):
                away += w[j] * w[j] * (y[k, i] - y[k, j])
            pull[k, i], push[k, i] = towards, away
    return np.float32(4) * (pull - push * np.float32(1 / total))


def tsne(x: np.ndarray, start: np.ndarray, perplexity: float) -> np.ndarray:
    """Descend from `start`, with momentum, and a gain for each coordinate that grows while it keeps its direction."""
    joint, y = affinities(x, perplexity), np.ascontiguousarray(1e-4 * start.T / start[:, 0].std(), np.float32)
    starts, columns, rate = joint.indptr.astype(np.int64), joint.indices.astype(np.uint32), max(len(x) / 48, 50)
    for steps, exaggeration, momentum in PHASES:
        weights, update, gains = (exaggeration * joint.data).astype(np.float32), np.zeros_like(y), np.ones_like(y)
        for _ in range(steps):
            slope = gradient(y, starts, columns, weights)
            gains = np.where(update * slope < 0, gains + 0.2, np.maximum(0.8 * gains, 0.01))
            update = momentum * update - rate * gains * slope
            y += update
            y -= y.mean(axis=1, keepdims=True)
            y *= np.maximum(LEAST_EXTENT / np.abs(y).max(axis=1, keepdims=True), 1)
    return y.T.astype(float)

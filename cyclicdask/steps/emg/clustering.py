"""k-means in an embedding, with k chosen by silhouette."""

from collections.abc import Iterable

import numpy as np

from cyclicdask.errors import ScanError
from cyclicdask.steps.embeddings.methods.embedded import unit_rows
from cyclicdask.steps.embeddings.methods.neighbors import distinct
from cyclicdask.steps.emg.k_means import k_means, silhouette

SILHOUETTE_POINTS = 1000
AS_GOOD = 0.02


def _space(coordinates: np.ndarray, gain: np.ndarray | None, k: int) -> np.ndarray:
    """For a spectral embedding, the k leading eigenvectors, from the constant one on, with rows normalised."""
    if gain is None:
        centred = coordinates - coordinates.mean(axis=0)
        return centred / (np.abs(centred).max() or 1)
    if gain[0] == 0:
        return unit_rows(coordinates[:, :k])
    vectors = coordinates / np.where(gain > 0, gain, 1)
    return unit_rows(np.column_stack([np.ones(len(vectors)), vectors[:, : k - 1]]))


def cluster(coordinates: np.ndarray, gain: np.ndarray | None, choices: Iterable[int]) -> tuple[np.ndarray, float]:
    """Labels, numbered as they first appear, and their silhouette. Of equally good k, the largest is taken.

    In a spectral embedding each k has its own space, which lacks the eigenvector that would split a cluster further.
    Too few clusters then score as well as the right number, so silhouettes within `AS_GOOD` count as equal.
    """
    found, sample = [], np.random.default_rng(0).permutation(len(coordinates))[:SILHOUETTE_POINTS]
    for k in choices:
        space = _space(coordinates, gain, k).round(12)
        if len(np.unique(space[sample, 0])) >= k or len(distinct(space)[0]) >= k:
            labels = k_means(space, k)
            rows = np.union1d(sample, np.unique(labels, return_index=True)[1])
            found.append((labels, silhouette(space[rows], labels[rows])))
    if not found:
        raise ScanError(f"too few of its {len(coordinates)} samples differ for so many clusters. Lower k.")
    enough = max(score for _, score in found) - (1e-6 if gain is None else AS_GOOD)
    labels, score = next(own for own in reversed(found) if own[1] >= enough)
    _, firsts, inverse = np.unique(labels, return_index=True, return_inverse=True)
    return firsts.argsort().argsort()[inverse], score

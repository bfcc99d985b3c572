"""What every method of embedding is given, and what it returns."""

import functools
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

Method = Literal[
    "pca", "nmf", "ica", "diffusion_map", "laplacian_eigenmap", "spectral", "lle", "modified_lle", "mds", "isomap",
    "tsne",
]  # fmt: skip
Metric = Literal["auto", "euclidean", "cosine"]


class Settings(NamedTuple):
    """None or "auto" leaves a choice to the data."""

    method: Method
    components: int
    sigma: float | None
    neighbors: int | None
    time: float
    alpha: float
    perplexity: float
    landmarks: int | None
    metric: Metric


@dataclass(frozen=True, slots=True)
class Embedded:
    """`extend` places points that took no part in the fit. `record` holds numbers, and arrays over the components."""

    coordinates: np.ndarray
    extend: Callable[[np.ndarray], np.ndarray]
    record: Mapping[str, Any] = field(default_factory=dict)


def signs(coordinates: np.ndarray) -> np.ndarray:
    """For each column, the sign that makes its largest entry positive; of entries that tie, the first."""
    size = np.abs(np.ascontiguousarray(coordinates.T))
    largest = (size >= (1 - 1e-6) * size.max(axis=1, keepdims=True)).argmax(axis=1)
    return np.where(coordinates[largest, np.arange(len(size))] < 0, -1.0, 1.0)


def unit_rows(x: np.ndarray) -> np.ndarray:
    length = np.linalg.norm(x, axis=1, keepdims=True)
    return x / np.where(length > 0, length, 1)


@functools.cache
def _openmp() -> Any:
    import sklearn  # noqa: F401  (it loads the library that is to be limited)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="openmp")


def in_order() -> AbstractContextManager[Any]:
    """Keeps scikit-learn's loops on the calling thread, as their sums depend on the number of threads."""
    return _openmp().limit(limits=1)

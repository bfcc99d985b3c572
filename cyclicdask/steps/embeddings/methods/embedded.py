"""What every method of embedding is given, what it returns, and the conventions that they share."""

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
    """The parameters of an embedding. None or "auto" leaves a choice to the data."""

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
    """A fitted embedding."""

    coordinates: np.ndarray
    """The fitted points, as (point, component)."""
    extend: Callable[[np.ndarray], np.ndarray]
    """Gives coordinates to points that took no part in the fit."""
    diagnostics: Mapping[str, Any] = field(default_factory=dict)
    """Numbers, and arrays over the components, that describe the fit."""


def signs(coordinates: np.ndarray) -> np.ndarray:
    """Return for each column the sign that makes its largest entry positive. Of entries that tie, the first counts."""
    size = np.abs(coordinates)
    largest = (size >= (1 - 1e-6) * size.max(axis=0)).argmax(axis=0)
    return np.where(coordinates[largest, np.arange(len(largest))] < 0, -1.0, 1.0)


def unit_rows(x: np.ndarray) -> np.ndarray:
    """Scale each row to unit length. A row of zeros stays as it is."""
    length = np.linalg.norm(x, axis=1, keepdims=True)
    return x / np.where(length > 0, length, 1)


@functools.cache
def _openmp() -> Any:
    import sklearn  # noqa: F401  (it loads the library that is to be limited)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="openmp")


def one_thread() -> AbstractContextManager[Any]:
    """Keep scikit-learn's loops on the calling thread, because their sums depend on the number of threads."""
    return _openmp().limit(limits=1)

"""Embed an array of points by any of the eleven methods."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from cyclicdask.errors import ScanError
from cyclicdask.steps.embeddings.methods.embedded import Embedded, Settings, unit_rows
from cyclicdask.steps.embeddings.methods.factorisations import ica, nmf, pca
from cyclicdask.steps.embeddings.methods.graph_embeddings import graph_embedding
from cyclicdask.steps.embeddings.methods.layouts import layout
from cyclicdask.steps.embeddings.methods.neighbors import Neighbors, distinct, enough_neighbors, is_envelope, nearest
from cyclicdask.steps.embeddings.methods.trustworthiness import trustworthiness

LINEAR = {"pca": pca, "ica": ica, "nmf": nmf}
ON_GRAPHS = ("diffusion_map", "laplacian_eigenmap", "spectral")
DENSE_POINTS = 2000
"""By default, no matrix over all pairs is made for more points than this."""
WIDE_NEIGHBORS = 64
Searches = Mapping[bool, Neighbors]
"""The neighbours of the distinct points. The key says whether they were compared by cosine."""


def _by_cosine(x: np.ndarray, settings: Settings) -> bool:
    """Decide the metric. `auto` is cosine for an envelope, if the kernel is left wholly to the data."""
    if settings.metric != "auto":
        return settings.metric == "cosine"
    return settings.method in ON_GRAPHS and not settings.sigma and not settings.neighbors and is_envelope(x)


def _directions(x: np.ndarray) -> np.ndarray:
    """Scale rows to unit length, and round them so that the multiples of a row become one point."""
    return unit_rows(x).round(12)


def _neighbors_needed(points: np.ndarray, settings: Settings) -> int:
    """Return how many neighbours each distinct point needs, or 0 if the graph joins them all or there is no graph.

    If only sigma is given, it alone decides what is near, as far as memory allows.
    """
    if settings.method not in ON_GRAPHS:
        return 0
    can_join_all = len(points) <= DENSE_POINTS
    if settings.sigma and not settings.neighbors:
        return 0 if can_join_all else max(WIDE_NEIGHBORS, enough_neighbors(points))
    count = min(settings.neighbors or enough_neighbors(points), len(points) - 1)
    return 0 if can_join_all and count == len(points) - 1 else count


def search_for(x: np.ndarray, variants: Sequence[Settings]) -> Searches:
    """Find enough neighbours for several embeddings of the same rows, with one search for each metric."""
    by_metric: dict[bool, list[Settings]] = {}
    for settings in variants:
        by_metric.setdefault(_by_cosine(x, settings), []).append(settings)
    searches = {}
    for cosine in sorted(by_metric):
        points, _ = distinct(_directions(x) if cosine else x)
        on_all_points = [settings for settings in by_metric[cosine] if (settings.landmarks or np.inf) >= len(points)]
        count = max((_neighbors_needed(points, settings) for settings in on_all_points), default=0)
        if count:
            searches[cosine] = nearest(points, count)
    return searches


def _nonlinear(points: np.ndarray, settings: Settings, searched: Neighbors | None) -> Embedded:
    """Embed distinct points. If there are too many, fit a fixed sample of landmarks and place the rest among them."""
    on_graph = settings.method in ON_GRAPHS
    most = settings.landmarks or (len(points) if on_graph else DENSE_POINTS)
    if len(points) > most:
        landmarks = np.sort(np.random.default_rng(0).choice(len(points), most, replace=False))
        fit = _nonlinear(points[landmarks], settings, None)
        coordinates = fit.extend(points)
        coordinates[landmarks] = fit.coordinates
        return replace(fit, coordinates=coordinates)
    if on_graph:
        count = _neighbors_needed(points, settings)
        neighbors = None
        if count:
            neighbors = searched.first(count) if searched else nearest(points, count)
        fit = graph_embedding(points, settings, neighbors)
    else:
        fit = layout(points, settings)
    return replace(fit, diagnostics={**fit.diagnostics, "fitted_points": len(points)})


def embed(x: np.ndarray, settings: Settings, searches: Searches | None = None, *, score: bool = True) -> Embedded:
    """Embed finite rows, in fewer components than were asked for if the data have no more.

    Nonlinear methods see a repeated point once, or its copies would be all its neighbours. `searches` may come from
    `search_for`. Without `score`, the trustworthiness is not computed.
    """
    cosine = _by_cosine(x, settings)
    if cosine:
        x = _directions(x)
    points, copy_of = distinct(x)
    if len(points) < 2:
        remedy = 'have one direction. Set metric = "euclidean"' if cosine else "are the same point. Check the input"
        raise ScanError(f"all its {len(x)} samples {remedy}.")
    if settings.method in LINEAR:
        fit = LINEAR[settings.method](x, settings)
        coordinates = fit.coordinates
    else:
        fit = _nonlinear(points, settings, (searches or {}).get(cosine))
        coordinates = fit.coordinates[copy_of]
    diagnostics = {"fitted_points": len(x), "cosine": cosine, **fit.diagnostics}
    if score:
        first_copies = np.unique(copy_of, return_index=True)[1]
        diagnostics["trustworthiness"] = trustworthiness(points, coordinates[first_copies])
    return Embedded(coordinates, lambda new: fit.extend(_directions(new) if cosine else new), diagnostics)

"""The eleven methods of embedding behind one call."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from cyclicdask.errors import ScanError
from cyclicdask.steps.embeddings.methods.embedded import Embedded, Settings, unit_rows
from cyclicdask.steps.embeddings.methods.factorisations import independent, principal
from cyclicdask.steps.embeddings.methods.layouts import layout
from cyclicdask.steps.embeddings.methods.neighbors import Neighbors, distinct, enough_neighbors, is_envelope, nearest
from cyclicdask.steps.embeddings.methods.non_negative import non_negative
from cyclicdask.steps.embeddings.methods.trustworthiness import trustworthiness

LINEAR = {"pca": principal, "ica": independent, "nmf": non_negative}
ON_GRAPHS = ("diffusion_map", "laplacian_eigenmap", "spectral")
DENSE_POINTS = 2000
"""The most points for which a full matrix is made unasked."""
WIDE_NEIGHBORS = 64
Searches = Mapping[bool, Neighbors]
"""The neighbours of the distinct points, by whether they are compared by cosine."""


def _by_cosine(x: np.ndarray, settings: Settings) -> bool:
    """A kernel that is left wholly to the data compares envelopes by their pattern, whatever their strength."""
    if settings.metric != "auto":
        return settings.metric == "cosine"
    return settings.method in ON_GRAPHS and not settings.sigma and not settings.neighbors and is_envelope(x)


def _directions(x: np.ndarray) -> np.ndarray:
    """Rounded, so that multiples of one row are one point."""
    return unit_rows(x).round(12)


def _neighbors_needed(points: np.ndarray, settings: Settings) -> int:
    """How many neighbours of these distinct points a graph needs; 0 if it joins them all, or there is no graph.

    A width that is given decides alone what is near, as far as memory allows.
    """
    if settings.method not in ON_GRAPHS:
        return 0
    if settings.sigma and not settings.neighbors:
        return 0 if len(points) <= DENSE_POINTS else max(WIDE_NEIGHBORS, enough_neighbors(points))
    count = min(settings.neighbors or enough_neighbors(points), len(points) - 1)
    return 0 if count == len(points) - 1 < DENSE_POINTS else count


def search_for(x: np.ndarray, variants: Sequence[Settings]) -> Searches:
    """Enough neighbours for each of several embeddings of the same rows: one search for each metric."""
    searches, cosines = {}, [_by_cosine(x, own) for own in variants]
    for cosine in sorted(set(cosines)):
        points, _ = distinct(_directions(x) if cosine else x)
        served = [own for own, its in zip(variants, cosines, strict=True) if its == cosine]
        counts = [_neighbors_needed(points, own) for own in served if (own.landmarks or np.inf) >= len(points)]
        if any(counts):
            searches[cosine] = nearest(points, max(counts))
    return searches


def _nonlinear(points: np.ndarray, settings: Settings, found: Neighbors | None) -> Embedded:
    most = settings.landmarks or (len(points) if settings.method in ON_GRAPHS else DENSE_POINTS)
    if len(points) > most:
        chosen = np.sort(np.random.default_rng(0).choice(len(points), most, replace=False))
        fit = _nonlinear(points[chosen], settings, None)
        coordinates = fit.extend(points)
        coordinates[chosen] = fit.coordinates
        return replace(fit, coordinates=coordinates)
    if settings.method in ON_GRAPHS:
        from cyclicdask.steps.embeddings.methods.graph_embeddings import graph_embedding

        count = _neighbors_needed(points, settings)
        fit = graph_embedding(points, settings, (found or nearest(points, count)).first(count) if count else None)
    else:
        fit = layout(points, settings)
    return replace(fit, record={**fit.record, "fitted_points": len(points)})


def embed(x: np.ndarray, settings: Settings, searches: Searches | None = None) -> Embedded:
    """Embed finite rows. `searches` may come from `search_for`.

    Nonlinear methods see a repeated point once, or its copies would be all its neighbours. There are fewer
    components than asked for if the data have no more.
    """
    cosine = _by_cosine(x, settings)
    x = _directions(x) if cosine else x
    points, copy_of = distinct(x)
    if len(points) < 2:
        remedy = 'have one direction. Set metric = "euclidean"' if cosine else "are the same point. Check the input"
        raise ScanError(f"all its {len(x)} samples {remedy}.")
    if settings.method in LINEAR:
        fit = LINEAR[settings.method](x, settings)
        own = fit.coordinates if len(points) == len(x) else fit.coordinates[np.unique(copy_of, return_index=True)[1]]
        coordinates, record = fit.coordinates, {**fit.record, "fitted_points": len(x)}
    else:
        fit = _nonlinear(points, settings, (searches or {}).get(cosine))
        own, coordinates, record = fit.coordinates, fit.coordinates[copy_of], dict(fit.record)
    record |= {"cosine": cosine, "trustworthiness": trustworthiness(points, own)}
    return Embedded(coordinates, lambda new: fit.extend(_directions(new) if cosine else new), record)

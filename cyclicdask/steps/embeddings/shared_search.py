"""Store one search for neighbours as a step's outputs, so that every setting of a sweep can use it."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from cyclicdask.model.output import Output
from cyclicdask.steps.embeddings.methods.embeddings import Searches
from cyclicdask.steps.embeddings.methods.neighbors import Neighbors

SEARCH_OUTPUTS = {
    "others": Output(("edge",), "Each distinct point's neighbours, search after search", "int", bulky=True),
    "squared": Output(("edge",), "Their squared distances", bulky=True),
    "searches": Output(("search", "field"), "Each search's set of points, 1 if by cosine, and its shape", "int"),
}


def packed(clouds: Iterable[Searches]) -> dict[str, np.ndarray]:
    """Flatten the searches of several sets of points into the arrays of `SEARCH_OUTPUTS`."""
    rows = []
    others = [np.empty(0, np.int32)]
    squared = [np.empty(0)]
    for cloud, searches in enumerate(clouds):
        for cosine, found in searches.items():
            rows.append((cloud, cosine, *found.others.shape))
            others.append(found.others.ravel())
            squared.append(found.squared.ravel())
    table = np.array(rows, np.int64).reshape(-1, 4)
    return {"others": np.concatenate(others), "squared": np.concatenate(squared), "searches": table}


def unpacked(values: Mapping[str, Any]) -> dict[int, dict[bool, Neighbors]]:
    """Undo `packed`, giving the searches by the number of their set of points. Other results give none."""
    clouds: dict[int, dict[bool, Neighbors]] = {}
    first = 0
    for cloud, cosine, points, count in np.asarray(values.get("searches", ())).tolist():
        parts = (values[name][first : first + points * count].reshape(points, count) for name in Neighbors._fields)
        clouds.setdefault(cloud, {})[bool(cosine)] = Neighbors(*parts)
        first += points * count
    return clouds

"""CIFTI series: parcellated, or dense and averaged in the regions of a `.dlabel.nii`."""

from typing import Any

import nibabel
import numpy as np
from nibabel.cifti2 import BrainModelAxis, LabelAxis, ParcelsAxis, SeriesAxis

from cyclicdask.core.scan import Block
from cyclicdask.errors import ReadError
from cyclicdask.readers.regions import by_label, region_means
from cyclicdask.readers.source import AmbiguityError, Recording, Source


def _places(axis: Any, structures: np.ndarray) -> np.ndarray:
    """One number for each vertex or voxel, which is the same in any file of the same space."""
    surface = np.searchsorted(structures, axis.name) * 2**24 + axis.vertex
    return np.where(axis.vertex >= 0, surface, -1 - axis.voxel @ [2**24, 2**12, 1])


def _labels(path: str | None, dense: Any) -> tuple[np.ndarray, dict[int, str]]:
    """The label of each of the series' places, and the labels' names."""
    atlas: Any = nibabel.load(path) if path and path.lower().endswith(".nii") else None
    if not isinstance(atlas, nibabel.Cifti2Image) or not isinstance(atlas.header.get_axis(0), LabelAxis):
        raise AmbiguityError("it holds vertices. Pass --atlas with a .dlabel.nii.")
    maps, own = atlas.header.get_axis(0), atlas.header.get_axis(1)
    volumes = own.affine is not None and dense.affine is not None
    if any(own.nvertices.get(name, size) != size for name, size in dense.nvertices.items()) or (
        volumes and not np.allclose(own.affine, dense.affine)
    ):
        raise ReadError(f"it is on another mesh or grid than {path}. Resample one to the other.")
    structures = np.unique(np.concatenate([own.name, dense.name]))
    _, ours, theirs = np.intersect1d(_places(dense, structures), _places(own, structures), return_indices=True)
    labels = np.zeros(len(dense), np.int64)
    labels[ours] = np.round(np.asarray(atlas.dataobj)[0])[theirs]
    return labels, {key: name for key, (name, _) in sorted(maps.label[0].items()) if key != 0}


def recording(image: Any, source: Source) -> Recording:
    series, places, samples = image.header.get_axis(0), image.header.get_axis(1), image.shape[0]
    if not isinstance(series, SeriesAxis) or not isinstance(places, ParcelsAxis | BrainModelAxis):
        raise ReadError("it is not a CIFTI time series. Pass a .ptseries.nii or a .dtseries.nii.")
    if isinstance(places, ParcelsAxis):
        source.check_size(*image.shape)
        x, names = np.asarray(image.dataobj).copy(), tuple(map(str, places.name))
    else:
        labels, named = _labels(source.options.atlas, places)
        source.check_size(samples, len(named))
        whole = np.asarray(image.dataobj)  # mapped; time varies fastest in the file
        x, names = (
            region_means(by_label(labels, list(named)), lambda times: whole[times].T, samples),
            tuple(named.values()),
        )
    return Recording([Block(x, names, 1 / series.step if series.unit == "SECOND" and series.step > 0 else None)])

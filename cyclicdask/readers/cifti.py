"""Reads CIFTI series through nibabel: parcellated ones, or dense ones averaged in the regions of a `.dlabel.nii`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from nibabel.cifti2 import BrainModelAxis, LabelAxis, ParcelsAxis, SeriesAxis

from cyclicdask.errors import ReadError
from cyclicdask.model.scan import Block
from cyclicdask.readers.regions import Regions, cached_by_atlas
from cyclicdask.readers.source import AmbiguityError, Recording, Source

_NO_LABELS = "it holds vertices. Pass --atlas with a .dlabel.nii."


def _axes(image: Any) -> list[Any]:
    """List the axes of a CIFTI image. Any other image has none."""
    return [image.header.get_axis(i) for i in range(image.ndim)] if isinstance(image, nibabel.Cifti2Image) else []


def _places(axis: Any, structures: np.ndarray) -> np.ndarray:
    """Number each vertex or voxel, so that it has the same number in any file of the same space."""
    surface = np.searchsorted(structures, axis.name) * 2**24 + axis.vertex
    return np.where(axis.vertex >= 0, surface, -1 - axis.voxel @ [2**24, 2**12, 1])


@cached_by_atlas
def _atlas(path: Path) -> tuple[Any, np.ndarray, dict[int, str]]:
    """Load a label file's axis of vertices, the label of each vertex in its first map, and the name of each label."""
    image: Any = nibabel.load(path) if path.suffix.lower() == ".nii" else None
    match _axes(image):
        case [LabelAxis() as maps, BrainModelAxis() as vertices]:
            names = {key: name for key, (name, _) in sorted(maps.label[0].items()) if key != 0}
            return vertices, np.round(image.dataobj[0]), names
    raise AmbiguityError(_NO_LABELS)


def _regions(atlas: str | None, dense: Any) -> Regions:
    """Match the atlas to a series by vertex and voxel, as either of them may leave some out."""
    if atlas is None:
        raise AmbiguityError(_NO_LABELS)
    labelled, atlas_labels, names = _atlas(Path(atlas))
    same_mesh = all(labelled.nvertices.get(name, size) == size for name, size in dense.nvertices.items())
    same_grid = labelled.affine is None or dense.affine is None or np.allclose(labelled.affine, dense.affine)
    if not (same_mesh and same_grid):
        raise ReadError(f"it is on another mesh or grid than {atlas}. Resample one to the other.")
    structures = np.array(sorted({*labelled.name.tolist(), *dense.name.tolist()}))
    _, ours, theirs = np.intersect1d(_places(dense, structures), _places(labelled, structures), return_indices=True)
    labels = np.zeros(len(dense), np.int64)
    labels[ours] = atlas_labels[theirs]
    return Regions.by_label(labels, list(names), tuple(names.values()))


def read(source: Source) -> Iterator[Recording]:
    """Read a `.ptseries.nii` or a `.dtseries.nii`."""
    image: Any = nibabel.load(source.path)
    match _axes(image):
        case [SeriesAxis() as series, ParcelsAxis() as parcels]:
            source.check_size(*image.shape)
            names = tuple(parcels.name.tolist())
            values = np.array(np.asarray(image.dataobj), order="C")
        case [SeriesAxis() as series, BrainModelAxis() as dense]:
            regions = _regions(source.options.atlas, dense)
            source.check_size(len(series), len(regions.names))
            names = regions.names
            mapped = np.asarray(image.dataobj)
            values = regions.means(lambda times: mapped[times].T, len(series))
        case _:
            raise ReadError("it is not a CIFTI time series. Pass a .ptseries.nii or a .dtseries.nii.")
    rate = 1 / series.step if series.unit == "SECOND" and series.step > 0 else None
    yield Recording([Block(values, names, rate)])

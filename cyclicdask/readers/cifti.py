"""CIFTI series: parcellated, or dense and averaged in the regions of a `.dlabel.nii`.

nibabel takes longer over a header's lists of vertices than over the samples. Those lists are the same throughout a
cohort, so it parses them once, and each file's few other fields are taken straight from its XML.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import nibabel
import numpy as np
from nibabel.arrayproxy import ArrayProxy
from nibabel.cifti2 import LabelAxis

from cyclicdask.errors import ReadError
from cyclicdask.model.scan import Block
from cyclicdask.readers.regions import Regions, remembered
from cyclicdask.readers.source import AmbiguityError, Recording, Source

_EXTENSION = 32
_NO_LABELS = "it holds vertices. Pass --atlas with a .dlabel.nii."


@dataclass(frozen=True, slots=True)
class _Mesh:
    """The vertices and voxels that a header lists, and any file that has them."""

    listing: tuple[object, ...]
    path: Path = field(compare=False)


def _places(axis: Any, structures: np.ndarray) -> np.ndarray:
    """One number for each vertex or voxel, which is the same in any file of the same space."""
    surface = np.searchsorted(structures, axis.name) * 2**24 + axis.vertex
    return np.where(axis.vertex >= 0, surface, -1 - axis.voxel @ [2**24, 2**12, 1])


@remembered
def _regions(path: Path, mesh: _Mesh) -> Regions:
    atlas: Any = nibabel.load(path) if path.suffix.lower() == ".nii" else None
    if not isinstance(atlas, nibabel.Cifti2Image) or not isinstance(maps := atlas.header.get_axis(0), LabelAxis):
        raise AmbiguityError(_NO_LABELS)
    image: Any = nibabel.load(mesh.path)
    own, dense = atlas.header.get_axis(1), image.header.get_axis(1)
    volumes = own.affine is not None and dense.affine is not None
    if any(own.nvertices.get(name, size) != size for name, size in dense.nvertices.items()) or (
        volumes and not np.allclose(own.affine, dense.affine)
    ):
        raise ReadError(f"it is on another mesh or grid than {path}. Resample one to the other.")
    structures = np.array(sorted({*own.name.tolist(), *dense.name.tolist()}))
    _, ours, theirs = np.intersect1d(_places(dense, structures), _places(own, structures), return_indices=True)
    labels = np.zeros(len(dense), np.int64)
    labels[ours] = np.round(np.asarray(atlas.dataobj)[0])[theirs]
    named = {key: name for key, (name, _) in sorted(maps.label[0].items()) if key != 0}
    return Regions.by_label(labels, list(named), tuple(named.values()))


def read(source: Source) -> Iterator[Recording]:
    with source.path.open("rb") as file:
        header: Any = nibabel.Nifti2Header.from_fileobj(file)
    described = [part.content for part in header.extensions if part.get_code() == _EXTENSION]
    maps = ElementTree.fromstring(described[0].rstrip(b"\0")).iter("MatrixIndicesMap") if described else ()
    axes = {(axis.get("AppliesToMatrixDimension"), axis.get("IndicesMapToDataType")): axis for axis in maps}
    series, parcels, models = (
        axes.get((dimension, f"CIFTI_INDEX_TYPE_{kind}"))
        for dimension, kind in (("0", "SERIES"), ("1", "PARCELS"), ("1", "BRAIN_MODELS"))
    )
    data: Any = ArrayProxy(source.path, header)
    samples = data.shape[-2]
    if series is not None and parcels is not None:
        source.check_size(*data.shape[-2:])
        names = tuple(parcel.attrib["Name"] for parcel in parcels.iter("Parcel"))
        x = np.array(np.asarray(data).reshape(samples, len(names), order="F"), order="C")
    elif series is not None and models is not None:
        if source.options.atlas is None:
            raise AmbiguityError(_NO_LABELS)
        listing = tuple((*part.items(), part.text) for part in models.iter())
        regions = _regions(Path(source.options.atlas), _Mesh(listing, source.path))
        source.check_size(samples, len(regions.names))
        whole = np.asarray(data).reshape(samples, regions.size, order="F")  # mapped; time varies fastest in the file
        x, names = regions.means(lambda times: whole[times].T, samples), regions.names
    else:
        raise ReadError("it is not a CIFTI time series. Pass a .ptseries.nii or a .dtseries.nii.")
    step = float(series.attrib["SeriesStep"]) * 10 ** int(series.attrib["SeriesExponent"])
    yield Recording(
        [Block(x, names, 1 / step if series.attrib["SeriesUnit"].upper() == "SECOND" and step > 0 else None)]
    )

"""Reads 4-D NIfTI images, averaged in the regions of a label image or in spheres."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from isal import igzip
from nibabel.affines import apply_affine

from cyclicdask.errors import ReadError
from cyclicdask.model.scan import Block
from cyclicdask.readers import cifti
from cyclicdask.readers.channel_table import named_by, read_channel_table
from cyclicdask.readers.formats import lookup_table
from cyclicdask.readers.regions import Regions, cached_by_atlas
from cyclicdask.readers.source import AmbiguityError, ChannelTable, Recording, Source


def _indices(table: ChannelTable) -> tuple[int, ...]:
    """List the labels that a channel table names."""
    return tuple(key for key in table.get("index", ()) if isinstance(key, int))


def _labelled(atlas: Path, affine: np.ndarray, shape: tuple[int, ...], listed: tuple[int, ...]) -> Regions:
    """Give each voxel the label of the nearest voxel of the atlas. A region that gets no voxel is kept, empty."""
    image: Any = nibabel.load(atlas)
    labels = np.asarray(image.dataobj).reshape(image.shape[:3]) if np.prod(image.shape[3:]) == 1 else None
    if labels is None or len(image.shape) < 3 or np.abs(np.nan_to_num(labels - np.round(labels))).max() > 1e-3:
        raise AmbiguityError(f"{atlas} is not a 3-D image of whole-number labels. Pass such an --atlas.")
    labels = np.round(np.nan_to_num(labels)).astype(np.int64)
    lookup = lookup_table(atlas)
    table = read_channel_table(lookup) if lookup.is_file() else {}
    keys = sorted({*np.unique(labels).tolist(), *listed, *_indices(table)} - {0})
    if labels.shape != shape or not np.allclose(image.affine, affine):
        from scipy.ndimage import affine_transform

        mapping = np.round(np.linalg.inv(image.affine) @ affine, 9)
        labels = affine_transform(labels, mapping, output_shape=shape, order=0)
    names = tuple(map(str, keys))
    return Regions.by_label(labels.ravel("F"), keys, named_by(table, names) if table else names)


def _spheres(atlas: Path, affine: np.ndarray, shape: tuple[int, ...], radius: float | None) -> Regions:
    """Give each sphere the voxels whose centres lie within its radius, and always the one nearest to its centre."""
    table = read_channel_table(atlas)
    try:
        centres = np.array([table[axis] for axis in "xyz"], float).T
        radii = np.array([radius or own for own in table.get("radius", [None] * len(centres))], float)
    except (KeyError, ValueError):
        centres = radii = np.array([np.nan])
    if np.isnan(centres).any():
        raise AmbiguityError(f"{atlas} must give each sphere's x, y and z in millimetres. Add those columns.")
    if np.isnan(radii).any():
        raise AmbiguityError(f"{atlas} gives no radius. Pass --radius, in millimetres.")
    points = np.asfortranarray(apply_affine(affine, np.indices(shape).reshape(3, -1, order="F").T))
    members = []
    for centre, size in zip(centres, radii, strict=True):
        inside = ((points - centre) ** 2).sum(axis=1) <= size**2
        nearest = np.round(apply_affine(np.linalg.inv(affine), centre)).astype(int)
        if ((nearest >= 0) & (nearest < shape)).all():
            inside[np.ravel_multi_index(tuple(nearest), shape, order="F")] = True
        members.append(np.flatnonzero(inside))
    return Regions(members, tuple(map(str, table["name"])), len(points))


@cached_by_atlas
def _regions(
    atlas: Path, affine: bytes, shape: tuple[int, ...], radius: float | None, listed: tuple[int, ...]
) -> Regions:
    """Lay an atlas over an image's grid. The affine comes as bytes, so that it can be part of the cache's key."""
    matrix = np.frombuffer(affine).reshape(4, 4)
    if atlas.name.lower().endswith((".nii", ".nii.gz")):
        return _labelled(atlas, matrix, shape, listed)
    return _spheres(atlas, matrix, shape, radius)


def _means(path: Path, image: Any, regions: Regions) -> np.ndarray:
    """Average the volumes in one pass over the file. ISA-L inflates gzip much faster than zlib does."""
    opener: Any = igzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rb") as stream:
        volumes = type(image).from_stream(stream).dataobj
        means = regions.means(lambda times: volumes[..., times].reshape(regions.size, -1, order="F"), image.shape[3])
        stream.read(1)  # gzip's checksum is tested only at the end of the stream
    return means


def read(source: Source) -> Iterator[Recording]:
    """Read the mean series of each region of `--atlas`, at the rate that the header gives."""
    image: Any = nibabel.load(source.path)
    if isinstance(image, nibabel.Cifti2Image):
        yield from cifti.read(source)
        return
    if len(image.shape) != 4:
        raise ReadError(f"it is a {len(image.shape)}-D image, not a time series. Leave it out with --pattern.")
    options = source.options
    if options.atlas is None:
        raise AmbiguityError("it holds voxels. Pass --atlas with a label image or a table of spheres.")
    atlas = Path(options.atlas)
    listed = _indices(options.channel_table or {})
    regions = _regions(atlas, image.affine.tobytes(), image.shape[:3], options.radius, listed)
    if not len(regions.voxels):
        raise ReadError(f"no region of {atlas} overlaps it. Put both in the same space.")
    source.check_size(image.shape[3], len(regions.names))
    values = _means(source.path, image, regions)
    step = float(str(image.header.get_zooms()[3]))  # the decimal that the float32 stands for
    per_second = {"sec": 1, "msec": 1e3, "usec": 1e6}.get(image.header.get_xyzt_units()[1])
    yield Recording([Block(values, regions.names, per_second / step if per_second and step > 0 else None)])

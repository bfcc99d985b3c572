"""What a user would write in place of an ingest: read each file with its usual library, and store it in Zarr.

python -m peers.ingest READER BACKEND STORE ATLAS FILE...

A reader gives arrays of (time, channel) and their channels' names, by role. The arrays are stored whole and without
compression, which is fastest, and synced.
"""

import functools
import json
import sys
from pathlib import Path

import numpy as np

from peers.disk import sync


def _frame(table):
    return table.to_numpy(), list(table.columns)


def read_csv(path, atlas):
    import pandas as pd

    return {"series": _frame(pd.read_csv(path, sep="\t"))}


def loadtxt(path, atlas):
    with path.open() as file:
        names = file.readline().split()
        return {"series": (np.loadtxt(file, delimiter="\t"), names)}


def read_excel(path, atlas):
    import pandas as pd

    return {"series": _frame(pd.read_excel(path))}


def read_bids(path, atlas):
    json.loads(path.with_suffix(".json").read_text())
    confounds = path.with_name(path.name.partition("_seg-")[0] + "_desc-confounds_timeseries.tsv")
    return read_csv(path, atlas) | {"confound": read_csv(confounds, atlas)["series"]}


def _unnamed(x):
    return {"series": (x, list(map(str, range(x.shape[1]))))}


def load(path, atlas):
    return _unnamed(np.load(path))


def loadmat(path, atlas):
    import scipy.io

    return _unnamed(scipy.io.loadmat(path)["tc"])


def h5py(path, atlas):
    import h5py

    with h5py.File(path) as file:
        return _unnamed(file["tc"][()].T)


def netcdf(path, atlas):
    import xarray as xr

    with xr.open_dataset(path) as data:
        return {"series": (data["bold"].values, data["region"].values.tolist())}


def zarr(path, atlas):
    import zarr

    group = zarr.open_group(path, mode="r")
    return {"series": (group["bold"][:], group["region"][:].tolist())}


def parcels(path, atlas):
    import nibabel

    image = nibabel.load(path, mmap=False)
    return {"series": (np.asarray(image.dataobj), image.header.get_axis(1).name.tolist())}


@functools.cache
def _averager(atlas):
    import nibabel
    from scipy.sparse import csr_array

    image = nibabel.load(atlas)
    labels, names = np.asarray(image.dataobj)[0].astype(int), image.header.get_axis(0).label[0]
    weights = csr_array((1 / np.bincount(labels)[labels], (labels, np.arange(len(labels)))))
    return weights[1:], [names[key][0] for key in sorted(names) if key]


def vertices(path, atlas):
    import nibabel

    weights, names = _averager(atlas)
    return {"series": ((weights @ np.asarray(nibabel.load(path).dataobj).T).T, names)}


@functools.cache
def _masker(atlas):
    from nilearn import maskers

    if atlas.endswith(".tsv"):
        centres = np.loadtxt(atlas, skiprows=1, usecols=(1, 2, 3))
        return maskers.NiftiSpheresMasker(centres, radius=8, allow_overlap=True, standardize=None, reports=False).fit()
    return maskers.NiftiLabelsMasker(atlas, standardize=None, reports=False).fit()


def nilearn(path, atlas):
    return _unnamed(_masker(atlas).transform(path))


def edfio(path, atlas):
    import edfio

    file = (edfio.read_bdf if path.suffix == ".bdf" else edfio.read_edf)(path)
    x = np.empty((file.num_signals, len(file.signals[0].digital)))
    for row, signal in zip(x, file.signals, strict=True):
        np.multiply(signal.data, 1e-6, out=row)
    return {"series": (x.T, list(file.labels))}


def mne(path, atlas):
    import mne

    raw = mne.io.read_raw(path, verbose="error")
    return {"series": (raw.get_data(verbose="error").T, raw.ch_names)}


def ezc3d(path, atlas):
    import ezc3d

    file = ezc3d.c3d(str(path))
    return {"series": (file["data"]["analogs"][0].T, list(file["parameters"]["ANALOG"]["LABELS"]["value"]))}


def convert(reader, store, atlas, paths):
    import zarr

    for path in paths:
        for role, (x, names) in globals()[reader](path, atlas).items():
            dims = ["time", "channel"]
            if not x.flags.c_contiguous:  # as it lies in memory, which spares a copy
                x, dims = x.T, dims[::-1]
            options = {"chunks": x.shape, "compressors": None, "dimension_names": dims}
            zarr.create_array(store / path.name / role, data=x, attributes={"channels": names}, **options)
        sync(store / path.name)


def ingest(reader, backend, store, atlas, paths):
    if backend == "serial":
        return convert(reader, store, atlas, paths)
    import joblib

    from peers import ingest as module  # so that workers find the function by name

    shares = [paths[first :: joblib.cpu_count()] for first in range(joblib.cpu_count())]
    task = joblib.delayed(module.convert)
    return joblib.Parallel(n_jobs=-1, backend=backend)(task(reader, store, atlas, share) for share in shares)


if __name__ == "__main__":
    reader, backend, store, atlas, *paths = sys.argv[1:]
    ingest(reader, backend, Path(store), atlas, list(map(Path, paths)))

"""Files of each format for the readers' benchmark. Each writer takes a path and a series of (time, channel)."""

import json
import warnings

import edfio
import ezc3d
import hdf5storage
import mne
import nibabel
import numpy as np
import pandas as pd
import scipy.io
import xarray as xr
from harness import bold_like
from nibabel.cifti2 import BrainModelAxis, LabelAxis, ParcelsAxis, SeriesAxis

EEG_RATE = 250


def series(rng, samples, channels):
    """Up to a tenth shorter than asked, with a dead channel and some censored rows."""
    x = bold_like(rng, samples - rng.integers(samples // 10), channels) - 1e4
    x[:, 3] = 0
    x[1 + rng.integers(len(x) - 2, size=3)] = np.nan
    return x


def _names(x):
    return [f"site{i}" for i in range(x.shape[1])]


def text(path, x, missing="nan"):
    line = "\t".join(["%.8g"] * x.shape[1]) + "\n"
    body = (line * len(x) % tuple(x.ravel().tolist())).replace("nan", missing)
    path.write_text("\t".join(_names(x)) + "\n" + body)


def workbook(path, x):
    pd.DataFrame(x, columns=_names(x)).to_excel(path, index=False)


def bids(path, x):
    text(path, x, "n/a")
    path.with_suffix(".json").write_text(json.dumps({"SamplingFrequency": 0.5}))
    confounds = np.diff(np.random.default_rng(len(x)).normal(size=(len(x), 87)), axis=0, prepend=np.nan)
    table = path.with_name(path.name.partition("_seg-")[0] + "_desc-confounds_timeseries.tsv")
    text(table, confounds, "n/a")
    motion = "\t".join(f"{kind}_{axis}" for kind in ("trans", "rot") for axis in "xyz")
    table.write_text(table.read_text().replace("\t".join(_names(x)[:6]), motion, 1))


def matlab(path, x):
    scipy.io.savemat(path, {"tc": x}, do_compression=True)  # as MATLAB's `save` does


def matlab_hdf5(path, x):
    hdf5storage.savemat(str(path), {"tc": x}, store_python_metadata=False)


def labelled(path, x):
    coordinates = {"time": 2.0 * np.arange(len(x)), "region": np.array(_names(x), object)}
    data = xr.DataArray(x, coordinates, name="bold").to_dataset()
    with warnings.catch_warnings(action="ignore"):
        data.to_zarr(path) if path.suffix == ".zarr" else data.to_netcdf(path)


def _cortex(vertices):
    return BrainModelAxis.from_surface(np.arange(vertices), vertices, "cortex_left")


def parcels(path, x):
    cortex = _cortex(30 * x.shape[1])
    places = ParcelsAxis.from_brain_models([(name, cortex[30 * i : 30 * i + 30]) for i, name in enumerate(_names(x))])
    nibabel.Cifti2Image(x.astype("f4"), (SeriesAxis(0, 2, len(x)), places)).to_filename(path)


def vertices(path, x):
    """With 173 vertices to a region, and the atlas beside the folder."""
    rng = np.random.default_rng(0)
    labels = np.repeat(rng.permutation(np.arange(173 * x.shape[1] // 4) % (x.shape[1] + 1)), 4)
    dense = np.nan_to_num(x).astype("f4")[:, labels - 1] + rng.random((len(x), len(labels)), "f4")
    cortex, names = _cortex(len(labels)), {key: (f"site{key}", (0, 0, 0, 1)) for key in range(x.shape[1] + 1)}
    nibabel.Cifti2Image(dense, (SeriesAxis(0, 2, len(x)), cortex)).to_filename(path)
    atlas = nibabel.Cifti2Image(labels[None].astype("f4"), (LabelAxis(["map"], [names]), cortex))
    atlas.to_filename(path.parent.with_name("atlas.dlabel.nii"))


def voxels(path, x):
    """A ball of cubic regions in an empty box; and, beside the folder, their labels and a sphere in each."""
    rng, side = np.random.default_rng(0), round(10 * x.shape[1] ** (1 / 3))
    grid, affine = np.indices((side - 2, side + 5, side)), np.diag([3.0, 3, 3, 1])
    inside = ((grid - side / 2) ** 2).sum(axis=0) < (0.45 * side) ** 2
    labels = inside * (1 + np.unique(np.tensordot([1, 100, 10_000], grid // 7, 1) * inside, return_inverse=True)[1])
    labels = np.where(inside, 1 + labels % x.shape[1], 0).astype("i2")
    volumes = np.zeros((*labels.shape, len(x)), "f4", order="F")
    volumes[inside] = np.nan_to_num(x).T[labels[inside] - 1] + rng.random((inside.sum(), len(x)), "f4")
    image = nibabel.Nifti1Image(volumes, affine)
    image.header.set_zooms((3, 3, 3, 2))
    image.to_filename(path)
    nibabel.Nifti1Image(labels, affine).to_filename(path.parent.with_name("atlas.nii.gz"))
    centres = 3 * np.argwhere(inside)[rng.choice(inside.sum(), x.shape[1], replace=False)] + 0.37
    table = pd.DataFrame(centres, pd.Index(_names(x), name="name"), list("xyz"))
    table.to_csv(path.parent.with_name("spheres.tsv"), sep="\t")


def _whole_seconds(x, rate):
    return np.nan_to_num(x[: len(x) // rate * rate]).T


def edf(path, x):
    file, signal = (edfio.Bdf, edfio.BdfSignal) if path.suffix == ".bdf" else (edfio.Edf, edfio.EdfSignal)
    rows = zip(_whole_seconds(x, EEG_RATE), _names(x), strict=True)
    file([signal(row, EEG_RATE, label=name, physical_dimension="uV") for row, name in rows]).write(path)


def raw(path, x):
    info = mne.create_info(_names(x), EEG_RATE, "eeg")
    recording = mne.io.RawArray(1e-6 * _whole_seconds(x, EEG_RATE), info, verbose="error")
    (recording.save if path.suffix == ".fif" else recording.export)(path, verbose="error")


def c3d(path, x):
    file, analogs = ezc3d.c3d(), _whole_seconds(x, 1000)
    for group, rate, labels in [("POINT", 100, ["hip"]), ("ANALOG", 1000, _names(x))]:
        file["parameters"][group]["RATE"]["value"], file["parameters"][group]["LABELS"]["value"] = [rate], labels
    file["data"]["points"], file["data"]["analogs"] = np.ones((4, 1, analogs.shape[1] // 10)), analogs[None]
    file.write(str(path))

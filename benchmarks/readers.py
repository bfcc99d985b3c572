"""Each reader against its format's usual library, and an ingest against a script that reads and stores the same."""

import functools
import shutil
import sys
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import sample_files
import zarr
from harness import CYCLICDASK, bold_like, call, in_call, in_command, process, row
from peers import ingest as peer_ingest
from sampling import FILES
from threadpoolctl import threadpool_limits

import cyclicdask as cd
from cyclicdask.readers import companions
from cyclicdask.readers.discovery import discover
from cyclicdask.readers.formats import read_recordings
from cyclicdask.readers.source import Options

FMRI = (9, 37, 211), (26, 233, 900)
EEG = (9, 19, 15_000), (2, 47, 300_000)
IMAGES = (2, 23, 97), (2, 79, 143)
COLUMNS = {"channels_in": "columns"}
ONLY_READING = """
import sys, pathlib, joblib, pandas
def read(paths): return [pandas.read_csv(path, sep="\\t").to_numpy().shape for path in paths]
paths = sorted(pathlib.Path(sys.argv[1]).iterdir())
joblib.Parallel(n_jobs=-1)(joblib.delayed(read)(paths[i : i + 20]) for i in range(0, len(paths), 20))
"""


class Format(NamedTuple):
    """`peers` are readers of `peers.ingest`, with their libraries. A size is files, channels and samples."""

    name: str
    ending: str
    write: Callable
    peers: dict
    sizes: tuple = FMRI
    options: dict = {}  # noqa: RUF012
    atlas: str = ""


SHARED = {
    "read_excel": r"^openpyxl\.", "load": r"^numpy\.lib\._npyio_impl\.load", "loadmat": r"^scipy\.",
    "h5py": r"^h5py\.", "netcdf": r"^xarray\.", "zarr": r"^zarr\.", "parcels": r"^nibabel\.",
    "vertices": r"^(nibabel|scipy)\.", "nilearn": r"^nibabel\.", "mne": r"^mne\.", "ezc3d": r"^ezc3d\.",
}  # fmt: skip
"""By peer, a pattern of the library that we read with too. Text and EDF have readers of our own."""

FORMATS = [
    Format("TSV", ".tsv", sample_files.text, {"read_csv": "pandas", "loadtxt": "`numpy.loadtxt`"}),
    Format("Excel", ".xlsx", sample_files.workbook, {"read_excel": "pandas"}, ((2, 37, 211), (2, 111, 437))),
    Format("BIDS with confounds", "_task-rest_seg-a_timeseries.tsv", sample_files.bids, {"read_bids": "pandas"}),
    Format("NumPy", ".npy", np.save, {"load": "`numpy.load`"}, options=COLUMNS),
    Format("MATLAB v5", ".mat", sample_files.matlab, {"loadmat": "SciPy"}, options=COLUMNS),
    Format("MATLAB v7.3", ".mat", sample_files.matlab_hdf5, {"h5py": "h5py"}, options=COLUMNS),
    Format("NetCDF", ".nc", sample_files.labelled, {"netcdf": "xarray"}),
    Format("Zarr", ".zarr", sample_files.labelled, {"zarr": "zarr"}),
    Format("CIFTI parcels", ".ptseries.nii", sample_files.parcels, {"parcels": "nibabel"}),
    Format(
        "CIFTI vertices", ".dtseries.nii", sample_files.vertices, {"vertices": "nibabel and SciPy"},
        ((2, 37, 97), (4, 333, 211)), atlas="atlas.dlabel.nii",
    ),
    Format("NIfTI, atlas", ".nii.gz", sample_files.voxels, {"nilearn": "nilearn"}, IMAGES, atlas="atlas.nii.gz"),
    Format("NIfTI, spheres", ".nii", sample_files.voxels, {"nilearn": "nilearn"}, IMAGES, {"radius": 8}, "spheres.tsv"),
    Format("EDF", ".edf", sample_files.edf, {"edfio": "edfio", "mne": "MNE"}, EEG),
    Format("BDF", ".bdf", sample_files.edf, {"edfio": "edfio", "mne": "MNE"}, EEG),
    Format("BrainVision", ".vhdr", sample_files.raw, {"mne": "MNE"}, EEG),
    Format("FIF", "_eeg.fif", sample_files.raw, {"mne": "MNE"}, EEG),
    Format("EEGLAB", ".set", sample_files.raw, {"mne": "MNE"}, EEG),
    Format("C3D", ".c3d", sample_files.c3d, {"ezc3d": "ezc3d"}, ((9, 13, 5_000), (2, 31, 60_000))),
]  # fmt: skip


def clearing(store):
    return functools.partial(shutil.rmtree, store, ignore_errors=True)


def read_alone(source):
    return list(read_recordings(source)), companions.sidecar(source), companions.confounds(source)


def check_values(ours, theirs):
    array = zarr.open_array(theirs / "series", mode="r")
    expected = array[:] if array.metadata.dimension_names[0] == "time" else array[:].T
    scan = cd.open_cohort(ours).isel(scan=0)
    assert scan["samples"] == len(expected)
    np.testing.assert_allclose(scan["series"][: len(expected)], expected, atol=1e-6 * np.nanmax(np.abs(expected)))


def compare(folder, kind, size):
    (count, channels, samples), rng = size, np.random.default_rng(0)
    ours, theirs, atlas = folder / "ours", folder / "theirs", kind.atlas and str(folder / kind.atlas)
    paths = [folder / "files" / f"sub-{i:02d}{kind.ending}" for i in range(count)]
    paths[0].parent.mkdir(parents=True)
    for path in paths:
        kind.write(path, sample_files.series(rng, samples, channels))
    options = kind.options | ({"atlas": atlas} if atlas else {})
    sources = paths if kind.ending == ".xlsx" else [paths[0].parent]

    source = discover(sources, [], None, Options(**options), {}, set()).sources[0]
    with threadpool_limits(1):
        reads = {
            name: call(functools.partial(getattr(peer_ingest, name), paths[0], atlas), seconds=0.1)
            for name in kind.peers
        }
        reader = min(reads, key=reads.get)
        read, library = functools.partial(read_alone, source), SHARED.get(reader, "")
        direct = call(read, seconds=0.1), reads[reader], in_call(library, read)

    scripts = {
        backend: call(functools.partial(peer_ingest.ingest, reader, backend, theirs, atlas, paths), clearing(theirs), 0)
        for backend in ("serial", "threading", "loky")
        if (reader, backend) != ("netcdf", "threading")  # which crashes the library
    }
    ingest, shared = functools.partial(cd.ingest, ours, sources, **options), "|".join(filter(None, [FILES, library]))
    in_python = call(ingest, clearing(ours), 0.1), min(scripts.values()), in_call(shared, ingest, clearing(ours))
    check_values(ours, theirs / paths[0].name)

    backends = {min(scripts.keys() - {"loky"}, key=scripts.get)}
    if min(map(scripts.get, backends)) - scripts["loky"] > 0.2:  # else its workers cannot repay their start
        backends.add("loky")
    flags = [word for name, value in options.items() for word in (f"--{name.replace('_', '-')}", value)]
    script, words = [sys.executable, "-m", "peers.ingest", reader], ["ingest", ours, *sources, *flags]
    command = (
        process([*CYCLICDASK, *words], clearing(ours), 2)[0],
        min(process([*script, backend, theirs, atlas, *paths], clearing(theirs), 2)[0] for backend in backends),
        in_command(shared, words, clearing(ours)),
    )
    row(f"{kind.name}, {count} files of {channels} × {samples:,}", kind.peers[reader], direct, in_python, command)
    shutil.rmtree(folder)


def many_text_files(folder, count, channels, samples, number_format):
    """Returns the ingest's seconds and its peak memory."""
    files, store, rng = folder / "files", folder / "store", np.random.default_rng(0)
    files.mkdir(parents=True)
    lines = ["\t".join(number_format % value for value in line) for line in bold_like(rng, 5000, channels) - 1e4]
    header = "\t".join(f"roi{i}" for i in range(channels))
    for scan in range(count):
        body = [lines[i] for i in rng.integers(len(lines), size=samples)]
        (files / f"{scan:05d}.tsv").write_text("\n".join([header, *body, ""]))
    command = [*CYCLICDASK, "ingest", store, files, "--tr", "2"]
    seconds, peak = min(process(command, clearing(store), 1) for _ in range(2))
    case = f"{count:,} TSV files of {channels} × {samples:,}"
    reading, _ = min(process([sys.executable, "-c", ONLY_READING, files], repeats=1) for _ in range(2))
    row(f"{case} ({peak:.2f} GB)", "pandas, only reading", command=(seconds, reading))
    again, ingest = (process(command, repeats=2)[0], seconds), functools.partial(cd.ingest, store, files, tr=2)
    in_python = (call(ingest, seconds=0), call(ingest, clearing(store), 0)) if seconds < 3 else None
    row(f"{case} again, unchanged", "its first ingest", run=in_python, command=again)
    shutil.rmtree(folder)
    return seconds, peak


def text_at_scale(folder):
    many_text_files(folder, 2000, 68, 1200, "%.8g")
    (few, low), (many, high) = (many_text_files(folder, count, 100, 200, "%.17g") for count in (2000, 20_000))
    row("Ten times the TSV files", "2,000 files", command=f"{many / few:.1f}× the time, {high / low:.2f}× the memory")


def run(folder, *wanted):
    """`wanted` keeps the formats whose names hold any of these words."""
    for kind in (kind for kind in FORMATS if not wanted or any(word in kind.name for word in wanted)):
        for size in kind.sizes:  # each in its own folder, as the peers remember an atlas by its path
            compare(folder / f"{kind.name} {size[1]}", kind, size)
    if not wanted or "TSV" in wanted:
        text_at_scale(folder / "text")

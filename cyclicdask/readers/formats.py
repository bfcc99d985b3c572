"""Which reader takes which file. A reader is imported when its first file comes."""

import importlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from cyclicdask.readers.source import Recording, Source, as_read_error


class Format(NamedTuple):
    name: str
    module: str
    seconds_a_byte: float = 2e-9  # to size batches
    parts: tuple[str, ...] = ()  # the extensions of files beside it that hold the rest
    is_folder: bool = False


TEXT = Format("text", "text", 1.5e-9)
FORMATS = {
    **dict.fromkeys((".csv", ".tsv", ".txt", ".1d"), TEXT),
    **dict.fromkeys((".csv.gz", ".tsv.gz", ".txt.gz", ".1d.gz"), Format("text", "text", 2e-8)),
    **dict.fromkeys((".npy", ".npz"), Format("NumPy", "numpy_files")),
    ".mat": Format("MATLAB", "matlab", 1e-8),
    **dict.fromkeys((".nc", ".nc4"), Format("NetCDF", "labelled")),
    ".zarr": Format("Zarr", "labelled", is_folder=True),
    **dict.fromkeys((".ptseries.nii", ".dtseries.nii"), Format("CIFTI", "cifti")),
    **dict.fromkeys((".nii", ".nii.gz"), Format("NIfTI", "nifti", 1e-8)),
    **dict.fromkeys((".edf", ".bdf"), Format("EDF", "edf", 1e-8)),
    ".vhdr": Format("BrainVision", "mne_files", 1e-4, (".eeg", ".dat", ".vmrk")),
    **dict.fromkeys((".fif", ".fif.gz"), Format("FIF", "mne_files", 1e-8)),
    ".set": Format("EEGLAB", "mne_files", 1e-7, (".fdt",)),
    ".ahdr": Format("BrainVision", "mne_files", 1e-4, (".eeg", ".amrk")),
    ".cdt": Format("Curry", "mne_files", 1e-8, (".cdt.dpa", ".cdt.dpo", ".cdt.cef", ".cdt.ceo")),
    ".cnt": Format("Neuroscan or ANT", "mne_files", 1e-8),
    ".gdf": Format("GDF", "mne_files", 1e-8),
    ".nxe": Format("eXimia", "mne_files", 1e-8),
    ".snirf": Format("SNIRF", "mne_files", 1e-8),
    **dict.fromkeys((".con", ".sqd"), Format("KIT", "mne_files", 1e-8)),
    ".ds": Format("CTF", "mne_files", 1e-8, is_folder=True),
    ".mff": Format("EGI", "mne_files", 1e-8, is_folder=True),
    ".mefd": Format("MEF3", "mne_files", 1e-8, is_folder=True),
    ".c3d": Format("C3D", "c3d", 1e-7),
}


def extension(name: str) -> str | None:
    """Give the longest known extension of a name, in lower case."""
    rest, _, last = name.lower().rpartition(".")
    if "." in rest and (both := f"{rest[rest.rindex('.') :]}.{last}") in FORMATS:
        return both
    return f".{last}" if "." in name and f".{last}" in FORMATS else None


def stem(name: str) -> str:
    known = extension(name)
    return name[: -len(known)] if known else Path(name).stem


def lookup_table(atlas: Path) -> Path:
    """Give the path at which a table would name a label image's regions."""
    return atlas.with_name(f"{stem(atlas.name)}.tsv")


def format_of(path: Path) -> Format:
    """Give a file's format. One with an unknown extension is taken for text."""
    return FORMATS.get(extension(path.name) or "", TEXT)


def is_manifest(path: Path) -> bool:
    """Decide whether a table that was given as a source has a column `path`."""
    if path.suffix.lower() not in (".csv", ".tsv") or not path.is_file():
        return False
    with path.open("rb") as file:
        cells = (
            file.readline(1000).lower().translate(bytes.maketrans(b',;"', b"   "), b"\0\xef\xbb\xbf\xff\xfe").split()
        )
    return b"path" in cells


def read_recordings(source: Source) -> Iterator[Recording]:
    kind = format_of(source.path)
    with as_read_error(kind.name):
        yield from importlib.import_module(f"cyclicdask.readers.{kind.module}").read(source)

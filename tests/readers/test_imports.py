import subprocess
import sys

import edfio
import nibabel
import numpy as np
import pytest

from tests.samples import write_scan

X = np.random.default_rng(0).normal(size=(100, 4))
LIBRARIES = {"bs4", "edfio", "ezc3d", "h5py", "mne", "nibabel", "numba", "openpyxl", "pandas", "xarray"}


def parcels(path, x):
    places = nibabel.cifti2.BrainModelAxis.from_surface(np.arange(4), 4, "cortex_left")
    axis = nibabel.cifti2.ParcelsAxis.from_brain_models([(name, places[i : i + 1]) for i, name in enumerate("abcd")])
    nibabel.Cifti2Image(x, (nibabel.cifti2.SeriesAxis(0, 2, len(x)), axis)).to_filename(path)


@pytest.mark.parametrize(
    ("name", "write", "expected"),
    [
        ("a.csv", write_scan, {"pandas"}),
        ("a.npy", np.save, set()),
        ("a.edf", lambda path, x: edfio.Edf([edfio.EdfSignal(row, 50) for row in x.T]).write(path), {"edfio"}),
        ("a.ptseries.nii", parcels, {"nibabel"}),
    ],
)
def test_a_reader_imports_only_its_own_libraries(name, write, expected, tmp_path):
    write(tmp_path / name, X)
    ingest = f"cd.ingest('s', {name!r}, channels_in='columns')"
    script = f"import sys, cyclicdask as cd; assert {ingest}.added; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True).split()
    assert LIBRARIES.intersection(imported) == expected

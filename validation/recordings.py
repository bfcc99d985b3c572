"""The public recordings that some checks use. They are not part of the project."""

import functools
import os
from pathlib import Path

import edfio
import numpy as np

import cyclicdask as cd

FOLDER = Path(os.environ.get("CYCLICDASK_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))


@functools.cache
def abide() -> list[np.ndarray]:
    """(time, region) for each of ABIDE's NYU scans that has no constant region. The TR is 2 s."""
    scans = [np.loadtxt(path) for path in sorted((FOLDER / "abide").glob("NYU_*_rois_ho.1D"))]
    return [scan for scan in scans if scan.std(axis=0).all()]


@functools.cache
def eeg_complexity() -> np.ndarray:
    """(window, channel): the complexity of the first seven windows of 8 s in each recording of eegmat."""
    windows = []
    for path in sorted((FOLDER / "eegmat").glob("*.edf")):
        scalp = np.column_stack([signal.data[:28_000] for signal in edfio.read_edf(path).signals[:19]])
        windows.append(cd.Complexity(window=8)(scalp, rate=500)["bdm"].values)
    return np.concatenate(windows)

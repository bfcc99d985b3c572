"""Simulate the benchmarks' input. The functions for one scan return `(time, channel)`."""

import shutil

import nibabel
import numpy as np
from scipy.signal import lfilter


def fmri(rng, samples, channels):
    """Return autocorrelated channels that share a lagged wave."""
    noise = rng.normal(size=(samples + 8, channels + 1))
    smooth = sum(noise[lag : lag + samples] for lag in range(8))
    lags = np.arange(channels) % 5
    return smooth[:, 1:] + smooth[(np.arange(samples)[:, None] - lags) % samples, 0]


def eeg(rng, samples, channels):
    """Return noise whose power falls with frequency."""
    return lfilter([1], [1, -0.9], rng.normal(size=(samples, channels)), axis=0)


def symbols(rng, samples, channels):
    """Return sequences of seven symbols."""
    return rng.integers(7, size=(samples, channels))


def postures(rng, samples, channels):
    """Return noisy points on a curved surface of three dimensions, which all scans share."""
    mixing = np.random.default_rng(0).normal(size=(3, channels))
    return np.sin(rng.uniform(-1, 1, (samples, 3)) @ mixing) + 0.05 * rng.normal(size=(samples, channels))


def write_array(path, simulate, scans, samples, channels):
    """Write a cohort as one NumPy file of `(scan, time, channel)`, and return it mapped into memory."""
    rng = np.random.default_rng(0)
    cohort = np.lib.format.open_memmap(path, "w+", float, (scans, samples, channels))
    for scan in cohort:
        scan[:] = simulate(rng, samples, channels)
    cohort.flush()
    return cohort


def write_text(folder, scans, samples, channels):
    """Write a TSV file for each scan. They draw their lines from one pool, since formatting numbers is slow."""
    rng = np.random.default_rng(0)
    header = "\t".join(f"region{channel}" for channel in range(channels))
    pool = ["\t".join(f"{value:.8g}" for value in row) for row in fmri(rng, 5000, channels)]
    folder.mkdir()
    for scan in range(scans):
        lines = [pool[line] for line in rng.integers(len(pool), size=samples)]
        (folder / f"s{scan:05d}.tsv").write_text("\n".join([header, *lines, ""]))


def write_images(folder, atlas, scans, volumes, regions):
    """Write an atlas on the 3 mm MNI grid, and copies of one compressed image that is zero outside the brain."""
    rng = np.random.default_rng(0)
    shape = (61, 73, 61)
    affine = np.diag([3.0, 3.0, 3.0, 1.0])
    grid = np.indices(shape)
    brain = sum((axis / side - 0.5) ** 2 for axis, side in zip(grid, shape, strict=True)) < 0.4**2
    cube = np.ravel_multi_index(tuple(grid // 8), (8, 10, 8))
    labels = np.zeros(shape, np.int16)
    labels[brain] = 1 + np.unique(cube[brain], return_inverse=True)[1] % regions
    nibabel.Nifti1Image(labels, affine).to_filename(atlas)

    voxels = np.zeros((*shape, volumes), np.float32, order="F")
    voxels[brain] = 1000 + fmri(rng, volumes, regions).T[labels[brain] - 1] + rng.normal(size=(brain.sum(), volumes))
    image = nibabel.Nifti1Image(voxels, affine)
    image.header.set_zooms((3, 3, 3, 2))
    folder.mkdir()
    image.to_filename(folder / "s0.nii.gz")
    for scan in range(1, scans):
        shutil.copy(folder / "s0.nii.gz", folder / f"s{scan}.nii.gz")

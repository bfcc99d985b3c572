"""The main job as a researcher would script it: `python -m peers.main_job nilearn|scipy SCANS.npy TR`."""

import sys

import numpy as np
import pandas as pd
from cyclicityanalysis.coom import COOM
from cyclicityanalysis.orientedarea import OrientedArea
from joblib import Parallel, delayed


def cleaner(library, tr):
    if library == "nilearn":
        from nilearn.signal import clean

        return lambda x: clean(x, t_r=tr, high_pass=0.008, low_pass=0.08, standardize="zscore_sample")
    from scipy.signal import bessel, sosfiltfilt

    sections = bessel(4, [0.008, 0.08], "bandpass", norm="mag", fs=1 / tr, output="sos")
    return lambda x: sosfiltfilt(sections, x - x.mean(axis=0), axis=0)


def analyse(path, rows, library, tr):
    scans, clean, results = np.load(path, mmap_mode="r"), cleaner(library, tr), []
    for row in rows:
        x = clean(np.array(scans[row]))
        x = x - np.linspace(0, 1, len(x))[:, None] * (x[-1] - x[0])
        x = (x - x.mean(axis=0)) / np.linalg.norm(np.diff(x, axis=0), axis=0)
        lead = OrientedArea(pd.DataFrame(x)).compute_lead_lag_df()
        results.append((lead.to_numpy(), list(COOM(lead).compute_sequential_order()[2])))
    return results


def peer_job(library, path, tr):
    count, _, channels = np.load(path, mmap_mode="r").shape
    batches = np.array_split(np.arange(count), -(-count // 64))
    jobs = -1 if len(batches) > 1 else 1
    counts = np.zeros((channels, channels), int)
    for batch in Parallel(n_jobs=jobs)(delayed(analyse)(path, rows, library, tr) for rows in batches):
        for _, order in batch:
            counts[order, np.arange(channels)] += 1
    return counts


if __name__ == "__main__":
    print(peer_job(sys.argv[1], sys.argv[2], float(sys.argv[3])).trace())

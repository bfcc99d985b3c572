"""The scripts that a researcher would write in place of cyclicdask. Each imports only the libraries that it needs."""

import functools

import numpy as np


def columns(scans):
    """Return the table of a simulated cohort: each subject has two sessions, and is in one of two groups."""
    subject, session = np.divmod(np.arange(scans), 2)
    return {
        "subject": [f"s{number:05d}" for number in subject],
        "session": [str(number) for number in session],
        "group": ["ab"[number % 2] for number in subject],
    }


def _batch(function, path, rows, rate):
    scans = np.load(path, mmap_mode="r")
    return [function(np.array(scans[row]), rate) for row in rows]


def each_scan(function, path, rate):
    """Return `function(x, rate)` for every scan of a NumPy file, computed in batches on all cores."""
    from joblib import Parallel, cpu_count, delayed

    count = len(np.load(path, mmap_mode="r"))
    batches = np.array_split(np.arange(count), min(count, 4 * cpu_count()))
    results = Parallel(n_jobs=-1)(delayed(_batch)(function, path, rows, float(rate)) for rows in batches)
    return [result for batch in results for result in batch]


def per_scan(function):
    """Turn a function of one scan and its rate into a script, which takes the cohort's file and the rate."""
    return functools.partial(each_scan, function)


def closed(x):
    """Return a path whose ends meet, centred."""
    x = x - np.linspace(0, 1, len(x))[:, None] * (x[-1] - x[0])
    return x - x.mean(axis=0)

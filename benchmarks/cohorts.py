"""Cohorts of awkward shapes: odd channel counts, ragged lengths, dead channels and censored rows."""

from dataclasses import dataclass, field

import numpy as np
import xarray as xr
from harness import bold_like
from scipy.signal import lfilter

import cyclicdask as cd


@dataclass
class Cohort:
    """Subjects have `each` scans, in order. Forces are at 100 Hz."""

    scans: list
    rate: float
    each: int = 2
    forces: list = field(default_factory=list)
    events: dict | None = None

    def __str__(self):
        lengths = np.mean([len(x) for x in self.scans])
        return f"{len(self.scans):,} × {self.scans[0].shape[1]} × {lengths:,.0f}"

    def table(self):
        subject, visit = np.divmod(np.arange(len(self.scans)), self.each)
        return {
            "subject": [f"s{own:05d}" for own in subject],
            "session": [str(own) for own in visit],
            "task": ["xy"[own % 2] for own in visit],
            "group": ["ab"[own % 2] for own in subject],
            "sex": ["fm"[own % 5 % 2] for own in subject],
            "age": [20.0 + own * 7 % 41 for own in subject.tolist()],
        }

    def labelled(self):
        def padded(arrays):
            longest = max(map(len, arrays))
            return np.array([np.pad(x, ((0, longest - len(x)), (0, 0)), constant_values=np.nan) for x in arrays])

        data = xr.Dataset({"series": (("scan", "time", "channel"), padded(self.scans))}, attrs={"rate": self.rate})
        if self.forces:
            data["force"] = ("scan", "force_time", "force_channel"), padded(self.forces)
            data["force_time"] = "force_time", np.arange(data.sizes["force_time"]) / 100, {"units": "s"}
            data["force_channel"] = ["Fx", "Fy", "Fz", "Mx", "My", "Mz"]
        for name, values in (self.events or {}).items():
            data[f"event_{name}"] = ("scan", "event"), [values] * len(self.scans)
        return data.assign_coords({name: ("scan", cells) for name, cells in self.table().items()})


def _spoilt(make, scans, samples):
    """Lengths vary by a fifth. One scan in five has a dead channel, and one in three has censored rows."""
    rng, cohort = np.random.default_rng(scans), []
    for i in range(scans):
        x = make(rng, round(samples * rng.uniform(0.9, 1.1)))
        if i % 5 == 3:
            x[:, rng.integers(x.shape[1])] = 0
        for first in rng.integers(16, len(x) - 16, 3 if i % 3 == 1 else 0):
            x[first : first + 3] = np.nan
        cohort.append(x)
    return cohort


def whole(scans, channels, samples):
    """With nothing missing."""
    rng = np.random.default_rng(1)
    return Cohort([bold_like(rng, samples, channels) - 1e4 for _ in range(scans)], 1 / 0.72)


def fmri(scans, channels, samples):
    onsets = np.arange(0, 1.25 * 0.9 * samples - 50, 60)
    events = {"onset": onsets.tolist(), "duration": [45.0] * len(onsets), "condition": ["task"] * len(onsets)}
    return Cohort(_spoilt(lambda rng, n: bold_like(rng, n, channels) - 1e4, scans, samples), 0.8, events=events)


def eeg(scans, channels, samples):
    return Cohort(
        _spoilt(lambda rng, n: lfilter([1], [1, -0.9], rng.normal(size=(channels, n))).T, scans, samples), 250
    )


def symbols(scans, channels, samples):
    return Cohort(_spoilt(lambda rng, n: rng.integers(7, size=(n, channels)).astype(float), scans, samples), 1)


def postures(scans, channels, samples):
    """Noisy points on a curved surface. Each subject has ten scans."""
    mix = np.random.default_rng(0).normal(size=(3, channels))

    def make(rng, count):
        return np.sin(rng.uniform(-1, 1, (count, 3)) @ mix) + 0.05 * rng.normal(size=(count, channels))

    return Cohort(_spoilt(make, scans, samples), 100, each=10)


def emg(scans, muscles, ramps):
    made = [cd.simulate.emg(ramps + i % 2, muscles, rise=2.3, seed=i) for i in range(scans)]
    return Cohort([own["series"].values[:, 1:] for own in made], 1000, forces=[own["force"].values for own in made])

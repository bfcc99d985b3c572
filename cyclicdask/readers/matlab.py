"""Reads MATLAB files: plain arrays, and the layouts of CONN, DPABI, FieldTrip and EEGLAB."""

from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from cyclicdask.errors import ReadError, listing
from cyclicdask.model.scan import Block
from cyclicdask.readers import conn, mne_files
from cyclicdask.readers.arrays import NAME_LISTS, recordings
from cyclicdask.readers.mat_files import load_variables
from cyclicdask.readers.source import AmbiguityError, LimitError, Recording, Source

_FIELDTRIP = ("trial", "time", "label")
_EEGLAB = ("data", "srate", "pnts", "trials", "chanlocs")


def _structures(variables: Mapping[str, Any], fields: tuple[str, ...]) -> list[str]:
    """Name the structures that have all of these fields."""
    names = dict.fromkeys(name.rpartition(".")[0] for name in variables)
    return [name for name in names if all(f"{name}.{field}" in variables for field in fields)]


def _cells(value: Any) -> list[Any]:
    """List a cell array's items. One with a single item is loaded as that item."""
    return value if isinstance(value, list) else [value]


def _fieldtrip(source: Source, variables: Mapping[str, Any], name: str) -> Recording:
    """Lay a FieldTrip structure's trials end to end. The first column of `trialinfo` gives their conditions."""
    labels = tuple(_cells(variables[f"{name}.label"]))
    clocks = _cells(variables[f"{name}.time"])
    lengths = [np.size(clock) for clock in clocks]
    source.check_size(sum(lengths), len(labels))
    trials = [np.atleast_2d(trial) for trial in _cells(variables[f"{name}.trial"])]
    if len(trials) == 1 and trials[0].ndim == 3:  # a time-locked structure holds (trial, channel, time)
        trials = list(trials[0])
        lengths *= len(trials)
    if [trial.shape for trial in trials] != [(len(labels), length) for length in lengths] or np.iscomplexobj(trials[0]):
        raise ReadError(f"the trials of {name!r} are not real matrices that fit its labels and times. Save it again.")

    # FieldTrip itself goes by the time axis, as `fsample` is optional and can be out of date.
    rate = float(f"{(lengths[0] - 1) / np.ptp(clocks[0]):.9g}")
    starts = np.cumsum([0, *lengths[:-1]]).tolist()
    conditions = ["trial"] * len(trials)
    codes = np.asarray(variables.get(f"{name}.trialinfo", []))
    if codes.size and codes.dtype.kind in "iuf":
        conditions = [f"{code:g}" for code in codes.reshape(len(trials), -1)[:, 0]]
    marks = [(start / rate, n / rate, text) for start, n, text in zip(starts, lengths, conditions, strict=True)]
    block = Block(np.concatenate([trial.T for trial in trials]), labels, rate)
    return Recording([block], marks=marks if len(trials) > 1 else [], joins=starts[1:], electrodes=True)


def _arrays(source: Source, variables: Mapping[str, Any]) -> Iterator[Recording]:
    """Read plain arrays. DPABI's have their channels in columns."""
    asked = [variable.name for variable in source.options.variables]
    if "ROISignals" in variables and asked in ([], ["ROISignals"]):
        return recordings(source, {"ROISignals": variables["ROISignals"]}, None, "columns")
    return recordings(source, variables, None)


def _names_to_load(source: Source, outline: Mapping[str, Any], sizes: Mapping[str, int]) -> list[str]:
    """Choose what to load of a large file, and refuse the file if that is over a limit."""
    asked = source.options.variables
    roots = {variable.name.partition(".")[0] for variable in asked}
    names = list(sizes)
    is_cell = not isinstance(outline.get("data"), np.ndarray)
    if {"names", "data"} <= set(names) and is_cell and (roots == {"data"} or (not roots and "xyz" in names)):
        names = [name for name in names if name in conn.VARIABLES]
    else:
        try:
            deque(_arrays(source, outline), 0)
        except LimitError:
            raise
        except ReadError:  # the outline lacks what lies in some cells and structures
            pass
        if roots <= set(names) and any(variable.role == "signal" for variable in asked):
            names = [name for name in names if name in (*roots, *NAME_LISTS)]
    source.check_memory(sum(sizes[name] for name in names))
    return names


def read(source: Source) -> Iterator[Recording]:
    """Read a toolbox's layout if the file has one, unless `--variable` names other arrays."""
    variables = load_variables(source.path, lambda outline, sizes: _names_to_load(source, outline, sizes))
    asked = [variable.name for variable in source.options.variables]
    fieldtrip = _structures(variables, _FIELDTRIP)
    structures = fieldtrip + [name for name in _structures(variables, _EEGLAB) if name == "EEG"]
    chosen = [name for name in structures if asked in ([], [name])]
    if conn.is_conn(variables) and asked in ([], ["data"]):
        yield conn.recording(source, variables)
    elif len(chosen) > 1:
        raise AmbiguityError(f"several of its structures hold a recording: {listing(chosen)}. Pass --variable.")
    elif chosen and chosen[0] in fieldtrip:
        yield _fieldtrip(source, variables, chosen[0])
    elif chosen:
        del variables
        yield from mne_files.read(source)
    else:
        wholes = [name for name in structures if any(field.startswith(f"{name}.") for field in asked)]
        for recording in _arrays(source, variables):
            recording.notes += [f"pass --variable {name} to read its names, rate and joins too" for name in wholes]
            yield recording

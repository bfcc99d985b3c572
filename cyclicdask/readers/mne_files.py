"""BrainVision, FIF and EEGLAB, through MNE-Python, in SI units."""

from collections.abc import Iterator

import numpy as np

from cyclicdask.model.scan import Block, Event, Events, Role
from cyclicdask.readers.source import Recording, Source, needs

_BRAIN = frozenset({"eeg", "mag", "grad", "seeg", "ecog", "dbs", "csd", "hbo", "hbr"})


def read(source: Source) -> Iterator[Recording]:
    """Channels marked bad are not signals. Spans marked bad, and the first sample after a join, are censored."""
    raw = needs("mne", "eeg").io.read_raw(source.path, verbose="error")
    source.check_size(raw.n_times, len(raw.ch_names))
    types, rate = raw.get_channel_types(), float(raw.info["sfreq"])
    wanted = _BRAIN & set(types) or {"emg"} & set(types) or {"misc"}
    x, notes = raw.get_data(verbose="error").T, []
    roles: list[Role] = [
        "signal" if kind in wanted and name not in raw.info["bads"] else "other"
        for name, kind in zip(raw.ch_names, types, strict=True)
    ]
    signals = np.flatnonzero(np.array(roles) == "signal")
    marks: list[Event] = []
    for mark in raw.annotations:
        onset, text = float(mark["onset"] - raw.first_time), str(mark["description"])
        first = max(round(onset * rate), 0)
        if text.lower().startswith("bad"):
            x[first : max(round((onset + mark["duration"]) * rate), first + 1), signals] = np.nan
            notes.append("spans annotated as bad are censored")
        elif not text.lower().startswith(("boundary", "new segment", "edge")):
            marks.append((onset, float(mark["duration"]), text))
        elif first > 1:
            x[first : first + 1, signals] = np.nan
            notes.append("the first sample after each break in the recording is censored")
    blocks = Block(x, tuple(raw.ch_names), rate).split(roles)
    yield Recording(blocks, events=Events.of(marks), notes=notes, electrodes=True)

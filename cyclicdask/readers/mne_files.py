"""Reads MNE-Python's objects, and the EEG, MEG and fNIRS files that it opens. Values are in SI units."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from cyclicdask.errors import ReadError
from cyclicdask.model.scan import Block, Event, Events, Role, Sensor
from cyclicdask.readers.source import Recording, Source, needs

_SPOILING = re.compile(r"(.*/)?(bad|edge|boundary)", re.IGNORECASE)
_OTHER_CONTENTS = {
    "ica": "an ICA solution",
    "cov": "a covariance matrix",
    "transform": "a coordinate transform",
    "forward": "a forward solution",
    "inverse": "an inverse operator",
    "src": "a source space",
    "bem solution": "a head model",
    "bem surfaces": "a head model",
    "events": "a list of events",
    "fiducials": "digitised points",
}


def _sensors(info: Any) -> list[Sensor]:
    """Describe each channel. MEG positions are in the device's frame, and the others in the head's."""
    from mne.io.constants import FIFF

    units = {
        FIFF.FIFF_UNIT_V: "V",
        FIFF.FIFF_UNIT_V_M2: "V/m²",
        FIFF.FIFF_UNIT_T: "T",
        FIFF.FIFF_UNIT_T_M: "T/m",
        FIFF.FIFF_UNIT_MOL: "mol/L",
        FIFF.FIFF_UNIT_CEL: "°C",
        FIFF.FIFF_UNIT_S: "S",
    }
    sensors = []
    for channel, kind in zip(info["chs"], info.get_channel_types(), strict=True):
        place = 1000 * channel["loc"][:3]
        is_placed = np.isfinite(place).all() and place.any() and kind not in ("eyegaze", "pupil")
        # MNE calls trigger codes and light intensities volts, for want of a unit.
        has_unit = kind != "stim" and not kind.startswith("fnirs")
        sensors.append(
            Sensor(
                type=kind,
                unit=units.get(channel["unit"]) if has_unit else None,
                position=tuple(place.tolist()) if is_placed else None,
                bad=channel["ch_name"] in info["bads"],
            )
        )
    return sensors


def _epoch_marks(epochs: Any) -> list[Event]:
    """Give a mark for each epoch, and one for each bad span or join inside it."""
    length = len(epochs.times) / epochs.info["sfreq"]
    conditions = {code: name for name, code in epochs.event_id.items()}
    marks = []
    for i, (code, annotations) in enumerate(zip(epochs.events[:, 2], epochs.get_annotations_per_epoch(), strict=True)):
        marks.append((i * length, length, str(conditions.get(code, code))))
        for onset, duration, text in annotations:
            if _SPOILING.match(text):
                start, end = np.clip(np.array([onset, onset + duration]) - epochs.tmin, 0, length).tolist()
                marks.append((i * length + start, end - start, str(text)))
    return marks


def shape_of(instance: Any) -> tuple[int, int]:
    """Count the samples and channels of a `Raw`, `Epochs` or `Evoked`, without loading them."""
    import mne

    if isinstance(instance, mne.io.BaseRaw):
        return int(instance.n_times), len(instance.ch_names)
    count = len(instance.events) if isinstance(instance, mne.BaseEpochs) else 1
    return count * len(instance.times), len(instance.ch_names)


def recording_of(instance: Any) -> Recording:
    """Report what a `Raw`, `Epochs` or `Evoked` holds, and leave it unchanged. Epochs are laid end to end."""
    import mne

    joins = range(0)
    if isinstance(instance, mne.io.BaseRaw):
        values = instance.get_data(verbose="error").T
        marks = [
            (float(mark["onset"] - instance.first_time), float(mark["duration"]), str(mark["description"]))
            for mark in instance.annotations
        ]
    elif isinstance(instance, mne.BaseEpochs):
        epochs = instance if instance.preload else instance.copy().drop_bad(verbose="error")
        if not len(epochs):
            raise ReadError("all of its epochs were dropped. See its `drop_log` for the reasons.")
        trials = epochs.get_data(copy=False, verbose="error")
        values = np.array(trials.transpose(0, 2, 1), order="C").reshape(-1, trials.shape[1])
        joins = range(len(epochs.times), len(values), len(epochs.times))
        marks = _epoch_marks(epochs)
    else:
        values = instance.data.T.copy()
        marks = []
    if np.iscomplexobj(values):
        raise ReadError("its samples are complex numbers. Take their real part or their envelope first.")
    block = Block(values, tuple(instance.ch_names), float(instance.info["sfreq"]))
    return Recording([block], sensors=_sensors(instance.info), marks=marks, joins=list(joins), electrodes=True)


def _fif_outline(path: Path) -> tuple[str | None, Path | None]:
    """Find the kind of recording in a FIF file, and its next part. MNE has no public call that does either."""
    from mne._fiff.open import _get_next_fname, fiff_open
    from mne._fiff.tree import dir_tree_find
    from mne.io.constants import FIFF

    kinds = {
        FIFF.FIFFB_RAW_DATA: "raw",
        FIFF.FIFFB_CONTINUOUS_DATA: "raw",
        FIFF.FIFFB_IAS_RAW_DATA: "shielded",
        FIFF.FIFFB_MNE_EPOCHS: "epochs",
        FIFF.FIFFB_EVOKED: "evoked",
    }
    file, tree, tags = fiff_open(path, verbose="error")
    with file:
        counts = Counter(tag.kind for tag in tags)
        if counts[FIFF.FIFF_BLOCK_START] > counts[FIFF.FIFF_BLOCK_END]:
            raise ReadError(f"{path.name} is cut off in the middle of a block. Copy it again.")
        kind = next((name for block, name in kinds.items() if dir_tree_find(tree, block)), None)
        return kind, _get_next_fname(file, path, tree)


def continuations(path: Path) -> list[Path]:
    """List the later parts of a split FIF file, as far as they can be read."""
    parts = [path]
    try:
        while True:
            _, following = _fif_outline(parts[-1])
            if following is None or following in parts or not following.is_file():
                break
            parts.append(following)
    except Exception:  # reading the file names the cause
        pass
    return parts[1:]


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

"""Reads MNE-Python's objects, and the EEG, MEG and fNIRS files that it opens. Values are in SI units."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from cyclicdask.errors import ReadError
from cyclicdask.model.scan import Block, Event, Sensor
from cyclicdask.numerics.blocks import blocks
from cyclicdask.readers.source import Recording, Source, needs

_SPOILING = re.compile(r"(.*/)?(bad|edge|boundary)", re.IGNORECASE)
_WANTED_PACKAGE = re.compile(r"(?:pip install |No module named ')([\w-]+)")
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


def _reads_in_blocks(instance: Any) -> bool:
    """Tell whether an object is read in blocks. EDF and GDF are not, as MNE would resample each block apart."""
    import mne

    return isinstance(instance, mne.io.BaseRaw) and (instance.preload or ".edf." not in type(instance).__module__)


def check_size(source: Source, instance: Any) -> None:
    """Check the size of a `Raw`, `Epochs` or `Evoked`, without loading it."""
    import mne

    count = len(instance.events) if isinstance(instance, mne.BaseEpochs) else 1
    samples = int(instance.n_times) if isinstance(instance, mne.io.BaseRaw) else count * len(instance.times)
    source.check_size(samples, len(instance.ch_names), 8 if _reads_in_blocks(instance) else None)


def _raw_values(raw: Any) -> np.ndarray:
    """Read a `Raw` into a new (time, channel) array."""
    shape = int(raw.n_times), len(raw.ch_names)
    values = np.empty(shape, raw.get_data(stop=1, verbose="error").dtype)
    for rows in blocks(*shape, few=True) if _reads_in_blocks(raw) else [slice(0, len(values))]:
        values[rows] = raw.get_data(start=rows.start, stop=rows.stop, verbose="error").T
    return values


def recording_of(instance: Any) -> Recording:
    """Report what a `Raw`, `Epochs` or `Evoked` holds, and leave it unchanged. Epochs are laid end to end."""
    import mne

    joins = range(0)
    if isinstance(instance, mne.io.BaseRaw):
        values = _raw_values(instance)
        marks = [
            (float(mark["onset"] - instance.first_time), float(mark["duration"]), str(mark["description"]))
            for mark in instance.annotations
        ]
    elif isinstance(instance, mne.BaseEpochs):
        epochs = instance
        if not instance.preload:
            epochs = instance.copy()
            epochs.drop_bad(verbose="error")
        if not len(epochs.events):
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
    sensors = _sensors(instance.info)
    return Recording([block], sensors=sensors, marks=marks, joins=list(joins), electrodes=True, is_private=True)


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


def _open_fif(mne: Any, path: Path) -> list[Any]:
    """Open a FIF file by what it holds, whatever it is called. Projectors are not applied."""
    kind, following = _fif_outline(path)
    if following is not None:
        _, absent = _fif_outline([path, *continuations(path)][-1])
        if absent is not None:
            raise ReadError(f"it is split, and its part {absent.name} is missing. Put it beside it, under that name.")
    if kind == "raw":
        return [mne.io.read_raw_fif(path, verbose="error")]
    if kind == "epochs":
        return [mne.read_epochs(path, proj=False, preload=False, verbose="error")]
    if kind == "evoked":
        evokeds = mne.read_evokeds(path, proj=False, verbose="error")
        return [evoked for evoked in evokeds if evoked.kind == "average"]
    if kind == "shielded":
        raise ReadError("it was recorded with active shielding, which distorts it. Run MaxFilter on it first.")
    contents = _OTHER_CONTENTS.get(mne.what(path), "settings, such as a calibration or projectors")
    raise ReadError(f"it is a FIF file with no recording in it, only {contents}. Leave it out with --pattern.")


def _open_eeglab(mne: Any, source: Source) -> Any:
    """Open a continuous or an epoched EEGLAB file. MNE may load it at once, so its size in bytes is checked first."""
    parts = [source.path, source.path.with_suffix(".fdt")]
    source.check_size(sum(part.stat().st_size for part in parts if part.is_file()) // 4, 1)
    try:
        return mne.io.read_raw_eeglab(source.path, verbose="error")
    except TypeError as error:
        if "trials" not in str(error):
            raise
    return mne.read_epochs_eeglab(source.path, verbose="error")


def _open_kit(mne: Any, path: Path) -> Any:
    """Open a continuous or an epoched KIT file. The epochs of such a file have no conditions."""
    from mne.io.kit.kit import get_kit_info

    try:
        return mne.io.read_raw_kit(path, verbose="error")
    except TypeError as error:
        if "epochs" not in str(error):
            raise
    count = get_kit_info(path, allow_unknown_format=False, verbose="error")[1]["n_epochs"]
    events = np.column_stack([np.arange(count), np.zeros(count, int), np.ones(count, int)])
    return mne.read_epochs_kit(path, events, {"epoch": 1}, verbose="error")


def _open_cnt(mne: Any, path: Path) -> Any:
    """Open a `.cnt` file. Two makers use that extension, and only ANT Neuro's files are RIFF containers."""
    with path.open("rb") as file:
        is_ant = file.read(4) in (b"RIFF", b"RF64")
    reader = mne.io.read_raw_ant if is_ant else mne.io.read_raw_cnt
    return reader(path, verbose="error")


def _ctf_joins(path: Path, samples: int) -> list[int]:
    """Find where the epochs of a CTF folder start. MNE lays them end to end, and does not say where.

    Continuous recordings are stored as trials too, but their trials have no samples before the trigger.
    """
    from mne.io.ctf.res4 import _read_res4

    header = _read_res4(str(path))
    return list(range(header["nsamp"], samples, header["nsamp"])) if header["pre_trig_pts"] > 0 else []


def _open(mne: Any, source: Source) -> list[Any]:
    """Open a file or folder as MNE's objects. Their samples are left on disk where MNE can do so."""
    name = source.path.name.lower()
    if name.endswith((".fif", ".fif.gz")):
        return _open_fif(mne, source.path)
    if name.endswith((".set", ".mat")):
        return [_open_eeglab(mne, source)]
    if name.endswith((".con", ".sqd")):
        return [_open_kit(mne, source.path)]
    if name.endswith(".cnt"):
        return [_open_cnt(mne, source.path)]
    return [mne.io.read_raw(source.path, verbose="error")]


def read(source: Source) -> Iterator[Recording]:
    """Read a file or folder through MNE-Python. A file of several evoked responses gives a scan for each."""
    mne = needs("mne", "eeg")
    try:
        instances = _open(mne, source)
    except NotImplementedError as error:
        raise ReadError(f"MNE-Python does not read this kind of file ({error}). Export it as EDF or FIF.") from None
    except (ImportError, RuntimeError) as error:
        wanted = _WANTED_PACKAGE.search(str(error))
        if wanted is None:
            raise
        raise ReadError(f"MNE-Python needs the package {wanted[1]} to read it. Install that package.") from None
    for part, instance in enumerate(instances):
        check_size(source, instance)
        recording = recording_of(instance)
        if source.path.suffix == ".ds":
            with mne.use_log_level("error"):
                recording.joins = _ctf_joins(source.path, instance.n_times)
        if len(instances) > 1:
            recording.part = part
            recording.columns["condition"] = instance.comment
        yield recording

"""MNE-Python's `Raw`, `Epochs` and `Evoked` in memory: one of them, a list, or a dict by subject."""

import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from cyclicdask.model.table import Cell
from cyclicdask.readers import bids
from cyclicdask.readers.formats import stem
from cyclicdask.readers.mne_files import check_size, recording_of
from cyclicdask.readers.source import Recording, Source


def is_mne_object(data: Any) -> bool:
    """Decide whether this is a `Raw`, `Epochs` or `Evoked`, without importing MNE-Python."""
    mne = sys.modules.get("mne")
    return mne is not None and isinstance(data, mne.io.BaseRaw | mne.BaseEpochs | mne.Evoked)


def is_epochs(data: Any) -> bool:
    """Decide whether this is MNE-Python's `Epochs`."""
    return is_mne_object(data) and isinstance(data, sys.modules["mne"].BaseEpochs)


def mne_objects(data: Any) -> list[Any]:
    """List the objects, if the data are one of MNE-Python's, or a list or a dict of them. Other data give none."""
    items = list(data.values()) if isinstance(data, dict) else data if isinstance(data, list | tuple) else [data]
    return list(items) if all(map(is_mne_object, items)) else []


def _identity(instance: Any) -> dict[str, Cell]:
    """Name a scan after the file that it was read from, or else after the subject in its header."""
    path = next(iter(getattr(instance, "filenames", ())), None) or getattr(instance, "filename", None)
    if path:
        name = Path(path).name
        return bids.identity(bids.scan_entities(name)) or {"subject": stem(name)}
    subject = (instance.info["subject_info"] or {}).get("his_id")
    return {"subject": str(subject)} if subject else {}


def recordings(data: Any, source: Source) -> Iterator[Recording]:
    """Report what each of the objects holds."""
    instances = mne_objects(data)
    subjects = list(data) if isinstance(data, Mapping) else []
    for part, instance in enumerate(instances):
        check_size(source, instance)
        recording = recording_of(instance)
        recording.identity = {"subject": str(subjects[part])} if subjects else _identity(instance)
        if len(instances) > 1 and not recording.identity:
            recording.part = part
        yield recording

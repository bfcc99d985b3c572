"""The analog channels of C3D files."""

from collections.abc import Iterator

import numpy as np

from cyclicdask.errors import ReadError
from cyclicdask.model.scan import Block, Events, Role
from cyclicdask.readers.source import Recording, Source, needs

_FORCE_UNITS = frozenset({"n", "nm", "nmm", "n.m", "n.mm", "n-m", "n-mm", "kn"})


def _check_length(source: Source) -> None:
    """The library reads a file that is cut off as a shorter one, or does not return from a foreign one."""
    with source.path.open("rb") as file:
        header = file.read(512)
        if len(header) < 512 or header[1] != 0x50:
            raise ReadError("it is not a C3D file. Export it again.")
        file.seek(512 * (header[0] - 1) + 3)
        intel, size = file.read(1) == b"\x54", source.path.stat().st_size
    source.check_size(size // 2, 1)
    _, points, analogs, first, last, _, _, high, start = np.frombuffer(header[:18], "<u2").tolist()
    expected = 512 * (start - 1) + (last - first + 1) * (4 * points + analogs) * (4 if high >> 15 else 2)
    if size < (expected if intel else 1024):
        raise ReadError(f"it is cut off: its header states {expected:,} bytes. Copy it again.")


def read(source: Source) -> Iterator[Recording]:
    """Force plates and channels in newtons are forces. If any label says EMG, only those are signals."""
    library = needs("ezc3d", "c3d")
    _check_length(source)
    file = library.c3d(str(source.path))
    parameters, x = file["parameters"], file["data"]["analogs"][0].T
    if not x.size:
        raise ReadError("it has no analog channels. Export it with its EMG.")
    source.check_size(*x.shape)
    analog = parameters["ANALOG"]
    labels = [name for key in sorted(analog) if key.startswith("LABELS") for name in analog[key]["value"]][: x.shape[1]]
    units, rate = dict(enumerate(analog["UNITS"]["value"])), float(analog["RATE"]["value"][0])
    plates = np.ravel(parameters.get("FORCE_PLATFORM", {}).get("CHANNEL", {}).get("value", [])) - 1
    has_emg = any("emg" in label.lower() for label in labels)
    roles: list[Role] = [
        "force" if i in plates or units.get(i, "").strip().lower() in _FORCE_UNITS or "force" in label.lower()
        else "other" if has_emg and "emg" not in label.lower()
        else "signal"
        for i, label in enumerate(labels)
    ]  # fmt: skip
    blocks = Block(x, tuple(labels), rate).split(roles)
    event, marks = parameters.get("EVENT", {}), []
    if "TIMES" in event and "LABELS" in event:
        start = file["header"]["analogs"]["first_frame"] / rate
        onsets = np.array([60, 1]) @ np.reshape(event["TIMES"]["value"], (2, -1)) - start
        sides = event.get("CONTEXTS", {}).get("value") or [""] * len(onsets)
        marks = [
            (at, 0.0, f"{side} {name}".strip())
            for at, side, name in zip(onsets, sides, event["LABELS"]["value"], strict=False)
        ]
    yield Recording(blocks, events=Events.of(marks))

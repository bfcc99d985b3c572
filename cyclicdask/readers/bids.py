"""BIDS names: which files are scans, which of them to take, and which files belong to each."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from cyclicdask.errors import UsageError, listing
from cyclicdask.model.table import Cell
from cyclicdask.readers.formats import extension
from cyclicdask.readers.source import Source

IDENTIFYING = {"sub": "subject", "ses": "session", "task": "task", "run": "run"} | {
    key: key for key in ("acq", "ce", "rec", "dir", "echo", "part", "recording")
}
_SCANS = frozenset({"timeseries", "bold", "eeg", "meg", "ieeg", "emg", "nirs"})
_NOT_SCANS = re.compile(
    "relmat|conmat|connectivity|correlations|events|motion|outliers|design|qc|regressors|mixing|channels|electrodes|"
    "markers|headshape|optodes|scans|sessions|physio|stim|mask|boldref|boldmap|dseg|probseg|T1w|T2w|morph|coverage|xfm"
)
_ENTITY = re.compile(r"([a-z]+)-(.+)")
_EXTENSIONS = re.compile(r"\.(?![0-9])|\.1[dD]\b|\.[0-9]+k")
"""Where a name's extensions begin. A dot before a digit belongs to a value, as in `desc-denoiseScrubbing.5`."""
_DATA_TYPES = frozenset({"func", "eeg", "meg", "ieeg", "emg", "nirs", "motion", "pet", "beh"})


def entities(name: str) -> dict[str, str]:
    """Give a name's entities and its `suffix`. `seg` is filed under `atlas`, which it stands for in some versions."""
    parts = _EXTENSIONS.split(name, 1)[0].split("_")
    found = {match[1]: match[2] for part in parts if (match := _ENTITY.fullmatch(part))}
    if "seg" in found:
        found["atlas"] = "-".join(filter(None, [found.get("atlas"), found.pop("seg")]))
    return found if _ENTITY.fullmatch(parts[-1]) else found | {"suffix": parts[-1]}


def scan_entities(name: str) -> dict[str, str]:
    """Give the entities of a BIDS-like name, which has a subject and at least one more part. Others have none."""
    found = entities(name) if name.startswith("sub-") else {}
    return found if len(found) > 1 else {}


def identity(found: Mapping[str, str]) -> dict[str, Cell]:
    return {field: found[key] for key, field in IDENTIFYING.items() if key in found}


def purpose(name: str) -> str | None:
    """Say what a file does for a scan, if it is not one itself."""
    if name.endswith(".json"):
        return "sidecar"
    if not name.endswith((".tsv", ".tsv.gz")):
        return None
    found = entities(name)
    if found.get("desc") == "confounds" or found.get("suffix") == "confounds":
        return "confounds"
    if "tracksys" in found:  # motion capture, and not the motion of a head in a scanner
        return None
    return found["suffix"] if found.get("suffix") in ("events", "outliers", "motion", "channels") else None


def is_scan(name: str, found: Mapping[str, str], in_dataset: bool) -> bool:
    suffix = found.get("suffix")
    if (
        purpose(name)
        or _NOT_SCANS.fullmatch(suffix or "")
        or found.get("stat", "mean") != "mean"
        or found.get("split", "1").lstrip("0") != "1"
        or found.get("acq") in ("calibration", "crosstalk")
    ):
        return False
    if re.search(r"\.(dscalar|pscalar|pconn|dlabel)\.nii$", name):
        return False
    return suffix in _SCANS or not in_dataset


def _is_image(source: Source) -> bool:
    return extension(source.path.name) in (".nii", ".nii.gz", ".dtseries.nii")


def _data_type(source: Source) -> str:
    """Give the BIDS folder, such as `func` or `eeg`, whose clock and channels a scan has."""
    kinds = source.entities.get("suffix"), source.path.parent.name
    return next((kind for kind in kinds if kind in _DATA_TYPES), "func")


def _acquisition(source: Source, without: Iterable[str] = ()) -> frozenset[tuple[str, str]]:
    return frozenset(item for item in source.entities.items() if item[0] not in without)


def choose(
    sources: list[Source], wanted: Mapping[str, str], atlas: str | None, notes: dict[str, list[str]]
) -> list[Source]:
    """Choose one file for each scan, where a pipeline wrote several. `atlas` is a file with which to read images."""
    for key, value in wanted.items():
        seen = {source.entities[key] for source in sources if key in source.entities}
        if value not in seen:
            raise UsageError(f"no file has the entity {key}-{value}. There are: {listing(sorted(seen)) or 'none'}.")
        sources = [source for source in sources if source.entities.get(key) == value]
    if atlas:
        dense = atlas.lower().endswith(".dlabel.nii")
        sources = [s for s in sources if _is_image(s) and s.path.name.endswith(".dtseries.nii") == dense] or sources
    else:
        sources = [source for source in sources if not _is_image(source)] or sources
    tables = {_acquisition(source, ["den"]) for source in sources if source.path.name.endswith(".tsv")}
    twins = {s.path for s in sources if s.path.name.endswith(".ptseries.nii") and _acquisition(s, ["den"]) in tables}
    if twins:
        notes["skipped, as a table beside it holds the same scan"] = sorted(map(str, twins))
        sources = [source for source in sources if source.path not in twins]
    joined = {
        _acquisition(source, without)
        for source in sources
        for without in (["run"], ["dir"], ["run", "dir"], ["run", "dir", "acq"])
        if source.entities.get("suffix") in ("timeseries", "bold") and source.entities.keys() & without
    }
    for source in sources:
        if _acquisition(source) in joined:
            notes.setdefault("skipped, as it concatenates runs that are also there", []).append(str(source.path))
    sources = [source for source in sources if _acquisition(source) not in joined]
    _refuse_variants(sources)
    return sources


def _refuse_variants(sources: list[Source]) -> None:
    first: dict[object, Source] = {}
    for source in sources:
        rivals = [first.setdefault(frozenset(source.identity.items()), source)]
        if (
            "atlas" in source.entities
            and first.setdefault("atlas", source).entities["atlas"] != source.entities["atlas"]
        ):
            rivals.insert(0, first["atlas"])
        for key in ("atlas", "desc", "space", "res", "den"):
            values = {rivals[0].entities.get(key), source.entities.get(key)}
            if len(values) > 1:
                flag = "--atlas " if key == "atlas" else f"--entity {key}="
                raise UsageError(
                    f"{rivals[0].path} and {source.path} differ in their {key}, and a store holds one. "
                    f"Choose with {' or '.join(flag + value for value in sorted(filter(None, values)))}."
                )


class Companions:
    """Files that may belong to scans, found by the inheritance principle: their entities are among the scan's."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._by_subject: dict[str | None, list[tuple[str, dict[str, str], Path]]] = {}
        for path in paths:
            if kind := purpose(path.name):
                found = entities(path.name)
                self._by_subject.setdefault(found.get("sub"), []).append((kind, found, path))

    def of(self, source: Source) -> dict[str, list[Path]]:
        """Give a scan's companions by purpose, with the most specific first."""
        own = source.entities
        matches = []
        for kind, found, path in self._by_subject.get(own["sub"], []) + self._by_subject.get(None, []):
            if any(own.get(key) != value for key, value in found.items() if key in IDENTIFYING):
                continue
            above = source.path.is_relative_to(path.parent)
            if kind == "sidecar" and (
                not above or found.get("suffix") not in _SCANS or found.get("desc") == "confounds"
            ):
                continue
            if kind == "sidecar" and "desc" in found and found["desc"] != own.get("desc", found["desc"]):
                continue
            if not above and path.parent.name in _DATA_TYPES - {_data_type(source)}:
                continue
            if kind in ("confounds", "outliers", "motion") and identity(found) != identity(own):
                continue
            shared = sum(own.get(key) == value for key, value in found.items())
            matches.append(((not above, -shared, len(found), str(path)), kind, path))
        companions: dict[str, list[Path]] = {}
        for _, kind, path in sorted(matches):
            companions.setdefault(kind, []).append(path)
        return companions

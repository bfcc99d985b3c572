"""From the paths that a user names to sources: the scan that each file holds, and the files that go with it."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from cyclicdask.errors import UsageError, listing
from cyclicdask.readers import bids
from cyclicdask.readers.folders import DESCRIPTION, Listings, SourceFolder, walk
from cyclicdask.readers.formats import extension, format_of
from cyclicdask.readers.motion import convention_of
from cyclicdask.readers.participants import FILE_NAMES
from cyclicdask.readers.pattern import Pattern
from cyclicdask.readers.source import AmbiguityError, Options, Source

_DOCUMENTS = re.compile(
    r"(?i)(readme|licen[cs]e|changes|participants|manifest)\b.*|.*\.(json|md|rst|html?|pdf|png|svg|jpe?g|bib|toml)"
)
_NEVER_SCANS = re.compile(
    r"(?i)roi(correlation|_orderkey|_centerofmass)_.*|.*\.dlabel\.nii"
    r"|(ct_sparse.*|.*[-_](trans|ica|cov|fwd|inv|eve|src|bem|sol|proj|annot|fiducials|head))\.fif(\.gz)?"
)


class NoRecordingsError(UsageError):
    """The sources exist, but hold nothing to ingest."""


@dataclass(slots=True)
class Found:
    """`notes` gives the paths for each note, and `ambiguous` the reason for each file that an option must settle."""

    sources: list[Source] = field(default_factory=list)
    participants: list[Path] = field(default_factory=list)
    notes: dict[str, list[str]] = field(default_factory=dict)
    ambiguous: dict[str, str] = field(default_factory=dict)


def _is_recording(path: Path, entities: Mapping[str, str], pattern: Pattern | None, folder: SourceFolder) -> bool:
    """Decide whether to take a file that was found in a folder."""
    name = path.name
    in_dataset = not pattern and folder.dataset is not None
    if (entities and not bids.is_scan(name, entities, in_dataset)) or (in_dataset and not entities):
        return False
    if not pattern and name.startswith("ROISignals") and path.suffix == ".txt" and f"{path.stem}.mat" in folder.names:
        return False
    if _DOCUMENTS.fullmatch(name) or _NEVER_SCANS.fullmatch(name) or convention_of(name):
        return False
    return bool(extension(name) or (pattern and pattern.text.endswith(path.suffix)))


def _candidates(
    root: Path, files: list[Path], pattern: Pattern | None, options: Options, listings: Listings, found: Found
) -> Iterator[Source]:
    is_named = files == [root]
    for path in files:
        entities = bids.scan_entities(path.name)
        purpose = bids.purpose(path.name)
        if purpose == "confounds":
            continue
        if not is_named and (purpose or not _is_recording(path, entities, pattern, listings.folder_of(path))):
            continue
        fields: dict[str, str] | None = {}
        if pattern:
            try:
                fields = pattern.fields_of_end(path) if is_named else pattern.fields(path.relative_to(root).as_posix())
            except AmbiguityError as error:
                found.ambiguous[str(path)] = str(error)
                continue
        if fields is not None:
            yield Source(path, options, bids.identity(entities) | fields, entities=entities)


def _nothing_found(paths: Sequence[Path], files: list[Path], pattern: str | None) -> UsageError:
    depth = (pattern or "").count("/") + 1
    examples = listing(("/".join(path.parts[-depth:]) for path in files), 3)
    if files and all(bids.purpose(path.name) for path in files):
        return UsageError(f"{examples}: confounds and events are not scans. Ingest them together with their scans.")
    what = "there is no recording of a known format" if pattern is None else f"no file matches the pattern {pattern!r}"
    contents = f"Files there include {examples}." if examples else "It is empty."
    return NoRecordingsError(f"{what} in {listing(paths, 3)}. {contents}")


def _join_parts(found: Found, listings: Listings) -> None:
    """Make the later parts of a split recording belong to its first part, and no scans of their own."""
    later = set()
    for source in found.sources:
        if parts := listings.folder_of(source.path).later_parts(source.path):
            source.companions["parts"] = parts
            later.update(parts)
    found.sources = [source for source in found.sources if source.path not in later]


def _attach_companions(found: Found, files: list[Path], listings: Listings) -> None:
    """Give each source the files that belong to it, and find the participants tables of BIDS data sets."""
    homes = [listings.folder_of(source.path) for source in found.sources]
    folders = {
        folder for source, home in zip(found.sources, homes, strict=True) if source.entities for folder in home.above
    }
    near = (folder / name for folder in folders for name in listings.names(folder))
    companions = bids.Companions({*files, *near} if folders else ())
    scans_in = Counter(homes)
    for source, home in zip(found.sources, homes, strict=True):
        inherited = companions.of(source) if source.entities else {}
        source.companions = home.beside(source.path, scans_in[home] == 1) | inherited | source.companions
    found.participants += [
        folder / FILE_NAMES[0] for folder in sorted(folders) if {DESCRIPTION, FILE_NAMES[0]} <= listings.names(folder)
    ]


def _note_unused(found: Found, files: list[Path], skipped: set[Path], has_pattern: bool) -> None:
    """Name the files that are neither scans nor belong to one. Documents and pictures need no word."""
    used = {*map(str, skipped), *found.ambiguous, *(path for paths in found.notes.values() for path in paths)}
    for source in found.sources:
        used.add(str(source.path))
        used.update(str(path) for paths in source.companions.values() for path in paths)
    unused = [path for path in files if str(path) not in used and not _DOCUMENTS.fullmatch(path.name)]
    unknown = {path for path in unused if not extension(path.name)}
    endings = listing(sorted({path.suffix or "no extension" for path in unknown}))
    by_name = "the pattern or by its name" if has_pattern else "its name"
    for path in unused:
        reason = f"no reader takes such a file ({endings})" if path in unknown else f"by {by_name} it is not a scan"
        found.notes.setdefault(f"skipped, as {reason}", []).append(str(path))


def discover(
    paths: Sequence[Path],
    listed: Sequence[Source],
    pattern: str | None,
    options: Options,
    entities: Mapping[str, str],
    skipped: set[Path],
) -> Found:
    """Find the scans in files and folders.

    `listed` are sources that a manifest gave. `skipped` are files and folders that are known to hold no scans.
    """
    template = None if pattern is None else Pattern(pattern)
    found = Found()
    listings = Listings()
    sources: dict[Path, Source] = {}
    everything: list[Path] = []
    for given in paths:
        root = Path(os.path.abspath(given.expanduser()))  # noqa: PTH100 (a link keeps its own name)
        if not root.exists():
            raise UsageError(f"{given} does not exist. Check the path.")
        is_folder = root.is_dir() and not format_of(root).is_folder
        files = list(walk(root, skipped)) if is_folder else [root]
        everything += files
        sources |= {source.path: source for source in _candidates(root, files, template, options, listings, found)}
        found.participants += [root / name for name in FILE_NAMES if is_folder and name in listings.names(root)][:1]
    for path in skipped:
        sources.pop(path, None)
    if paths and not sources and not found.ambiguous:
        raise _nothing_found(paths, everything, pattern)
    in_bids = [source for source in sources.values() if source.entities]
    chosen = bids.choose(in_bids, entities, options.atlas, found.notes)
    for source in listed:
        source.entities = bids.scan_entities(source.path.name)
        source.identity = bids.identity(source.entities) | source.identity
    found.sources = [*chosen, *(source for source in sources.values() if not source.entities), *listed]
    _join_parts(found, listings)
    _attach_companions(found, everything, listings)
    found.participants = [path for path in dict.fromkeys(found.participants) if path not in skipped]
    _note_unused(found, everything, skipped, template is not None)
    return found

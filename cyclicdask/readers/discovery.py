"""From the paths that a user names to sources: the scan that each file holds, and the files that go with it."""

import functools
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from cyclicdask.errors import UsageError, listing
from cyclicdask.readers import bids
from cyclicdask.readers.formats import extension, format_of, stem
from cyclicdask.readers.participants import FILE_NAMES
from cyclicdask.readers.pattern import compile_pattern
from cyclicdask.readers.source import Options, Source

DESCRIPTION = "dataset_description.json"
_NEVER_SCANS = re.compile(
    r"(?i)(readme|licen[cs]e|changes|participants|manifest)\b.*|rp_.*\.txt|roi(correlation|_orderkey|_centerofmass)_.*|.*\.dlabel\.nii"
)


class NoRecordingsError(UsageError):
    """The sources exist, but hold nothing to ingest."""


@dataclass(slots=True)
class Found:
    sources: list[Source] = field(default_factory=list)
    participants: list[Path] = field(default_factory=list)
    notes: dict[str, list[str]] = field(default_factory=dict)


def _walk(root: Path, skipped: set[Path]) -> Iterator[Path]:
    """Files and Zarr folders, through links, without hidden files or the lock files of office programs."""
    seen = set(skipped)
    for folder, folders, names in os.walk(root, followlinks=True):
        if Path(folder).resolve() in seen or "cyclicdask.json" in names:
            folders.clear()
            continue
        seen.add(Path(folder).resolve())
        names += [name for name in folders if name.lower().endswith(".zarr")]
        apart = ("sourcedata", "code") if DESCRIPTION in names else ()
        folders[:] = sorted(name for name in folders if name[0] != "." and name not in (*names, *apart, "__MACOSX"))
        yield from map(Path(folder).joinpath, sorted(name for name in names if not name.startswith((".", "~$"))))


class _Folder:
    """What lies in a folder and above it. `dataset` is its BIDS data set, if at most a subject, a session and a data
    type lie between; `above` is the folders from which its scans inherit.
    """

    def __init__(self, path: Path, names_in: Callable[[Path], frozenset[str]]) -> None:
        self.path, self.names, near = path, names_in(path), [path, *path.parents[:3]]
        self.dataset = next((folder for folder in near if DESCRIPTION in names_in(folder)), None)
        self.above = near[: near.index(self.dataset or path) + 1]
        self._realignments = [name for name in self.names if name.startswith("rp_") and name.endswith(".txt")]

    def beside(self, source: Source, only_scan: bool) -> dict[str, list[Path]]:
        """Companions that go by the file's stem. SPM's parameters also go to the only scan of their folder."""
        base, motion = stem(source.path.name), self._realignments
        if motion and not (only_scan and len(motion) == 1):
            motion = [f"rp_{base[skip:]}.txt" for skip in range(4) if re.fullmatch("[swrau]*", base[:skip])]
        expected = {
            "sidecar": [f"{base}.json"],
            "events": [f"{base}_events.tsv"],
            "confounds": [f"{base}_confounds.tsv", f"{base}_desc-confounds_timeseries.tsv"],
            "realignment": motion,
            "parts": [base + part for part in format_of(source.path).parts],
        }
        return {
            kind: [self.path / name for name in wanted if name in self.names]
            for kind, wanted in expected.items()
            if not self.names.isdisjoint(wanted)
        }


class _Surroundings:
    """Folders, each listed once."""

    def __init__(self) -> None:
        self.names = functools.cache(
            lambda folder: frozenset(os.listdir(folder) if os.access(folder, os.R_OK) else ())  # noqa: PTH208
        )
        self._folder = functools.cache(lambda parts: _Folder(Path(*parts), self.names))

    def folder_of(self, path: Path) -> _Folder:
        return self._folder(path.parts[:-1])


def _is_recording(path: Path, entities: Mapping[str, str], pattern: re.Pattern[str] | None, folder: _Folder) -> bool:
    """Whether to take a file that was found in a folder."""
    name, in_dataset = path.name, not pattern and folder.dataset is not None
    if (entities and not bids.is_scan(name, entities, in_dataset)) or (in_dataset and not entities):
        return False
    if not pattern and name.startswith("ROISignals") and path.suffix == ".txt" and f"{path.stem}.mat" in folder.names:
        return False
    known = extension(name) or (pattern and pattern.pattern.endswith(re.escape(path.suffix)))
    return bool(known) and not _NEVER_SCANS.fullmatch(name)


def _candidates(
    root: Path, files: list[Path], pattern: re.Pattern[str] | None, options: Options, around: _Surroundings
) -> Iterator[Source]:
    named = files == [root]
    for path in files:
        found, fields = bids.scan_entities(path.name), {}
        if pattern:
            below = (
                [path.relative_to(root).as_posix()]
                if not named
                else ["/".join(path.parts[-depth:]) for depth in range(1, len(path.parts))]
            )
            if not (match := next(filter(None, map(pattern.fullmatch, below)), None)):
                continue
            fields = match.groupdict()
        purpose = bids.purpose(path.name)
        if purpose == "confounds" or (
            not named and (purpose or not _is_recording(path, found, pattern, around.folder_of(path)))
        ):
            continue
        yield Source(path, options, bids.identity(found) | fields, entities=found)


def discover(
    paths: Sequence[Path],
    listed: Sequence[Source],
    pattern: str | None,
    options: Options,
    entities: Mapping[str, str],
    skipped: set[Path],
) -> Found:
    """`listed` are sources that a manifest gave. `skipped` are files and folders that hold no scans."""
    compiled = compile_pattern(pattern) if pattern is not None else None
    found, around = Found(), _Surroundings()
    sources: dict[Path, Source] = {}
    everything: list[Path] = []
    for given in paths:
        root = Path(os.path.abspath(given.expanduser()))  # noqa: PTH100 (a link keeps its own name)
        if not root.exists():
            raise UsageError(f"{given} does not exist. Check the path.")
        is_folder = root.is_dir() and extension(root.name) != ".zarr"
        files = list(_walk(root, skipped)) if is_folder else [root]
        everything += files
        sources |= {source.path: source for source in _candidates(root, files, compiled, options, around)}
        found.participants += [root / name for name in FILE_NAMES if is_folder and name in around.names(root)][:1]
    for path in skipped:
        sources.pop(path, None)
    if paths and not sources:
        examples = listing(
            (
                path.name if not compiled else "/".join(path.parts[-str(pattern).count("/") - 1 :])
                for path in everything
            ),
            3,
        )
        if everything and all(bids.purpose(path.name) for path in everything):
            raise UsageError(f"{examples}: confounds and events are not scans. Ingest them together with their scans.")
        what = f"no file matches the pattern {pattern!r}" if compiled else "there is no recording of a known format"
        raise NoRecordingsError(
            f"{what} in {listing(paths, 3)}. " + (f"Files there include {examples}." if examples else "It is empty.")
        )
    chosen = bids.choose(
        [source for source in sources.values() if source.entities], entities, options.atlas, found.notes
    )
    for source in listed:
        source.entities = bids.scan_entities(source.path.name)
        source.identity = bids.identity(source.entities) | source.identity
    found.sources = [*chosen, *(source for source in sources.values() if not source.entities), *listed]
    folders = {folder for source in found.sources if source.entities for folder in around.folder_of(source.path).above}
    near = (folder / name for folder in folders for name in around.names(folder))
    companions = bids.Companions({*everything, *near} if folders else ())
    homes = [around.folder_of(source.path) for source in found.sources]
    crowd = Counter(homes)
    for source, home in zip(found.sources, homes, strict=True):
        inherited = companions.of(source) if source.entities else {}
        source.companions = home.beside(source, crowd[home] == 1) | inherited | source.companions
    found.participants += [
        folder / FILE_NAMES[0] for folder in sorted(folders) if {DESCRIPTION, FILE_NAMES[0]} <= around.names(folder)
    ]
    found.participants = [path for path in dict.fromkeys(found.participants) if path not in skipped]
    return found

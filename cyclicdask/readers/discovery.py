"""From the paths that a user names to sources: the scan that each file holds, and the files that go with it."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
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
        yield from (Path(folder, name) for name in sorted(names) if not name.startswith((".", "~$")))


class _Surroundings:
    """Folder listings, each made once."""

    def __init__(self) -> None:
        self._names: dict[Path, frozenset[str]] = {}

    def names(self, folder: Path) -> frozenset[str]:
        if folder not in self._names:
            self._names[folder] = frozenset(os.listdir(folder) if os.access(folder, os.R_OK) else ())  # noqa: PTH208
        return self._names[folder]

    def dataset(self, path: Path) -> Path | None:
        """The BIDS data set that a scan is in: at most subject, session and data type lie between."""
        return next((folder for folder in path.parents[:4] if DESCRIPTION in self.names(folder)), None)

    def above(self, path: Path) -> Sequence[Path]:
        root = self.dataset(path)
        return [folder for folder in path.parents[:4] if root and folder.is_relative_to(root)] or [path.parent]

    def beside(self, source: Source, only_scan: bool) -> dict[str, list[Path]]:
        """Companions that go by the file's stem. SPM's parameters also go to the only scan of their folder."""
        folder, base = source.path.parent, stem(source.path.name)
        names, parts = self.names(folder), format_of(source.path).parts
        expected = {
            "sidecar": [f"{base}.json"],
            "events": [f"{base}_events.tsv"],
            "confounds": [f"{base}_confounds.tsv", f"{base}_desc-confounds_timeseries.tsv"],
            "realignment": [f"rp_{base[skip:]}.txt" for skip in range(4) if re.fullmatch("[swrau]*", base[:skip])],
            "parts": [base + part for part in parts],
        }
        if only_scan and len(own := [name for name in names if re.fullmatch(r"rp_.*\.txt", name)]) == 1:
            expected["realignment"] = own
        found = {kind: [folder / name for name in wanted if name in names] for kind, wanted in expected.items()}
        return {kind: paths for kind, paths in found.items() if paths}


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
        if bids.purpose(path.name) and (not named or bids.purpose(path.name) == "confounds"):
            continue
        if not named:
            if found and not bids.is_scan(path.name, found, not pattern and around.dataset(path) is not None):
                continue
            if _NEVER_SCANS.fullmatch(path.name) or (
                extension(path.name) is None and not (pattern and pattern.pattern.endswith(re.escape(path.suffix)))
            ):
                continue
            twin = (
                path.name.startswith("ROISignals")
                and path.suffix == ".txt"
                and f"{path.stem}.mat" in around.names(path.parent)
            )
            if not pattern and (twin or (not found and around.dataset(path))):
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
        sources |= {
            source.path: source
            for source in _candidates(root, files, compiled, options, around)
            if source.path not in skipped
        }
        found.participants += [root / name for name in FILE_NAMES if is_folder and name in around.names(root)][:1]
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
    folders = {folder for source in found.sources if source.entities for folder in around.above(source.path)}
    companions = bids.Companions({*everything, *(folder / name for folder in folders for name in around.names(folder))})
    crowd = Counter(source.path.parent for source in found.sources)
    for source in found.sources:
        inherited = companions.of(source) if source.entities else {}
        source.companions = around.beside(source, crowd[source.path.parent] == 1) | inherited | source.companions
    found.participants += [
        folder / FILE_NAMES[0] for folder in sorted(folders) if {DESCRIPTION, FILE_NAMES[0]} <= around.names(folder)
    ]
    found.participants = [path for path in dict.fromkeys(found.participants) if path not in skipped]
    return found

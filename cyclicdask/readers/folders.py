"""Walking through folders, and finding the files that lie beside a scan and go by its name."""

import functools
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from cyclicdask.readers.formats import format_of, stem
from cyclicdask.readers.motion import convention_of

DESCRIPTION = "dataset_description.json"
_SPLIT_PART = re.compile(r".*(-[0-9]+|_split-[0-9]+_\w+)\.fif(\.gz)?")


def walk(root: Path, skipped: set[Path]) -> Iterator[Path]:
    """List files, and folders that are one recording. Links are followed; hidden files and lock files are left out."""
    seen = set(skipped)
    for folder, folders, names in os.walk(root, followlinks=True):
        if Path(folder).resolve() in seen or "cyclicdask.json" in names:
            folders.clear()
            continue
        seen.add(Path(folder).resolve())
        names += [name for name in folders if format_of(Path(name)).is_folder]
        apart = ("sourcedata", "code") if DESCRIPTION in names else ()
        folders[:] = sorted(name for name in folders if name[0] != "." and name not in (*names, *apart, "__MACOSX"))
        yield from map(Path(folder).joinpath, sorted(name for name in names if not name.startswith((".", "~$"))))


class SourceFolder:
    """What lies in a folder and above it.

    `dataset` is its BIDS data set, if at most a subject, a session and a data type lie between. `above` lists the
    folders from which its scans inherit.
    """

    def __init__(self, path: Path, names_in: Callable[[Path], frozenset[str]]) -> None:
        near = [path, *path.parents[:3]]
        self.path = path
        self.names = names_in(path)
        self.dataset = next((folder for folder in near if DESCRIPTION in names_in(folder)), None)
        self.above = near[: near.index(self.dataset or path) + 1]
        self._realignments = sorted(name for name in self.names if convention_of(name))
        self._has_split_files = any(map(_SPLIT_PART.fullmatch, self.names))

    def later_parts(self, path: Path) -> list[Path]:
        """List the files in which a split FIF recording goes on."""
        if not self._has_split_files or format_of(path).name != "FIF":
            return []
        from cyclicdask.readers.mne_files import continuations

        return continuations(path)

    def beside(self, path: Path, only_scan: bool) -> dict[str, list[Path]]:
        """Find the files that go by a scan's stem. A folder's only motion file also goes to its only scan."""
        base = stem(path.name)
        motion = self._realignments
        if motion and not (only_scan and len(motion) == 1):
            # SPM puts a letter in front of an image's name for each thing that it does to it.
            motion = [f"rp_{base[skip:]}.txt" for skip in range(4) if re.fullmatch("[swrau]*", base[:skip])]
            motion += [f"{base}.par", f"{base}_mcf.par"]
        expected = {
            "sidecar": [f"{base}.json"],
            "events": [f"{base}_events.tsv"],
            "confounds": [f"{base}_confounds.tsv", f"{base}_desc-confounds_timeseries.tsv"],
            "realignment": motion,
            "parts": [base + part for part in format_of(path).parts],
        }
        return {
            kind: [self.path / name for name in wanted if name in self.names]
            for kind, wanted in expected.items()
            if not self.names.isdisjoint(wanted)
        }


class Listings:
    """Folders, each of which is listed only once."""

    def __init__(self) -> None:
        self.names = functools.cache(
            lambda folder: frozenset(os.listdir(folder) if os.access(folder, os.R_OK) else ())  # noqa: PTH208
        )
        self._folder = functools.cache(lambda parts: SourceFolder(Path(*parts), self.names))

    def folder_of(self, path: Path) -> SourceFolder:
        return self._folder(path.parts[:-1])

"""The demonstration: a simulated cohort, from ordinary files to its cyclic order."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cyclicdask import simulate
from cyclicdask.api.ingesting import ingest
from cyclicdask.api.opening import open_results
from cyclicdask.api.presenting import report
from cyclicdask.api.running import run
from cyclicdask.engine.tasks import Progress
from cyclicdask.errors import UsageError

PRESET = "cortical-waves"
PATTERN = "sub-{subject}/visit-{session}.tsv"
_MARK = ".cyclicdask-demo"


@dataclass(frozen=True, slots=True)
class Demo:
    """Where the demonstration wrote its files, and what it found."""

    recordings: Path
    store: Path
    report: Path
    tr: float
    scans: int
    true_order: list[str]
    recovered_order: list[str]


def demo(folder: Path, progress: Progress) -> Demo:
    """Write a simulated cohort as files in a folder, ingest them, run a preset, and write its report."""
    recordings = folder / "recordings"
    store = folder / "store"
    taken = any((folder / name).exists() for name in ("recordings", "store", "report.html"))
    if folder.is_file() or (taken and not (folder / _MARK).exists()):
        raise UsageError(f"{folder} holds files that the demonstration would overwrite. Name a new folder.")
    cohort = simulate.cohort()
    recordings.mkdir(parents=True, exist_ok=True)
    (folder / _MARK).touch()
    subjects = cohort["subject"].values
    for x, subject, session in zip(cohort["series"].values, subjects, cohort["session"].values, strict=True):
        path = recordings / PATTERN.format(subject=subject, session=session)
        path.parent.mkdir(exist_ok=True)
        np.savetxt(path, x, "%.6g", "\t", header="\t".join(cohort["channel"].values), comments="", encoding="utf-8")
    rows = {f"sub-{subject}\t{group}\n": None for subject, group in zip(subjects, cohort["group"].values, strict=True)}
    (recordings / "participants.tsv").write_text("participant_id\tgroup\n" + "".join(rows), "utf-8")
    tr = 1 / cohort.attrs["rate"]
    ingest(store, recordings, pattern=PATTERN, tr=tr, progress=progress)
    run(store, PRESET, progress=progress)
    recovered = open_results(store, PRESET)["order"].dataset["order"].values.tolist()
    page = report(store, PRESET, folder / "report.html")
    return Demo(recordings, store, page, tr, len(subjects), cohort["order"].values.tolist(), recovered)

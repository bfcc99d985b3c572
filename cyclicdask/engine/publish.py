"""Publishing: write a whole snapshot where no one looks, then name it in a create-only commit."""

import contextlib
import functools
import itertools
import json
import logging
import platform
from collections.abc import Iterable, Mapping, Sequence
from importlib.metadata import version
from typing import NamedTuple

from cyclicdask.engine.batching import batch_tasks, run_batches
from cyclicdask.engine.findings import Findings
from cyclicdask.engine.finished_work import FinishedWork
from cyclicdask.engine.parts import Part, lay_out
from cyclicdask.engine.tasks import Executor, WorkerDiedError
from cyclicdask.errors import DamagedError, UsageError, count
from cyclicdask.model.hashing import digest
from cyclicdask.model.table import MOTION, ScanTable
from cyclicdask.store.chunks import METADATA, are_intact
from cyclicdask.store.folder import File, Folder, new_token
from cyclicdask.store.records import ResultsRecord, StepRecord
from cyclicdask.store.snapshot import StepGroup, encode_groups, snapshot_files
from cyclicdask.store.store import Store
from cyclicdask.store.tables import QUALITY
from cyclicdask.store.verification import damaged_files
from cyclicdask.version import __version__

LIBRARIES = ("numpy", "scipy", "numba", "dask", "xarray", "zarr")
SECONDS_PER_PART = 0.005
logger = logging.getLogger("cyclicdask")


class PublishedVersion(NamedTuple):
    """The version that holds a run's results. `is_new` says whether this run published it."""

    version: int
    record: ResultsRecord
    is_new: bool


class Snapshot(NamedTuple):
    """A written snapshot. `seen` was the job's newest version at the time, and is this one unless it `is_new`."""

    seen: int
    record: ResultsRecord
    is_new: bool


class SnapshotContent(NamedTuple):
    """What a snapshot is to hold: the root's attributes, a group for each step, and the parts of their variables."""

    attrs: Mapping[str, str]
    groups: Sequence[StepGroup]
    parts: Sequence[Part]

    def key(self) -> str:
        """Hash the content. The key does not depend on how a version of zarr words its metadata."""
        return digest(self.attrs, [group.content() for group in self.groups], [part.key for part in self.parts])


def newest(store: Store, job: str) -> tuple[int, ResultsRecord | None]:
    """Return the number of a job's last version, and its record unless there is none or it is damaged."""
    with contextlib.suppress(UsageError, DamagedError):
        return store.results(job)
    return max(store.versions(job), default=0), None


def _part_files(folder: Folder, snapshot: str, part: Part, earlier: str | None) -> Iterable[File]:
    """Link a part's chunks from the `earlier` snapshot if they are intact there, and otherwise encode them."""
    if earlier and are_intact(folder, (f"{earlier}/{path}" for path in part.chunk_paths())):
        return [(f"{snapshot}/{path}", f"{earlier}/{path}") for path in part.chunk_paths()]
    return part.files(folder, snapshot)


def write_parts(folder: Folder, snapshot: str, parts: Sequence[tuple[Part, str | None]]) -> None:
    """Write parts into a snapshot. Each comes with the earlier snapshot that holds the same part, if there is one."""
    folder.put(file for part, earlier in parts for file in _part_files(folder, snapshot, part, earlier))


def _snapshot_with(part: Part, previous: ResultsRecord | None) -> str | None:
    """Return the previous version's snapshot, if it has this part at the same place."""
    if previous is None or part.step not in previous.steps:
        return None
    is_same = previous.steps[part.step].parts[part.number : part.number + 1] == [part.key]
    return previous.snapshot if is_same else None


def _mend(folder: Folder, record: ResultsRecord, content: SnapshotContent) -> bool:
    """Rewrite a version's damaged files, so that it and its URL stay good. Tell whether it is whole now.

    Metadata cannot be mended if it came from another version of zarr, which words it differently.
    """
    snapshot = record.snapshot
    try:
        damaged = set(damaged_files(folder, snapshot_files(folder, record)))
    except DamagedError as error:
        damaged = {error.path}
    if not damaged:
        return True
    files, checksum = encode_groups(snapshot, content.groups, content.attrs)
    if checksum != record.metadata_crc32c and any(path.endswith(METADATA) for path in damaged):
        return False
    parts = [part for part in content.parts if any(f"{snapshot}/{path}" in damaged for path in part.chunk_paths())]
    for path, data in itertools.chain(files, *(part.files(folder, snapshot) for part in parts)):
        if path in damaged:
            assert not isinstance(data, str)
            folder.replace(path, bytes(data))
    logger.warning("note: mended %s of the published results", count(len(damaged), "damaged file"))
    if f"{snapshot}/{METADATA}" in damaged:  # without it, the other files could not be checked
        return _mend(folder, record, content)
    return True


def _scan_table(work: FinishedWork) -> ScanTable:
    """Return the scans' columns that results carry. Of the quality figures, that is only the head motion."""
    table = work.plan.table.take(work.rows)
    hidden = set(QUALITY)
    if any(cell is not None for cell in table.columns[MOTION]):
        hidden.remove(MOTION)
    return ScanTable(table.labels, {name: cells for name, cells in table.columns.items() if name not in hidden})


def commit(store: Store, name: str, snapshot: Snapshot) -> PublishedVersion:
    """Commit a snapshot as a version, unless it is one already, or a rival has since published it or a newer one."""
    seen, record, is_new = snapshot
    if not is_new:
        return PublishedVersion(seen, record, False)
    while True:
        latest, rival = newest(store, name)
        if rival and latest > seen:
            is_newer = rival.job == record.job and rival.cohort > record.cohort
            if rival.key == record.key or is_newer:
                return PublishedVersion(latest, rival, False)
        if store.commit_results(name, latest + 1, record):
            return PublishedVersion(latest + 1, record, True)


def write_snapshot(work: FinishedWork, found: Findings, left_out: dict[str, str], executor: Executor) -> Snapshot:
    """Write a job's finished work as a snapshot, unless the newest version already has this content."""
    plan = work.plan
    folder = plan.store.folder
    table = _scan_table(work)
    groups = []
    parts = []
    steps = {}
    for step in plan.steps:
        nodes = [node for node in plan.nodes if node.name == step]
        lines = [plan.remarks[step]] if step in plan.remarks else []
        lines += [f"{plan.title(node)}: {found[node]}" for node in nodes if node in found]
        group, own_parts = lay_out(work, nodes, table, "\n".join(lines))
        groups.append(group)
        parts += own_parts
        steps[step] = StepRecord(
            signatures=[work.signatures[node] for node in nodes],
            parameters=[node.step.parameters() for node in nodes],
            parts=[part.key for part in own_parts],
        )
    job = plan.job.model_dump(mode="json")
    content = SnapshotContent({"job": json.dumps(job), "left_out": json.dumps(left_out)}, groups, parts)
    key = content.key()
    number, previous = newest(plan.store, plan.job.name)
    if previous and previous.key == key and _mend(folder, previous, content):
        return Snapshot(number, previous, False)

    snapshot = f"results/{plan.job.name}/{new_token()}.zarr"
    files, checksum = encode_groups(snapshot, groups, content.attrs)
    folder.put(files)
    task = functools.partial(write_parts, folder, snapshot)
    items = [(part, _snapshot_with(part, previous)) for part in parts]
    costs = [(SECONDS_PER_PART, 2 * part.size()) for part in parts]
    _, fatal = run_batches(executor, batch_tasks("publishing", task, items, costs, executor.slots))
    for _, reason in fatal:
        raise WorkerDiedError(f"publishing failed: {reason}")
    record = ResultsRecord(
        snapshot=snapshot,
        key=key,
        metadata_crc32c=checksum,
        job=job,
        cohort=plan.cohort_number,
        scans={plan.table.labels[row]: plan.keys[None][row] for row in work.rows},
        left_out=left_out,
        steps=steps,
        columns={column: digest(cells)[:16] for column, cells in table.columns.items()},
        signatures=sorted(set(work.signatures.values())),
        work=sorted({entry[0].pack.path for node in plan.nodes for entry in work.all_entries(node)}),
        libraries={"cyclicdask": __version__, "python": platform.python_version(), **_library_versions()},
    )
    return Snapshot(number, record, True)


@functools.cache
def _library_versions() -> dict[str, str]:
    return {library: version(library) for library in LIBRARIES}

"""Publishing: write a whole snapshot where no one looks, then name it in a create-only commit."""

import contextlib
import functools
import itertools
import json
import logging
import platform
from collections.abc import Iterable, Mapping, Sequence
from importlib.metadata import version
from typing import Any, NamedTuple

from cyclicdask.engine.batching import Progress, run_batches
from cyclicdask.engine.executors import Executor, Threads, WorkerDiedError, mapped
from cyclicdask.engine.findings import Findings
from cyclicdask.engine.finished_work import FinishedWork
from cyclicdask.engine.parts import Part, lay_out
from cyclicdask.errors import DamagedError, UsageError, count
from cyclicdask.model.hashing import digest
from cyclicdask.model.table import MOTION, ScanTable
from cyclicdask.store.folder import Folder, new_token
from cyclicdask.store.records import ResultsRecord, StepRecord
from cyclicdask.store.snapshot import Group, are_sound, checksum, root_metadata
from cyclicdask.store.store import Store
from cyclicdask.store.tables import QUALITY
from cyclicdask.store.verification import snapshot_files, unsound
from cyclicdask.version import __version__

LIBRARIES = ("numpy", "scipy", "numba", "dask", "xarray", "zarr")
SECONDS_A_PART = 0.005
Piece = tuple[str, bytes | Group] | tuple[Part, str | None]
"""A file, a step's metadata and coordinates, or a part with the earlier snapshot that may hold it."""


class Published(NamedTuple):
    version: int
    record: ResultsRecord
    is_new: bool


def newest(store: Store, job: str) -> tuple[int, ResultsRecord | None]:
    """The last version's number, and its record unless there is none or it is damaged."""
    with contextlib.suppress(UsageError, DamagedError):
        return store.results(job)
    return max(store.versions(job), default=0), None


def _files(folder: Folder, snapshot: str, piece: Piece) -> Iterable[tuple[str, Sequence[Any] | str]]:
    """A part that an earlier snapshot holds soundly is linked from there."""
    first, second = piece
    if isinstance(second, bytes):
        return [(f"{snapshot}/{first}", [second])]
    if isinstance(second, Group):
        return second.files(f"{snapshot}/{first}")
    assert isinstance(first, Part)
    paths = [f"{first.step}/{path}" for path in first.arrays.chunk_paths(first.number)]
    if second and are_sound(folder, (f"{second}/{path}" for path in paths)):
        return ((f"{snapshot}/{path}", f"{second}/{path}") for path in paths)
    return first.files(folder, snapshot)


def write_parts(folder: Folder, snapshot: str, pieces: Sequence[Piece]) -> None:
    folder.put(file for piece in pieces for file in _files(folder, snapshot, piece))


def _mend(folder: Folder, snapshot: str, metadata: bytes, groups: Mapping[str, Group], parts: Sequence[Part]) -> None:
    """Give damaged files their content again, so that the version and its URL stay good."""
    files = {f"{snapshot}/zarr.json": json.loads(metadata)} | snapshot_files(snapshot, metadata)
    damaged = set(unsound(folder, files, functools.partial(mapped, Threads())))  # not worth a cluster
    if not damaged:
        return
    sources: list[Iterable[tuple[str, Sequence[Any]]]] = [
        [(f"{snapshot}/zarr.json", [metadata])],
        *(group.files(f"{snapshot}/{step}") for step, group in groups.items()),
    ]
    for part in parts:
        if any(f"{snapshot}/{part.step}/{path}" in damaged for path in part.arrays.chunk_paths(part.number)):
            sources.append(part.files(folder, snapshot))
    for path, content in itertools.chain(*sources):
        if path in damaged:
            folder.replace(path, b"".join(content))
    logging.getLogger("cyclicdask").warning(
        "note: mended %s of the published results", count(len(damaged), "damaged file")
    )


def publish(
    work: FinishedWork, found: Findings, left_out: dict[str, str], executor: Executor, progress: Progress
) -> Published:
    """Nothing is published if the newest version already has this content."""
    plan, store, name = work.plan, work.plan.store, work.plan.job.name
    table = plan.table.take(work.rows)
    hidden = set(QUALITY) - ({MOTION} if table.levels(MOTION)[0] else set())
    table = ScanTable(table.labels, {key: cells for key, cells in table.columns.items() if key not in hidden})
    groups, steps, parts = {}, {}, []
    for step in plan.steps:
        nodes = [node for node in plan.nodes if node.name == step]
        said = [plan.remarks[step]] if step in plan.remarks else []
        said += [f"{plan.title(node)}: {found[node]}" for node in nodes if node in found]
        groups[step], own = lay_out(work, nodes, table, "\n".join(said))
        steps[step] = StepRecord(
            signatures=[work.signatures[node] for node in nodes],
            parameters=[node.step.parameters() for node in nodes],
            parts=[part.key for part in own],
        )
        parts += own
    job = plan.job.model_dump(mode="json")
    metadata = root_metadata(groups, {"job": json.dumps(job), "left_out": json.dumps(left_out)})
    key = digest(metadata.decode(), [part.key for part in parts], [group.coordinates for group in groups.values()])
    number, previous = newest(store, name)
    if previous and previous.key == key:
        _mend(store.folder, previous.snapshot, metadata, groups, parts)
        return Published(number, previous, False)

    def earlier(part: Part) -> str | None:
        known = previous.steps[part.step].parts if previous and part.step in previous.steps else []
        return previous.snapshot if previous and known[part.number : part.number + 1] == [part.key] else None

    snapshot = f"results/{name}/{new_token()}.zarr"
    pieces: list[Piece] = [("zarr.json", metadata), *groups.items(), *((part, earlier(part)) for part in parts)]
    task, seconds = functools.partial(write_parts, store.folder, snapshot), [SECONDS_A_PART] * len(pieces)
    for _, reason in run_batches(executor, task, pieces, seconds, bool, functools.partial(progress, "publishing")):
        raise WorkerDiedError(f"publishing failed: {reason}")
    record = ResultsRecord(
        snapshot=snapshot,
        key=key,
        metadata_crc32c=checksum(metadata),
        job=job,
        cohort=plan.cohort_number,
        scans={plan.scans[row].label: plan.scans[row].key for row in work.rows},
        left_out=left_out,
        steps=steps,
        columns={column: digest(cells)[:16] for column, cells in table.columns.items()},
        signatures=sorted(set(work.signatures.values())),
        work=sorted({entry[0][0].path for node in plan.nodes for entry in work.all_entries(node)}),
        libraries={"cyclicdask": __version__, "python": platform.python_version(), **_library_versions()},
    )
    while True:
        latest, rival = newest(store, name)
        if latest > number and rival and (rival.key == key or (rival.job == job and rival.cohort > record.cohort)):
            return Published(latest, rival, False)
        if store.commit_results(name, latest + 1, record):
            return Published(latest + 1, record, True)


@functools.cache
def _library_versions() -> dict[str, str]:
    return {library: version(library) for library in LIBRARIES}

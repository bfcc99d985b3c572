"""The task that runs a job's per-scan steps on a batch of scans."""

from collections.abc import Mapping, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from cyclicdask.engine.estimates import may_overwrite, stored_size
from cyclicdask.engine.tasks import Executor, spread_over
from cyclicdask.errors import ClusterLostError, CyclicdaskError, DamagedError, StoreError
from cyclicdask.model.result import Result
from cyclicdask.model.step import Context, ScanStep
from cyclicdask.store.folder import Folder
from cyclicdask.store.records import Receipt
from cyclicdask.store.series import StoredScan, series_reader
from cyclicdask.store.work import Entry, WorkWriter, read_result, work_reader

FLUSH_BYTES = 2**24
_START = ":start"


class ChainStep(NamedTuple):
    """One step in a chain of per-scan steps.

    It reads the step at position `source` in the chain, or the stored series if that is None, and `names` maps its
    names for the variables to the source's. `stored` lists the outputs that are written.
    """

    name: str
    step: ScanStep
    source: int | None
    names: Mapping[str, str]
    given: Mapping[str, Any]
    signature: str
    stored: tuple[str, ...]
    segmented: bool


class ScanWork(NamedTuple):
    """What to do for one scan. Steps go by their position in the chain.

    `run` lists the steps to run, each after its source. Those in `keys` are stored under that key. `have` finds the
    results of earlier runs that they read, and `other_scans` the subject's scans that they use.
    """

    row: int
    scan: StoredScan
    run: Sequence[int]
    keys: Mapping[int, str]
    have: Mapping[int, Entry]
    other_scans: Mapping[int, Mapping[str, Sequence[StoredScan]]]


@dataclass(slots=True)
class Report:
    """What one or more tasks did.

    Attributes
    ----------
    receipts
        Where their results are, each with its step's signature.
    failures
        The reason for each row that is left out.
    damaged
        Chunks of earlier work that could not be read.
    computed, cohort_steps
        The rows in which a step ran, and the names of the cohort steps that ran.
    is_late_failure
        Whether a scan failed after a cohort step had used it.
    """

    receipts: list[tuple[str, Receipt]] = field(default_factory=list)
    failures: dict[int, str] = field(default_factory=dict)
    damaged: set[str] = field(default_factory=set)
    computed: set[int] = field(default_factory=set)
    cohort_steps: set[str] = field(default_factory=set)
    is_late_failure: bool = False

    def add(self, other: "Report") -> None:
        self.receipts += other.receipts
        self.failures |= other.failures
        self.damaged |= other.damaged
        self.computed |= other.computed
        self.cohort_steps |= other.cohort_steps
        self.is_late_failure |= other.is_late_failure


def merge_reports(*reports: Report) -> Report:
    merged = Report()
    for report in reports:
        merged.add(report)
    return merged


def describe(error: Exception) -> str:
    """Give the reason for which a scan is left out."""
    if isinstance(error, MemoryError):
        return "it ran out of memory. Use fewer, larger workers, or split the scan."
    return str(error) if isinstance(error, CyclicdaskError) else f"{type(error).__name__}: {error}"


def compute_scans(
    folder: Folder,
    chain: Sequence[ChainStep],
    seed: int,
    stage: str,
    batch: Sequence[ScanWork],
    executor: Executor | None = None,
) -> Report:
    """Run a chain on some scans, and store the results. A scan that fails does not stop the others.

    `stage` is a token that the tasks of one stage share. With an `executor`, steps spread their parts over it.
    """
    writer = WorkWriter(folder, f"{stage}-{batch[0].row}")
    report = Report(writer.recover({chain[i].signature for todo in batch for i in todo.keys}))
    done = {(signature, key) for signature, receipt in report.receipts for key in receipt.entries}
    series = series_reader(folder)
    earlier = work_reader(folder)
    for todo in batch:
        if all((chain[i].signature, key) in done for i, key in todo.keys.items()):
            continue
        try:
            results: dict[int | None, list[Result]] = {
                i: [_from_store(read_result(earlier, address)) for address in entry] for i, entry in todo.have.items()
            }
        except DamagedError as error:
            report.damaged.add(error.path)
            continue
        where = ""
        try:
            last_reader = {chain[i].source: i for i in todo.run}
            readers = [chain[i].step for i in todo.run if chain[i].source is None]
            is_private = may_overwrite([chain[i].step for i in todo.run], readers, stored_size(todo.scan))
            scan = None
            pieces: list[Result] = []  # lets go of the last scan before this one is read
            if None in last_reader or any(chain[i].step.reads_scan for i in todo.run):
                scan = todo.scan.read(series, is_private)
                results[None] = [Result.of_scan(scan)]
            for i in todo.run:
                link = chain[i]
                where = f"step {link.name!r}: "
                given = dict(link.given)
                for name, others in todo.other_scans.get(i, {}).items():
                    given[name] = [other.read(series) for other in others]
                pieces = [piece.renamed(link.names) for piece in results[link.source]]
                if last_reader[link.source] == i:
                    del results[link.source]
                spread = spread_over(executor, link.name.partition(" (")[0], link.name) if executor else {}
                owns_input = is_private and link.source is None
                pieces = link.step.apply(pieces, Context(seed, scan, given, **spread, owns_input=owns_input))
                if i in last_reader:
                    results[i] = pieces
                if i in todo.keys:
                    writer.add(link.signature, todo.keys[i], [_to_store(piece, link) for piece in pieces])
        except (StoreError, ClusterLostError, CancelledError):
            raise
        except Exception as error:
            report.failures[todo.row] = where + describe(error)
        if writer.size > FLUSH_BYTES:
            report.receipts += writer.flush()
    report.receipts += writer.flush()
    return report


def _to_store(result: Result, link: ChainStep) -> Result:
    """Keep the outputs that are stored.

    A segment's time is stored from its own beginning, so that all segments share a layout. Its true start becomes one
    more value, from which `_from_store` restores it.
    """
    values = {name: result.values[name] for name in link.stored if name in result.values}
    if link.segmented:
        values[_START] = float(result.start)
        result = result.on_own_clock()
    return Result(values, result.labels, result.rate, result.start)


def _from_store(result: Result) -> Result:
    if _START not in result.values:
        return result
    start = float(result[_START])
    return replace(result, start=start, origin=(start - result.start) / (result.rate or 1))

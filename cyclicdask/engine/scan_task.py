"""The task that runs a job's per-scan steps on a batch of scans."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from cyclicdask.errors import ClusterLostError, CyclicdaskError, DamagedError, StoreError
from cyclicdask.model.result import Result
from cyclicdask.model.scan import Scan
from cyclicdask.model.step import Context, ScanStep
from cyclicdask.store.folder import Folder
from cyclicdask.store.records import Receipt
from cyclicdask.store.series import StoredScan, series_reader
from cyclicdask.store.work import Entry, WorkWriter, read_result, work_reader

FLUSH_BYTES = 2**24
_START = ":start"


class ChainStep(NamedTuple):
    """One step of a chain. `source` indexes the chain; None is the stored series."""

    name: str
    step: ScanStep
    source: int | None
    names: Mapping[str, str]
    given: Mapping[str, Any]
    signature: str
    stored: tuple[str, ...]
    segmented: bool


class Order(NamedTuple):
    """What to do for one scan. `keys`, `have` and `companions` go by position in the chain.

    `run` lists the steps to run, each after its source; those with a key are stored under it.
    """

    row: int
    scan: StoredScan
    run: Sequence[int]
    keys: Mapping[int, str]
    have: Mapping[int, Entry]
    companions: Mapping[int, Mapping[str, Sequence[StoredScan]]]


@dataclass(slots=True)
class BatchReport:
    receipts: list[tuple[str, Receipt]] = field(default_factory=list)
    failures: dict[int, str] = field(default_factory=dict)
    damaged: set[str] = field(default_factory=set)  # chunks of earlier work


def describe(error: Exception) -> str:
    return str(error) if isinstance(error, CyclicdaskError) else f"{type(error).__name__}: {error}"


def compute_scans(
    folder: Folder,
    chain: Sequence[ChainStep],
    seed: int,
    stage: str,
    orders: Sequence[Order],
    spread: Callable[..., Any] = map,
) -> BatchReport:
    """`stage` is a token that the tasks of one stage share. `spread` is the steps' `context.map`."""
    writer = WorkWriter(folder, f"{stage}-{orders[0].row}")
    outcome = BatchReport(writer.recover({chain[i].signature for order in orders for i in order.keys}))
    done = {(signature, key) for signature, receipt in outcome.receipts for key in receipt.entries}
    series, earlier = series_reader(folder), work_reader(folder)
    for order in orders:
        if done and all((chain[i].signature, key) in done for i, key in order.keys.items()):
            continue
        where = ""
        try:
            results = {
                i: [_from_store(read_result(earlier, address)) for address in entry] for i, entry in order.have.items()
            }
        except DamagedError as error:
            outcome.damaged.add(error.path)
            continue
        try:
            last_reader = {chain[i].source: i for i in order.run}
            wanted = any(chain[i].source is None or chain[i].step.reads_scan for i in order.run)
            scan: Scan | None = order.scan.read(series) if wanted else None
            for i in order.run:
                link = chain[i]
                where, given = f"step {link.name!r}: ", link.given
                if i in order.companions:
                    others = order.companions[i].items()
                    given = {**given, **{name: [other.read(series) for other in found] for name, found in others}}
                if link.source is None:
                    assert scan is not None
                    pieces = [Result.of_scan(scan)]
                else:
                    pieces = results.pop(link.source) if last_reader[link.source] == i else results[link.source]
                pieces = link.step.apply(
                    [piece.renamed(link.names) for piece in pieces], Context(seed, scan, given, spread)
                )
                if i in last_reader:
                    results[i] = pieces
                if i in order.keys:
                    writer.add(link.signature, order.keys[i], [_to_store(piece, link) for piece in pieces])
        except (StoreError, ClusterLostError):
            raise
        except Exception as error:
            outcome.failures[order.row] = where + describe(error)
        if writer.size > FLUSH_BYTES:
            outcome.receipts += writer.flush()
    outcome.receipts += writer.flush()
    return outcome


def _to_store(result: Result, link: ChainStep) -> Result:
    """A segment's time is stored from its own beginning, so that all share a layout, with its true start as a value."""
    values = {name: result.values[name] for name in link.stored if name in result.values}
    if link.segmented:
        values[_START], result = float(result.start), result.on_own_clock()
    return Result(values, result.labels, result.rate, result.start)


def _from_store(result: Result) -> Result:
    if _START not in result.values:
        return result
    start = float(result[_START])
    return replace(result, start=start, origin=(start - result.start) / (result.rate or 1))

"""A dry run: what would be computed, and why."""

from cyclicdask.engine.finished_work import FinishedWork
from cyclicdask.engine.publish import newest
from cyclicdask.engine.scan_stage import stages
from cyclicdask.errors import listing
from cyclicdask.jobs.graph import Node
from cyclicdask.store.records import ResultsRecord

Reasons = dict[str, dict[str, int]]
"""By step: each reason to compute, and the number of scans that it applies to."""


def _step_reason(work: FinishedWork, node: Node, previous: ResultsRecord | None) -> str | None:
    """Find what differs from the last published version for all scans alike, if anything does."""
    if previous is None:
        return "not computed yet"
    if node.name not in previous.steps:
        return None if node.owner in previous.steps else "new step"
    before = previous.steps[node.name]
    now = node.step.parameters()
    if work.signatures[node] in before.signatures:
        return None
    changed = min(([name for name in now if now[name] != old.get(name)] for old in before.parameters), key=len)
    if changed:
        return f"{listing(changed)} changed"
    if node.step.is_random() and previous.job["seed"] != work.plan.job.seed:
        return "seed changed"
    earlier = {signature for step in previous.steps.values() for signature in step.signatures}
    if all(work.signatures.get(other) in earlier for other in node.needs()) and not node.used:
        return "its method changed"
    return "its input changed"


def _scan_reason(work: FinishedWork, row: int, previous: ResultsRecord | None) -> str:
    scan = work.plan.scans[row]
    assert previous is not None
    if scan.label in previous.left_out:
        return "left out last time"
    if scan.label not in previous.scans:
        return "new scan"
    return "changed scan" if previous.scans[scan.label] != scan.key else "no stored result"


def reasons_to_compute(work: FinishedWork) -> tuple[dict[Node, list[int]], Reasons]:
    """Find the rows for which each node would or might run, and the reasons."""
    _, previous = newest(work.plan.store, work.plan.job.name)
    reasons: dict[str, dict[str, set[int]]] = {name: {} for name in work.plan.steps}
    pending: dict[Node, list[int]] = {}
    for node in (node for stage in stages(work.plan.nodes) for node in stage):
        waits = [
            other for other in node.needs() if other in pending and (not other.per_scan or other not in work.signatures)
        ]
        if waits:
            found = dict.fromkeys(work.rows, f"if the result of {waits[0].name} changes")
        else:
            work.open(node)
            reason = _step_reason(work, node, previous)
            if node.per_scan:
                found = {row: reason or _scan_reason(work, row, previous) for row in work.missing(node)}
            elif work.cohort_entry(node) is None:
                found = dict.fromkeys(work.rows, reason or "its scans, or a column that it reads, changed")
            else:
                found = {}
        if found:
            pending[node] = list(found)
        for row, text in found.items():
            reasons[node.owner].setdefault(text, set()).add(row)
    return pending, {name: {text: len(rows) for text, rows in own.items()} for name, own in reasons.items()}

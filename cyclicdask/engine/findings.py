"""What a job's steps found, as lines of text."""

import numpy as np

from cyclicdask.engine.finished_work import FinishedWork
from cyclicdask.jobs.graph import Node
from cyclicdask.model.step import CohortStep, ScanStep

Findings = dict[Node, str]


def _finding(work: FinishedWork, node: Node) -> str | None:
    def read(name: str) -> np.ndarray:
        return work.stack(node, {name: name}).read(name)[0]

    if isinstance(node.step, ScanStep):
        return node.step.finding(read, "segment" if node.cut_by else "scan")
    assert isinstance(node.step, CohortStep)
    return node.step.finding(work.result(node))


def findings(work: FinishedWork) -> Findings:
    """Ask each node what it found. Return those that have something to say, in the job's order."""
    nodes = [node for name in work.plan.steps for node in work.plan.nodes if node.name == name]
    return {node: text for node in nodes if (text := _finding(work, node))}


def _aligned(title: str, rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return "\n  ".join([f"{title}:", *lines])


def printed(work: FinishedWork, found: Findings) -> list[str]:
    """Word the findings, and then tables of the steps' headline numbers.

    Steps with the same headline and the same sweeps share a table, with a row for each setting and a column for each
    step.
    """
    lines = [f"{work.plan.title(node)}: {text}" for node, text in found.items()]
    tables: dict[tuple[str, ...], dict[tuple[str, ...], dict[str, str]]] = {}
    for node in found:
        if isinstance(node.step, CohortStep) and node.step.headline:
            setting = work.plan.setting(node)
            table = tables.setdefault((f"{node.step.kind} {node.step.headline}", *setting), {})
            row = table.setdefault(tuple(map(str, setting.values())), {})
            row[node.name] = f"{work.result(node)[node.step.headline]:.3f}"
    for (title, *dims), table in tables.items():
        steps = list(dict.fromkeys(step for row in table.values() for step in row))
        rows = [[*labels, *(row.get(step, "") for step in steps)] for labels, row in table.items()]
        lines.append(_aligned(title, [[*dims, *steps], *rows]))
    return lines

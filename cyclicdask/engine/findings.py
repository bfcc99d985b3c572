"""The headlines of a job's cohort steps, as lines of text."""

from cyclicdask.core.step import CohortStep
from cyclicdask.engine.ledger import Ledger


def findings(ledger: Ledger) -> list[str]:
    """Steps with the same headline number and the same sweeps share a table, with a row for each setting."""
    plan, lines = ledger.plan, []
    tables: dict[tuple[str, ...], dict[tuple[str, ...], dict[str, str]]] = {}
    for node in (node for name in plan.steps for node in plan.nodes if node.name == name):
        if not isinstance(node.step, CohortStep):
            continue
        result, setting = ledger.result(node), plan.setting(node)
        if node.step.headline:
            rows = tables.setdefault((f"{node.step.kind} {node.step.headline}", *setting), {})
            rows.setdefault(tuple(map(str, setting.values())), {})[node.name] = f"{result[node.step.headline]:.3f}"
        if text := node.step.finding(result):
            lines.append(f"{plan.title(node)}: {text}")
    for (title, *dims), rows in tables.items():
        steps = list(dict.fromkeys(step for row in rows.values() for step in row))
        cells = [[*dims, *steps], *([*labels, *(row.get(step, "") for step in steps)] for labels, row in rows.items())]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines.append("\n  ".join([f"{title}:", *("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)]))
    return lines

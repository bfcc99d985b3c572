"""The report: one HTML file that needs nothing else."""

import base64
import json
from collections.abc import Iterator
from typing import Any

import jinja2

from cyclicdask.errors import count
from cyclicdask.labels.sweeps import sweep_label
from cyclicdask.plot.gallery import render
from cyclicdask.reporting.citations import REFERENCES, cited
from cyclicdask.reporting.figures import step_panels
from cyclicdask.reporting.publication import Publication
from cyclicdask.reporting.summaries import ReportTable, cohort_tables, left_out_by_step, shown, step_tables

DPI = 130
ROWS_BESIDE_FIGURES = 60
ROWS_ALONE = 1000


def _setting(value: Any) -> str:
    def frozen(part: Any) -> Any:
        return tuple(map(frozen, part)) if isinstance(part, list) else part

    return json.dumps(value) if isinstance(value, bool | dict) else sweep_label(frozen(value))


def _parameters(settings: list[dict[str, Any]]) -> str:
    """Word the parameters that are on, as they were settled, with each value that a sweep took."""
    values = {name: [setting[name] for setting in settings] for name in settings[0]}
    return "; ".join(
        f"{name} = {' or '.join(dict.fromkeys(map(_setting, own)))}"
        for name, own in values.items()
        if any(value is not None and value is not False and value != [] for value in own)
    )


def _sections(publication: Publication) -> Iterator[dict[str, Any]]:
    """Gather what the page shows of each step. It all comes from the results, as the step's code may be absent."""
    for step, result in publication.results.items():
        kind = result.attrs["kind"]
        source = json.loads(result.attrs["parameters"])["input"]
        figures = [
            (panel, base64.b64encode(render(panel, "png", dpi=DPI)).decode())
            for panel in step_panels(publication, step)
        ]
        yield {
            "name": step,
            "kind": kind,
            "summary": result.attrs.get("summary", "").replace("`", ""),
            "source": ", ".join(source) if isinstance(source, list) else source,
            "parameters": _parameters(publication.record.steps[step].parameters),
            "finding": result.attrs.get("finding"),
            "cited": cited(kind),
            "figures": figures,
            "tables": list(step_tables(result, ROWS_BESIDE_FIGURES if figures else ROWS_ALONE)),
        }


def _left_out(publication: Publication) -> ReportTable:
    """List the scans that the whole job, or one of its steps, left out, grouped by the reason."""
    record = publication.record
    found: dict[tuple[str, str], list[str]] = {}
    unselected = f"Not selected by {json.dumps(record.job['select'], ensure_ascii=False)}"
    for scan in publication.cohort.scans:
        if scan.label not in record.scans:
            found.setdefault(("the whole job", record.left_out.get(scan.label, unselected)), []).append(scan.label)
    for step, result in publication.results.items():
        for label, reason in left_out_by_step(result).items():
            found.setdefault((step, reason), []).append(label)
    rows = [(*key, len(labels), ", ".join(labels)) for key, labels in found.items()]
    return ReportTable("Scans left out", ("Of", "Why", "Scans", "Which"), rows)


def page(publication: Publication) -> str:
    """Make the report's HTML."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."), autoescape=True, undefined=jinja2.StrictUndefined
    )
    templates.filters["shown"] = shown
    record = publication.record
    scans = publication.scans
    sections = list(_sections(publication))
    sources = sorted({source for section in sections for source in section["cited"]})
    provenance = {
        "Version of the results": publication.version,
        "Published": record.created.isoformat(" ", "seconds"),
        "Content key": record.key,
        "Snapshot in the store": record.snapshot,
        "Version of the cohort": record.cohort,
    }
    return templates.get_template("page.html").render(
        name=publication.name,
        record=record,
        size=f"{count(len(scans.labels), 'scan')} of {count(len(set(scans.columns['subject'])), 'subject')}",
        cohort=list(cohort_tables(scans)),
        left_out=_left_out(publication),
        skipped=[step for step in record.job["steps"] if step not in record.steps],
        sections=sections,
        references=[REFERENCES[source] for source in sources],
        provenance=ReportTable("Record and libraries", (), [*provenance.items(), *record.libraries.items()]),
        job=json.dumps(record.job, indent=2, ensure_ascii=False),
    )

"""Embedding a cohort's scans, or the time points of each subject's scans together (Abraham 2022, section 5.5)."""

import functools
from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from cyclicdask.errors import JobError, ScanError, UsageError
from cyclicdask.model.outline import Outline
from cyclicdask.model.output import ANY_ARRAY, Output
from cyclicdask.model.result import Result
from cyclicdask.model.stack import Cohort, Stack
from cyclicdask.model.step import Borrow, CohortStep, Context, Step
from cyclicdask.numerics.liveness import MOST_MISSING
from cyclicdask.numerics.missing import FEWEST_SAMPLES
from cyclicdask.steps.cleaning.durations import per_second
from cyclicdask.steps.cleaning.features import FeatureMap
from cyclicdask.steps.embeddings.embedder import RECORD, Embedder, for_each_scan
from cyclicdask.steps.embeddings.methods.embeddings import ON_GRAPHS, Searches, embed, search_for
from cyclicdask.steps.embeddings.pooling import pooled
from cyclicdask.steps.embeddings.shared_search import SEARCH_OUTPUTS, Needs, as_settings, needs, packed, unpacked

MOST_VALUES = 2**28


class CohortEmbedding(Embedder, CohortStep):
    """Embed scans, each as one point, or the time points of a subject's scans in one space; see `embedding`.

    A scan's features are the entries of any per-scan result; of a pair matrix, each pair once. Those that over 10%
    of the scans lack are left out, and other gaps take the feature's mean. With `points = "time"`, `coordinates` is
    `(scan, time, component)`, and every other output has the subject's value for each scan.
    """

    kind = "cohort_embedding"
    version = 6
    takes = ANY_ARRAY
    outputs: ClassVar = {
        "coordinates": Output(("scan", "component"), "Each scan, embedded"),
        **RECORD,
        "scans": Output((), "Scans or segments that were embedded", "int"),
        "features": Output((), "Features or channels that were used", "int"),
    }

    points: Literal["scans", "time"] = Field(
        "scans", description="What a point is: a scan, or a time point among those of its subject's scans."
    )

    def declared(self) -> dict[str, Output]:
        if self.points == "scans":
            return dict(self.outputs)
        coordinates = Output(("scan", "time", "component"), "Each time point, embedded with its subject's others")
        return for_each_scan(self.outputs) | {"coordinates": coordinates}

    def expansion(self, name: str) -> dict[str, Step]:
        """A sweep shares one search, for the most neighbours that any of its settings needs."""
        if not self.sweep:
            return {name: self}
        wanted, search = needs(self, name), f"{name}:neighbors"
        if "points" in self.sweep or not any(own.method in ON_GRAPHS for own in as_settings(wanted)):
            return {name: _Swept(**self.swept())}
        return {
            search: _Search(input=self.input, points=self.points, needs=wanted),
            name: _Swept(**self.swept(search=search)),
        }

    def plan(self, outline: Outline) -> Self:
        outline.require_one_rate()
        if outline.variable:
            self._check(outline.variable)
        if self.points == "scans" and len(outline.table) < FEWEST_SAMPLES and not outline.pending:
            text = (
                f'has {len(outline.table)} scans to embed, and needs {FEWEST_SAMPLES}. Add some, or set it to "time".'
            )
            raise JobError("points", text)
        return self

    def _check(self, variable: Output) -> None:
        if self.points == "time" and (variable.dims[:1] != ("time",) or variable.kind == "complex"):
            text = f'is "time", but the input is over ({", ".join(variable.dims)}). Read a series, or embed "scans".'
            raise JobError("points", text)

    def compute(self, cohort: Cohort, context: Context) -> Result:
        stack, searches = cohort.data, unpacked(context.given.get("search", {}))
        self._check(stack.axes.outputs[stack.names["values"]])
        if self.points == "scans":
            try:
                x, rows = _features(stack)
                fit = embed(x, self.settings(), searches.get(0))
            except ScanError as error:
                raise UsageError(f"the cohort cannot be embedded: {error}") from None
            values = self.spread(fit, rows) | {"scans": len(x), "features": x.shape[1]}
            return Result({name: values[name] for name in self.declared()})
        _, groups = cohort.table.groups("subject")
        pools = [(stack.take(np.flatnonzero(rows)), searches.get(i)) for i, rows in enumerate(groups)]
        parts = list(context.map(functools.partial(_pool, self), pools))
        fitted = [(rows, part) for rows, part in zip(groups, parts, strict=True) if not isinstance(part, str)]
        if not fitted:
            raise UsageError(f"no subject can be embedded: {parts[0]}")
        spread = {}
        for name, output in self.declared().items():
            shape = np.shape(fitted[0][1][name])[name == "coordinates" :]
            spread[name] = np.full((len(stack), *shape), 0 if output.kind == "int" else np.nan)
            for rows, part in fitted:
                spread[name][rows] = part[name]
        return Result(spread, {}, stack.axes.rate, stack.axes.start)

    def finding(self, result: Result) -> str | None:
        trust = result["trustworthiness"].ravel()
        known = trust[np.isfinite(trust)]
        return f"{self.method} has a trustworthiness of {known.mean():.3f}" if len(known) else None


def _features(stack: Stack) -> tuple[np.ndarray, np.ndarray]:
    """(scan, feature), without gaps, and a mask of the scans that it has."""
    entries = FeatureMap.of_stack(stack).entries
    if len(stack) * len(entries) > MOST_VALUES:
        raise ScanError(
            f"{len(stack):,} scans of {len(entries):,} features need {8e-9 * len(stack) * len(entries):.2g} GB, "
            "several times over. Select fewer scans or channels."
        )
    x = np.empty(
        (len(stack), len(entries)), complex if stack.axes.outputs[stack.names["values"]].kind == "complex" else float
    )
    for row, values in zip(x, per_second(stack).each("values"), strict=True):
        row[:] = values.take(entries)
    x = np.hstack([x.real, x.imag]) if np.iscomplexobj(x) else x
    known = np.isfinite(x)
    counts = known.sum(axis=0, dtype=np.int32)
    used = (counts >= (1 - MOST_MISSING) * counts.max(initial=0)) & (counts > 0)
    rows = np.asarray(known.any(axis=1, where=used))
    if rows.sum() < FEWEST_SAMPLES:
        raise ScanError(f"only {rows.sum()} scans have values, and {FEWEST_SAMPLES} are needed. Add some.")
    if not (rows.all() and used.all()):
        x, known = (own[rows].compress(used, axis=1) for own in (x, known))
    np.copyto(x, x.sum(axis=0, where=known) / counts[used], where=~known)
    return x, rows


def _pool(step: CohortEmbedding, pool: tuple[Stack, Searches | None]) -> dict[str, Any] | str:
    """One subject's results, or the reason why there are none."""
    stack, searches = pool
    try:
        x, kept = pooled(stack)
        values = step.spread(embed(x, step.settings(), searches), kept)
    except ScanError as error:
        return str(error)
    return values | {"scans": kept.any(axis=1).sum(), "features": x.shape[1]}


class _Search(CohortStep):
    kind = "cohort_embedding:neighbors"
    takes = ANY_ARRAY
    outputs: ClassVar = SEARCH_OUTPUTS

    points: str
    needs: Needs

    def compute(self, cohort: Cohort, context: Context) -> Result:
        groups = cohort.table.groups("subject")[1] if self.points == "time" else [np.ones(len(cohort.data))]
        return Result(packed(context.map(self._search, [cohort.data.take(np.flatnonzero(rows)) for rows in groups])))

    def _search(self, stack: Stack) -> Searches:
        try:
            x, _ = pooled(stack) if self.points == "time" else _features(stack)
            return search_for(x, as_settings(self.needs))
        except ScanError:  # each setting that meets it will say so
            return {}


def _values(result: Result) -> Mapping[str, Any]:
    return dict(result.values)


class _Swept(CohortEmbedding):
    borrows: ClassVar = {"search": Borrow("searches", _values)}

    stated: tuple[str, ...]
    search: str | None = None

    def declared(self) -> dict[str, Output]:
        return {name: output for name, output in super().declared().items() if name not in self.stated}

"""Embed a cohort's scans, or the time points of each subject's scans together (Abraham 2022, section 5.5)."""

import functools
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from cyclicdask.errors import JobError, ScanError, UsageError
from cyclicdask.model.outline import Outline
from cyclicdask.model.output import ANY_ARRAY, Output
from cyclicdask.model.result import Result
from cyclicdask.model.stack import Cohort, Stack
from cyclicdask.model.step import CohortStep, Context, Use
from cyclicdask.numerics.missing import FEWEST_SAMPLES, MOST_MISSING
from cyclicdask.steps.cleaning.durations import per_second
from cyclicdask.steps.cleaning.features import FeatureMap
from cyclicdask.steps.embeddings.embedder import DIAGNOSTICS, Embedder
from cyclicdask.steps.embeddings.methods.embedded import Settings
from cyclicdask.steps.embeddings.methods.embeddings import ON_GRAPHS, Searches, embed, search_for
from cyclicdask.steps.embeddings.pooling import pooled
from cyclicdask.steps.embeddings.shared_search import SEARCH_OUTPUTS, packed, unpacked

MOST_VALUES = 2**28
USUAL_CHANNELS = 32
"""Estimates are given only the size of a series, so they assume this many channels."""


class CohortEmbedding(Embedder, CohortStep):
    """Embed each scan as one point, or the time points of all a subject's scans in one space.

    The methods are those of `embedding`. A scan's features are the entries of any per-scan result, with each pair of
    a pair matrix counted once. Features that over 10% of the scans lack are left out, and other gaps take the
    feature's mean.

    It returns `coordinates` as `(scan, component)`, and diagnostics of the fit. With `points = "time"`, `coordinates`
    is `(scan, time, component)`, and each scan carries the diagnostics of its subject's fit.
    """

    kind = "cohort_embedding"
    version = 7
    takes = ANY_ARRAY
    outputs: ClassVar = {
        "coordinates": Output(("scan", "component"), "The position of each scan"),
        **DIAGNOSTICS,
        "scans": Output((), "Scans or segments that were embedded", "int"),
        "features": Output((), "Features or channels that were used", "int"),
    }

    points: Literal["scans", "time"] = Field(
        "scans", description="What a point is: a scan, or a time point among those of its subject's scans."
    )

    def declared(self) -> dict[str, Output]:
        outputs = super().declared()
        if self.points == "scans":
            return outputs
        per_scan = {name: replace(output, dims=("scan", *output.dims)) for name, output in outputs.items()}
        coordinates = Output(("scan", "time", "component"), "The position of each time point in its subject's space")
        return per_scan | {"coordinates": coordinates}

    def uses(self) -> dict[str, Use]:
        """Let a sweep share one search, for the most neighbours that any of its settings needs."""
        if "points" in self._sweep or not any(settings.method in ON_GRAPHS for settings in self._needs):
            return {}
        return {"search": Use(_Search(points=self.points, needs=self._needs), "searches", _values)}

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

    def seconds(self, scans: int, values: int) -> float:
        if self.points == "time":  # Each scan is taken for a subject.
            return scans * self.seconds_to_embed(values // USUAL_CHANNELS)
        return self.seconds_to_embed(scans) + scans * values * (3e-8 + 3e-11 * min(scans, values))

    def memory(self, scans: int, values: int) -> int:
        if self.points == "time":
            return 100 * values + 16 * self.components * scans * values // USUAL_CHANNELS
        return min(16 * scans * values, 32 * MOST_VALUES)

    def compute(self, cohort: Cohort, context: Context) -> Result:
        stack = cohort.data
        searches = unpacked(context.given.get("search", {}))
        self._check(stack.axes.outputs[stack.names["values"]])
        if self.points == "scans":
            return self._embed_scans(stack, searches.get(0))
        subjects = _rows_of_subjects(cohort)
        pools = [(stack.take(rows), searches.get(i)) for i, rows in enumerate(subjects)]
        fits = list(context.map(functools.partial(_embed_subject, self), pools))
        fitted = [(rows, fit) for rows, fit in zip(subjects, fits, strict=True) if not isinstance(fit, str)]
        if not fitted:
            raise UsageError(f"no subject can be embedded: {fits[0]}")
        _, example = fitted[0]
        values = {}
        for name, output in self.declared().items():
            shape = example[name].shape[1:] if name == "coordinates" else np.shape(example[name])
            values[name] = np.full((len(stack), *shape), 0 if output.kind == "int" else np.nan)
            for rows, fit in fitted:
                values[name][rows] = fit[name]
        return Result(values, {}, stack.axes.rate, stack.axes.start)

    def _embed_scans(self, stack: Stack, searches: Searches | None) -> Result:
        try:
            x, rows = _features(stack)
            fit = embed(x, self.settings(), searches)
        except ScanError as error:
            raise UsageError(f"the cohort cannot be embedded: {error}") from None
        values = self.as_outputs(fit, rows) | {"scans": len(x), "features": x.shape[1]}
        return Result({name: values[name] for name in self.declared()})

    def finding(self, result: Result) -> str | None:
        trust = result["trustworthiness"].ravel()
        known = trust[np.isfinite(trust)]
        return f"{self.method} has a trustworthiness of {known.mean():.3f}" if len(known) else None


def _rows_of_subjects(cohort: Cohort) -> list[np.ndarray]:
    subjects = cohort.table.subjects()
    return np.split(np.argsort(subjects, kind="stable"), np.cumsum(np.bincount(subjects))[:-1])


def _features(stack: Stack) -> tuple[np.ndarray, np.ndarray]:
    """Return the features as (scan, feature) with their gaps filled, and a mask of the scans that have any."""
    entries = FeatureMap.of_stack(stack).entries
    if len(stack) * len(entries) > MOST_VALUES:
        raise ScanError(
            f"{len(stack):,} scans of {len(entries):,} features need {8e-9 * len(stack) * len(entries):.2g} GB, "
            "several times over. Select fewer scans or channels."
        )
    is_complex = stack.axes.outputs[stack.names["values"]].kind == "complex"
    x = np.empty((len(stack), len(entries)), complex if is_complex else float)
    for row, values in zip(x, per_second(stack).each("values"), strict=True):
        row[:] = values.take(entries)
    if is_complex:
        x = np.hstack([x.real, x.imag])
    known = np.isfinite(x)
    counts = known.sum(axis=0, dtype=np.int32)
    used = (counts >= (1 - MOST_MISSING) * counts.max(initial=0)) & (counts > 0)
    rows = np.asarray(known.any(axis=1, where=used))
    if rows.sum() < FEWEST_SAMPLES:
        raise ScanError(f"only {rows.sum()} scans have values, and {FEWEST_SAMPLES} are needed. Add some.")
    if not (rows.all() and used.all()):
        x = x[rows].compress(used, axis=1)
        known = np.isfinite(x)
    np.copyto(x, x.sum(axis=0, where=known) / counts[used], where=~known)
    return x, rows


def _embed_subject(step: CohortEmbedding, pool: tuple[Stack, Searches | None]) -> dict[str, Any] | str:
    """Embed one subject's time points. Return the outputs, or the reason why there are none."""
    stack, searches = pool
    try:
        x, kept = pooled(stack)
        values = step.as_outputs(embed(x, step.settings(), searches), kept)
    except ScanError as error:
        return str(error)
    return values | {"scans": kept.any(axis=1).sum(), "features": x.shape[1]}


class _Search(CohortStep):
    """Find the neighbours for a whole sweep, among the scans or among each subject's time points."""

    kind = "cohort_embedding:neighbors"
    takes = ANY_ARRAY
    outputs: ClassVar = SEARCH_OUTPUTS

    points: str
    needs: tuple[Settings, ...]

    def compute(self, cohort: Cohort, context: Context) -> Result:
        groups = _rows_of_subjects(cohort) if self.points == "time" else [np.arange(len(cohort.data))]
        return Result(packed(context.map(self._search, [cohort.data.take(rows) for rows in groups])))

    def _search(self, stack: Stack) -> Searches:
        try:
            x, _ = pooled(stack) if self.points == "time" else _features(stack)
            return search_for(x, self.needs)
        except ScanError:  # each setting that meets it will say so
            return {}


def _values(result: Result) -> Mapping[str, Any]:
    return dict(result.values)

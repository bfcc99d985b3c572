"""The base classes of steps.

A step is one frozen pydantic model. It is the Python call, the entry in a job, the source of the schema and of the
reference, and part of the key under which its results are stored.
"""

import copy
import itertools
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PrivateAttr, ValidationError

import cyclicdask
from cyclicdask.errors import CyclicdaskError, JobError, ScanError, StepError, suggestion
from cyclicdask.model.breaks import leave_gaps
from cyclicdask.model.checking import check_outputs, check_result, failure
from cyclicdask.model.docstrings import docstring
from cyclicdask.model.extent import BREAKS, EXTENT, SCALED_DURATION
from cyclicdask.model.findings import tests_passed
from cyclicdask.model.hashing import digest
from cyclicdask.model.kept_rows import extent_of
from cyclicdask.model.outline import Outline
from cyclicdask.model.output import SERIES, Dependence, Output, Shape
from cyclicdask.model.result import Result
from cyclicdask.model.scan import Scan
from cyclicdask.model.stack import Cohort
from cyclicdask.model.sums import sum_here
from cyclicdask.model.validation import explain, plain, takes_list

if TYPE_CHECKING:
    import xarray as xr

WIRING = frozenset({"input", "keep", "sweep"})


@dataclass(frozen=True, slots=True)
class Context:
    """What a step's `compute` is given beside its input.

    Parameters
    ----------
    seed : int, default 0
        The job's seed. Draw random numbers from `rng`, which derives from it.
    scan : Scan, optional
        The stored scan, with its auxiliary channels and events. It is there if the step sets `reads_scan`.
    given : dict, optional
        The values of what the step's `uses` lists, by name.
    map : callable, optional
        It calls a function on each of some items, on the workers if there are any, and keeps their order.
    sum : callable, optional
        It does the same, and adds up the results in a tree of tasks. They may be numbers, arrays or tuples of them.
    owns_input : bool, default False
        Whether the series is a float64 array that nothing else reads, so that a step that `overwrites` may do so.
    """

    seed: int = 0
    scan: Scan | None = None
    given: Mapping[str, Any] = field(default_factory=dict)
    map: Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]] = map
    sum: Callable[[Callable[[Any], Any], Sequence[Any]], Any] = sum_here
    owns_input: bool = False

    def rng(self, *stream: str | int) -> "np.random.Generator":
        """Return a random generator that depends on the job's seed and the name `stream`, and on nothing else."""
        return np.random.default_rng([self.seed, int(digest(*stream), 16)])


@dataclass(frozen=True, slots=True)
class Use:
    """Something that a step uses beside its input. `Step.uses` lists them by name, and `context.given` holds them.

    Parameters
    ----------
    source : str, step or dict
        A text names a cohort step of the job. A step object is a helper: it is brought along, reads what the step
        reads, and is not published. A dict selects scans of the same subject, which arrive as a list of `Scan`.
        With any other value nothing is used, unless a direct call passes a result under this name.
    variable : str, optional
        The output of the cohort step that is needed.
    take : callable, optional
        It turns the cohort step's `Result` into the arrays or JSON values that are given. Default: that output.
    if_absent : str, optional
        The error message for when the named step does not exist.

    Notes
    -----
    Under the name `input`, the source is a per-scan step whose outputs the step reads in place of its input.
    """

    source: Any
    variable: str = ""
    take: Callable[[Result], Any] | None = None
    if_absent: str = ""

    def value(self, result: Result) -> Any:
        """Return what the step is given of a cohort step's `result`."""
        return self.take(result) if self.take else result[self.variable]


class Step(BaseModel):
    """The base of all steps. To write one, derive it from `ScanStep` or `CohortStep`.

    A subclass states its `outputs`, and its parameters as pydantic fields. It may also set `kind`, its name in job
    files, which is otherwise the class's name in snake case; `takes`, the `Shape` of its input, which is otherwise a
    series; and `version`, which is part of the key of its results.

    Parameters
    ----------
    input : str, optional
        The step to read, or `step.variable`. Default: the stored series.
    keep : bool, default False
        Store this step's series even though another step reads it.
    sweep : dict, optional
        Values to try, by parameter. Each swept parameter becomes a dimension of the results.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, defer_build=True)

    kind: ClassVar[str]
    version: ClassVar[int] = 1
    takes: ClassVar[Shape] = SERIES
    outputs: ClassVar[dict[str, Output]]

    input: str | None = Field(None, description="The step to read, or `step.variable`. Default: the stored series.")
    keep: bool = Field(False, description="Store this step's series even though another step reads it.")
    sweep: dict[str, tuple[Any, ...]] = Field({}, description="Values to try, by parameter; each is a dimension.")

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        if not cls.is_built_in() and "kind" not in vars(cls):
            cls.kind = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", cls.__name__).lower()
        if not cls.is_built_in() and hasattr(cls, "outputs"):
            check_outputs(cls.__name__, cls.outputs)
        cls.__doc__ = docstring(cls, getattr(cls, "outputs", {}))

    @classmethod
    def is_built_in(cls) -> bool:
        """Return whether the class is one of cyclicdask's own. A subclass that is defined elsewhere is not."""
        return cls.__module__.startswith("cyclicdask.")

    def __init__(self, /, **settings: Any) -> None:
        check_outputs(type(self).__name__, getattr(self, "outputs", None))
        settings = plain(settings)
        if settings.get("kind") == self.kind:
            del settings["kind"]
        sweep = settings.get("sweep")
        if isinstance(sweep, dict):
            self._check_sweep(sweep)
            settings |= {name: values[0] for name, values in sweep.items()}
        for name, declared in type(self).model_fields.items():
            if isinstance(settings.get(name), tuple) and takes_list(declared.annotation):
                settings[name] = list(settings[name])
        try:
            super().__init__(**settings)
        except ValidationError as error:
            raise explain(error, type(self), settings) from None

    @classmethod
    def _check_sweep(cls, sweep: Mapping[str, Any]) -> None:
        parameters = [name for name in cls.model_fields if name not in WIRING]
        for name, values in sweep.items():
            if name not in parameters:
                raise JobError(("sweep", name), f"unknown parameter. {suggestion(name, parameters)}")
            if not isinstance(values, tuple) or not values:
                raise JobError(("sweep", name), f"got {values!r}. Give a list of the values to try.")

    def vary(self, **changes: Any) -> Self:
        """Return this step without its sweep, and with the parameters in `changes` changed."""
        settings = {name: getattr(self, name) for name in self.model_fields_set - {"sweep"}}
        return type(self)(**(settings | changes))

    def variants(self) -> list[Self]:
        """Return this step under each setting of its sweep. The last swept parameter changes fastest."""
        settings = [dict(zip(self.sweep, values, strict=True)) for values in itertools.product(*self.sweep.values())]
        return [self.vary(**setting) for setting in settings] if self.sweep else [self]

    def parameters(self) -> dict[str, Any]:
        """Return the settings that decide the result, as JSON values."""
        try:
            return self.model_dump(mode="json", exclude=set(WIRING))
        except ValueError as error:
            raise JobError((), f"a parameter cannot be recorded. {error}. Use numbers, texts or lists.") from None

    def sources(self) -> tuple[str | None, ...]:
        """Return the steps that `input` names. None stands for the stored series."""
        return (self.input,)

    def declared(self) -> dict[str, Output]:
        """Return the outputs that the step has under these parameters."""
        outputs = {}
        for name, output in self.outputs.items():
            if output.only_with is None or getattr(self, output.only_with):
                dims = tuple(filter(None, [getattr(self, dim[1:-1]) if dim[0] == "{" else dim for dim in output.dims]))
                outputs[name] = replace(output, dims=dims)
        return outputs

    def uses(self) -> dict[str, Use]:
        """Return the other steps and scans that this step uses, by their names in `context.given`."""
        return {}

    def reading(self, variable: Output) -> Self:
        """Return this step as it runs on an input with the declaration `variable`."""
        return self

    def is_random(self) -> bool:
        """Return whether the result depends on the seed."""
        return False

    def plan(self, outline: Outline) -> Self:
        """Return this step with its defaults fixed for the input's `outline`, or raise `JobError` if it cannot run."""
        return self

    def remark(self, outline: Outline) -> str | None:
        """Return what a user should know about a default that `plan` fixes from this `outline`, if anything."""
        return None

    def reshape(self, outline: Outline) -> Outline:
        """Return the outline of this step's results, given the `outline` of its input."""
        return outline

    def _checked(self, result: Result, **sizes: int) -> Result:
        """Pass on a result. If the step is not built in, first check that the result is what the step declares."""
        if not self.is_built_in():
            check_result(result, self.declared(), sizes)
        return result

    def __call__(self, data: Any, *, rate: float | None = None, seed: int = 0, **given: Any) -> "xr.Dataset":
        """Return the step's outputs for `data` in memory. `cyclicdask.call` explains `rate`, `seed` and `given`."""
        return cyclicdask.call(self, data, rate=rate, seed=seed, **given)


class ScanStep(Step):
    """A step that computes a result for each scan, or for each segment once a scan has been cut. See `Step`."""

    version: ClassVar[int] = 2
    reads_scan: ClassVar[bool] = False
    """Whether the step needs `context.scan`, for auxiliary channels or events."""
    splits: ClassVar[bool] = False
    """Whether `compute` hands its work to `context.map`, so that one heavy scan can use every worker."""
    overwrites: ClassVar[bool] = False
    """Whether `compute` writes its series over its input when `context.owns_input`, which spares a long scan's copy."""

    at_breaks: ClassVar[tuple[Callable[[Result], Result], ...]] = (leave_gaps,)
    """What is done first to a series that has breaks. A step that reads `data.breaks` itself sets this to `()`."""

    _blocks: Dependence | None = PrivateAttr(None)

    def compute(self, data: Result, context: Context) -> Result:
        """Return the outputs for one scan's `data`, with the help of the `context`. `ScanError` leaves the scan out."""
        raise StepError(f"{type(self).__name__} has no method compute(self, data, context). Write one.")

    def seconds(self, samples: int, channels: int) -> float:
        """Return the rough time for a scan of so many `samples` and `channels`. It decides the size of batches."""
        return 5e-5 + 2e-9 * samples * channels

    def memory(self, samples: int, channels: int) -> int:
        """Return the bytes that `compute` needs beside its input, for so many `samples` and `channels`."""
        return 16 * samples * channels

    def finding(self, read: Callable[[str], np.ndarray], unit: str) -> str | None:
        """Return a line about all the results for `run` to print. `read` gives an output for each `unit`, as a scan."""
        return tests_passed(read("p"), unit) if "p" in self.declared() else None

    def coordinates(self) -> dict[str, Output]:
        """Return the variables that describe each result, beside its outputs."""
        return EXTENT | BREAKS if "series" in self.outputs else EXTENT

    def on_blocks(self, source: Dependence) -> Self:
        """Return this step as it runs on segments cut by events. `source` is how its input depends on their length."""
        step = self.model_copy()
        step._blocks = source
        return step

    def apply(self, pieces: Sequence[Result], context: Context) -> list[Result]:
        """Return a result for each of the `pieces` of a scan, which share a `context`.

        A segment that fails is left empty, unless they all fail.
        """
        results = []
        failures = []
        for piece in pieces:
            try:
                result = self._compute_piece(piece, context) if piece.values else piece
                results.append(result.within(piece) if piece.origin else result)
            except ScanError as failure:
                results.append(Result({}))
                failures.append(failure)
        if failures and not any(result.values for result in results):
            raise failures[0]
        return results

    def _compute_piece(self, piece: Result, context: Context) -> Result:
        if not self.is_built_in():  # It may write to its input, which other steps read too.
            piece = copy.deepcopy(piece)
        if not len(piece.breaks):
            return _with_extent(self._checked(self.compute(piece, context)), piece)
        prepared = piece
        for prepare in self.at_breaks:
            prepared = prepare(prepared)
        result = self._checked(self.compute(prepared, context))
        same_clock = (result.rate, result.start) == (piece.rate, piece.start)
        if same_clock and len(result.values.get("series", ())) == len(piece["series"]):
            result = result.with_breaks(piece.breaks)
        return _with_extent(result, piece)


def _with_extent(result: Result, source: Result) -> Result:
    """Add the extent of its input to a result, as far as the step did not state its own."""
    if EXTENT.keys() <= result.values.keys():
        return result
    extent = extent_of(source)
    return result.holding({**result.values, **{name: extent[name] for name in EXTENT if name not in result.values}})


class SegmentStep(ScanStep):
    """A step that cuts a scan's series into segments. Its outputs without dimensions label them in later steps."""

    by_events: ClassVar[bool] = True
    """Whether events decide where it cuts, so that its segments may differ in length."""

    def segment_labels(self) -> list[str]:
        """Name the outputs that label the segments."""
        return [name for name, output in self.declared().items() if not output.dims]

    def pieces(self, samples: int, rate: float | None) -> tuple[int, int]:
        """Return roughly how many segments a scan gives, and how long each is. It decides the size of batches."""
        return 10, samples // 10

    def cut(self, data: Result, context: Context) -> list[Result]:
        """Return the segments of one scan."""
        raise NotImplementedError

    def apply(self, pieces: Sequence[Result], context: Context) -> list[Result]:
        segments = self.cut(pieces[0], context)
        if not any("series" in segment.values for segment in segments):
            raise ScanError("too many samples are censored in every one of its segments. Lower min_kept.")
        scaled = {SCALED_DURATION: extent_of(pieces[0])[SCALED_DURATION]}
        return [segment.holding({**segment.values, **scaled}) for segment in segments]


class CohortStep(Step):
    """A step that computes one result from those of all the scans. See `Step`.

    If an output has the dimension `scan`, that runs over the rows of the cohort's table.
    """

    headline: ClassVar[str | None] = None
    """An output without dimensions, which `run` prints in a table."""

    def compute(self, cohort: Cohort, context: Context) -> Result:
        """Return the outputs for the whole `cohort`, with the help of the `context`."""
        raise StepError(f"{type(self).__name__} has no method compute(self, cohort, context). Write one.")

    def apply(self, cohort: Cohort, context: Context) -> Result:
        """Call `compute` with the `cohort` and the `context`, and return its result once that is checked."""
        try:
            return self._checked(self.compute(cohort, context), scan=len(cohort.table))
        except Exception as error:
            if self.is_built_in() or (isinstance(error, CyclicdaskError) and not isinstance(error, StepError)):
                raise
            raise StepError(f"{self.kind} failed: {failure(error, self.compute.__code__.co_filename)}") from error

    def seconds(self, scans: int, values: int) -> float:
        """Return the rough processor time for so many `scans`, of which it reads so many `values` each."""
        return 0.01 + scans * (1e-4 + 2e-8 * values)

    def memory(self, scans: int, values: int) -> int:
        """Return the rough peak memory in bytes for so many `scans`, of which it reads so many `values` each."""
        return min(16 * scans * values, 2**29)

    def columns(self) -> list[str]:
        """Return the columns of the scan table that the result depends on."""
        return ["subject"]

    def channel_columns(self) -> list[str]:
        """Return the columns of the channel table that the result depends on, where the table has them."""
        return []

    def finding(self, result: Result) -> str | None:
        """Return a line about the `result` for `run` to print."""
        return str(result["note"]) if "note" in result.values else None

    def compares(self) -> str | None:
        """Return a swept parameter whose values all arrive as inputs, so that it is no dimension of the result."""
        return None


class ComparingStep(CohortStep):
    """A cohort step that may read several measures. A direct call passes them as a dict, by name."""

    input: str | Annotated[tuple[str, ...], Field(min_length=1)] | None = Field(  # type: ignore[assignment]
        None, description="The step to read, or `step.variable`; or a list of them."
    )

    @property
    def measures(self) -> str | None:
        """The name of the dimension that runs over the inputs, if there are several."""
        return "measure" if len(self.sources()) > 1 else None

    def sources(self) -> tuple[str | None, ...]:
        return tuple(dict.fromkeys(self.input)) if isinstance(self.input, tuple) else (self.input,)

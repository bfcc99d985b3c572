"""A job: named steps, a selection of scans and a seed."""

import os
import re
from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_serializer, field_validator

from cyclicdask.errors import JobError, UsageError, suggestion
from cyclicdask.jobs.catalogue import kinds, step_class
from cyclicdask.jobs.graph import Node
from cyclicdask.jobs.sweeps import expand
from cyclicdask.model.selection import Selection
from cyclicdask.model.step import Step
from cyclicdask.model.validation import explain, plain

STEP_NAME = r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$"
_JOB_NAME = re.compile(r'[^.\x00-\x1f/\\:*?"<>|][^\x00-\x1f/\\:*?"<>|]{0,79}')


def is_job_name(name: str) -> bool:
    """Tell whether a name may be a job's, and so a folder's on any system."""
    return bool(_JOB_NAME.fullmatch(name))


def _step(name: str, entry: Any, plugged: dict[str, type[Step]]) -> Step:
    """Make a step from its table in a job. The table's `kind` is a name, or a step's class."""
    if not re.fullmatch(STEP_NAME, name):
        raise JobError((), "a step's name may hold letters, digits, - and _. Rename it.")
    if isinstance(entry, Step):
        return entry
    if not isinstance(entry, Mapping):
        raise JobError((), f"got {entry!r}. Write a step as a table: [steps.{name}], then its kind.")
    if "kind" not in entry:
        raise JobError("kind", f"is required. {suggestion(name, [*plugged, *kinds()])}")
    settings = dict(entry)
    kind = settings.pop("kind")
    try:
        model = kind if isinstance(kind, type) else step_class(str(kind), plugged)
    except UsageError as error:
        raise JobError("kind", str(error)) from None
    return model(**settings)


def _steps(entries: Any, plugged: dict[str, type[Step]]) -> Any:
    """Make every step of a job, and raise one error for all that are wrong."""
    if not isinstance(entries, Mapping):
        return entries
    steps = {}
    problems = []
    for name, entry in entries.items():
        try:
            steps[name] = _step(str(name), entry, plugged)
        except JobError as error:
            problems += error.under(str(name)).problems
    if problems:
        raise JobError.of(problems)
    return steps


class Job(BaseModel):
    """Named steps to run on a store's scans. It holds what a job file does.

    Parameters
    ----------
    name : str, default "job"
        The name under which the results are published.
    seed : int, default 0
        The seed from which every random stream derives.
    select : dict, optional
        The scans to use. For each scan column it gives a value, a list of values, or comparisons such as `{"le": 0.2}`.
    optional : list of str, optional
        Steps to skip, with the steps that read them, if the cohort does not suit them.
    steps : dict
        The steps by name. Each is a step object, or a dict of its settings with a `kind`, as in a job file.

    Examples
    --------
    >>> cd.Job(name="waves", steps={"clean": cd.Preprocess(), "lead": cd.LeadMatrix(input="clean")})
    """

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)

    name: str = Field("job", description="Results are published under it. Default: the file's stem.")
    seed: int = Field(0, ge=0, description="Every random stream derives from it.")
    select: Selection = Field({}, description="By scan column: a value, a list of values, or comparisons.")
    optional: tuple[str, ...] = Field(
        (), description="Steps to skip, with their readers, if the cohort does not suit them."
    )
    steps: dict[str, Step] = Field(min_length=1, description="Add a table [steps.NAME] for each step.")

    def __init__(self, /, **settings: Any) -> None:
        settings = plain(settings)
        try:
            super().__init__(**settings)
        except ValidationError as error:
            raise explain(error, type(self), settings) from None
        for name in self.optional:
            if name not in self.steps:
                raise JobError("optional", f"there is no step {name!r}. {suggestion(name, self.steps)}")
        self.nodes()

    @classmethod
    def with_plugins(cls, content: Mapping[str, Any], plugged: dict[str, type[Step]]) -> Self:
        """Return the job for a job file's `content`, which may name the kinds in `plugged`."""
        if not plugged or "steps" not in content:
            return cls(**content)
        try:
            steps = _steps(content["steps"], plugged)
        except JobError as error:
            raise error.under("steps") from None
        return cls(**{**content, "steps": steps})

    @field_validator("name")
    @classmethod
    def _usable_as_folder(cls, name: str) -> str:
        if not is_job_name(name):
            raise ValueError('a name has up to 80 characters, no leading dot, and none of /\\:*?"<>|')
        try:
            os.fsencode(name)
        except UnicodeError:
            raise ValueError("this locale cannot spell it as a folder's name. Set PYTHONUTF8=1") from None
        return name

    @field_validator("steps", mode="before")
    @classmethod
    def _build_steps(cls, entries: Any) -> Any:
        return _steps(entries, {})

    @field_serializer("steps")
    def _with_kinds(self, steps: dict[str, Step]) -> dict[str, Any]:
        return {
            name: {"kind": step.kind, **step.model_dump(mode="json", exclude_unset=True)}
            for name, step in steps.items()
        }

    def nodes(self) -> list[Node]:
        """Return one node for each step and setting of its swept parameters, each after all that it reads."""
        return expand(self.steps)

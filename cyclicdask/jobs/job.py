"""A job: named steps, a selection of scans and a seed."""

import re
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_serializer, field_validator

from cyclicdask.errors import JobError, UsageError, suggestion
from cyclicdask.jobs.catalogue import kinds, step_class
from cyclicdask.jobs.graph import Node, expand
from cyclicdask.model.selection import Selection
from cyclicdask.model.step import Step
from cyclicdask.model.validation import explain, plain

STEP_NAME = r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$"
_JOB_NAME = re.compile(r'[^.\x00-\x1f/\\:*?"<>|][^\x00-\x1f/\\:*?"<>|]{0,79}')


def is_job_name(name: str) -> bool:
    return bool(_JOB_NAME.fullmatch(name))


def _step(name: str, entry: Any) -> Step:
    if not re.fullmatch(STEP_NAME, name):
        raise JobError((), "a step's name may hold letters, digits, - and _. Rename it.")
    if isinstance(entry, Step):
        return entry
    if not isinstance(entry, Mapping):
        raise JobError((), f"got {entry!r}. Write a step as a table: [steps.{name}], then its kind.")
    if "kind" not in entry:
        raise JobError("kind", f"is required. {suggestion(name, kinds())}")
    try:
        model = step_class(str(entry["kind"]))
    except UsageError as error:
        raise JobError("kind", str(error)) from None
    return model(**entry)


class Job(BaseModel):
    """Steps may be step objects, or tables of their settings with a `kind`, as in a job file."""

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

    @field_validator("name")
    @classmethod
    def _usable_as_folder(cls, name: str) -> str:
        if not is_job_name(name):
            raise ValueError('a name has up to 80 characters, no leading dot, and none of /\\:*?"<>|')
        return name

    @field_validator("steps", mode="before")
    @classmethod
    def _build_steps(cls, entries: Any) -> Any:
        if not isinstance(entries, Mapping):
            return entries
        steps, problems = {}, []
        for name, entry in entries.items():
            try:
                steps[name] = _step(str(name), entry)
            except JobError as error:
                problems += error.under(str(name)).problems
        if problems:
            raise JobError.of(problems)
        return steps

    @field_serializer("steps")
    def _with_kinds(self, steps: dict[str, Step]) -> dict[str, Any]:
        return {
            name: {"kind": step.kind, **step.model_dump(mode="json", exclude_unset=True)}
            for name, step in steps.items()
        }

    def nodes(self) -> list[Node]:
        """One node for each step and setting of swept parameters, after all that it reads."""
        return expand(self.steps)

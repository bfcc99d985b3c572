"""Manifests: a table with a row for each file, for cohorts that no pattern fits."""

from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from cyclicdask.errors import ReadError
from cyclicdask.model.table import IDENTITY
from cyclicdask.model.validation import explain
from cyclicdask.readers.options import parse_variable
from cyclicdask.readers.source import LONGEST_TR, Options, Orientation, Source
from cyclicdask.readers.tables import read_table, typed


class ManifestRow(BaseModel):
    """One file. Any other column becomes a column of the scan table. Paths are relative to the manifest."""

    model_config = ConfigDict(extra="allow")

    path: str = Field(description="The recording.")
    subject: str | None = Field(None, description="Default: from a BIDS name, else the file's stem.")
    session: str | None = None
    task: str | None = None
    run: str | None = None
    rate: float | None = Field(None, gt=0, allow_inf_nan=False, description="Samples a second.")
    tr: float | None = Field(None, gt=0, le=LONGEST_TR, description="Seconds a sample, in place of `rate`.")
    channels_in: Orientation | None = Field(None, description="Where the channels lie, if they have no names.")
    variable: str | None = Field(None, description="As `--variable`; separate several with spaces.")
    confounds: str | None = Field(None, description="A table of confounds, or six parameters of head motion.")
    events: str | None = Field(None, description="A table with onset, duration and trial_type.")


def read_manifest(path: Path, options: Options) -> list[Source]:
    """Give a source for each row. A row's own settings outrank the `options`."""
    table = read_table(path, ["path"])
    table.require("path", "Add one that names each file.")
    known = {table.find(name): name for name in ManifestRow.model_fields}
    if "subject" not in known.values() or None in known:
        known |= {table.find("subject", "participant_id", "subject_id"): "subject"}
    columns = {
        known.get(name, name): cells if name in known and known[name] not in ("rate", "tr") else typed(cells)
        for name, cells in table.columns.items()
    }
    sources = []
    for i, line in enumerate(table.lines):
        given = {name: cells[i] for name, cells in columns.items() if cells[i] is not None}
        try:
            row = ManifestRow(**given)  # type: ignore[arg-type]
        except ValidationError as error:
            raise ReadError(f"line {line}: {explain(error, ManifestRow, given)}") from None
        if row.rate and row.tr and abs(row.rate * row.tr - 1) > 1e-3:
            raise ReadError(f"line {line} has a rate of {row.rate:g} Hz and a TR of {row.tr:g} s. Keep one.")
        own = replace(
            options,
            rate=row.rate or (row.tr and 1 / row.tr) or options.rate,
            channels_in=row.channels_in or options.channels_in,
            variables=tuple(map(parse_variable, (row.variable or "").split())) or options.variables,
        )
        files = {
            name: (path.parent / Path(str(given[name]).replace("\\", "/")).expanduser()).absolute()
            for name in ("path", "confounds", "events")
            if name in given
        }
        identity = {name: given[name] for name in IDENTITY if name in given}
        sources.append(
            Source(
                files.pop("path"),
                own,
                identity,
                dict(row.model_extra or {}),
                {name: [file] for name, file in files.items()},
            )
        )
    return sources

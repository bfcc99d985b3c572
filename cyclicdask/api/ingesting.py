"""Putting scans into a store."""

import contextlib
import dataclasses
import inspect
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from cyclicdask.api.messages import announce_wait, log_notes
from cyclicdask.engine.choosing import check_choice, executor_for
from cyclicdask.engine.ingest import Ingest, IngestSummary
from cyclicdask.engine.table_changes import TableChanges, as_columns
from cyclicdask.engine.tasks import Progress, silent
from cyclicdask.errors import ReadError, UsageError, suggestion
from cyclicdask.readers import mne_objects
from cyclicdask.readers.channel_table import built_in, read_channel_table
from cyclicdask.readers.discovery import Found, NoRecordingsError, discover
from cyclicdask.readers.formats import is_manifest, lookup_table
from cyclicdask.readers.motion import CONVENTIONS
from cyclicdask.readers.options import (
    Rates,
    give_rates,
    parse_pairs,
    parse_rates,
    parse_roles,
    parse_variable,
    positive,
)
from cyclicdask.readers.participants import read_participants
from cyclicdask.readers.source import Options, Orientation, Source
from cyclicdask.store.records import Table
from cyclicdask.store.store import Location, Store


def _absolute(path: Location) -> Path:
    return Path(os.path.abspath(Path(path).expanduser()))  # noqa: PTH100 (a link keeps its own name)


@contextlib.contextmanager
def _argument(path: Location) -> Iterator[Path]:
    """Give the path of a table that an option names. If the table is not sound, nothing is changed."""
    try:
        yield _absolute(path)
    except ReadError as error:
        raise UsageError(f"{path}: {error}") from None


def _atlas(atlas: Location | None, entities: dict[str, str]) -> str | None:
    """Give the file with which to read images. The name of a BIDS atlas goes into `entities` instead."""
    if atlas is None or Path(atlas).expanduser().is_file():
        return atlas and str(Path(atlas).expanduser().absolute())  # type: ignore[return-value]
    if str(atlas) in built_in():
        raise UsageError(
            f"{atlas} only names channels, with --channel-table. It is no atlas: published coordinates have slips, "
            f"which its column `caution` marks. To extract spheres, correct a copy of {built_in()[str(atlas)]}."
        )
    if not str(atlas).replace("-", "").isalnum():
        raise UsageError(f"the atlas {atlas} does not exist. Check the path.")
    entities["atlas"] = str(atlas)
    return None


def _choice(value: Any, name: str, choices: Sequence[str]) -> Any:
    if value is not None and value not in choices:
        raise UsageError(f"{name} is {value!r}. {suggestion(str(value), choices)}")
    return value


def ingest(
    store: Location,
    source: Any = (),
    *more: Location,
    pattern: str | None = None,
    manifest: Location | None = None,
    tr: Rates = None,
    rate: Rates = None,
    trust_rate: bool = False,
    start_time: float | None = None,
    channels_in: Orientation | None = None,
    scans_in: Literal["first", "last"] | None = None,
    variable: str | Sequence[str] = (),
    role: Mapping[str, str] | Sequence[str] | str = (),
    atlas: Location | None = None,
    radius: float | None = None,
    entity: Mapping[str, str] | Sequence[str] | str = (),
    motion_format: Literal["spm", "fsl", "afni", "hcp"] | None = None,
    channel_table: Location | None = None,
    participants: Location | None = None,
    participant_column: str = "participant_id",
    withdraw: Location | Sequence[Location] = (),
    replace: bool = False,
    mix_channels: bool = False,
    dry_run: bool = False,
    client: Any = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> IngestSummary:
    """Add new recordings to a store, which is made if need be, and replace changed ones.

    A file that cannot be read is left out and named in the summary, and the others are stored.

    Parameters
    ----------
    store
        A folder, or an `s3://` URL.
    source, *more
        Files and folders. Or one xarray object `(scan, time, channel)`. Or MNE-Python's `Raw` or `Epochs`: one, a
        list, or a dict by subject.
    pattern
        A template for paths below each folder, such as `"{subject}/visit_{session}.csv"`.
    manifest
        A table with a row for each file.
    tr, rate
        Seconds a sample, or samples a second. A dict gives one for each value of a pattern's field.
    trust_rate
        Let `tr` or `rate` overrule headers and sidecars, and make each gap in a time column a break.
    start_time
        When each scan's first sample was taken, in seconds on the clock of its table of events.
    channels_in
        Whether channels without names lie in `"rows"` or `"columns"`.
    scans_in
        Whether the `"first"` or the `"last"` axis of a 3-D array runs over scans.
    variable
        The arrays to read, each as `NAME`, `NAME:ROLE` or `NAME:ROLE:HZ`.
    role
        Roles by channel name, in which `*` is a wildcard: `signal`, `force`, `confound` or `other`.
    atlas
        A label image or a table of spheres with which to read images, or the name of the BIDS atlas to take.
    radius
        The radius of spheres, in millimetres.
    entity
        Take only the BIDS files with these entities, such as `{"desc": "denoised"}`.
    motion_format
        The program that wrote motion parameters without a header, if the files' names do not tell.
    channel_table
        A table of channels' names, roles, networks and positions, or the name of a built-in one. It also renames
        the channels of scans that are already stored.
    participants
        A participants table.
    participant_column
        Its column of identifiers.
    withdraw
        Participants tables, or the channel table, that are no longer to count.
    replace
        Read every file again, and let it replace a scan that came from another file.
    mix_channels
        Accept scans that share few channel names with the others.
    dry_run
        Change nothing, and say how each file would be read.
    client, workers, scheduler
        Where to read: on a `distributed.Client`, on so many local processes, or on a scheduler. Default: on threads.
    progress
        A function that is called with a stage's name, the files done and their total.

    Returns
    -------
    IngestSummary
        Counts of the scans that were added, replaced and unchanged, and the files that were left out.
    """
    if start_time is not None and not math.isfinite(start_time):
        raise UsageError(f"the start time is {start_time}. Give seconds.")
    opened = Store.open(store, may_be_new=True)
    with contextlib.nullcontext() if dry_run else opened.writing(announce_wait):
        _, cohort = opened.cohort()
        tables = _named_tables(participants, participant_column, channel_table, withdraw)
        tables.check(cohort)
        entities = {
            "atlas" if key == "seg" else key: value for key, value in parse_pairs(entity, "=", "desc=denoised").items()
        }
        rates = parse_rates(tr, rate)
        options = Options(
            rate=rates.get(None),
            trust_rate=trust_rate,
            channels_in=_choice(channels_in, "channels_in", ["rows", "columns"]),
            scans_in=_choice(scans_in, "scans_in", ["first", "last"]),
            variables=tuple(map(parse_variable, [variable] if isinstance(variable, str) else variable)),
            roles=parse_roles(role),
            atlas=_atlas(atlas, entities),
            radius=positive(radius, "the radius"),
            channel_table=as_columns(tables.channels_after(cohort.channels)),
            start_time=None if start_time is None else float(start_time),
            motion_format=_choice(motion_format, "motion_format", list(CONVENTIONS)),
        )
        job = Ingest(opened, cohort, tables, replace, mix_channels, dry_run)
        if hasattr(source, "coords") or mne_objects.mne_objects(source):
            check_choice(client, workers, scheduler)
            if more or manifest or pattern:
                raise UsageError("data in memory come alone. Ingest files, a manifest or a pattern in another call.")
            give_rates([], rates)
            _read_memory(job, source, Source(Path(), options))
        else:
            named = filter(None, [participants, channel_table, *tables.withdrawn])
            skipped = {Path(opened.folder.url()), *map(_absolute, named)}
            found = _find(_paths(source, more), manifest, pattern, options, entities, skipped)
            _take_found(job, found, "participant_id" if participants else participant_column)
            give_rates(found.sources, rates)
            if not (found.sources or found.ambiguous or (cohort.scans and job.tables != TableChanges())):
                raise UsageError("there is nothing to ingest. Name files, folders or a manifest.")
            with executor_for(opened.folder, client, workers, scheduler, progress) as executor:
                job.read_files(found.sources, executor)
        summary = job.commit()
    log_notes(summary.left_out, summary.notes)
    return summary


def _named_tables(
    participants: Location | None, column: str, channel_table: Location | None, withdraw: Location | Sequence[Location]
) -> TableChanges:
    """Read the tables that options name."""
    people = []
    channels = None
    if participants is not None:
        with _argument(participants) as path:
            people.append(Table(source=str(path), **read_participants(path, column)))
    if channel_table is not None:
        with _argument(channel_table) as path:
            columns = read_channel_table(Path(channel_table))
            channels = Table(source=path.name, keys=list(map(str, columns.pop("name"))), columns=columns)
    withdrawn = [withdraw] if isinstance(withdraw, str | os.PathLike) else withdraw
    return TableChanges(tuple(people), channels, tuple(map(Path, withdrawn)))


def _read_memory(job: Ingest, data: Any, source: Source) -> None:
    if hasattr(data, "coords"):
        from cyclicdask.readers.labelled import recordings

        job.read_memory(source, recordings(data, source), labelled=bool({"subject", "scan"} & set(data.coords)))
    else:
        job.read_memory(source, mne_objects.recordings(data, source), labelled=isinstance(data, dict))


def check_ingest(store: Location, arguments: Mapping[str, Any]) -> None:
    """Raise `UsageError` if a later ingest with these arguments could not start. Its sources may still be empty."""
    known = [
        name
        for name in inspect.signature(ingest).parameters
        if name not in ("store", "more", "dry_run", "client", "progress")
    ]
    for name in arguments:
        if name not in known:
            raise UsageError(f"ingest has no option {name!r}. {suggestion(name, known)}")
    with contextlib.suppress(NoRecordingsError):
        ingest(store, dry_run=True, **arguments)


def _paths(source: Any, more: Sequence[Location]) -> list[Path]:
    given = [*([source] if isinstance(source, str | os.PathLike) or hasattr(source, "shape") else source), *more]
    for path in given:
        if not isinstance(path, str | os.PathLike):
            raise UsageError(
                f"cannot ingest a {type(path).__name__}. Pass paths, MNE's Raw or Epochs, or an xarray.DataArray with "
                "the dimensions (scan, time, channel)."
            )
    return list(map(Path, given))


def _find(
    paths: list[Path],
    manifest: Location | None,
    pattern: str | None,
    options: Options,
    entities: Mapping[str, str],
    skipped: set[Path],
) -> Found:
    """Find the sources among the paths, and in any manifest."""
    manifests = [path for path in paths[:10] if is_manifest(path)]
    listed = []
    for given in [*manifests, *filter(None, [manifest])]:
        from cyclicdask.readers.manifest import read_manifest

        with _argument(given) as path:
            listed += read_manifest(path, options)
            skipped.add(path)
    if options.atlas:
        skipped |= {Path(options.atlas), lookup_table(Path(options.atlas))}
    return discover([path for path in paths if path not in manifests], listed, pattern, options, entities, skipped)


def _take_found(job: Ingest, found: Found, participant_column: str) -> None:
    """Give an ingest the participants tables that lie beside its sources, and what was said of the other files."""
    job.new.notes |= found.notes
    job.new.failures |= found.ambiguous
    job.new.ambiguous |= found.ambiguous.keys()
    tables = []
    for path in found.participants:
        try:
            tables.append(Table(source=str(path), found=True, **read_participants(path, participant_column)))
        except ReadError as error:
            job.new.failures[str(path)] = str(error)
    job.tables = dataclasses.replace(job.tables, participants=(*tables, *job.tables.participants))

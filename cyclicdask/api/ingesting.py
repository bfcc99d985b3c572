"""Putting scans into a store."""

import contextlib
import inspect
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from cyclicdask.api.messages import announce_wait, log_notes
from cyclicdask.engine.batching import Progress, silent
from cyclicdask.engine.choosing import check_choice, executor_for
from cyclicdask.engine.ingest import IngestSummary, Request, ingest_files, ingest_recordings
from cyclicdask.engine.read_task import Harvest
from cyclicdask.errors import ReadError, UsageError, suggestion
from cyclicdask.readers.channel_table import built_in, read_channel_table
from cyclicdask.readers.discovery import NoRecordingsError, discover
from cyclicdask.readers.formats import is_manifest, lookup_table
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


@contextlib.contextmanager
def _argument(path: Location) -> Iterator[Path]:
    """A table that an option names must be sound, or nothing is changed."""
    try:
        yield Path(os.path.abspath(Path(path).expanduser()))  # noqa: PTH100 (a link keeps its own name)
    except ReadError as error:
        raise UsageError(f"{path}: {error}") from None


def _atlas(atlas: Location | None, entities: dict[str, str]) -> str | None:
    """A file with which to read images; or else the name of a BIDS atlas, which goes into `entities`."""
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
    channels_in: Orientation | None = None,
    scans_in: Literal["first", "last"] | None = None,
    variable: str | Sequence[str] = (),
    role: Mapping[str, str] | Sequence[str] | str = (),
    atlas: Location | None = None,
    radius: float | None = None,
    entity: Mapping[str, str] | Sequence[str] | str = (),
    channel_table: Location | None = None,
    participants: Location | None = None,
    participant_column: str = "participant_id",
    replace: bool = False,
    mix_channels: bool = False,
    dry_run: bool = False,
    client: Any = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> IngestSummary:
    """Add new recordings to a store, which is made if need be, and replace changed ones.

    `source` is a file, a folder, a list of them, or an xarray object `(scan, time, channel)`. The options are
    those of `cyclicdask ingest`. A file that cannot be read is left out, and named in the summary.
    """
    opened = Store.open(store, may_be_new=True)
    with contextlib.nullcontext() if dry_run else opened.writing(announce_wait):
        _, cohort = opened.cohort()
        skipped, tables, channels = {Path(opened.folder.url())}, [], None
        if participants is not None:
            with _argument(participants) as path:
                tables.append(Table(source=str(path), **read_participants(path, participant_column)))
                skipped.add(path)
        if channel_table is not None:
            with _argument(channel_table) as path:
                columns = read_channel_table(Path(channel_table))
                channels = Table(source=path.name, keys=list(map(str, columns.pop("name"))), columns=columns)
                skipped.add(path)
        described = channels or cohort.channels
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
            channel_table={"name": list(described.keys), **described.columns} if described else None,
        )
        request = Request([], tables, channels, replace, mix_channels, dry_run, Harvest())
        if hasattr(source, "coords"):
            check_choice(client, workers, scheduler)
            if more or manifest or pattern:
                raise UsageError("an xarray object comes alone. Ingest files, a manifest or a pattern in another call.")
            give_rates([], rates)
            from cyclicdask.readers.labelled import recordings

            request.sources = [Source(Path(), options)]
            labelled = bool({"subject", "scan"} & set(source.coords))
            summary = ingest_recordings(opened, cohort, request, recordings(source, request.sources[0]), labelled)
        else:
            _find(request, _paths(source, more), manifest, pattern, options, entities, skipped, participant_column)
            give_rates(request.sources, rates)
            if not request.sources and not (cohort.scans and (tables or channels)):
                raise UsageError("there is nothing to ingest. Name files, folders or a manifest.")
            with executor_for(opened.folder, client, workers, scheduler) as executor:
                summary = ingest_files(opened, cohort, request, executor, progress)
    log_notes(summary.left_out, summary.notes)
    return summary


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
                f"cannot ingest a {type(path).__name__}. Pass paths, or an xarray.DataArray with the dimensions "
                "(scan, time, channel)."
            )
    return list(map(Path, given))


def _find(
    request: Request, paths: list[Path], manifest: Location | None, pattern: str | None, options: Options,
    entities: Mapping[str, str], skipped: set[Path], participant_column: str,
) -> None:  # fmt: skip
    """Fill the request with sources, and with the participants tables that lie beside them."""
    manifests, listed = [path for path in paths[:10] if is_manifest(path)], []
    for given in [*manifests, *filter(None, [manifest])]:
        from cyclicdask.readers.manifest import read_manifest

        with _argument(given) as path:
            listed += read_manifest(path, options)
            skipped.add(path)
    if options.atlas:
        skipped |= {Path(options.atlas), lookup_table(Path(options.atlas))}
    found = discover([path for path in paths if path not in manifests], listed, pattern, options, entities, skipped)
    request.sources, request.harvest.notes, tables = found.sources, found.notes, []
    for path in found.participants:
        try:
            tables.append(
                Table(
                    source=str(path),
                    **read_participants(path, "participant_id" if request.participants else participant_column),
                )
            )
        except ReadError as error:
            request.harvest.failures[str(path)] = str(error)
    request.participants = [*tables, *request.participants]

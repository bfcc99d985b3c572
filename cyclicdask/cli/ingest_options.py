"""The options that say how files are read, which `ingest` and `schedule add` share."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any, Literal

from typer import Option


def _options(
    pattern: Annotated[
        str | None, Option(metavar="P", help="A path below each folder, such as '{subject}/visit_{session}.csv'.")
    ] = None,
    manifest: Annotated[
        str | None, Option(metavar="FILE", help="A table of files: path, subject, session, rate and so on.")
    ] = None,
    tr: Annotated[
        list[str] | None,
        Option(metavar="S", help="Seconds a sample; or NYU=2, repeated, for files with that pattern field."),
    ] = None,
    rate: Annotated[list[str] | None, Option(metavar="HZ", help="Samples a second, in the same forms.")] = None,
    trust_rate: Annotated[
        bool, Option("--trust-rate", help="Let --tr or --rate overrule headers, sidecars and time stamps.")
    ] = False,
    start_time: Annotated[
        float | None, Option(metavar="S", help="When the first sample was taken, on the clock of the events.")
    ] = None,
    channels_in: Annotated[Literal["rows", "columns"] | None, Option(help="Where unnamed channels lie.")] = None,
    scans_in: Annotated[Literal["first", "last"] | None, Option(help="The axis of scans in a 3-D array.")] = None,
    variable: Annotated[list[str] | None, Option(metavar="NAME[:ROLE[:HZ]]", help="An array to read. Repeats.")] = None,
    role: Annotated[
        list[str] | None,
        Option(metavar="CHANNEL:ROLE", help="signal, force, confound or other; * is a wildcard. Repeats."),
    ] = None,
    atlas: Annotated[
        str | None, Option(metavar="FILE|NAME", help="Labels or spheres for images; or which BIDS atlas to take.")
    ] = None,
    radius: Annotated[float | None, Option(metavar="MM", help="The radius of spheres.")] = None,
    entity: Annotated[
        list[str] | None, Option(metavar="KEY=VALUE", help="Take only BIDS files with this entity. Repeats.")
    ] = None,
    motion_format: Annotated[
        Literal["spm", "fsl", "afni", "hcp"] | None, Option(help="Which program wrote unnamed motion parameters.")
    ] = None,
    channel_table: Annotated[
        str | None, Option(metavar="FILE|NAME", help="Channel names, roles, networks and positions.")
    ] = None,
    participants: Annotated[
        str | None, Option(metavar="FILE", help="A participants table: .tsv, .csv or .xlsx.")
    ] = None,
    participant_column: Annotated[str, Option(metavar="COL", help="Its column of identifiers.")] = "participant_id",
    replace: Annotated[
        bool, Option("--replace", help="Read every file again, and let it replace a scan from another file.")
    ] = False,
    mix_channels: Annotated[bool, Option("--mix-channels", help="Accept scans that share few channel names.")] = False,
) -> None:
    """Only its signature is used."""


def with_ingest_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options to a command, which gets those that were given in its `**options`."""
    shared = inspect.signature(_options).parameters
    own = [parameter for parameter in inspect.signature(command).parameters.values() if parameter.name != "options"]

    @functools.wraps(command)
    def extended(**given: Any) -> None:
        command(**{name: value for name, value in given.items() if name not in shared or value != shared[name].default})

    extended.__signature__ = inspect.Signature([*own, *shared.values()])  # type: ignore[attr-defined]
    extended.__annotations__ = _options.__annotations__ | command.__annotations__
    return extended

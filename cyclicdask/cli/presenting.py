"""Commands that write results out."""

from pathlib import Path
from typing import Annotated

from typer import Option

import cyclicdask as cd
from cyclicdask.cli.terminal import NameArgument, StoreArgument, Version, say
from cyclicdask.errors import count


def report(
    store: StoreArgument,
    name: NameArgument,
    output: Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="Default: NAME.html.")] = None,
    version: Version = None,
) -> None:
    """Write one HTML file with a job's figures, tables and methods. It works offline."""
    print(cd.report(store, name, output or f"{name}.html", version=version))


def export(
    store: StoreArgument,
    name: NameArgument,
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder to write into.")],
    format: Annotated[
        list[str] | None, Option(metavar="F", help="tsv (the default), netcdf, mat, bids, svg, pdf or png. Repeats.")
    ] = None,
    step: Annotated[list[str] | None, Option(metavar="NAME", help="Only this step. Repeats.")] = None,
    version: Version = None,
) -> None:
    """Write a job's results as tables, arrays or figures."""
    files = cd.export(store, name, output, format=format or "tsv", steps=step or (), version=version)
    say(f"Wrote {count(len(files), 'file')} in {output}.")

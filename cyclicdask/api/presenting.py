"""Reports and exports."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from cyclicdask.errors import UsageError, suggestion
from cyclicdask.reporting import bids, matlab, tsv
from cyclicdask.reporting.files import written
from cyclicdask.reporting.publication import Publication
from cyclicdask.store.store import Location, Store

FORMATS = ("tsv", "netcdf", "mat", "bids", "svg", "pdf", "png")


def _publication(store: Location, name: str, version: int | None) -> Publication:
    opened = Store.open(store)
    return Publication(opened, name, *opened.results(name, version))


def report(store: Location, name: str, output: str | os.PathLike[str], *, version: int | None = None) -> Path:
    """Write a job's figures, tables and methods as one HTML file that works offline.

    Parameters
    ----------
    store : path or URL
        The store's folder, or its `s3://` URL.
    name : str
        The job's name.
    output : path
        The file to write, whose name ends in `.html`.
    version : int, optional
        The version of the results. Default: the newest.

    Returns
    -------
    pathlib.Path
        The file that was written.
    """
    from cyclicdask.reporting.page import page

    path = Path(output).expanduser()
    if path.is_dir() or path.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"a report is one HTML file, but {output} is not. Name a file such as report.html.")
    return written(path, page(_publication(store, name, version)))


def _chosen(given: str | Sequence[str], known: Sequence[str], what: str) -> list[str]:
    names = [given] if isinstance(given, str) else list(dict.fromkeys(given))
    for name in names:
        if name not in known:
            raise UsageError(f"there is no {what} {name!r}. {suggestion(name, known)}")
    return names


def _figures(publication: Publication, step: str, formats: list[str], folder: Path) -> Iterator[Path]:
    from cyclicdask.plot.gallery import render
    from cyclicdask.reporting.figures import step_panels

    for panel in step_panels(publication, step):
        for format in formats:
            yield written(folder / f"{panel.name}.{format}", render(panel, format, dpi=300))  # type: ignore[arg-type]


def export(
    store: Location,
    name: str,
    output: str | os.PathLike[str],
    *,
    format: str | Sequence[str] = "tsv",
    steps: str | Sequence[str] = (),
    version: int | None = None,
) -> list[Path]:
    """Write a job's results into a folder. Files of the same names are replaced.

    Parameters
    ----------
    store : path or URL
        The store's folder, or its `s3://` URL.
    name : str
        The job's name.
    output : path
        The folder to write into.
    format : str or list of str, default "tsv"
        One or more of `tsv`, `netcdf`, `mat`, `bids`, `svg`, `pdf` and `png`.
    steps : str or list of str, optional
        The steps to write. Default: all.
    version : int, optional
        The version of the results. Default: the newest.

    Returns
    -------
    list of pathlib.Path
        The files that were written.
    """
    formats, folder = _chosen(format, FORMATS, "format"), Path(output).expanduser()
    publication = _publication(store, name, version)
    known = list(publication.record.steps)
    results = {step: publication.results[step] for step in _chosen(steps or known, known, "step")}
    if folder.is_file():
        raise UsageError(f"{folder} is a file. Name a folder to export into.")
    if "bids" in formats and not bids.matrices(results):
        raise UsageError("bids holds each scan's pair matrices, and these results have none. Export tsv or netcdf.")
    for step, result in results.items() if "mat" in formats else ():
        matlab.check(step, result)
    files = [tsv.write_scans(publication.scans, folder / "scans.tsv")] if "tsv" in formats else []
    for step, result in results.items():
        if "tsv" in formats:
            files += tsv.write_step(result, folder / step)
        if "netcdf" in formats:
            from cyclicdask.reporting import netcdf

            files.append(netcdf.write_step(result, folder / f"{step}.nc"))
        if "mat" in formats:
            files.append(matlab.write_step(result, folder / f"{step}.mat"))
        if pictures := [format for format in formats if format in ("svg", "pdf", "png")]:
            files += _figures(publication, step, pictures, folder / step)
    if "bids" in formats:
        files += bids.write(bids.matrices(results), publication.scans, folder)
    return files

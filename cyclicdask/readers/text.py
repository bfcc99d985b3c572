"""Reading a time series from delimited text, with its channels in columns or in rows."""

import functools
import re
from collections.abc import Iterator

import numpy as np

from cyclicdask.errors import ReadError, listing
from cyclicdask.labels.timing import time_unit
from cyclicdask.readers.plain_text import read_text
from cyclicdask.readers.source import AmbiguityError, Orientation, Recording, Source
from cyclicdask.readers.text_columns import CHANNEL_HEADING, INDEX_HEADING, make_recording
from cyclicdask.readers.text_grid import TextGrid, read_grid
from cyclicdask.readers.text_header import Header
from cyclicdask.readers.text_lines import split_cells


@functools.lru_cache(maxsize=32)
def _are_numbered(*labels: str) -> bool:
    """Tell whether labels count up, as `t0 t1 t2` and `V1 V2 V3` do. Those could be samples as well as channels."""
    matches = [re.fullmatch(r"(\D*)([0-9]{1,9})", label) for label in labels]
    return all(matches) and len({(match[1], int(match[2]) - i) for i, match in enumerate(matches) if match}) == 1


def _are_labels(cells: list[str], samples: np.ndarray, expected: bool) -> bool:
    """Tell whether cells along an edge of the table are numbers that label the `samples` beside them.

    Labels are distinct whole numbers. They stand out by counting up, or by being whole where the samples are not.
    If labels are `expected` there, it is enough that they rise.
    """
    if len(cells) < 2 or not all(re.fullmatch(r"[0-9]+", cell) for cell in cells) or len(set(cells)) < len(cells):
        return False
    steps = np.diff([float(cell) for cell in cells])
    if len(cells) > 2 and cells[0] in ("0", "1") and (steps == 1).all():
        return True
    fractions = np.floor(samples) < samples
    if (steps > 0).all():
        return expected or bool(fractions.any())
    return len(cells) > 4 and 2 * fractions.sum() > np.isfinite(samples).sum()


def _heads_labels(corner: str) -> bool:
    """Tell whether a table's first cell stands above labels, because it is empty or is a word such as `region`."""
    return not corner or bool(CHANNEL_HEADING.fullmatch(corner))


def _take_numeric_header(grid: TextGrid, expected: bool) -> bool:
    """Make the first row the header if it holds labels such as `0 1 2`. Return whether it did."""
    if grid.header.names or len(grid.rows) < 2:
        return False
    cells = split_cells(grid.rows[0])
    has_corner = bool(np.isnan(grid.values[0, 0]))
    labels = [cell for cell in cells[has_corner:] if cell]
    counts_up = len(labels) > 2 and labels[0] in ("0", "1") and _are_numbered(*labels)
    if grid.has_named_rows() and not (counts_up or _heads_labels(cells[0])):
        return False  # a channel whose samples happen to be whole
    if not _are_labels(labels, grid.values[1:20], expected):
        return False
    grid.header.names = cells
    grid.keep_rows(np.arange(len(grid.rows)) > 0)
    return True


def _named_side(corner: str, top: list[str], side: list[str]) -> Orientation | None:
    """Decide where the channels are from the names along the top and the left side. Either list may be empty."""
    if top and top == side:
        raise ReadError("it is a matrix of channel pairs, not a time series. Leave it out with --pattern.")
    if not top:
        return "rows" if side else None
    if not side:
        return "columns"
    if 2 * len(set(side)) <= len(side) and not _are_numbered(*top):
        return "columns"  # words that mostly repeat label the samples
    if CHANNEL_HEADING.fullmatch(corner) or (_are_numbered(*top) and not _are_numbered(*side)):
        return "rows"
    heads_samples = time_unit(corner) or (corner and INDEX_HEADING.fullmatch(corner))
    side_names_no_channels = corner or _are_numbered(*side) or len(set(side)) < len(side)
    return "columns" if heads_samples or (side_names_no_channels and not _are_numbered(*top)) else None


def _orientation(source: Source, grid: TextGrid, numeric_header: bool) -> Orientation:
    """Decide whether the channels are in rows or in columns, by their names, the option or the file's format."""
    given = source.options.channels_in
    side = [name for name in grid.cells(0) if name] if grid.has_named_rows() else []
    header = [] if grid.header.is_comment and (side or given == "rows") else grid.header.names
    corner = header[0] if header else ""
    top = [] if numeric_header else [cell for cell in header[bool(side) :] if cell]
    named = _named_side(corner, top, side)
    names = top if named == "columns" else side
    if named and given and named != given and not _are_numbered(*names):
        raise AmbiguityError(
            f"its {named} are named ({listing(names, 3)}), but --channels-in says {given}. Leave that out."
        )
    if chosen := given or named:
        return chosen
    if numeric_header and CHANNEL_HEADING.fullmatch(corner):
        return "rows"
    if numeric_header and time_unit(corner):
        return "columns"
    name = source.path.name.lower().removesuffix(".gz")
    if numeric_header and not corner:  # pandas writes a frame like this, whichever way round it is
        cause = "both its rows and its columns are numbered"
    elif name.endswith(".1d") or name.startswith("roisignals") or source.entities.get("suffix") == "timeseries":
        return "columns"
    else:
        cause = "both its rows and its columns are named" if top else "its channels have no names"
    raise AmbiguityError(f"{cause}, so either could be time. Pass --channels-in rows or --channels-in columns.")


def _row_labels(grid: TextGrid) -> list[str]:
    """Return the whole numbers that open the rows, if they are labels in an atlas and not the first samples."""
    first = grid.values[:, 0]
    if not (np.isfinite(first).all() and (np.floor(first) == first).all()):
        return []
    counts_up = len(first) > 2 and bool((np.diff(first) == 1).all())
    # Labels that count up, or are many, are no accident even if they are written as decimals.
    labels = [f"{label:.0f}" for label in first] if counts_up or len(first) > 4 else grid.cells(0)
    is_headed = any(map(_heads_labels, grid.header.names[:1]))
    return labels if _are_labels(labels, grid.values[:, 1:20], counts_up or is_headed) else []


def _recording_of_rows(grid: TextGrid) -> Recording:
    """Take each row as a series. The first column may hold their names, or their labels in an atlas."""
    has_names = grid.has_named_rows()
    grid.refuse_words([0] if has_names else [])
    if has_names:
        grid.keep_rows(~grid.empty_rows())
    names = grid.cells(0) if has_names else _row_labels(grid)
    values = grid.values[:, bool(names) :].T
    turned = TextGrid(Header(names, rate=grid.header.rate), values, np.zeros(values.shape, bool), [], [])
    recording = make_recording(turned)
    if names and not has_names:
        recording.notes.append("the whole numbers that open the rows name the channels, and are not samples")
    return recording


def read(source: Source) -> Iterator[Recording]:
    """Read the one scan that a text file holds."""
    grid = read_grid(read_text(source.path, source.memory // 8))
    numeric_header = _take_numeric_header(grid, source.entities.get("suffix") == "timeseries")
    if _orientation(source, grid, numeric_header) == "rows":
        source.check_size(*grid.values.shape[::-1])
        yield _recording_of_rows(grid)
        return
    last = grid.rows[-1].partition("\t")[0].strip()
    if re.fullmatch(r"(grand )?(total|sum|mean|average)s?:?", last, re.IGNORECASE):
        raise ReadError(f"line {grid.lines[-1] + 1}, cell 1, holds {last!r}, so that line is no sample. Remove it.")
    source.check_size(*grid.values.shape)
    yield make_recording(grid)

"""Time series in delimited text: which way round they lie, and which lines are not channels."""

import functools
import itertools
import re
from collections.abc import Iterator

import numpy as np

from cyclicdask.errors import ReadError, listing
from cyclicdask.labels.timing import rate_of_times
from cyclicdask.model.scan import Block, numbered
from cyclicdask.readers.cells import EMPTY, NUMBER, TEXT
from cyclicdask.readers.plain_text import read_utf8
from cyclicdask.readers.source import AmbiguityError, Orientation, Recording, Source
from cyclicdask.readers.text_grid import TextGrid, read_grid

_TIME = re.compile(
    r"(?:t|times?|time[ _]?stamps?|time[ _]?points?|zeit|temps|tiempo|tempo|onset|(?=sec|ms|milli))"
    r"[ _.]*(?:in[ _])?[\[(]?(?P<unit>s|secs?|seconds?|ms|msec|milliseconds?|min|minutes?)?[\])]?",
    re.IGNORECASE,
)
_INDEX = re.compile(
    r"|unnamed: ?0(\.\d)?|x|#|no\.?|nr\.?|n|id|idx|index|row|samples?|frames?|vol|volumes?|tr|scan", re.IGNORECASE
)
_CHANNEL = re.compile(
    r"(channel|region|roi|parcel|electrode|muscle|name|label)s?([ _]?(name|label|id))?", re.IGNORECASE
)


@functools.lru_cache(maxsize=32)
def _is_counter(*labels: str) -> bool:
    """Such as `t0 t1 t2` or `V1 V2 V3`, which could number samples as well as channels."""
    found = [re.fullmatch(r"(\D*)([0-9]{1,9})", label) for label in labels]
    return all(found) and len({(match[1], int(match[2]) - i) for i, match in enumerate(found) if match}) == 1


def _take_numeric_header(grid: TextGrid, named_rows: bool, has_header: bool) -> bool:
    """Treat a first line such as `0 1 2` as the header that it is."""
    if grid.header or len(grid.values) < 2:
        return False
    cells = grid.first_row + [""] * (grid.values.shape[1] - len(grid.first_row))
    corner = grid.kinds[0, 0] != NUMBER
    labels = [cell for cell in cells[int(corner) :] if cell]
    if len(labels) < 2 or not all(re.fullmatch("[0-9]+", label) for label in labels):
        return False
    steps, below = np.diff([float(label) for label in labels]), grid.values[1:20]
    counts = (steps == 1).all() and labels[0] in "01" and len(labels) > 2
    if (
        (named_rows and cells[0] and not counts)
        or not (steps > 0).all()
        or not (counts or has_header or (below % 1 > 0).any())
    ):
        return False
    grid.header, grid.values, grid.kinds, grid.lines = cells, grid.values[1:], grid.kinds[1:], grid.lines[1:]
    grid.words = {(row - 1, column): word for (row, column), word in grid.words.items() if row}
    return True


def _orientation(source: Source, header: list[str] | None, side: list[str] | None, plain_header: bool) -> Orientation:
    given, name = source.options.channels_in, source.path.name.lower().removesuffix(".gz")
    top = [] if header is None or plain_header else [cell for cell in header[side is not None :] if cell]
    if top and top == side:
        raise ReadError("it is a matrix of channel pairs, not a time series. Leave it out with --pattern.")
    if top and side and header:
        if _CHANNEL.fullmatch(header[0]) or (_is_counter(*top) and not _is_counter(*side)):
            top = []
        elif _TIME.fullmatch(header[0]) or (header[0] and _INDEX.fullmatch(header[0])) or not _is_counter(*top):
            side = [] if header[0] or _is_counter(*side) or len(set(side)) < len(side) else side
    if top and not side:
        if given == "rows" and not _is_counter(*top):
            raise AmbiguityError(
                f"its columns are named ({listing(top, 3)}), but --channels-in says rows. Leave that out."
            )
        return given or "columns"
    if side and not top:
        if given == "columns" and not _is_counter(*side):
            raise AmbiguityError(
                f"its rows are named ({listing(side, 3)}), but --channels-in says columns. Leave that out."
            )
        return given or "rows"
    if given:
        return given
    if name.endswith(".1d") or name.startswith("roisignals") or source.entities.get("suffix") == "timeseries":
        return "columns"
    cause = "both its rows and its columns are named" if top else "its channels have no names"
    raise AmbiguityError(f"{cause}, so either could be time. Pass --channels-in rows or --channels-in columns.")


@functools.lru_cache(maxsize=32)
def _time_columns(names: tuple[str, ...]) -> frozenset[int]:
    return frozenset(column for column, name in enumerate(names) if _TIME.fullmatch(name))


def _clock(name: str | None, values: np.ndarray, leading: bool) -> tuple[str, float | None] | None:
    """If these are times or row numbers: what to call them, and the rate that they give."""
    time = _TIME.fullmatch(name) if name else None
    if not (time or (leading and (name is None or _INDEX.fullmatch(name)))) or len(values) < 3:
        return None
    steps = np.diff(values)
    rising = bool((steps > 0).all())
    unit = (time["unit"] or "").lower() if time else ""
    if (steps == 1).all() and not unit:
        return "row numbers", None
    if not (time and name and len(name) > 1):  # the name alone does not say
        evenly = rising and np.ptp(steps) <= 1e-3 * steps[0] and len(values) > 4
        if not (evenly or (rising and name is not None and (time or (values % 1 == 0).all()))):
            return None
    if np.isnan(values).any():
        raise ReadError(f"its time column {name!r} has empty cells. Fill them in, or remove the column.")
    scale = 60 if unit.startswith("min") and "milli" not in unit else 1e-3 if unit.startswith("m") else 1
    rate = rate_of_times(values * scale)
    return ("times", rate) if time or not name else ("row numbers", None)


def _stamps(words: list[str]) -> np.ndarray:
    """Seconds, from clock times or dates."""
    import pandas as pd

    try:
        times = pd.to_datetime(pd.Series(words).str.replace("^0 days ", "", regex=True), format="mixed")
    except ValueError:
        raise ReadError(f"its time column holds text such as {words[0]!r}. Give seconds.") from None
    return (times - times[0]).dt.total_seconds().to_numpy()


def _used_columns(grid: TextGrid, header: list[str] | None) -> np.ndarray:
    """All but those that separators at the ends of lines make."""
    used = np.ones(grid.values.shape[1], bool)
    for edge in (range(len(used) - 1, 0, -1), range(1)):
        for column in edge:
            if (header and header[column]) or (grid.kinds[:, column] != EMPTY).any():
                break
            used[column] = False
    return used


def _settle_text_columns(
    grid: TextGrid, header: list[str] | None, filled: np.ndarray, used: np.ndarray, notes: list[str]
) -> None:
    """Clock times become seconds, and a column of other text goes out of use."""
    for column in sorted({column for _, column in grid.words}):
        texts = [word for (_, at), word in grid.words.items() if at == column]
        if header and _TIME.fullmatch(header[column]) and len(texts) == np.count_nonzero(filled):
            grid.values[filled, column] = _stamps(texts)
        elif (grid.kinds[:, column] == NUMBER).any() or (column and not any(map(str.isalpha, texts[0]))):
            continue
        else:
            used[column] = False
            notes.append(f"the column of text {header[column] if header else column!r} is not a channel")
        grid.words = {at: word for at, word in grid.words.items() if at[1] != column}


def _without_clocks(x: np.ndarray, names: tuple[str, ...], filled: np.ndarray, notes: list[str]) -> Block:
    """Times and row numbers lead the columns, or go by their names. With them, empty lines are no samples."""
    rate, clocks, timed = None, list[int](), _time_columns(names)
    for column in range(x.shape[1]):
        leading = column == len(clocks)
        if not leading and not timed:
            break
        name = names[column] if names else None
        if (leading or column in timed) and (clock := _clock(name, x[filled, column], leading)):
            rate, clocks = clock[1] or rate, [*clocks, column]
            notes.append(f"{repr(name) if name else 'the first series'} holds {clock[0]}, and is not a channel")
    if clocks:
        x = np.delete(x if filled.all() else x[filled], clocks, axis=1)
        names = tuple(name for column, name in enumerate(names) if column not in clocks)
    return Block(x, names or numbered(x.shape[1]), rate)


def read(source: Source) -> Iterator[Recording]:
    grid, notes = read_grid(read_utf8(source.path, source.memory // 8)), list[str]()
    filled = grid.kinds[:, 0] != EMPTY
    if not filled.all():
        filled = (grid.kinds != EMPTY).any(axis=1)
    named_rows = bool(grid.words and 2 * np.count_nonzero(grid.kinds[:, 0] == TEXT) > np.count_nonzero(filled))
    plain_header = _take_numeric_header(grid, named_rows, source.entities.get("suffix") == "timeseries")
    filled = filled[int(plain_header) :]
    header, side = grid.header, None
    if grid.header_is_comment and (named_rows or source.options.channels_in == "rows"):
        header = None
    if named_rows:
        side = [
            grid.words.get((row, 0), "" if value != value else f"{value:g}")
            for row, value in enumerate(grid.values[:, 0])
        ]
    used = _used_columns(grid, header)
    if _orientation(source, header, side and [name for name in side if name], plain_header) == "rows":
        if named_rows or ((np.diff(grid.values[:, 0]) == 1).all() and len(grid.values) > 2):
            used[0] = False
        rows = filled if named_rows else np.ones(len(filled), bool)
        x, names = grid.values[np.ix_(rows, used)].T, tuple(itertools.compress(side or (), rows.tolist()))
        filled = np.ones(len(x), bool)
    else:
        _settle_text_columns(grid, header, filled, used, notes)
        x = grid.values if used.all() else grid.values.compress(used, axis=1)
        names = tuple(itertools.compress(header or (), used.tolist()))
    for (row, column), word in grid.words.items():
        if used[column]:
            raise ReadError(
                f"line {grid.lines[row] + 1}, cell {column + 1}, holds {word[:40]!r} where a number belongs. "
                "Correct it, or write n/a."
            )
    source.check_size(*x.shape)
    yield Recording([_without_clocks(x, names, filled, notes)], "its time column", notes=notes)

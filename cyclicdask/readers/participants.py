"""Participants tables."""

import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from cyclicdask.errors import ReadError
from cyclicdask.model.table import Cell
from cyclicdask.readers.plain_text import number
from cyclicdask.readers.tables import read_table, typed

FILE_NAMES = ("participants.tsv", "participants.csv", "participants.xlsx")


def doubts(columns: Mapping[str, Sequence[Cell]]) -> Iterator[str]:
    """Point out likely typing errors that would split a group, or turn a column of numbers into text."""
    for name, cells in columns.items():
        texts = [cell for cell in cells if isinstance(cell, str)]
        words = sorted({text for text in texts if number(text, ".") is None and number(text, ",") is None})
        spellings: dict[str, list[str]] = {}
        for word in words:
            spellings.setdefault(unicodedata.normalize("NFKC", word).casefold().rstrip("."), []).append(word)
        if words and 3 * sum(map(texts.count, words[:10])) < len(texts) and len(words) <= 10:
            yield f"its column {name!r} is text, not numbers, because of {words[0]!r}"
        for alike in spellings.values():
            if len(alike) > 1:
                yield f"its column {name!r} has both {alike[0]!r} and {alike[1]!r}, which count as different"
                break


def read_participants(path: Path, column: str) -> dict[str, Any]:
    """Read a table's keys, sessions and columns. A participant may have a row for each session."""
    table = read_table(path, [column])
    keys = table.require(column, "Name the column of identifiers with --participant-column.")
    session = table.find("session_id", "session")
    listed = [key for key in keys if key is not None]
    per_session = session is not None and len(set(listed)) < len(listed)
    sessions = table.columns[session] if session and per_session else [None] * len(keys)
    names = [name for name in table.columns if name != table.find(column) and not (per_session and name == session)]
    rows: dict[tuple[str, str | None], int] = {}
    for row, (key, visit) in enumerate(zip(keys, sessions, strict=True)):
        if key is None:
            continue
        first = rows.setdefault((key, visit), row)
        if differing := [name for name in names if table.columns[name][row] != table.columns[name][first]]:
            raise ReadError(
                f"lines {table.lines[first]} and {table.lines[row]} are both {key!r}, and differ in {differing[0]!r}. "
                "Keep one, or tell them apart with a column `session_id`."
            )
    if not rows:
        raise ReadError(f"its column {column!r} is empty. Name the column of identifiers with --participant-column.")
    return {
        "keys": [key for key, _ in rows],
        "sessions": [visit for _, visit in rows] if per_session else None,
        "columns": {name: typed([table.columns[name][row] for row in rows.values()]) for name in names},
    }

"""Participants tables."""

from pathlib import Path
from typing import Any

from cyclicdask.errors import ReadError
from cyclicdask.readers.tables import read_table, typed

FILE_NAMES = ("participants.tsv", "participants.csv", "participants.xlsx")


def read_participants(path: Path, column: str) -> dict[str, Any]:
    """The table's keys, sessions and columns. A participant may have a row for each session."""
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

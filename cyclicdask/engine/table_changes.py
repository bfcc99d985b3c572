"""Giving, correcting and withdrawing a cohort's participants tables and its channel table."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cyclicdask.errors import UsageError, listing
from cyclicdask.readers.source import ChannelTable
from cyclicdask.store.participants import match_identifiers
from cyclicdask.store.records import CohortRecord, Table


def as_columns(table: Table | None) -> ChannelTable | None:
    """Give a stored channel table in the form that readers use."""
    return {"name": list(table.keys), **table.columns} if table else None


def _replaces(new: Table, old: Table) -> bool:
    """Decide whether a table is a new version of another: it has all its columns, and at least half of its people."""
    people = set(old.keys)
    return old.columns.keys() <= new.columns.keys() and 2 * len(match_identifiers(people, new.keys)) >= len(people)


def _is_called(table: Table, path: Path) -> bool:
    """Decide whether a path names a table. Its file's name alone will do, and is all that a channel table keeps."""
    whole = os.path.abspath(path.expanduser())  # noqa: PTH100 (a link keeps its own name)
    return table.source in (whole, path.name) or Path(table.source).name == str(path)


def _was_deleted(table: Table) -> bool:
    path = Path(table.source)
    return table.found and path.parent.is_dir() and not path.exists()


@dataclass(frozen=True, slots=True)
class TableChanges:
    """The tables that an ingest brings, and the paths of those that it withdraws."""

    participants: Sequence[Table] = ()
    channels: Table | None = None
    withdrawn: Sequence[Path] = ()

    def _withdraws(self, table: Table) -> bool:
        return any(_is_called(table, path) for path in self.withdrawn)

    def check(self, cohort: CohortRecord) -> None:
        """Refuse to withdraw a table that the store does not have."""
        tables = [*cohort.participants, *filter(None, [cohort.channels])]
        for path in self.withdrawn:
            if not any(_is_called(table, path) for table in tables):
                has = listing(table.source for table in tables) or "none"
                raise UsageError(f"the store has no table {path} to withdraw. Its tables are: {has}.")

    def channels_after(self, stored: Table | None) -> Table | None:
        """Give the channel table that holds once these changes are made."""
        return self.channels or (None if stored is None or self._withdraws(stored) else stored)

    def participants_after(self, stored: Sequence[Table]) -> list[Table]:
        """Give the participants tables that hold once these changes are made, with the one that prevails last.

        Those that were found beside scans come first, by path. Those that were named follow in the order in which
        they were last named, and each replaces its earlier versions, under whatever name.
        """
        tables = {table.source: table for table in stored if not _was_deleted(table)}
        for table in self.participants:
            earlier = tables.get(table.source)
            if not table.found:
                tables.pop(table.source, None)
            tables[table.source] = table.model_copy(update={"found": table.found and (not earlier or earlier.found)})
        kept = [table for table in tables.values() if not self._withdraws(table)]
        kept.sort(key=lambda table: (not table.found, table.source if table.found else ""))
        return [
            table
            for place, table in enumerate(kept)
            if not any(not later.found and _replaces(later, table) for later in kept[place + 1 :])
        ]

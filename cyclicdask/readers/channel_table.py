"""Channel tables: names, roles, networks and positions, from a file or built in."""

from collections.abc import Sequence
from pathlib import Path

from cyclicdask.errors import ReadError, suggestion
from cyclicdask.model.scan import ROLES, numbered
from cyclicdask.model.table import Cell
from cyclicdask.readers.source import ChannelTable
from cyclicdask.readers.tables import read_table, typed

_BUILT_IN = Path(__file__).with_name("channel_tables")
_NAMES = ("name", "channel", "label", "region", "roi")


def built_in() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_BUILT_IN.glob("*.tsv"))}


def read_channel_table(given: str | Path) -> dict[str, list[Cell]]:
    """Read the columns, with `name` first. `index`, `role`, `x`, `y`, `z` and `radius` are put in lower case."""
    path = Path(given).expanduser()
    if not path.exists():
        if str(given) not in built_in():
            raise ReadError(f"it is no file or built-in table. {suggestion(str(given), built_in())}")
        path = built_in()[str(given)]
    table = read_table(path, [*_NAMES, "x"])
    key = table.find(*_NAMES)
    if key is None and table.find("x"):
        names: list[Cell] = list(numbered(len(table.lines)))
    else:
        names = list(table.require(key or "name", "Add one with the channels' names."))
    for line, name in zip(table.lines, names, strict=True):
        if name is None or names.count(name) > 1:
            raise ReadError(
                f"line {line} has {'no name' if name is None else f'a repeated name, {name!r}'}. Give each "
                "channel its own."
            )
    known = {table.find(name): name for name in ("index", "role", "network", "x", "y", "z", "radius")}
    columns = {"name": names} | {
        known.get(name, name): typed(cells) for name, cells in table.columns.items() if name != key
    }
    for line, role in zip(table.lines, columns.get("role", ()), strict=False):
        if role is not None and role not in ROLES:
            raise ReadError(f"line {line} has the role {role!r}. {suggestion(str(role), ROLES)}")
    return columns


def named_by(table: ChannelTable, channels: Sequence[str]) -> tuple[str, ...]:
    """Rename channels. Unnamed ones take the table's names in order, and labels such as `#17` go by its `index`."""
    names = tuple(map(str, table["name"]))
    if tuple(channels) == numbered(len(channels)):
        if len(channels) != len(names):
            raise ReadError(
                f"it has {len(channels)} unnamed channels, and the channel table has {len(names)} rows. "
                "Check --channels-in, or pass the table of this atlas."
            )
        return names
    by_index = dict(zip(map(str, table.get("index", ())), names, strict=False))
    return tuple(by_index.get(name.removeprefix("#"), name) for name in channels)

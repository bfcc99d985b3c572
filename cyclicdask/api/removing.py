"""Taking scans out of a cohort."""

from collections.abc import Sequence
from typing import Any

from cyclicdask.api.messages import announce_wait
from cyclicdask.engine.merge import without
from cyclicdask.errors import UsageError, suggestion
from cyclicdask.model.selection import select
from cyclicdask.model.validation import plain
from cyclicdask.store.store import Location, Store
from cyclicdask.store.tables import scan_table


def remove(store: Location, *scans: str | Sequence[str], dry_run: bool = False, **columns: Any) -> list[str]:
    """Take scans out of a store's cohort. Published results keep them until their job is run again.

    Parameters
    ----------
    store : path or URL
        The store's folder, or its `s3://` URL.
    *scans : str or list of str
        Labels such as `sub-07/ses-2`, the starts of labels such as `sub-07`, or subjects.
    dry_run : bool, default False
        Only find out which scans would be removed.
    **columns
        Conditions on the scans' columns, such as `site="NYU"`.

    Returns
    -------
    list of str
        The labels of the scans that were removed.
    """
    opened = Store.open(store)
    table = scan_table(opened.cohort()[1])
    if not scans and not columns:
        raise UsageError("no scan was named. Give labels such as sub-07/ses-2, or a column and its value.")
    chosen = select(table, plain(columns))
    named = set() if scans else set(table.labels)
    for name in (name for given in scans for name in ([given] if isinstance(given, str) else given)):
        rows = zip(table.labels, table.columns["subject"], strict=True)
        found = {label for label, subject in rows if name in (label, subject) or label.startswith(f"{name}/")}
        if not found:
            raise UsageError(f"there is no scan or subject {name!r}. {suggestion(name, table.labels)}")
        named |= found
    labels = [label for label, selected in zip(table.labels, chosen, strict=True) if selected and label in named]
    if labels and not dry_run:
        with opened.writing(announce_wait):
            opened.change_cohort(lambda cohort: without(cohort, set(labels)))
    return labels

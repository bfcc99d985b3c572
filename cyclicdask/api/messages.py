"""Warnings that a caller gets even if it ignores the summary."""

import logging
from collections.abc import Iterable, Mapping

from cyclicdask.store.records import LeaseRecord

logger = logging.getLogger("cyclicdask")
MOST_LINES = 200


def log_notes(left_out: Mapping[str, str], notes: Iterable[str] = ()) -> None:
    """Warn of each note, and of each scan or file that was left out."""
    for note in notes:
        logger.warning("note: %s", note)
    for name, reason in list(left_out.items())[:MOST_LINES]:
        logger.warning("left out %s: %s", name, reason)
    if len(left_out) > MOST_LINES:
        logger.warning("left out %s more; the summary, or --json, names them all", f"{len(left_out) - MOST_LINES:,}")


def announce_wait(rival: LeaseRecord) -> None:
    """Say which process this one is waiting for."""
    logger.warning("waiting for process %d on %s, which holds: %s", rival.process, rival.host, ", ".join(rival.holds))

"""Matching the rows of a participants table to subjects."""

import re
from collections.abc import Iterable


def _bare(identifier: str) -> str:
    return re.sub(r"(?i)^(sub|ses)-", "", identifier.strip())


def _loose(identifier: str) -> str:
    """Drop the case, and the leading zeros or the `.0` that spreadsheets drop and add."""
    return re.sub(r"(?<![0-9])0+(?=[0-9])", "", re.sub(r"^([0-9]+)\.0$", r"\1", _bare(identifier))).casefold()


def _number(identifier: str) -> str:
    return re.sub(r"^(subject|subj|sub|session|ses)[-_ ]?(?=[0-9]+$)", "", _loose(identifier))


def match_identifiers(wanted: Iterable[str], listed: Iterable[str]) -> dict[str, str]:
    """Find the listed identifier for each wanted one: the same text, or else with `sub-01`, `01` and `1` as one.

    A looser form counts only where it leaves exactly one candidate on each side.
    """
    matches: dict[str, str] = {}
    left, right = set(wanted), set(listed)
    for form in (str, _bare, _loose, _number):
        forms: dict[str, tuple[list[str], list[str]]] = {}
        for side, identifiers in enumerate((left, right)):
            for identifier in identifiers:
                forms.setdefault(form(identifier), ([], []))[side].append(identifier)
        for ours, theirs in forms.values():
            if len(ours) == len(theirs) == 1:
                matches[ours[0]] = theirs[0]
                left.remove(ours[0])
                right.remove(theirs[0])
        if not left or not right:
            break
    return matches

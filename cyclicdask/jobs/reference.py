"""Describing a kind of step in words."""

from cyclicdask.model.docstrings import prose
from cyclicdask.model.step import Step


def summary(model: type[Step]) -> str:
    """Give the first paragraph of a step's docstring, on one line."""
    return " ".join(prose(model).partition("\n\n")[0].split())

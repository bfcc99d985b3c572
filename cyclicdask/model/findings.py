"""The words in which steps state the results of their tests."""

import numpy as np

from cyclicdask.errors import count

LEVEL = 0.05


def p_text(p: float | np.ndarray) -> str:
    """Write a p-value as `p = 0.012`. It is never rounded down to the level, where it would read as significant."""
    text = f"{p:.2g}"
    return f"p = {p:.4g}" if p > LEVEL >= float(text) else f"p = {text}"


def against_chance(p: float | np.ndarray) -> str:
    """Say whether a score is above chance, by its p-value."""
    return f"{'above' if p <= LEVEL else 'not significantly above'} chance ({p_text(p)})"


def order_verdict(p: float) -> str:
    """Say what the test of a cohort's order found."""
    if np.isnan(p):
        return "untested order, as the test needs six subjects"
    return f"{'a' if p <= LEVEL else 'no'} consistent order ({p_text(p)})"


def tests_passed(p: np.ndarray, unit: str) -> str:
    """Say how many of the scans' or segments' uncorrected tests are significant, and how many chance would give."""
    p = p[~np.isnan(p)]
    if not len(p):
        return f"no {unit} could be tested"
    passed = np.count_nonzero(p <= LEVEL)
    return f"p ≤ {LEVEL} in {passed:,} of {count(len(p), unit)}, where chance gives {LEVEL * len(p):.3g}"

"""The quick part of the null suite, and the contract that keeps the suite and its table complete."""

import re
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from cyclicdask.jobs.catalogue import kinds, step_class
from validation.check import HIGHEST_LEVEL, NOMINAL
from validation.suite import CHECKS

OUTPUTS = [(kind, name, output) for kind in kinds() for name, output in step_class(kind).outputs.items()]
PLANTED_TRIALS = 20


def test_every_p_value_is_marked_as_one():
    for kind, name, output in OUTPUTS:
        named_as_one = re.fullmatch(r"[pq]|p_\w+|\w+_p", name) or "p-value" in output.description.lower()
        assert output.p_value or not named_as_one or output.kind != "float", f"set p_value=True on {kind}.{name}"


def test_every_p_value_is_in_the_suite():
    checked = {(check.step, finding) for check in CHECKS for finding in check.findings}
    lacking = [f"{kind}.{name}" for kind, name, output in OUTPUTS if output.p_value and (kind, name) not in checked]
    assert not lacking, "add a check for each to validation/"


def test_the_manual_has_every_row_and_none_is_over_the_limit():
    page = (Path(__file__).parents[1] / "docs/validation.md").read_text("utf-8")
    rows = [line.strip("| ").split(" | ") for line in page.splitlines() if re.match(r"\| `\w+` \| `", line)]
    assert [f"{step.strip('`')}: {null}" for step, _, null, *_ in rows] == list(map(str, CHECKS))
    levels = [float(level) for row in rows if row[4] != "refused" for level in row[4].split(", ")]
    assert max(levels) <= HIGHEST_LEVEL


@pytest.mark.parametrize("check", [check for check in CHECKS if check.quick_trials], ids=str)
def test_the_level_holds_and_a_planted_effect_is_found(check):
    """A level of 0.05 is over this bound once in a thousand runs."""
    bound = stats.binom.ppf(0.999, check.quick_trials, NOMINAL) / check.quick_trials
    assert (check.run(range(check.quick_trials), planted=False).mean(axis=0) <= bound).all()
    assert check.run(range(PLANTED_TRIALS), planted=True).mean(axis=0).max() >= 0.5


@pytest.mark.parametrize("check", [check for check in CHECKS if not check.quick_trials], ids=str)
def test_the_other_checks_run(check, request):
    if check.real:
        request.getfixturevalue("data")
    for planted in False, True:
        shares = check.run(range(1), planted)
        assert shares.shape == (1, len(check.findings))
        assert np.isnan(shares).all() or ((shares >= 0) & (shares <= 1)).all()

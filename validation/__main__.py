"""Run the null suite and print its table. It fails if a level is too high. Words as arguments choose rows."""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from threadpoolctl import threadpool_limits

from validation import recordings
from validation.check import HIGHEST_LEVEL
from validation.suite import CHECKS

TRIALS_A_TASK = 50
NULLS_FOR_EACH_EFFECT = 5


def _run(number: int, trials: range, planted: bool) -> np.ndarray:
    with threadpool_limits(1):
        return CHECKS[number].run(trials, planted)


def _rates(pool: ProcessPoolExecutor, number: int, trials: int, planted: bool) -> tuple[np.ndarray, int]:
    """Each finding's rate over the trials that the step did not refuse, and how many those are."""
    parts = [range(first, min(first + TRIALS_A_TASK, trials)) for first in range(0, trials, TRIALS_A_TASK)]
    outcomes = np.concatenate([task.result() for task in [pool.submit(_run, number, part, planted) for part in parts]])
    answered = outcomes[~np.isnan(outcomes).any(axis=1)]
    return answered.mean(axis=0) if len(answered) else np.empty(0), len(answered)


def _cell(rates: np.ndarray, digits: int) -> str:
    return ", ".join(f"{rate:.{digits}f}" for rate in rates) or "refused"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="Run only the rows whose step and null contain all of these.")
    parser.add_argument("--trials", type=int, help="Null trials for each row, instead of its own number.")
    arguments = parser.parse_args()
    too_high = []
    print("| Step | Findings | Null data | Trials | Level | Power |\n| --- | --- | --- | --- | --- | --- |")
    with ProcessPoolExecutor() as pool:
        for number, check in enumerate(CHECKS):
            if not all(word in str(check) for word in arguments.words):
                continue
            if check.real and not recordings.FOLDER.is_dir():
                print(f"skipped {check}: set CYCLICDASK_TEST_DATA to the real recordings", file=sys.stderr)
                continue
            trials = arguments.trials or check.trials
            levels, answered = _rates(pool, number, trials, False)
            powers, _ = _rates(pool, number, max(trials // NULLS_FOR_EACH_EFFECT, 1), True)
            names = ", ".join(f"`{name}`" for name in check.findings)
            cells = f"`{check.step}`", names, check.null, f"{answered or trials:,}", _cell(levels, 3), _cell(powers, 2)
            print(f"| {' | '.join(cells)} |", flush=True)
            if (levels > HIGHEST_LEVEL).any():
                too_high.append(check)
    for check in too_high:
        print(f"{check}: a level is over {HIGHEST_LEVEL}", file=sys.stderr)
    return int(bool(too_high))


if __name__ == "__main__":
    sys.exit(main())

"""One row of the null suite: a step's findings on one kind of data without an effect, and with a planted one."""

import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

NOMINAL = 0.05
HIGHEST_LEVEL = 0.075
Trial = Callable[[np.random.Generator, bool], Mapping[str, float]]
"""Make data, with a planted effect or without, and run a step. For each finding, give the share that is significant."""


@dataclass(frozen=True)
class Check:
    """`findings` are the names that `trial` returns: outputs that are p-values, or words that the step prints."""

    step: str
    findings: tuple[str, ...]
    null: str
    trial: Trial
    trials: int = 1000
    quick_trials: int = 0
    """How many of the trials the tests run. With none, they run one, to see that the check works."""
    real: bool = False
    """Whether it needs the real recordings."""

    def __str__(self) -> str:
        return f"{self.step}: {self.null}"

    def run(self, trials: range, planted: bool) -> np.ndarray:
        """(trial, finding). Each trial has its own seed, so any split of the work gives the same table."""
        name = zlib.crc32(str(self).encode())
        outcomes = [self.trial(np.random.default_rng([name, planted, trial]), planted) for trial in trials]
        return np.array([[outcome[finding] for finding in self.findings] for outcome in outcomes], float)


def seed_from(rng: np.random.Generator) -> int:
    """A seed for the step's own draws, so that trials do not share them."""
    return int(rng.integers(2**31))

"""What the steps that train hidden Markov models share: their parameters, their input and their starting models."""

from typing import Annotated

import numpy as np
from pydantic import Field

from cyclicdask.errors import ScanError
from cyclicdask.model.step import Context, Step
from cyclicdask.model.validation import Off
from cyclicdask.numerics.missing import usable
from cyclicdask.steps.eeg.hidden_markov import GAP, Models, Trained, train

MOST_SYMBOLS = 4096


def censored(series: np.ndarray) -> np.ndarray:
    """Return a (time, channel) series with NaN in its dead channels and its censored rows."""
    x = usable(series)
    return x.series(x.values, len(series))


class MarkovStep(Step):
    """A step that trains hidden Markov models."""

    states: int = Field(3, ge=1, le=64, description="The number of hidden states.")
    symbols: Annotated[Annotated[int, Field(ge=2, le=MOST_SYMBOLS)] | None, Off] = Field(
        None, description="The size of the alphabet. Symbols count from 0. Default: up to the largest in the input."
    )
    pseudocount: float = Field(
        0.1, ge=0, allow_inf_nan=False, description="Added to every expected count, so that nothing is impossible."
    )
    iterations: int = Field(100, ge=0, le=100_000, description="The greatest number of rounds of training.")
    tolerance: float = Field(
        0.01, ge=0, description="Stop when a round gains less log-likelihood than this. 0 never stops early."
    )
    restarts: int = Field(
        3, ge=1, le=1000, description="The number of random starting models. The best result is kept."
    )

    def is_random(self) -> bool:
        return True

    def encode(self, values: np.ndarray) -> np.ndarray:
        """Turn numbers into symbols, with `GAP` where they are missing."""
        known = np.isfinite(values)
        limit = self.symbols or MOST_SYMBOLS
        wrong = known & ((values < 0) | (values >= limit) | (values != np.floor(values)))
        if wrong.any():
            value = values[wrong][0]
            remedy = "Raise symbols" if self.symbols and value >= limit else "Give it modes, or symbols as ingested"
            raise ScanError(f"its samples must be whole numbers from 0 to {limit - 1}, but one is {value:g}. {remedy}.")
        return np.ascontiguousarray(np.where(known, values, GAP), np.int16)

    def starting_models(self, symbols: np.ndarray, spans: np.ndarray, alphabet: int, context: Context) -> Models:
        """Draw (span, restart) models from each span's frequencies, tilted at random. Every other has lasting states.

        The tilts are the same for every span, so a model depends on its own symbols alone.
        """
        rng = context.rng("hmm")
        shape = len(spans), self.restarts, self.states
        transition = rng.uniform(0.2, 1, (*shape[1:], self.states)) ** 2
        transition[::2] += self.states * np.eye(self.states)
        tilts = np.exp(rng.normal(size=(alphabet, *shape[1:]))).transpose(1, 2, 0)
        counts = np.array([np.bincount(symbols[first:stop] + 1, minlength=alphabet + 1)[1:] for first, stop in spans])
        emission = (counts[:, None, None] + 0.5) * tilts
        return Models(
            np.full(shape, 1 / self.states),
            np.broadcast_to(transition / transition.sum(axis=-1, keepdims=True), (*shape, self.states)),
            emission / emission.sum(axis=-1, keepdims=True),
        )

    def fit(self, symbols: np.ndarray, spans: np.ndarray, alphabet: int, context: Context) -> Trained:
        """Train a model for each (first, stop) span of a vector of symbols."""
        starts = self.starting_models(symbols, spans, alphabet, context)
        return train(symbols, spans, starts, float(self.pseudocount), self.iterations, float(self.tolerance))

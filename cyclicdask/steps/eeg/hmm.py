"""Discrete hidden Markov models (Dimitriadis et al. 2023, supplement, section 1)."""

from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from cyclicdask.errors import ScanError
from cyclicdask.model.output import Output
from cyclicdask.model.result import Result
from cyclicdask.model.step import Context, ScanStep
from cyclicdask.model.validation import Off
from cyclicdask.numerics.missing import usable
from cyclicdask.steps.eeg.hidden_markov import Models, viterbi
from cyclicdask.steps.eeg.markov import MarkovStep

Chances = tuple[Annotated[float, Field(ge=0, le=1)], ...]
GUESSES = ("initial_guess", "transition_guess", "emission_guess")


class Hmm(MarkovStep, ScanStep):
    """Train a hidden Markov model on each channel's sequence of symbols, by the scaled Baum-Welch algorithm.

    The input holds whole numbers from 0, such as the `channel_mode` of a `coupling_modes` step, or symbols that were
    ingested. After a gap or a break the chain starts afresh. Emissions are counted up to the last symbol, whereas the
    source's Eq. 5 stops one short.
    """

    kind = "hmm"
    outputs: ClassVar = {
        "path": Output(("time", "channel"), "The likeliest sequence of states, by Viterbi's algorithm"),
        "log_likelihood": Output(("channel",), "Log-likelihood of the sequence under its model"),
        "initial": Output(("channel", "state"), "Chance of starting in a state"),
        "transition": Output(("channel", "state", "next_state"), "Chance of the next state"),
        "emission": Output(("channel", "state", "symbol"), "Chance of a symbol in a state"),
        "history": Output(("channel", "iteration"), "Log-likelihood plus log-prior after so many rounds"),
        "rounds": Output(("channel",), "Rounds until it converged, or `iterations`"),
    }

    initial_guess: Annotated[Chances | None, Off] = Field(None, description="Start from these chances of each state.")
    transition_guess: Annotated[tuple[Chances, ...] | None, Off] = Field(
        None, description="Start from these transitions, with a row for each state."
    )
    emission_guess: Annotated[tuple[Chances, ...] | None, Off] = Field(
        None, description="Start from these emissions, with a row for each state."
    )

    @model_validator(mode="after")
    def _guesses_fit(self) -> Self:
        widths = self.states, self.states, self._alphabet()
        for name, width, count in zip(GUESSES, widths, (1, self.states, self.states), strict=True):
            if (guess := getattr(self, name)) is not None:
                rows: Any = (guess,) if name == GUESSES[0] else guess
                if len(rows) != count or any(len(row) != width or abs(sum(row) - 1) > 1e-6 for row in rows):
                    raise ValueError(f"{name} must be {count} by {width}, with rows that sum to 1. Or change states.")
        return self

    def _alphabet(self) -> int | None:
        return self.symbols or (len(self.emission_guess[0]) if self.emission_guess else None)

    def seconds(self, samples: int, channels: int) -> float:
        return 3e-4 + 1e-9 * samples * channels * self.states**2 * self.restarts * self.iterations

    def starting_models(self, symbols: np.ndarray, spans: np.ndarray, alphabet: int, context: Context) -> Models:
        given = [getattr(self, name) for name in GUESSES]
        drawn = super().starting_models(symbols, spans, alphabet, context)
        restarts = 1 if all(given) else self.restarts
        arrays = (np.broadcast_to(own or array, array.shape) for own, array in zip(given, drawn, strict=True))
        return Models(*(array[:, :restarts] for array in arrays))

    def compute(self, data: Result, context: Context) -> Result:
        x = usable(data["series"])
        alphabet = self._alphabet()
        sequences = self.vary(symbols=alphabet).encode(np.where(x.kept, x.values.T, np.nan))
        spans = sequences.shape[1] * (np.arange(len(sequences))[:, None] + np.arange(2))
        trained = self.fit(sequences.ravel(), spans, alphabet or int(sequences.max()) + 1, context)
        if np.isinf(trained.log_likelihood).any():
            raise ScanError("its samples are impossible under the guesses. Give each chance a value above zero.")
        found = trained.models._asdict()
        found |= {"log_likelihood": trained.log_likelihood, "history": trained.history, "rounds": trained.rounds}
        values = {name: x.channels(array.T).T for name, array in found.items()}
        with np.errstate(divide="ignore"):
            paths = list(map(viterbi, sequences, *map(np.log, trained.models)))
        values["path"] = x.channels(np.transpose(paths))
        return Result(values, {"channel": data.channels}, data.rate, data.start + x.first)

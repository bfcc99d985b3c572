"""Identifying people by the dynamics of their symbols (Dimitriadis et al. 2023, supplement)."""

import functools
import itertools
from typing import Annotated, ClassVar, Self

import numpy as np
from pydantic import Field

from cyclicdask.errors import JobError, ScanError, UsageError
from cyclicdask.model.outline import Outline
from cyclicdask.model.output import PAIR, Output, Shape
from cyclicdask.model.result import Result
from cyclicdask.model.stack import Cohort
from cyclicdask.model.step import Context, ScanStep, Use
from cyclicdask.model.validation import Channels, Off
from cyclicdask.numerics.grouped import mean_of_known
from cyclicdask.steps.cleaning.features import Units
from cyclicdask.steps.eeg.hidden_markov import GAP, score
from cyclicdask.steps.eeg.markov import MarkovStep, censored
from cyclicdask.steps.groups.matching import MATCHING_OUTPUTS, Guesses, MatchingStep, accuracy
from cyclicdask.steps.groups.networks import membership, scalp_regions

MOST_UNITS = 2000
SYMBOLS_A_PART = 50_000
SCORES_AT_ONCE = 2**24


class HmmFingerprint(MarkovStep, MatchingStep):
    """Measure how well hidden Markov models of symbol sequences tell people apart.

    At one value of `across`, each subject gets a model for each channel, or for each pair of a `coupling_modes` step.
    A subject's scans at another value are taken for whoever's models give the highest sum of log-likelihoods per
    symbol. A channel's score is the sum over its pairs, and a network's score the sum over its channels. A model that
    is missing scores as the mean of the other subjects' models.
    """

    kind = "hmm_fingerprint"
    version = 3
    takes = Shape("symbols over time, for each channel or pair", {"mode": ("...",)})
    outputs: ClassVar = MATCHING_OUTPUTS | {
        "channel_accuracy": Output(("channel",), "Accuracy of each channel by itself"),
        "network_accuracy": Output(("network",), "Accuracy of each network by itself"),
        "selected": Output(("train", "channel"), "The channels behind `accuracy`", "bool", only_with="top"),
    }

    pseudocount: float = Field(
        0.1, ge=1e-6, allow_inf_nan=False, description="Added to every expected count, so that nothing is impossible."
    )
    across: str = Field("session", description="The column at one value of which models are trained.")
    channels: Annotated[Channels | None, Off] = Field(None, description="Use these channels alone. Default: all.")
    top: Annotated[Annotated[int, Field(ge=1)] | None, Off] = Field(
        None, description="Use this many channels: those that best match the two halves of the training scans."
    )
    networks: str | dict[str, Channels] = Field(
        "network",
        description="A column of the channel table, or each network's channels. Without one, 10-20 scalp regions.",
    )

    def channel_columns(self) -> list[str]:
        return [self.networks] if isinstance(self.networks, str) else []

    def uses(self) -> dict[str, Use]:
        return {} if self.input else {"input": Use(_Stored())}

    def plan(self, outline: Outline) -> Self:
        if outline.variable:
            _axes(outline.variable.dims)
        outline.require_channels(self.channels or (), "channels")
        if isinstance(self.networks, dict):
            outline.require_channels(itertools.chain(*self.networks.values()), "networks")
        if self.across not in outline.pending:
            self.matched_units(outline.table, MOST_UNITS)
        return self

    def finding(self, result: Result) -> str:
        by_network = zip(result.labels["network"], result["network_accuracy"], strict=True)
        return "; ".join([super().finding(result), *(f"{name} {value:.3f}" for name, value in by_network)])

    def seconds(self, scans: int, values: int) -> float:
        rounds = self.restarts * self.iterations * (2 if self.top else 1)
        return 0.01 + scans * values * self.states**2 * (2e-9 * rounds + 5e-10 * scans)

    def memory(self, scans: int, values: int) -> int:
        # The scores of every probe under every model are kept for each channel, of which 64 are assumed.
        return 4 * scans * values + 40 * values + 16 * 64 * scans**2

    def compute(self, cohort: Cohort, context: Context) -> Result:
        units = self.matched_units(cohort.table, MOST_UNITS)
        channels = cohort.data.channels
        levels, level = units.levels(self.across)
        subject = units.table.subjects()
        networks, members = self._networks(cohort)
        owners, symbols, spans = self._sequences(cohort, units)
        scores = self._scores(owners, symbols, spans, level, len(channels), context)
        everyone = np.ones((len(levels), len(channels)), bool)
        chosen = self._select(scores, level) if self.top else everyone

        def guess(used: np.ndarray) -> Guesses:
            return _guesses(scores, everyone & used, level, subject)

        if not (guesses := guess(chosen)):
            raise UsageError("no two scans of one subject have symbols in the same channel. Check the recordings.")
        values = self.matching_outputs(guesses, units, context) | {
            "channel_accuracy": np.array([accuracy(guess(own)) for own in np.eye(len(channels), dtype=bool)]),
            "network_accuracy": np.array([accuracy(guess(own)) for own in members]),
        }
        labels = self.matching_labels(units) | {"channel": channels, "network": networks}
        return Result(values | ({"selected": chosen} if self.top else {}), labels)

    def _networks(self, cohort: Cohort) -> tuple[tuple[str, ...], np.ndarray]:
        channels = cohort.data.channels
        if isinstance(self.networks, dict):
            return tuple(self.networks), np.array([np.isin(channels, own) for own in self.networks.values()])
        if self.networks not in (*cohort.channel_columns, "network"):
            raise UsageError(f"the channel table has no column {self.networks!r}. Ingest one with --channel-table.")
        return membership(channels, cohort.channel_columns.get(self.networks) or scalp_regions(channels))

    def _sequences(self, cohort: Cohort, units: Units) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Read the symbols of every channel, or of every pair, as one long sequence each.

        Return the channels of each sequence, the (sequence, time) symbols, and each unit's span of that time.
        A unit's scans follow one another, with a gap between them.
        """
        stack = cohort.data
        order = _axes(stack.axes.outputs[stack.names["mode"]].dims)
        used = np.flatnonzero(np.isin(stack.channels, self.channels or stack.channels))
        owners = np.array(list(itertools.combinations(used, len(order) - 1)))
        if not len(owners):
            raise UsageError("pairs need two channels. Choose more.")
        pieces: list[list[np.ndarray]] = [[np.empty((len(owners), 0), np.int16)] for _ in range(len(units))]
        for unit, label, values in zip(units.of_row, cohort.table.labels, stack.each("mode"), strict=True):
            if unit < 0 or np.isnan(values).all():
                continue
            values = values.transpose(order)
            try:
                own = self.encode((censored(values.T).T if values.ndim == 2 else values)[tuple(owners.T)])
            except ScanError as error:
                raise UsageError(f"{label}: {error}") from None
            times = np.flatnonzero((own != GAP).any(axis=0))
            if len(times):
                pieces[unit].append(np.pad(own[:, times[0] : times[-1] + 1], ((0, 0), (0, 1)), constant_values=GAP))
        ends = np.cumsum([0, *(sum(piece.shape[1] for piece in own) for own in pieces)])
        return owners, np.concatenate(list(itertools.chain(*pieces)), axis=1), np.stack([ends[:-1], ends[1:]], axis=1)

    def _scores(
        self, owners: np.ndarray, symbols: np.ndarray, spans: np.ndarray, level: np.ndarray, size: int, context: Context
    ) -> np.ndarray:
        """Sum the (channel, probe, model) scores over each channel's sequences. NaN means that none was compared."""
        alphabet = self.symbols or max(2, int(symbols.max(initial=0)) + 1)
        task = functools.partial(_compare, self, Context(context.seed), alphabet, spans, level)
        totals = np.full((size, len(spans), len(spans)), np.nan)
        at_once = max(1, SCORES_AT_ONCE // len(spans) ** 2)
        each = min(at_once, max(1, SYMBOLS_A_PART // max(symbols.shape[1], 1)))
        for first in range(0, len(symbols), at_once):
            wave = symbols[first : first + at_once]
            parts = context.map(task, np.split(wave, range(each, len(wave), each)))
            for own, scores in zip(owners[first:], itertools.chain.from_iterable(parts), strict=False):
                totals[own] = _sum_of_known(np.array([totals[own], np.broadcast_to(scores, totals[own].shape)]))
        return totals

    def _select(self, scores: np.ndarray, level: np.ndarray) -> np.ndarray:
        """Mark each level's `top` channels: those in which a subject's two halves match best, and by the most."""
        chosen = np.zeros((level.max() + 1, len(scores)), bool)
        for i, row in enumerate(chosen):
            halves = scores[:, level == i][:, :, level == i]
            own = np.diagonal(halves, axis1=1, axis2=2)
            beaten = np.where(np.isnan(own), np.nan, (halves >= own[..., None]).sum(axis=2))
            row[np.lexsort((-mean_of_known(own.T), mean_of_known(beaten.T)))[: self.top]] = True
            row &= ~np.isnan(own).all(axis=1)
        return chosen


class _Stored(ScanStep):
    """Hands the stored series to a cohort step."""

    kind = "hmm_fingerprint:symbols"
    outputs: ClassVar = {"mode": Output(("time", "channel"), "The symbols as they were ingested")}

    def compute(self, data: Result, context: Context) -> Result:
        return Result({"mode": censored(data["series"])}, data.labels, data.rate, data.start)


def _axes(dims: tuple[str, ...]) -> list[int]:
    """Return the order of axes that puts time last."""
    for wanted in (("channel", "time"), (*PAIR, "time")):
        if sorted(dims) == sorted(wanted):
            return [dims.index(dim) for dim in wanted]
    text = f"has the dimensions ({', '.join(dims)}). Give symbols over (time, channel) or (time, {', '.join(PAIR)})."
    raise JobError("input", text)


def _sum_of_known(values: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(values).all(axis=0), np.nan, np.nansum(values, axis=0))


def _compare(
    step: HmmFingerprint, context: Context, alphabet: int, spans: np.ndarray, level: np.ndarray, sequences: np.ndarray
) -> np.ndarray:
    """Compute (sequence, probe, model) log-likelihoods per symbol, less their mean over the models of one level.

    For choosing channels, models of first halves also score the second halves of their own level.
    """
    scores = np.full((len(sequences), len(spans), len(spans)), np.nan)
    middles = spans.sum(axis=1) // 2
    trials: list[tuple[np.ndarray, np.ndarray, np.ufunc]] = [(spans, spans, np.not_equal)]
    if step.top:
        trials.append((np.stack([spans[:, 0], middles], axis=1), np.stack([middles, spans[:, 1]], axis=1), np.equal))
    for symbols, own in zip(sequences, scores, strict=True):
        seen = np.concatenate([[0], np.cumsum(symbols != GAP)])
        for (training, testing, meets), i in itertools.product(trials, range(level.max() + 1)):
            gallery = np.flatnonzero((level == i) & (seen[training[:, 1]] > seen[training[:, 0]]))
            if len(gallery):
                probes = meets(level, i)
                found = score(symbols, testing[probes], step.fit(symbols, training[gallery], alphabet, context).models)
                own[np.ix_(probes, gallery)] = found - found.mean(axis=1, keepdims=True)
    return scores


def _guesses(scores: np.ndarray, used: np.ndarray, level: np.ndarray, subject: np.ndarray) -> Guesses:
    """Identify each probe by the channels `used` at each level. A subject is tested if its own models score it."""
    guesses = {}
    for train, test in itertools.permutations(range(len(used)), 2):
        gallery = np.flatnonzero(level == train)
        probes = np.flatnonzero(level == test)
        total = _sum_of_known(scores[np.ix_(used[train], probes, gallery)])
        tested = (~np.isnan(total) & (subject[probes, None] == subject[gallery])).any(axis=1)
        if tested.any():
            guesses[train, test] = subject[probes[tested]], subject[gallery[np.nanargmax(total[tested], axis=1)]]
    return guesses

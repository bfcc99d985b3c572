"""Discrete hidden Markov models, many in a call: scaled Baum-Welch, likelihoods and Viterbi paths.

A sequence holds symbols from 0. `GAP` marks a missing one, after which the chain starts afresh.
"""

from typing import NamedTuple

import numpy as np

from cyclicdask.numerics.jit import exact_kernel, inlined

GAP = -1
RESCALE_EVERY = 16
"""Steps between rescalings when scoring; safe while every emission has a probability over 1e-18."""


class Models(NamedTuple):
    """The probabilities of some models. The three arrays have the same leading axes."""

    initial: np.ndarray
    transition: np.ndarray
    emission: np.ndarray


@inlined
def _times(logarithm: float, product: float, factor: float) -> tuple[float, float]:
    """Multiply `exp(logarithm) × product`, taking a logarithm only before the product would underflow."""
    if product < 1e-200 or factor < 1e-100:
        return logarithm + np.log(product), factor
    return logarithm, product * factor


@exact_kernel
def _forward(
    sequence: np.ndarray, initial: np.ndarray, transition: np.ndarray, emits: np.ndarray,
    alpha: np.ndarray, scales: np.ndarray, states: tuple[int, ...],
) -> float:  # fmt: skip
    """Return the log-likelihood. Fill `alpha` with the forward probabilities, scaled by `scales` to sum to one."""
    size = len(states)
    logarithm = 0.0
    product = 1.0
    for t in range(len(sequence)):
        symbol = sequence[t]
        if symbol < 0:
            continue
        fresh = t == 0 or sequence[t - 1] < 0
        total = 0.0
        for j in range(size):
            reach = initial[j]
            if not fresh:
                reach = 0.0
                for i in range(size):
                    reach += alpha[t - 1, i] * transition[i, j]
            alpha[t, j] = reach * emits[symbol, j]
            total += alpha[t, j]
        if not total > 1e-300:
            return -np.inf
        scales[t] = 1 / total
        for j in range(size):
            alpha[t, j] *= scales[t]
        logarithm, product = _times(logarithm, product, total)
    return logarithm + np.log(product)


@exact_kernel
def _backward(
    sequence: np.ndarray, transition: np.ndarray, emits: np.ndarray, alpha: np.ndarray, scales: np.ndarray,
    starts: np.ndarray, moves: np.ndarray, emitted: np.ndarray, states: tuple[int, ...],
) -> None:  # fmt: skip
    """Add the expected numbers of starts, moves and emissions. Emissions are counted up to the last symbol."""
    size = len(states)
    beta = np.ones(size)
    ahead = np.empty(size)
    for t in range(len(sequence) - 1, -1, -1):
        symbol = sequence[t]
        if symbol < 0:
            continue
        for j in range(size):
            emitted[symbol, j] += alpha[t, j] * beta[j]
            ahead[j] = emits[symbol, j] * scales[t] * beta[j]
        if t == 0 or sequence[t - 1] < 0:
            for j in range(size):
                starts[j] += alpha[t, j] * beta[j]
                beta[j] = 1.0
            continue
        for i in range(size):
            total = 0.0
            before = alpha[t - 1, i]
            for j in range(size):
                onward = transition[i, j] * ahead[j]
                moves[i, j] += before * onward
                total += onward
            beta[i] = total if before > 0 else 0.0  # that of an unreachable state is unbounded, and never used


@inlined
def _normalise(counts: np.ndarray, out: np.ndarray) -> None:
    """Turn counts into probabilities. Without any count, the old probabilities stay."""
    total = counts.sum()
    for i in range(len(counts) if total > 0 else 0):
        out[i] = counts[i] / total


@inlined
def _log_sum(values: np.ndarray) -> float:
    total = 0.0
    product = 1.0
    for value in values.flat:
        total, product = _times(total, product, value)
    return total + np.log(product)


@exact_kernel
def _baum_welch(
    sequence: np.ndarray, initial: np.ndarray, transition: np.ndarray, emits: np.ndarray,
    pseudocount: float, tolerance: float, history: np.ndarray, states: tuple[int, ...],
) -> tuple[float, int]:  # fmt: skip
    """Train one model in place, and fill in its `history`. Return its log-likelihood and the rounds that it took.

    `states` has an item for each state. Its length is part of its type, so the loops over the states are unrolled.
    """
    alpha = np.empty((len(sequence), len(states)))
    scales = np.empty(len(sequence))
    for done in range(len(history)):
        objective = likelihood = _forward(sequence, initial, transition, emits, alpha, scales, states)
        if pseudocount:
            objective += pseudocount * (_log_sum(initial) + _log_sum(transition) + _log_sum(emits))
        history[done] = objective
        settled = done > 0 and tolerance > 0 and objective - history[done - 1] < tolerance
        if done == len(history) - 1 or settled or likelihood == -np.inf:
            break
        starts = np.full(initial.shape, pseudocount)
        moves = np.full(transition.shape, pseudocount)
        emitted = np.full(emits.shape, pseudocount)
        _backward(sequence, transition, emits, alpha, scales, starts, moves, emitted, states)
        _normalise(starts, initial)
        for i in range(len(states)):
            _normalise(moves[i], transition[i])
            _normalise(emitted[:, i], emits[:, i])
    history[done:] = objective
    return likelihood, done


class Trained(NamedTuple):
    """Trained models. `history` is the log-likelihood plus the log-prior before each round, and then stays level."""

    models: Models
    log_likelihood: np.ndarray
    history: np.ndarray
    rounds: np.ndarray


def train(
    symbols: np.ndarray, spans: np.ndarray, starts: Models, pseudocount: float, iterations: int, tolerance: float
) -> Trained:
    """Train a model for each (first, stop) span of the symbols, and keep the best of its (span, restart) `starts`."""
    count, restarts, states = starts.initial.shape
    initial = starts.initial.astype(float, order="C")
    transition = starts.transition.astype(float, order="C")
    emits = starts.emission.mT.astype(float, order="C")
    history = np.empty((count, restarts, iterations + 1))
    likelihood, rounds = np.empty((2, count, restarts))
    for i in np.ndindex(count, restarts):
        sequence = symbols[slice(*spans[i[0]])]
        model = initial[i], transition[i], emits[i]
        likelihood[i], rounds[i] = _baum_welch(sequence, *model, pseudocount, tolerance, history[i], (0,) * states)
    best = np.arange(count), history[..., -1].argmax(axis=1)
    models = Models(initial[best], transition[best], emits[best].mT)
    return Trained(models, likelihood[best], history[best], rounds[best])


@exact_kernel
def _score(
    symbols: np.ndarray, spans: np.ndarray, initial: np.ndarray, transition: np.ndarray, emits: np.ndarray,
    states: tuple[int, ...],
) -> np.ndarray:  # fmt: skip
    """Run the forward algorithm for many models at once. They lie along the last axes, so the inner loops vectorise."""
    size = len(states)
    count = initial.shape[1]
    scores = np.zeros((len(spans), count))
    alpha = np.empty((2, size, count))  # for this symbol and the one before, by turns
    for s in range(len(spans)):
        first, stop = spans[s]
        steps = 0
        for t in range(first, stop):
            symbol = symbols[t]
            if symbol < 0:
                continue
            steps += 1
            now = steps % 2
            for j in range(size):
                if t == first or symbols[t - 1] < 0:
                    for m in range(count):
                        alpha[now, j, m] = initial[j, m] * emits[symbol, j, m]
                    continue
                for m in range(count):
                    reach = 0.0
                    for i in range(size):
                        reach += alpha[1 - now, i, m] * transition[i, j, m]
                    alpha[now, j, m] = reach * emits[symbol, j, m]
            if t + 1 == stop or symbols[t + 1] < 0 or steps % RESCALE_EVERY == 0:
                for m in range(count):
                    total = 0.0
                    for j in range(size):
                        total += alpha[now, j, m]
                    for j in range(size):
                        alpha[now, j, m] *= 1 / total
                    scores[s, m] += np.log(total)
        for m in range(count):
            scores[s, m] /= steps
    return scores


def score(symbols: np.ndarray, spans: np.ndarray, models: Models) -> np.ndarray:
    """Return the (span, model) log-likelihoods per symbol. The models need pseudocounts. An empty span gives NaN."""
    arrays = models.initial.T, models.transition.transpose(1, 2, 0), models.emission.T
    initial, transition, emits = map(np.ascontiguousarray, arrays)
    return _score(symbols, spans, initial, transition, emits, (0,) * len(initial))


@exact_kernel
def viterbi(sequence: np.ndarray, initial: np.ndarray, transition: np.ndarray, emission: np.ndarray) -> np.ndarray:
    """Find the likeliest states behind a sequence, with NaN in its gaps. The model is given as logarithms."""
    size = len(initial)
    path = np.full(len(sequence), np.nan)
    origins = np.zeros((len(sequence), size), np.uint8)
    best = np.empty((len(sequence), size))
    first = 0
    for t in range(len(sequence)):
        if sequence[t] < 0:
            first = t + 1
            continue
        for j in range(size):
            top = initial[j] if t == first else -np.inf
            for i in range(size if t > first else 0):
                if best[t - 1, i] + transition[i, j] >= top:
                    top = best[t - 1, i] + transition[i, j]
                    origins[t, j] = i
            best[t, j] = top + emission[j, sequence[t]]
        if t + 1 == len(sequence) or sequence[t + 1] < 0:
            state = best[t].argmax()
            for back in range(t, first - 1, -1):
                path[back] = state
                state = np.int64(origins[back, state])
    return path

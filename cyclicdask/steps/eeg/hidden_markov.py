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
    """Probabilities, each with the same leading axes."""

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
    """The log-likelihood. Fills in the forward probabilities, scaled to a sum of one, and the factors used."""
    size, logarithm, product, fresh = len(states), 0.0, 1.0, True
    for t in range(len(sequence)):
        symbol, total = sequence[t], 0.0
        if symbol < 0:
            fresh = True
            continue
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
        scales[t], fresh = 1 / total, False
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
    beta, ahead = np.ones(size), np.empty(size)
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
            total, before = 0.0, alpha[t - 1, i]
            for j in range(size):
                onward = transition[i, j] * ahead[j]
                moves[i, j] += before * onward
                total += onward
            beta[i] = total if before > 0 else 0.0  # that of an unreachable state is unbounded, and never used


@inlined
def _normalise(counts: np.ndarray, out: np.ndarray) -> None:
    """Without any count, the old probabilities stay."""
    total = 0.0
    for i in range(len(counts)):
        total += counts[i]
    for i in range(len(counts) if total > 0 else 0):
        out[i] = counts[i] / total


@inlined
def _log_sum(values: np.ndarray) -> float:
    total, product = 0.0, 1.0
    for value in values.flat:
        total, product = _times(total, product, value)
    return total + np.log(product)


@exact_kernel
def _train(
    symbols: np.ndarray, spans: np.ndarray, initials: np.ndarray, transitions: np.ndarray, emissions: np.ndarray,
    pseudocount: float, tolerance: float, history: np.ndarray, states: tuple[int, ...],
) -> tuple[np.ndarray, np.ndarray]:  # fmt: skip
    """`states` is as long as there are states: that is part of its type, so the loops over them are unrolled."""
    size, longest, last = len(states), 0, history.shape[1] - 1
    for m in range(len(spans)):
        longest = max(longest, spans[m, 1] - spans[m, 0])
    alpha, scales = np.empty((longest, size)), np.empty(longest)
    starts, moves, emitted = np.empty(size), np.empty((size, size)), np.empty(emissions.shape[1:])
    likelihoods, rounds = np.empty(len(spans)), np.empty(len(spans), np.int64)
    for m in range(len(spans)):
        sequence, initial, transition, emits = (
            symbols[spans[m, 0] : spans[m, 1]],
            initials[m],
            transitions[m],
            emissions[m],
        )
        for done in range(last + 1):
            objective = likelihoods[m] = _forward(sequence, initial, transition, emits, alpha, scales, states)
            if pseudocount:
                objective += pseudocount * (_log_sum(initial) + _log_sum(transition) + _log_sum(emits))
            history[m, done], rounds[m] = objective, done
            settled = done > 0 and tolerance > 0 and objective - history[m, done - 1] < tolerance
            if done == last or settled or likelihoods[m] == -np.inf:
                history[m, done:] = objective
                break
            starts[:], moves[:], emitted[:] = pseudocount, pseudocount, pseudocount
            _backward(sequence, transition, emits, alpha, scales, starts, moves, emitted, states)
            _normalise(starts, initial)
            for i in range(size):
                _normalise(moves[i], transition[i])
                _normalise(emitted[:, i], emits[:, i])
    return likelihoods, rounds


class Trained(NamedTuple):
    """`history` is the log-likelihood plus the log-prior before each round; it keeps its last value."""

    models: Models
    log_likelihood: np.ndarray
    history: np.ndarray
    rounds: np.ndarray


def train(
    symbols: np.ndarray, spans: np.ndarray, starts: Models, pseudocount: float, iterations: int, tolerance: float
) -> Trained:
    """A model for each (first, stop) span of a vector of symbols: the best from its (span, restart) `starts`."""
    count, restarts, states = starts.initial.shape
    initial, transition, emits = (
        np.array(array, float, order="C").reshape(count * restarts, *array.shape[2:])
        for array in (starts.initial, starts.transition, starts.emission.swapaxes(2, 3))
    )
    history, each = np.empty((count * restarts, iterations + 1)), np.repeat(spans, restarts, axis=0)
    likelihood, rounds = _train(
        symbols, each, initial, transition, emits, float(pseudocount), float(tolerance), history, (0,) * states
    )
    best = history[:, -1].reshape(count, restarts).argmax(axis=1) + restarts * np.arange(count)
    models = Models(initial[best], transition[best], emits[best].swapaxes(1, 2))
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
    """(span, model) log-likelihoods a symbol, under models with pseudocounts. A span without symbols gives NaN."""
    arrays = models.initial.T, models.transition.transpose(1, 2, 0), models.emission.T
    initial, transition, emits = map(np.ascontiguousarray, arrays)
    return _score(symbols, spans, initial, transition, emits, (0,) * len(initial))


@exact_kernel
def _viterbi(sequences: np.ndarray, initial: np.ndarray, transition: np.ndarray, emission: np.ndarray) -> np.ndarray:
    """The arguments are logarithms."""
    (count, length), size = sequences.shape, initial.shape[1]
    paths, origins = np.full((count, length), np.nan), np.empty((length, size), np.uint8)
    best, before = np.empty(size), np.empty(size)
    for m in range(count):
        first = 0
        for t in range(length):
            symbol = sequences[m, t]
            if symbol < 0:
                first = t + 1
                continue
            best, before = before, best
            for j in range(size):
                top, origin = initial[m, j] if t == first else -np.inf, 0
                for i in range(size if t > first else 0):
                    if before[i] + transition[m, i, j] >= top:
                        top, origin = before[i] + transition[m, i, j], i
                best[j], origins[t, j] = top + emission[m, j, symbol], origin
            if t + 1 == length or sequences[m, t + 1] < 0:
                state = best.argmax()
                for back in range(t, first - 1, -1):
                    paths[m, back], state = state, np.int64(origins[back, state])
    return paths


def viterbi(sequences: np.ndarray, models: Models) -> np.ndarray:
    """The likeliest states for each row of (model, time) symbols, with NaN in gaps."""
    with np.errstate(divide="ignore"):
        return _viterbi(sequences, *(np.ascontiguousarray(np.log(array)) for array in models))

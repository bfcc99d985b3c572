"""The binomial test. `scipy.special` takes a third as long to import as a small job to run."""

import math

import numpy as np

from cyclicdask.numerics.jit import kernel


@kernel
def at_least(hits: np.ndarray, trials: np.ndarray, chance: float) -> np.ndarray:
    """The probability of so many hits or more; NaN where `hits` is. The tail that falls away from them is summed."""
    tails, odds = hits.copy(), chance / (1 - chance)
    for i in range(len(hits)):
        n, upper = trials[i], hits[i] > trials[i] * chance
        k, total = hits[i] if upper else hits[i] - 1, 0.0
        ways = math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
        term = np.exp(ways + k * np.log(chance) + (n - k) * np.log1p(-chance))
        while 0 <= k <= n and term > 1e-17 * total:
            total += term
            term, k = (term * odds * (n - k) / (k + 1), k + 1) if upper else (term * k / (n - k + 1) / odds, k - 1)
        if hits[i] >= 0:
            tails[i] = total if upper else 1 - total
    return tails

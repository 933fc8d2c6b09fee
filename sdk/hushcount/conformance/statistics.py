"""Exact statistical tests and confidence bounds, for the live checks and the audit.

Nothing here is a normal approximation: those are least accurate in the far tails that we use.
"""

from collections.abc import Sequence
from math import exp, isqrt, lgamma, log

import numpy as np

_ROUNDING_MARGIN = 1 + 1e-4  # Covers the rounding of lgamma, for up to 10**9 trials.


def upper_tail(count: int, trials: int, chance: float) -> float:
    """P(X >= count) for a binomial X, never too low. Up to the mean it is given as 1."""
    if count <= trials * chance:
        return 1.0
    if chance == 0:
        return 0.0
    ways = lgamma(trials + 1) - lgamma(count + 1) - lgamma(trials - count + 1)
    first = exp(ways + count * log(chance) + (trials - count) * log(1 - chance))
    # Each term is the last one times a ratio that falls, so a geometric series bounds the rest.
    steps = np.arange(count, min(trials, count + 4 * isqrt(trials) + 16) + 1, dtype=np.float64)
    ratios = (trials - steps) / (steps + 1) * (chance / (1 - chance))
    terms = np.cumprod(ratios)
    total = 1 + terms[:-1].sum() + terms[-1] / (1 - ratios[-1])
    return min(1.0, first * float(total) * _ROUNDING_MARGIN)


def two_sided(count: int, trials: int, chance: float) -> float:
    """The two-sided p-value of a count of independent trials with exactly this chance."""
    tail = min(upper_tail(count, trials, chance), upper_tail(trials - count, trials, 1 - chance))
    return min(1.0, 2 * tail)


def linear_complexity(bits: Sequence[int]) -> int:
    """The length of the shortest linear recurrence that gives the bits (Berlekamp and Massey)."""
    rule, earlier, length, changed, seen = 1, 1, 0, -1, 0
    for n, bit in enumerate(bits):
        seen = seen << 1 | bit
        if (rule & seen).bit_count() & 1:
            updated = rule ^ earlier << n - changed
            if 2 * length <= n:
                earlier, length, changed = rule, n + 1 - length, n
            rule = updated
    return length


def lower_confidence_bound(count: int, trials: int, false_alarm: float) -> float:
    """Clopper and Pearson's lower bound, which is too high at a rate of `false_alarm` at most."""
    low, high = 0.0, count / max(trials, 1)
    for _ in range(44):
        middle = (low + high) / 2
        low, high = (
            (middle, high) if upper_tail(count, trials, middle) < false_alarm else (low, middle)
        )
    return low

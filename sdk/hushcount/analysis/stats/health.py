"""Health checks: statistical tests for forged, copied or faulty reports.

Each check tests something that holds for honest devices whatever their values, and raises a false
alarm in fewer than `FALSE_ALARM` of estimates. A forger who runs the real client passes them all.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from hushcount.analysis.arrays import Floats, Ints
from hushcount.analysis.stats.counts import Counts

FALSE_ALARM = 1e-5
FORGED = "Some reports are forged, or come from a faulty client."
CHANGED = "This may be a real change in the crowd. If nothing explains it, look for forged reports."

_TOLERANCE = 1 / 3  # A shift may differ from a seasonal one by this part of it, besides noise.


def dispersion(histogram: Ints, weights: Floats | None = None) -> float:
    """Chi-squared over its degrees of freedom: 1 for independent draws, even or by weight."""
    shares = 1 / histogram.size if weights is None else weights / weights.sum()
    expected = float(histogram.sum()) * shares
    return float(((histogram - expected) ** 2 / expected).sum()) / (histogram.size - 1)


def uneven(histogram: Ints, per_device: float = 1.0, weights: Floats | None = None) -> bool:
    """Whether a histogram is more uneven than chance allows, given the reports per device."""
    reports = int(histogram.sum())
    if histogram.size < 2 or not reports:
        return False
    # Laurent and Massart's bound on chi-squared, and a term for the coarseness of a small crowd.
    x, freedom = -math.log(FALSE_ALARM), histogram.size - 1
    most = 1 + 2 * math.sqrt(x / freedom) + 2 * x / freedom + 2 * x * per_device / reports
    return dispersion(histogram, weights) > per_device * most


def excess_pairs(histogram: Ints, weights: Floats | None = None) -> float:
    """How many more ordered pairs share a bin than chance explains; 0 if that is not clear."""
    if not uneven(histogram, 1.0, weights):
        return 0.0
    return int(histogram.sum()) * (dispersion(histogram, weights) - 1)


def limit(variance: float | Floats, step: float, tests: int = 1) -> float | Floats:
    """How far a sum of independent terms, each within `step`, may deviate (Bernstein's bound)."""
    x = math.log(2 * tests / FALSE_ALARM)
    return (2 * x * variance) ** 0.5 + 2 * x * step / 3


class Shift(NamedTuple):
    """How some figures changed from one period to the next."""

    change: Floats
    variance: Floats
    step: float
    """The most that one report can add."""


def share_shift(before: Counts, after: Counts) -> Shift:
    share = (before.count + after.count) / (before.reports + after.reports)
    np.clip(share, 0, 1, out=share)
    # The second term allows for each period's devices being a fresh sample of one population.
    variance = sum(
        (each.empty / each.reports + (each.slope + 1 - share) * share) / each.reports
        for each in (before, after)
    )
    change = after.count / after.reports - before.count / before.reports
    step = max(each.step / each.reports for each in (before, after))
    return Shift(change, np.maximum(variance, 0.0), step)


def sudden_shifts(shift: Shift, seasonal: Iterable[Shift], tests: int) -> Ints:
    """The positions that moved by more than noise or seasonality explains, the largest first.

    `seasonal` has the shifts between the same times of other weeks or days. One explains a shift
    only if it clearly went the same way, and about as far. So one with few reports explains none.
    """
    odd = np.abs(shift.change) > limit(shift.variance, shift.step, tests)
    for other in seasonal if odd.any() else ():
        along = other.change * np.sign(shift.change)
        plain = along > limit(other.variance, other.step, tests) / 2
        noise = limit(shift.variance + other.variance, max(shift.step, other.step), tests)
        odd &= ~(plain & (np.abs(shift.change - other.change) <= _TOLERANCE * along + noise))
        if not odd.any():
            break
    at = np.flatnonzero(odd)
    return at[np.argsort(-np.abs(shift.change[at]))].astype(np.int64)

"""The smallest count that a crowd can show.

A count is *detectable* if `Estimate.published` would show it four times in five while every other
value is empty. That is the hardest case: the more values stand out, the lower the bar for each.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from hushcount.analysis.estimating.estimators import estimator_for, standard_error
from hushcount.analysis.stats.significance import binomial_tail
from hushcount.core.metric import Metric
from hushcount.errors import InputError

POWER = 0.8
FDR = 0.05
MAX_DEVICES = 10**10

_MARGIN = NormalDist().inv_cdf(POWER)


@dataclass(frozen=True)
class Counting:
    """Counts of one view's values, scaled up to the whole crowd."""

    view: Metric
    tested: float
    """How many values compete for publication."""
    heard: float
    """The share of the crowd that reports in this view."""

    def standard_error(self, devices: float, count: float = 0.0) -> float:
        """Of the estimate of a value that `count` of `devices` hold."""
        noise = standard_error(self.view, devices * self.heard, count * self.heard) / self.heard
        who_was_heard = count * (1 - count / devices) * (1 / self.heard - 1)
        return math.sqrt(noise**2 + who_was_heard)

    def shows(self, devices: int, count: float) -> bool:
        """Whether this count is detectable."""
        estimator = estimator_for(self.view.mechanism)
        z = (count - _MARGIN * self.standard_error(devices, count)) / self.standard_error(devices)
        trials = devices * self.heard * estimator.trials
        tail = binomial_tail(np.array([z]), trials, estimator.chances.q)[0]
        return bool(tail <= FDR / self.tested)

    def detectable(self, devices: int) -> int | None:
        """The smallest detectable count; None if not even the whole crowd is."""
        return least(devices, lambda count: self.shows(devices, count))


def least(most: int, enough: Callable[[int], bool]) -> int | None:
    """The least number from 1 to `most` that is enough."""
    if not enough(most):
        return None
    low = 0  # By hand, since bisect's range cannot be longer than 2**31 on a 32-bit machine.
    while most - low > 1:
        middle = (low + most) // 2
        low, most = (low, middle) if enough(middle) else (middle, most)
    return most


def check_devices(devices: int) -> None:
    if not isinstance(devices, int) or not 0 < devices <= MAX_DEVICES:
        raise InputError(f"devices must be a whole number from 1 to {MAX_DEVICES:,}")

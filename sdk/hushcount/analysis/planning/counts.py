"""Forecasts for counts: standard errors, margins, and the smallest detectable count.

A count is *detectable* if `Estimate.published` would show it four times in five while every other
value is empty. That is the hardest case: the more values stand out, the lower the threshold.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from hushcount.analysis.estimating.estimators import estimator_for, standard_error
from hushcount.analysis.stats.intervals import Z95, Interval, overflow_margin
from hushcount.analysis.stats.significance import binomial_tail
from hushcount.core.metric import Metric
from hushcount.errors import InputError

POWER = 0.8
FDR = 0.05
MAX_DEVICES = 10**10

_NORMAL = NormalDist()
_Z_POWER = _NORMAL.inv_cdf(POWER)


@dataclass(frozen=True)
class Counting:
    """Counts of one view's values, scaled up to the whole crowd."""

    view: Metric
    tested: float
    """How many values compete for publication."""
    reporting: float
    """The share of the crowd that reports in this view."""

    def standard_error(self, devices: float, count: float = 0.0) -> float:
        """The standard error of the estimate of a value that `count` of `devices` hold."""
        noise = (
            standard_error(self.view, devices * self.reporting, count * self.reporting)
            / self.reporting
        )
        sampling = count * (1 - count / devices) * (1 / self.reporting - 1)
        return math.sqrt(noise**2 + sampling)

    def margin(self, devices: float, count: float) -> float:
        """Half the mean width of that estimate's 95% interval, if no device reaches the cap."""
        arm = Z95 * self.standard_error(devices, count)
        if not self.view.domain.has_overflow:
            return arm
        # The estimate of overflow is then pure noise, and the interval grows by max(room + it, 0).
        error = self.standard_error(devices)
        overflow = Interval(0.0, error, -Z95 * error, Z95 * error)
        room = float(overflow_margin(np.asarray(arm), overflow))
        return arm + (room * _NORMAL.cdf(room / error) + error * _NORMAL.pdf(room / error)) / 2

    def shows(self, devices: int, count: float) -> bool:
        """Whether this count is detectable."""
        estimator = estimator_for(self.view.mechanism)
        z = (count - _Z_POWER * self.standard_error(devices, count)) / self.standard_error(devices)
        trials = devices * self.reporting * estimator.trials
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

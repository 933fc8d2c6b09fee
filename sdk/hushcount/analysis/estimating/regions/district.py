"""Estimating a polygon's count, where its outline may cut through cells.

The estimate weighs a cut cell by its area. The interval runs from none of that cell's devices being
inside to all of them, since a town may lie wholly on either side of a border.
"""

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from hushcount.analysis.arrays import Bools, Floats
from hushcount.analysis.estimating.regions.cover import Cover, cover
from hushcount.analysis.stats.intervals import Z95, Interval

if TYPE_CHECKING:
    from hushcount.analysis.estimating.estimate import Estimate

_ZERO = Interval(0.0, 0.0, 0.0, 0.0)


class District(NamedTuple):
    """A polygon's figure, between those of the least and the most that it can hold."""

    value: float
    least: Interval
    most: Interval

    @property
    def interval(self) -> Interval:
        """Its standard error is large enough that 1.96 of them reach both ends."""
        if self.least is self.most:
            return self.least
        low, high = min(self.least.low, self.value), max(self.most.high, self.value)
        return Interval(self.value, max(self.value - low, high - self.value) / Z95, low, high)


def count_in(estimate: "Estimate", region: Any) -> District:
    """How many of the reports are of a polygon."""
    count, error = estimate.outside, estimate.outside_error
    outside = Interval(count, error, count - Z95 * error, count + Z95 * error)
    laid = cover(estimate.metric.domain, region)
    return _district(laid, estimate.region, estimate.count, outside)


def share_in(estimate: "Estimate", region: Any) -> District:
    """The share of the crowd that is in a polygon."""
    laid = cover(estimate.metric.domain, region)
    return _district(laid, estimate.region_share, estimate.share, estimate.outside_share)


def _district(
    laid: Cover, total: Callable[[Bools], Sequence[float]], cells: Floats, outside: Interval
) -> District:
    least = Interval(*total(laid.mask(cut=False))) if laid.whole.size else _ZERO
    most = Interval(*total(laid.mask(cut=True))) if laid.cut.size else least
    if laid.leaves:  # Any of the devices outside the map may be in the rest of it.
        value = most.value + outside.value
        down = math.hypot(most.value - most.low, outside.value - outside.low)
        up = math.hypot(most.high - most.value, outside.high - outside.value)
        error = math.hypot(most.standard_error, outside.standard_error)
        most = Interval(value, error, value - down, value + up)
    return District(least.value + float(laid.parts @ cells[laid.cut]), least, most)

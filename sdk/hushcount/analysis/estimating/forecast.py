"""Forecasting the standard error of a number's mean, and of a grid's levels."""

import math
from itertools import pairwise

import numpy as np

from hushcount.analysis.estimating.estimators import standard_error
from hushcount.analysis.estimating.numbers.thresholds import Answers
from hushcount.analysis.stats.variance import Crowd
from hushcount.core.domains import Grid, Number
from hushcount.core.metric import Metric
from hushcount.errors import InputError


def mean_error(metric: Metric, reports: float, present: float = 1.0) -> float:
    """The standard error of one period's mean, for the worst distribution of values.

    `present` is the share of the reports that have a value. In a group, `reports` counts only the
    devices that answer this metric.
    """
    number = metric.domain
    if not isinstance(number, Number):
        raise InputError(f"{metric.name!r} is not a number, and so has no mean")
    if not (0 < reports < math.inf and 0 < present <= 1):
        raise InputError("reports must be above 0, and present above 0 and at most 1")
    nothing = np.zeros((1, metric.mechanism.domain.symbols), np.int64)
    answers = Answers.of(metric, nothing, Crowd(1))
    answers = answers._replace(reports=np.ones(1), valued=np.array([present]))
    means = np.array([0.0, 0.5, 1.0])
    # Drawing thresholds adds a variance of at most 1/12. With a group's sampling, it is 1/4.
    drawn = present * (1 / 4 - answers.asked / 6)
    variance = answers.score_noise(means, means).max() + drawn
    return (number.high - number.low) * math.sqrt(variance / reports) / present


def level_errors(metric: Metric, reports: float) -> list[float]:
    """The standard error of an empty cell's count in one period, by level from the coarsest."""
    grid = metric.domain
    if not isinstance(grid, Grid):
        raise InputError(f"{metric.name!r} is not a grid, and so has no levels")
    alone = [grid.views * standard_error(metric.view(i), reports) ** 2 for i in range(grid.views)]
    if not reports:
        return alone
    children = [(coarse // fine) ** 2 for coarse, fine in pairwise(grid.levels)]
    upward = alone[-1:]
    for own, count in zip(alone[-2::-1], children[::-1], strict=True):
        upward.insert(0, 1 / (1 / own + 1 / (count * upward[0])))
    fitted = upward[:1]
    for own, count in zip(upward[1:], children, strict=True):
        fitted.append(own * (1 - 1 / count) + fitted[-1] / count**2)
    return [math.sqrt(variance) for variance in fitted]

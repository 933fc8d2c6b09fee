"""How much of an estimate's error repeats in the next period.

A device that stays, and keeps its value, keeps its permanent response, its view and its place in a
group. That part of the error is the same in both estimates, and so cancels in their difference.
"""

import numpy as np

from hushcount.analysis.arrays import Floats
from hushcount.analysis.estimating.numbers.thresholds import Answers
from hushcount.analysis.stats.variance import Crowd, chances
from hushcount.core.metric import Metric


def of_share(metric: Metric, share: Floats, asked: float) -> tuple[Floats, Floats]:
    """The variance that one report adds to a count: the fresh part, and the part that repeats."""
    levels = metric.views if metric.domain.is_map else 1
    channel = chances(metric.view(levels - 1).mechanism)
    whole, fresh = (channel.noise(crowd) for crowd in _ALONE_AND_FRESH)
    drawn = (1 - asked / levels) * share * (1 - share)
    new = fresh.empty + fresh.slope * share
    return new, whole.empty + whole.slope * share - new + drawn


def of_mean(metric: Metric, answers: Answers, mean: Floats) -> Floats:
    """The fresh variance that one report adds to a mean, on a scale from 0 to 1."""
    symbols = metric.mechanism.domain.symbols
    noise = Answers.of(metric, np.zeros((1, symbols), np.int64), _ALONE_AND_FRESH[1]).noise
    return answers._replace(noise=noise).score_noise(mean, mean) / answers.present**2


# Two reports of one device share only the repeated part, so subtracting a pair leaves the rest.
_ALONE_AND_FRESH = Crowd(1), Crowd(1, repeats=-1)

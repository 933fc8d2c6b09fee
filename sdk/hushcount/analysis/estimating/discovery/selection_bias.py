"""Correcting a found string's count for selection bias.

A string near the threshold is found only when noise raises its count. Let x be that count, in
standard errors above the threshold. The search has noise of its own, so we take the chance of
finding the string to be Phi(x). A true height m is then found with chance Phi(m / sqrt(2)), and the
likelihood of x given that it was found has its peak where x is the mean of the found counts. Far
above the threshold this changes nothing.
"""

import math

import numpy as np

from hushcount.analysis.arrays import Floats
from hushcount.analysis.stats.significance import normal_tail


def correct_for_selection(count: Floats, error: Floats, threshold: Floats) -> tuple[Floats, Floats]:
    """The corrected counts, and what the correction adds to their variance."""
    true = np.linspace(-4, 8, 121)
    u = true / math.sqrt(2)
    hazard = np.exp(-u * u / 2) / math.sqrt(2 * math.pi) / normal_tail(-u)
    bias, information = hazard / math.sqrt(2), 1 - hazard * (hazard + u) / 2
    seen = (count - threshold) / error
    return (
        count - error * np.interp(seen, true + bias, bias),
        error**2 * np.interp(seen, true + bias, 1 / information - 1),
    )

"""Significance tests: which counts stand out from noise."""

import math
from statistics import NormalDist

import numpy as np

from hushcount.analysis.arrays import Bools, Floats, Ints


def binomial_tail(z: Floats, trials: float | Floats, chance: float) -> Floats:
    """An upper bound on the chance that a binomial is `z` standard errors above its mean.

    The normal tail is far too thin for a small crowd: it would publish an eighth of a map from one
    olh report. Zubkov and Serov (2013) bound P(X >= k) by the normal tail at the signed root of
    the deviance of k - 1, which tends to z as the crowd grows.
    """
    share = chance + z * np.sqrt(chance * (1 - chance) / trials) - 1 / trials
    share = np.clip(share, 1e-300, 1 - 1e-16)
    entropy = share * np.log(share / chance)
    entropy += (1 - share) * (np.log1p(-share) - math.log1p(-chance))
    root = np.sign(share - chance) * np.sqrt(np.maximum(2 * trials * entropy, 0))
    return normal_tail(root)


def normal_tail(z: Floats) -> Floats:
    distinct, which = np.unique(z / math.sqrt(2), return_inverse=True)
    return np.array([math.erfc(x) / 2 for x in distinct.tolist()], np.float64)[which]


def shortlist(z: Floats, rate: float) -> Ints:
    """The positions that could pass `benjamini_hochberg`, so that only they need exact tails."""
    at, before = np.flatnonzero(z > 0), z.size + 1
    while 0 < at.size < before:  # If at most k can pass, each needs a tail below rate * k / tested.
        before = at.size
        at = at[z[at] >= -NormalDist().inv_cdf(max(rate * at.size / z.size, 1e-300))]
    return at.astype(np.int64)


def benjamini_hochberg(tails: Floats, tested: int, rate: float) -> Bools:
    """Which p-values pass at this false discovery rate. They are the smallest of `tested`."""
    ranked = np.sort(tails)
    passing = ranked[ranked <= rate * np.arange(1, ranked.size + 1) / max(tested, 1)]
    return tails <= (passing[-1] if passing.size else -1.0)

"""Which counts stand out from noise."""

import math

import numpy as np

from hushcount.analysis.arrays import Bools, Floats


def binomial_tail(z: Floats, trials: float | Floats, chance: float) -> Floats:
    """At least the chance that a binomial count lies `z` or more standard errors above its mean.

    The normal tail is far too thin for a small crowd: it would publish an eighth of a map from one
    olh report. Zubkov and Serov (2013) bound P(X >= k) by the normal tail at the signed root of
    the deviance of k - 1, which tends to z as the crowd grows.
    """
    share = chance + z * np.sqrt(chance * (1 - chance) / trials) - 1 / trials
    share = np.clip(share, 1e-300, 1 - 1e-16)
    entropy = share * np.log(share / chance)
    entropy += (1 - share) * (np.log1p(-share) - math.log1p(-chance))
    root = np.sign(share - chance) * np.sqrt(np.maximum(2 * trials * entropy, 0))
    return _normal_tail(root)


def skewed_tail(z: Floats, skew: Floats) -> Floats:
    """The tail of a gamma distribution with that skewness, by Wilson and Hilferty's cube root."""
    skew = np.maximum(skew, 1e-6)
    return _normal_tail(6 / skew * (np.cbrt(1 + skew * z / 2) - 1) + skew / 6)


def _normal_tail(z: Floats) -> Floats:
    distinct, which = np.unique(z / math.sqrt(2), return_inverse=True)
    return np.array([math.erfc(x) / 2 for x in distinct.tolist()], np.float64)[which]


def discoveries(tails: Floats, tested: int, rate: float) -> Bools:
    """Benjamini and Hochberg's rule, given the smallest p-values of `tested` in all."""
    ranked = np.sort(tails)
    passing = ranked[ranked <= rate * np.arange(1, ranked.size + 1) / max(tested, 1)]
    return tails <= (passing[-1] if passing.size else -1.0)

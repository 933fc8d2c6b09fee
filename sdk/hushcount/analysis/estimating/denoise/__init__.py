"""Denoising: non-negative estimates with less error than unbiased counts, by empirical Bayes.

Each count is replaced by its posterior mean under a prior fitted to the counts themselves. On a
grid the prior also depends on the cell's neighbours. The result is biased and has no error bars.
"""

import math
from dataclasses import replace

import numpy as np

from hushcount.analysis.arrays import Floats
from hushcount.analysis.estimating.denoise.neighbours import neighbour_features
from hushcount.analysis.estimating.denoise.prior import Cells, posterior

_ENOUGH = 64  # Fewer values than this give an unsure prior, so Norm-Sub gets a share.
_MOST_APART = 1 << 15  # Past this many cells, those that look alike are fitted as one.
_NOISE_RANGE = 1e4  # Variances are held within this factor of their median.
_TOTAL_REACH = 6.0  # A total this many standard errors above the sum is only a bound on it.


def norm_sub(count: Floats, total: float) -> Floats:
    """Return the nearest non-negative counts that sum to `total` (`math.inf`: to anything)."""
    if total == math.inf:
        return np.maximum(count, 0.0)
    if total <= 0 or count.size == 0:
        return np.zeros(count.size)
    ranked = np.sort(count)[::-1]
    threshold = np.max((np.cumsum(ranked) - total) / np.arange(1, count.size + 1))
    return np.maximum(count - float(threshold), 0.0)


def denoise(
    count: Floats,
    noise_variance: float | Floats,
    variance_slope: float,
    total: float,
    shape: tuple[int, int] | None = None,
) -> Floats:
    """Return non-negative counts with a low mean squared error.

    `count` holds unbiased estimates, row by row if `shape` gives a grid's rows and columns. One
    whose true value is c has variance `noise_variance + variance_slope * c`. `total` is what the
    true counts sum to, or `math.inf` if unknown. The result sums to it, unless the counts fall so
    far short that it can only be a bound. A value with no finite count or variance gets zero.
    """
    noise = np.broadcast_to(np.asarray(noise_variance, dtype=np.float64), count.shape)
    known = np.isfinite(count) & np.isfinite(noise)
    if not known.all():
        result = np.zeros(count.size)
        result[known] = denoise(count[known], noise[known], variance_slope, total)
        return result
    if count.size == 0 or total <= 0:
        return np.zeros(count.size)

    variance = noise + max(variance_slope, 0.0) * np.maximum(count, 0.0)
    miss = total - float(count.sum())
    # The slack of one device covers rounding, where there is no noise.
    if _TOTAL_REACH * math.sqrt(variance.sum()) + 1 < miss < math.inf:
        result = denoise(count, noise, variance_slope, math.inf, shape)
        return norm_sub(result, total) if result.sum() > total else result
    typical = float(np.median(noise))
    unit = math.sqrt(typical)
    if count.size == 1 or unit <= 1e-9 * np.abs(count).max():
        return norm_sub(count, total)
    centred = count
    if total < math.inf:
        # The total reveals the sum of the noise: take each cell's share of that away.
        centred = count + miss * variance / variance.sum()
    noise = np.clip(noise / typical, 1 / _NOISE_RANGE, _NOISE_RANGE)
    cells = Cells(centred / unit, noise, variance_slope / unit, np.empty((0, count.size)))
    del centred, variance  # 128 MB each at the largest domain.
    scale = _noise_scale(cells)
    cells = replace(cells, count=cells.count / scale, slope=cells.slope * scale)
    unit *= scale
    result = unit * _shrink(cells, total / unit, shape)
    if count.size < _ENOUGH:
        result += (1 - count.size / _ENOUGH) * (norm_sub(count, total) - result)
    return result


def _noise_scale(cells: Cells) -> float:
    """Return a factor for the standard errors: 1, or less if the counts spread too little for them.

    Pooled periods state a worst-case variance, and believing it would shrink real peaks away.
    Signal can only add spread, so the spread, with large gaps capped, bounds the noise from above.
    """
    squares = (cells.count - np.median(cells.count)) ** 2 / cells.noise
    margin = 1.05 + 4 / math.sqrt(squares.size)  # Over three times the sampling error.
    ratio = 1.0
    for _ in range(4):
        spread = float(np.minimum(squares, 4 * ratio).mean()) / 0.9205  # The mean of min(Z², 4).
        ratio = min(ratio, max(margin * spread, 1 / _NOISE_RANGE))
    return math.sqrt(ratio)


def _shrink(cells: Cells, total: float, shape: tuple[int, int] | None) -> Floats:
    mean, variance = posterior(cells, total, pool=True)
    if shape is not None:
        pool = cells.count.size > _MOST_APART
        features = neighbour_features(cells.count.reshape(shape), mean.reshape(shape), merge=pool)
        mean, variance = posterior(replace(cells, features=features), total, pool=pool)
    if total == math.inf:
        return mean
    # The little that is still missing most likely lies where the posterior is least sure.
    return norm_sub(mean + (total - mean.sum()) * variance / variance.sum(), total)

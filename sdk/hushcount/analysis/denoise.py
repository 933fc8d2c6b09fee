"""Non-negative estimates with less error than the unbiased counts, by empirical Bayes."""

import math

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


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
    """Return each value's posterior mean under a prior fitted to all the counts."""
    noise = float(np.mean(noise_variance))
    if count.size < 64 or noise <= 0 or total <= 0 or count.max() <= 0:
        return norm_sub(count, total)
    mean = np.append(0.0, np.geomspace(noise**0.5 / 30, count.max() + noise**0.5, 30))
    spread = (0.2 * mean) ** 2
    variance = np.maximum(noise + variance_slope * mean, noise / 10) + spread
    gap = count[:, None] - mean
    likelihood = np.exp(-0.5 * gap**2 / variance) / np.sqrt(variance) + 1e-300
    prior = np.ones(mean.size)
    for _ in range(50):
        posterior = likelihood * prior
        posterior /= posterior.sum(axis=1, keepdims=True)
        prior = posterior.mean(axis=0)
    return norm_sub((posterior * (mean + gap * spread / variance)).sum(axis=1), total)

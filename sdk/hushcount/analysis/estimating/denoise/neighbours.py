"""The denoiser's features: averages of a cell's neighbours, at several distances.

Every feature leaves out the cell's own count. Its noise is then independent of its prior, and the
fit cannot mistake that noise for structure.
"""

from collections.abc import Iterator

import numpy as np

from hushcount.analysis.arrays import Floats

_NEAR = (0.5, 1.0, 2.0)  # Standard deviations of the kernels, in cells.
_LEVELS = 5
_SHAPE = 2.0  # Of the gamma prior that ties each level to the next wider one.
_FLOOR = 1e-3  # In standard errors: keeps logarithms finite.


def neighbour_features(count: Floats, denoised: Floats, *, merge: bool) -> Floats:
    """Return centred features, one a row, from grids of noisy and of cell-by-cell denoised counts.

    Both are in standard errors. With `merge` there are only two: the near ones and the levels,
    each averaged.
    """
    if merge:
        rows = [sum(_near(denoised)) / len(_NEAR), sum(_levels(count)) / _LEVELS]
    else:
        rows = [*_near(denoised), *_levels(count), *_typical(denoised), _inset(*count.shape)]
    features = np.array(rows, dtype=np.float64).reshape(len(rows), -1)
    features -= features.mean(axis=1, keepdims=True)
    return features


def _near(denoised: Floats) -> Iterator[Floats]:
    """Yield the log of the neighbours' mean, which marks the fringe of a peak."""
    for radius in _NEAR:
        yield np.log(np.maximum(_neighbours(denoised, radius)[0], _FLOOR))


def _typical(denoised: Floats) -> Iterator[Floats]:
    """Yield the mean of the neighbours' logs, which tells a crowded district from a lone peak."""
    for radius in _NEAR:
        yield _neighbours(np.log(denoised**2 + _FLOOR), radius)[0]


def _inset(rows: int, columns: int) -> Floats:
    """Return the log of the distance to the edge: grids tend to be drawn around their crowd."""
    down, across = ((np.arange(side) + 0.5) / side for side in (rows, columns))
    distance: Floats = np.minimum.outer(np.minimum(down, 1 - down), np.minimum(across, 1 - across))
    return np.log(distance + 0.03)


def _levels(count: Floats) -> Iterator[Floats]:
    """Yield the log of the local level, from wide to narrow, which finds crowds below the noise.

    Each is the neighbours' mean, drawn toward the wider level as far as its noise demands.
    """
    level = np.full(count.shape, max(count.mean(), _FLOOR))
    for radius in np.geomspace(max(10.0, count.size**0.5 / 12), _NEAR[0], _LEVELS):
        mean, variance = _neighbours(count, radius)
        # The posterior mode of log(x), for mean ~ N(x, variance) and x ~ gamma about `level`.
        pull = _SHAPE * variance
        half = (mean - pull / level) / 2
        level = np.maximum(half + np.sqrt(half**2 + pull), _FLOOR**2)
        yield np.log(level)


def _neighbours(grid: Floats, radius: float) -> tuple[Floats, Floats]:
    """Return the Gaussian-weighted mean of the other cells, and its variance at unit noise."""
    reach = int(3 * radius + 1)
    kernel = np.exp(-0.5 * (np.arange(-reach, reach + 1) / radius) ** 2)

    def coverage(weights: Floats) -> Floats:
        rows, columns = (_blur_rows(np.ones((1, side)), weights) for side in grid.shape)
        return np.outer(rows, columns) - 1

    weight = coverage(kernel)
    others = _blur_rows(_blur_rows(grid.T, kernel).T, kernel) - grid
    return others / weight, coverage(kernel**2) / weight**2


def _blur_rows(grid: Floats, kernel: Floats) -> Floats:
    """Convolve each row with a symmetric kernel, taking zeros beyond its ends."""
    columns, middle = grid.shape[1], kernel.size // 2
    reach = min(middle, columns - 1)
    block = 1 << max(columns.bit_length() - 4, 0)  # Lengths with small factors transform fastest.
    length = -(-(columns + reach) // block) * block
    spectrum = np.fft.rfft(grid, length)
    spectrum *= np.fft.rfft(kernel[middle - reach : middle + reach + 1], length)
    return np.fft.irfft(spectrum, length)[:, reach : reach + columns]

"""Least squares over a grid's levels, where each cell is the sum of those inside it.

One pass up averages each cell with the sum of its children. One pass down shares each cell's
residual among its children (Hay, Rastogi, Miklau and Suciu, 2010). Both take linear time, and are
exact where cells on the edge have fewer children. Lists run over the levels, coarsest first.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from hushcount.analysis.arrays import Floats
from hushcount.core.domains import Grid

_T = TypeVar("_T", bound=np.generic)


class Levels(NamedTuple):
    """The shape of each level, and how its cells nest in those of the level above."""

    shapes: Sequence[tuple[int, int]]
    ratios: Sequence[int]
    """How many cells of the next level lie along a cell's side."""

    @classmethod
    def of(cls, grid: Grid) -> "Levels":
        views = map(grid.view, range(grid.views))
        ratios = [coarse // fine for coarse, fine in pairwise(grid.levels)]
        return cls([(view.rows, view.columns) for view in views], ratios)

    def down_to(self, level: int) -> "Levels":
        return Levels(self.shapes[: level + 1], self.ratios[:level])

    def gather(self, level: int, children: Floats, how: np.ufunc = np.add) -> Floats:
        """For each cell of a level, the sum of its children."""
        for axis in (1, 0):
            starts = np.arange(0, children.shape[axis], self.ratios[level])
            children = how.reduceat(children, starts, axis)
        return children

    def sums(self, finest: Floats) -> list[Floats]:
        """For every cell of every level, the sum of the finest cells in it."""
        sums = [finest.reshape(self.shapes[-1])]
        for level in reversed(range(len(self.ratios))):
            sums.insert(0, self.gather(level, sums[0]))
        return sums

    def spread(self, level: int, parents: NDArray[_T]) -> NDArray[_T]:
        """For each cell of the next level, its parent's number."""
        rows, columns = (np.arange(size) // self.ratios[level] for size in self.shapes[level + 1])
        return parents.take(columns, axis=1).take(rows, axis=0)

    def split(self, weights: Floats) -> list[Floats]:
        """Rewrite weights of the finest cells as weights of the coarsest cells possible."""
        parts = [weights]
        for level in reversed(range(len(self.ratios))):
            shared = self.gather(level, parts[0], np.minimum)
            parts[:1] = shared, parts[0] - self.spread(level, shared)
        return parts


class Tree:
    """The weights of the fit, which depend only on how noisy each level is.

    `slack` is the variance of a cell less its children, which is zero unless they overflow more.
    """

    def __init__(self, levels: Levels, noise: Sequence[float], slack: Sequence[float]) -> None:
        self.levels, self.noise = levels, noise
        self._own: list[Floats] = []  # the weight of a cell's own count against its children's
        self._part: list[Floats] = []  # each child's part of its parent's residual
        variance = np.full(levels.shapes[-1], noise[-1])
        for level in reversed(range(len(slack))):
            children = levels.gather(level, variance) + slack[level]
            self._part.insert(0, variance / levels.spread(level, children))
            self._own.insert(0, children / (children + noise[level]))
            variance = self._own[0] * noise[level]

    def fit(self, measured: Sequence[Floats]) -> list[Floats]:
        """Every cell's count, from the counts that each level gives alone."""
        fitted, sums = list(measured), {}
        for level, own in reversed(list(enumerate(self._own))):
            sums[level] = self.levels.gather(level, fitted[level + 1])
            fitted[level] = own * measured[level] + (1 - own) * sums[level]
        for level, part in enumerate(self._part):
            residual = self.levels.spread(level, fitted[level] - sums[level])
            fitted[level + 1] = fitted[level + 1] + part * residual
        return fitted

    def weights(self, wanted: Sequence[Floats]) -> list[Floats]:
        """What each measured count adds to a weighted sum of fitted ones.

        The fit is a symmetric matrix times the inverse noise, so it serves as its own transpose.
        """
        fitted = self.fit([each * noise for each, noise in zip(wanted, self.noise, strict=True)])
        return [each / noise for each, noise in zip(fitted, self.noise, strict=True)]

    def variances(self, measured: Sequence[Floats]) -> list[Floats]:
        """Every fitted count's variance, given those of independent measured ones."""
        upward, sums = list(measured), {}
        for level, own in reversed(list(enumerate(self._own))):
            sums[level] = self.levels.gather(level, upward[level + 1])
            upward[level] = own**2 * measured[level] + (1 - own) ** 2 * sums[level]
        # A fitted count is `gain` times its upward count, plus a term from elsewhere.
        gain, elsewhere = np.ones_like(upward[0]), np.zeros_like(upward[0])
        fitted = [upward[0]]
        for level, (own, part) in enumerate(zip(self._own, self._part, strict=True)):
            pull = gain * (1 - own) - 1
            residual = elsewhere + (gain * own) ** 2 * measured[level] + pull**2 * sums[level]
            pull, residual = (self.levels.spread(level, each) for each in (pull, residual))
            gain, elsewhere = 1 + part * pull, part**2 * (residual - pull**2 * upward[level + 1])
            fitted.append(gain**2 * upward[level + 1] + elsewhere)
        return fitted

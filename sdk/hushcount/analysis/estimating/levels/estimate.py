"""`LevelsEstimate`: the estimate of a grid with several levels."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from numbers import Integral
from typing import Any, cast

import numpy as np

from hushcount.analysis.arrays import Bools, Floats
from hushcount.analysis.estimating import diagnostics
from hushcount.analysis.estimating.estimate import Estimate
from hushcount.analysis.estimating.levels.fit import LevelCounts, LevelsFit
from hushcount.analysis.estimating.levels.published import (
    Cell,
    MapLevel,
    SingleLevel,
    map_levels,
    rests,
    significant_cells,
)
from hushcount.analysis.estimating.levels.tree import Levels
from hushcount.analysis.estimating.masks import weights_of
from hushcount.analysis.estimating.request import Request
from hushcount.analysis.estimating.selection import Selection
from hushcount.analysis.stats.intervals import Z95, Interval, overflow_margin
from hushcount.analysis.stats.significance import binomial_tail
from hushcount.core.domains import Grid
from hushcount.core.metric import Metric
from hushcount.errors import InputError


@dataclass(frozen=True, eq=False)
class LevelsEstimate(Estimate):
    """Arrays describe the finest level. Every count uses the reports of all levels."""

    _whole: Metric | None = field(default=None, repr=False)  # if `metric` is one level of it

    @property
    def levels(self) -> int:
        """How many levels the grid has."""
        return (self._whole or self.metric).views

    def level(self, number: int) -> "LevelsEstimate":
        """The estimate of one level's cells: 0 is the coarsest, and -1 the finest."""
        if not isinstance(number, Integral) or not -self.levels <= number < self.levels:
            raise InputError(f"this grid's levels are 0, the coarsest, to {self.levels - 1}")
        whole, number = self._whole or self.metric, int(number) % self.levels
        parts = {version: fit.counts(number) for version, fit in self._versions.items()}
        return replace(self, metric=whole.view(number), _parts=dict(parts), _whole=whole)

    @cached_property
    def cells(self) -> list[Cell]:
        """The map to publish: in each place, the finest cell that stands out from noise.

        A coarser cell comes first, and only if the listed cells inside it leave enough of it.
        On average, at most `fdr` of the cells are really empty.
        """
        counts, errors = self._by_level("count"), self._by_level("standard_error")
        left = [each.clip(0) for each in rests(self._nesting, self._map_levels, counts)]
        return [
            Cell(level, at, *(float(each[level].flat[at]) for each in (counts, errors, left)))
            for level, own in enumerate(self._map_levels)
            for at in np.flatnonzero(own.cells).tolist()
        ]

    @cached_property
    def published(self) -> Bools:
        """Which cells of this level are among `cells`."""
        return self._significant[-1].ravel()

    def _total(self, indices: Iterable[int] | Bools | Floats) -> tuple[float, float, float, float]:
        """It also takes the fraction of each cell that is inside."""
        weights = weights_of(indices, self._nesting.shapes[-1])
        sums = [each.weighed(self._level, weights) for each in self._versions.values()]
        count, variance = map(sum, zip(*sums, strict=True))
        return count, variance, variance, self._slope * bool(variance)

    def _without_misplaced(
        self, value: float | Floats, low: float | Floats, whole: int = 1, indices: Any = None
    ) -> Floats:
        weights = weights_of({0} if indices is None else indices, self._nesting.shapes[-1])
        sums = [each.misplaced(self._level, weights) for each in self._versions.values()]
        (count, variance), unit = np.sum(sums, axis=0), whole / max(self.reports, 1)
        most, error = count * unit, math.sqrt(variance) * unit
        gain = Interval(most, error, most - Z95 * error, most + Z95 * error)
        return low - overflow_margin(np.asarray(value - low), gain)

    @property
    def _level(self) -> int:
        return self.metric.view_number if self._whole else self.levels - 1

    @property
    def _versions(self) -> dict[int, LevelsFit]:
        return {version: cast("LevelCounts", part).fit for version, part in self._parts.items()}

    @property
    def _nesting(self) -> Levels:
        return next(iter(self._versions.values())).levels.down_to(self._level)

    @cached_property
    def _coarser(self) -> list["LevelsEstimate"]:
        return [*map(self.level, range(self._level))]

    def _by_level(self, name: str) -> list[Floats]:
        """One of the arrays, in rows and columns, for each level down to this one."""
        levels = zip([*self._coarser, self], self._nesting.shapes, strict=True)
        return [getattr(level, name).reshape(shape) for level, shape in levels]

    @cached_property
    def _map_levels(self) -> list[MapLevel]:
        shares, errors = self._by_level("share"), self._by_level("share_error")
        return map_levels(self._nesting, self._significant, shares, errors, self.fdr, self.z)

    @cached_property
    def _significant(self) -> list[Bools]:
        alone = [*map(self._alone, range(self._level + 1))]
        return significant_cells(self._nesting, alone, self.fdr, self.z)

    def _alone(self, level: int) -> SingleLevel:
        reported = [each for each in self._versions.values() if each.scales[level]]
        count, variance = np.zeros((2, *self._nesting.shapes[level]))
        for each in reported:
            count += each.alone(level)
            variance += each.variance(level, each.alone(level))
        empty = sum(each.empty[level] for each in reported) if reported else math.inf
        return SingleLevel(count, variance, empty, partial(_tails, reported, level, empty))


def _tails(versions: list[LevelsFit], level: int, empty: float, z: Floats) -> Floats:
    """Try each version's shape of noise, and keep the heaviest tail."""
    tails = np.zeros(z.size)
    for each in versions:
        chance, step = each.own[level].chance, each.scales[level] * each.own[level].step
        trials = empty / (step**2 * chance * (1 - chance))
        tails = np.maximum(tails, binomial_tail(z, trials, chance))
    return tails


def decode_levels(selection: Selection, request: Request) -> Estimate:
    grid = cast("Grid", selection.metric.domain)
    own = [selection.counts(level) for level in range(grid.views)]
    warnings = [f"Level {at}: {words}" for at, each in enumerate(own) for words in each.warnings]
    counts = LevelsFit(Levels.of(grid), own).counts(grid.views - 1)
    counts = replace(counts, warnings=(*warnings, *diagnostics.uneven_views(selection)))
    estimate = LevelsEstimate.of(selection, request, counts)
    periods = list(selection.sequence())
    if not periods or not all(period.view_reports[0] for period in periods):
        return estimate
    shifts = diagnostics.shifts(estimate.level(0), selection, None)
    return estimate._with_warnings([f"Level 0: {words}" for words in shifts])

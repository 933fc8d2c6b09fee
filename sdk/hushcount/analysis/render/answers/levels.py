"""A map with several sizes of cell, which shows in each place the finest that stands out."""

from functools import cached_property
from typing import Any

import numpy as np

from hushcount.analysis.arrays import Bools, Floats, Ints
from hushcount.analysis.render.answers.base import Block
from hushcount.analysis.render.answers.places import Cells, side
from hushcount.analysis.render.parts import Fact, Measure
from hushcount.analysis.render.words import distance, plural
from hushcount.analysis.views.levels import LevelsEstimate


class Levels(Cells):
    """Cells of all levels in one list, the hottest first."""

    estimate: LevelsEstimate
    first = "Densest"
    blank = "in each place, the finest cell that stands out"
    last = "cell size"

    @cached_property
    def _levels(self) -> list[LevelsEstimate]:
        return [*map(self.estimate.level, range(len(self.grids) - 1)), self.estimate]

    @cached_property
    def _rest(self) -> Floats:
        """Each published cell's count, less those published inside it. NaN for the others."""
        rest = np.full(self.starts[-1], np.nan)
        for cell in self.estimate.cells:
            rest[self.starts[cell.level] + cell.index] = cell.rest
        return rest

    @cached_property
    def published(self) -> Bools:
        return ~np.isnan(self._rest)

    @cached_property
    def standing_out(self) -> Bools:
        """The cells on the map, and the larger ones that they are shown in place of."""
        within, levels = np.zeros(self.domain.size), list[Bools]()
        for level in reversed(range(len(self.grids))):
            within += self._within(level)
            levels.insert(0, self._summed(within, level) > 0)
        return np.concatenate(levels)

    def named(self, key: int) -> tuple[str, str]:
        name, detail = super().named(key)
        return f"{name}, {self.ranks(np.array([key]))[0]} cell", detail

    def measure(self, key: Any) -> Measure | None:
        measure, stands = super().measure(key), bool(self.standing_out[key])
        return measure and measure._replace(name=self.named(key)[0], published=stands)

    def _summed(self, finest: Floats, level: int) -> Floats:
        """The sum over the finest cells in each cell of a level."""
        cells = finest.reshape(self.domain.rows, self.domain.columns)
        for axis in (0, 1):
            edges = np.arange(0, cells.shape[axis], self.domain.levels[level])
            cells = np.add.reduceat(cells, edges, axis=axis)
        return cells.ravel()

    def _within(self, level: int) -> Bools:
        """Which of the finest cells lie in a published cell of this level."""
        rows, columns = np.ogrid[: self.domain.rows, : self.domain.columns]
        size, taken = self.domain.levels[level], self.published[slice(*self.starts[level:][:2])]
        within: Bools = taken.reshape(self.grids[level].rows, -1)[rows // size, columns // size]
        return within.ravel()

    @cached_property
    def heat(self) -> Floats:
        """What a cell holds beside those published in it, spread over the finest cells left."""
        free, areas = np.ones(self.domain.size), list[Floats]()
        for level in reversed(range(len(self.grids))):
            areas.insert(0, self._summed(free, level))
            free[self._within(level)] = 0
        heard = max(self.reports - self.estimate.overflow, 1)
        return self._rest / np.maximum(np.concatenate(areas), 1) / heard

    def covered(self, counts: Floats) -> float:
        within = np.any([self._within(level) for level in range(len(self.grids))], axis=0)
        return float(counts[-self.domain.size :][within].sum())

    @cached_property
    def true(self) -> Floats | None:
        if not self.truth:
            return None
        finest = np.asarray(self.truth.counts, np.float64)
        return np.concatenate([self._summed(finest, level) for level in range(len(self.grids))])

    def figure(self, name: str, at: Ints) -> Floats:
        figures = np.empty(at.size)
        for level, which, cells in self.split(at):
            figures[which] = getattr(self._levels[level], name)[cells]
        return figures

    @cached_property
    def bands(self) -> tuple[Ints, Ints]:
        """Among the cells of the same level."""
        best, worst = zip(*(level.rank_bands() for level in self._levels), strict=True)
        return np.concatenate(best), np.concatenate(worst)

    def shown(self, limit: int) -> Ints:
        return self.in_sight(limit)

    def ranks(self, at: Ints) -> list[str]:
        sizes = [distance(side(grid)) for grid in self.grids]
        return [sizes[level] for level in np.searchsorted(self.starts, at, side="right") - 1]

    def _tally(self) -> str:
        counts = np.add.reduceat(self.published.astype(np.int64), self.starts[:-1])
        pairs = zip(counts.tolist(), self.grids, strict=True)
        return ", ".join(f"{count:,} of {distance(side(grid))}" for count, grid in pairs)

    def published_fact(self) -> Fact:
        return Fact(
            "Clearly above zero",
            plural(int(self.published.sum()), "cell"),
            f"of {len(self.grids)} sizes",
        )

    def verdict(self, listed: int | None) -> str:
        published = int(self.published.sum())
        if not published:
            return f"No cell of any size can be told from zero ({self.rule})."
        some = "" if listed is None or listed >= published else f" Listed: the densest {listed:,}."
        return (
            f"The map has {plural(published, 'cell')}: {self._tally()} ({self.rule}).{some} "
            "A larger cell's share includes the smaller cells in it; its colour is of the rest."
        )

    def columns(self, denoised: bool) -> list[str]:
        return [*super().columns(denoised), "level", "on_map", "rest"]

    def batches(self, every: bool) -> list[Ints]:
        """None holds cells of two levels."""
        return [at[which] for at in super().batches(every) for _, which, _ in self.split(at)]

    def block(self, columns: dict[str, Any], at: Ints) -> Block:
        [(level, _, cells)] = self.split(at)
        columns |= {"level": level, "on_map": self.published[at], "rest": self._rest[at]}
        return self.located(columns, self.grids[level], cells)

    def numbered(self, index: int) -> dict[str, int]:
        return {"cell": index, "level": len(self.grids) - 1, "on_map": False}

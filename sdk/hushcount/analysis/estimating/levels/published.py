"""Choosing the cells of the published map: in each place, the finest that stands out from noise.

Whether a cell is empty is tested on its level's own reports, and never on the joined counts. Those
are independent, so a coarser level may choose which finer cells are worth testing; and a busy
cell's overflow cannot leak into its empty neighbours.

A cell with finer ones on the map is known not to be empty. What is left to judge is its *rest*: the
part that they do not cover.
"""

from collections.abc import Callable, Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from hushcount.analysis.arrays import Bools, Floats
from hushcount.analysis.estimating.levels.tree import Levels
from hushcount.analysis.stats.significance import benjamini_hochberg, shortlist

_MIN_PARENT_Z = 1.0  # standard errors; the cells inside a cell below this are not tested


class Cell(NamedTuple):
    """One cell of the published map."""

    level: int
    index: int  # type: ignore[assignment]  # It hides tuple.index.
    count: float  # type: ignore[assignment]  # It hides tuple.count.
    standard_error: float
    rest: float
    """The count, less that of the published cells inside it."""


class SingleLevel(NamedTuple):
    """The counts of a level's cells from that level's reports alone."""

    cells: Floats
    variance: Floats
    empty: float
    """The variance of an empty cell; infinite if the level has no reports."""
    tails: Callable[[Floats], Floats]
    """The chance that an empty cell lies so many standard errors above zero."""


def significant_cells(
    levels: Levels, alone: Sequence[SingleLevel], fdr: float, z: float | None
) -> list[Bools]:
    """At each level, the cells that are not empty. Each level spends an equal part of `fdr`."""
    if z is not None:
        return [(own.cells > z * np.sqrt(own.variance)) & np.isfinite(own.empty) for own in alone]
    passed, rate = [np.zeros(shape, np.bool_) for shape in levels.shapes], fdr / len(alone)
    tested = np.ones(levels.shapes[0], np.bool_)
    for level, own in enumerate(alone):
        if level:
            tested = levels.spread(level - 1, tested)
        if np.isfinite(own.empty):
            scores = own.cells[tested] / np.sqrt(own.empty)
            at = shortlist(scores, rate)
            at = at[benjamini_hochberg(own.tails(scores[at]), scores.size, rate)]
            passed[level].flat[np.flatnonzero(tested)[at]] = True
            tested &= own.cells > _MIN_PARENT_Z * np.sqrt(own.empty)
    return passed


class MapLevel(NamedTuple):
    """One level of the map."""

    cells: Bools
    error: Floats
    """The standard error of each cell's rest, as a share. It errs on the large side."""


def map_levels(
    levels: Levels,
    significant: Sequence[Bools],
    shares: Sequence[Floats],
    errors: Sequence[Floats],
    fdr: float,
    z: float | None,
) -> list[MapLevel]:
    """At each level, the cells on the map.

    A rest is painted if it can be told from zero, or if it holds as much as a whole cell of its
    size that is painted. Otherwise the ring around a city would look emptier than the countryside.
    """
    z = -NormalDist().inv_cdf(max(fdr / len(shares), 1e-300)) if z is None else z
    result = [MapLevel(significant[-1], errors[-1])]
    taken, taken_variance = np.zeros((2, *levels.shapes[-1]))
    for level in reversed(range(len(shares) - 1)):
        finer, finer_error = result[0]
        taken = levels.gather(level, np.where(finer, shares[level + 1], taken))
        taken_variance = levels.gather(
            level, np.where(finer, errors[level + 1] ** 2, taken_variance)
        )
        # A rest is the cell less what is painted in it, and also the sum of what is blank.
        blank = levels.gather(level, np.where(finer, 0, finer_error**2))
        whole, rest = taken_variance == 0, shares[level] - taken
        error = np.where(
            whole, errors[level], np.minimum(errors[level] ** 2 + taken_variance, blank) ** 0.5
        )
        faintest = rest[whole & significant[level]].min(initial=np.inf)
        enough = (rest > np.minimum(z * error, faintest)) & (blank > 0)
        result.insert(0, MapLevel(np.where(whole, significant[level], enough), error))
    return result


def rests(levels: Levels, on_map: Sequence[MapLevel], figures: Sequence[Floats]) -> list[Floats]:
    """Each cell's figure, less those of the painted cells inside it."""
    result, taken = [figures[-1]], np.zeros(levels.shapes[-1])
    for level in reversed(range(len(figures) - 1)):
        taken = levels.gather(level, np.where(on_map[level + 1].cells, figures[level + 1], taken))
        result.insert(0, figures[level] - taken)
    return result

"""Counting the reports of a string: the sum of its cells, less the background in them.

Every report is in one view, so a string's cells add up to its count. The decoys, which are the same
bytes under the 255 wrong tags, measure what rarer strings add to those cells, and how much that
varies. A cell of another found string is left out, and the rest are scaled up. So are the early
views, where many strings that begin alike add more noise than they remove.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hushcount.analysis.arrays import Bools, Floats, Ints
from hushcount.analysis.estimating.discovery import paths
from hushcount.analysis.estimating.discovery.selection_bias import correct_for_selection
from hushcount.analysis.estimating.selection import Selection
from hushcount.analysis.stats.counts import Counts, find_collisions
from hushcount.analysis.stats.variance import Noise, chances
from hushcount.core.domains import Key
from hushcount.core.domains.discovery import CELLS, Discovery

_SEARCH_OVERHEAD = (
    1.15  # Half are found at this many times the height that an ideal search would need.
)
_STARTS = 6  # views from which a count may start
_BATCH = 256  # strings, whose decoys then fit in the processor's cache


def encoded(keys: Sequence[Key]) -> list[bytes]:
    return [key.encode() for key in keys if isinstance(key, str)]


class Cells:
    """One version's unbiased counts, by view and then by index."""

    def __init__(self, domain: Discovery, selection: Selection) -> None:
        views = [selection.counts(view) for view in range(domain.views)]
        self.shown, self.channel = paths.schedule(domain), chances(selection.metric.mechanism)
        self.count = np.array([view.count[:CELLS] for view in views])
        self.reserved: Floats = np.sum([view.count[CELLS:] for view in views], axis=0)
        self.view_reports, self.reports = selection.view_reports, selection.reports
        weights = self.view_reports / max(self.reports, 1)
        self.noise = Noise(
            float(np.sum([view.empty for view in views])),
            float(weights @ [view.slope for view in views]),
        )
        self.per_device = max(float(weights @ [view.per_device for view in views]), 1.0)
        # Each view has had the health checks. Only the worst is reported.
        self.warnings = max(views, key=lambda view: (len(view.warnings), view.per_device)).warnings

    def supports(self) -> Floats:
        """Each cell's supports, less those that chance gives it."""
        return self.count * self.channel.gap


@dataclass(frozen=True)
class StringCounter:
    """One version's cells, with the strings that were found in them."""

    cells: Cells
    found: Mapping[bytes, float]
    """Each found string, with the evidence that it needed."""

    def counts(self, keys: Sequence[Key], chosen: bool = False) -> "StringCounts":
        """Count strings, then any reserved indices. `chosen` corrects for selection bias."""
        cells, found, strings = self.cells, self.found, encoded(keys)
        count, empty = np.zeros((2, len(strings)))
        passed = np.array([each in found for each in strings], np.bool_)
        for at in range(0, len(strings), _BATCH):
            some = slice(at, at + _BATCH)
            count[some], empty[some] = self._measure(strings[some], passed[some])
        if chosen and passed.any():
            needed = np.array([found[each] for each in strings if each in found])
            error = np.sqrt(np.maximum(empty + cells.noise.slope * count, 1))[passed]
            threshold = _SEARCH_OVERHEAD * np.sqrt(2 * needed) * self._unit
            count[passed], added = correct_for_selection(count[passed], error, threshold)
            empty[passed] += added
        reserved = [cells.reserved[key - CELLS] for key in keys if isinstance(key, int)]
        count = np.append(count, reserved)
        empty = np.append(empty, [cells.noise.empty] * len(reserved))
        first: dict[bytes, int] = {}
        alike = np.array([first.setdefault(each, len(first)) for each in strings], np.int64)
        return StringCounts(
            cells.reports,
            count,
            empty,
            cells.noise.slope,
            cells.channel.q,
            1 / cells.channel.gap,
            lambda indices: Noise(float(empty[indices].sum()), cells.noise.slope),
            find_collisions(alike),
            per_device=cells.per_device,
            warnings=cells.warnings,
            counter=self,
            passed=passed,
        )

    @cached_property
    def _owners(self) -> Ints:
        routes = paths.paths(self.cells.shown, list(self.found)).T
        return np.array([np.bincount(route, minlength=CELLS) for route in routes])

    @cached_property
    def _unit(self) -> float:
        """The search's standard error, which takes the views' noise to be independent."""
        clear = zip(self.cells.count, self._owners == 0, strict=True)
        return math.sqrt(sum(count[mask].var() for count, mask in clear if mask.any()))

    def _measure(self, strings: Sequence[bytes], passed: Bools) -> tuple[Floats, Floats]:
        """Counts, and the part of their variance that is not the channel's slope."""
        cells, size, views = self.cells, len(strings), len(self.cells.count)
        total, reporting, clear_views = sums = np.zeros((3, _STARTS, size))
        decoys = np.zeros((_STARTS, size, paths.TAGS - 1), np.float32)
        for view, at in enumerate(paths.walk(cells.shown, strings)):
            owners, count, others = self._owners[view], cells.count[view], at[:, 1:].astype(np.intp)
            clear = (owners == 0).astype(np.float32).take(others)
            noise = count.astype(np.float32).take(others) * clear
            usual = noise.sum(axis=1) / np.maximum(clear.sum(axis=1), 1)
            usable, block = owners[at[:, 0]] == passed, view * _STARTS // views
            decoys[block] += (noise - usual[:, None] * clear) * usable[:, None]
            total[block] += usable * (count[at[:, 0]] - usual)
            reporting[block] += usable * cells.view_reports[view]
            clear_views[block] += usable * cells.view_reports[view] * clear.mean(axis=1)
        # From here on, row i counts only the views from block i to the last.
        total, reporting, clear_views = np.cumsum(sums[:, ::-1], axis=1)[:, ::-1]
        spread = np.cumsum(decoys[::-1], axis=0)[::-1].var(axis=2, ddof=1)
        reports = max(cells.reports, 1)
        scale = reports / np.maximum(reporting, 1)
        held = np.clip(total[0] * scale[0], 0, reports)
        # Scaling up adds the chance of which holders drew the views that were left out.
        drawn = held * (cells.per_device * (1 - held / reports) + max(cells.noise.slope, 0))
        spread = spread * reporting / np.maximum(clear_views, 1) * scale**2
        empty = np.maximum(spread, cells.noise.empty * scale) + drawn * (scale - 1)
        empty = np.where(reporting > 0, empty, cells.reports**2)
        best = empty.argmin(axis=0), np.arange(size)
        return (total * scale)[best], empty[best]


@dataclass(frozen=True, eq=False, kw_only=True)
class StringCounts(Counts):
    """Counts that remember where they came from, so that more strings can be counted."""

    counter: StringCounter
    passed: Bools
    """Which strings were found."""

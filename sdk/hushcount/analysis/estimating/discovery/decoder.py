"""Estimating a metric with `discover`, with or without a list of candidates."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import cast

import numpy as np

from hushcount.analysis.arrays import Bools
from hushcount.analysis.estimating import diagnostics
from hushcount.analysis.estimating.discovery.counting import (
    Cells,
    StringCounter,
    StringCounts,
    encoded,
)
from hushcount.analysis.estimating.discovery.finder import Finder
from hushcount.analysis.estimating.estimate import Estimate, RankBands
from hushcount.analysis.estimating.request import Request
from hushcount.analysis.estimating.selection import Selection
from hushcount.core.domains import Discovery, Key
from hushcount.core.domains.text import normal

CUT = "\N{HORIZONTAL ELLIPSIS}"


@dataclass(frozen=True, eq=False)
class DiscoveryEstimate(Estimate):
    """Without a list, `candidates` are the strings that were found, commonest first."""

    listed: bool = field(default=False, repr=False)
    """Whether the analyst named the candidates."""

    @cached_property
    def prefixes(self) -> Bools:
        """Which candidates fill the bytes that devices keep, and so count all that begin alike.

        A cut drops a split character. The widest in any candidate says how much room one needs.
        """
        names = [normal(name) for name in self.candidates or ()]
        widest = len(max("".join(names), default=" ").encode())
        most = cast(Discovery, self.metric.domain).discover - widest
        return np.array([len(name.encode()) > most for name in names], np.bool_)

    @cached_property
    def _names(self) -> tuple[str, ...]:
        each = zip(self.candidates or (), self._keys, self.prefixes, strict=False)
        return tuple(f"{kept}{CUT}" if prefix else name for name, kept, prefix in each)

    @cached_property
    def collisions(self) -> tuple[tuple[int, ...], ...]:
        """Groups of candidates that differ only past the bytes that devices keep."""
        names, part = self.candidates or (), next(iter(self._parts.values()))
        groups = sorted(tuple(twins.tolist()) for twins in part.collisions)
        return tuple(group for group in groups if len({normal(names[at]) for at in group}) > 1)

    @cached_property
    def published(self) -> Bools:
        """Which strings pass a test that no one device can pass alone. `z` only narrows it."""
        published: Bools = np.any([part.passed for part in self._versions.values()], axis=0)
        if self.z is not None:
            published &= self.count > self.z * self.standard_error
        for group in self.collisions:
            published[list(group)] = False
        return published

    def rank_bands(self) -> RankBands:
        """Overflow may hide commoner strings that were not found, and each would take a rank."""
        best, worst = super().rank_bands()
        hidden = 0.0 if self.listed else max(self.missing.high, 0.0) * self.reports
        return RankBands(best, worst + (hidden // np.maximum(self.low, 1)).astype(np.int64))

    @classmethod
    def _joined(cls, estimates: Sequence[Estimate]) -> Estimate:
        """A string that any version found is counted in all of them."""
        each = cast(Sequence[DiscoveryEstimate], estimates)
        if any(estimate.listed for estimate in each):
            return super()._joined(estimates)
        parts = {version: part for estimate in each for version, part in estimate._versions.items()}
        return each[-1]._of_found({version: part.counter for version, part in parts.items()})

    @property
    def _versions(self) -> dict[int, StringCounts]:
        return cast(dict[int, StringCounts], self._parts)

    def _of_found(self, versions: dict[int, StringCounter]) -> "DiscoveryEstimate":
        found = sorted({text.decode() for counter in versions.values() for text in counter.found})
        count = np.sum([counter.counts(found, True).count for counter in versions.values()], axis=0)
        ranked = replace(self, candidates=tuple(found[i] for i in np.argsort(-count).tolist()))
        parts = {
            version: counter.counts(ranked._keys, True) for version, counter in versions.items()
        }
        return replace(ranked, _parts={**parts})

    def _counting(self, strings: tuple[str, ...]) -> "DiscoveryEstimate":
        """The same reports' counts of other strings."""
        other = replace(self, candidates=strings)
        parts = {
            v: p.counter.counts(other._keys, not self.listed) for v, p in self._versions.items()
        }
        return replace(other, _parts={**parts})

    @property
    def _keys(self) -> tuple[Key, ...]:
        domain = self.metric.domain
        return (*map(domain.key, self.candidates or ()), *range(domain.size, domain.symbols))


def decode_discovery(selection: Selection, request: Request) -> DiscoveryEstimate:
    domain = cast(Discovery, selection.metric.domain)
    listed = () if request.candidates is None else request.keys(domain) or ()
    cells = Cells(domain, selection)
    finder = Finder(domain, cells.supports(), request.fdr)
    if selection.reports:
        if not request.searched:  # With a list too: common strings that it lacks would add noise.
            finder.discover()
        finder.confirm(list(dict.fromkeys(encoded(listed))))
    counter = StringCounter(cells, finder.found)
    estimate = DiscoveryEstimate.of(selection, request, counter.counts(listed))
    if listed:
        estimate = replace(estimate, listed=True)
    else:
        estimate = estimate._of_found({selection.metric.version: counter})

    def measure(period: Selection, keys: Sequence[Key] | None) -> StringCounts:
        return StringCounter(Cells(domain, period), finder.found).counts(keys or ())

    found = [
        *diagnostics.collisions(estimate, f"their first {domain.discover} bytes"),
        *diagnostics.truncated(estimate, domain.discover),
        *diagnostics.shifts(estimate, selection, estimate._keys, measure),
    ]
    return replace(estimate, warnings=(*estimate.warnings, *found))

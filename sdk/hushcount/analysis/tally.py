"""The first stage on the server: exact sums of one metric version's reports."""

import os
from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import replace
from datetime import datetime
from functools import partial
from numbers import Integral
from typing import Any, Self, cast

import numpy as np

from hushcount.analysis import findings, periods, saving, shards, spans
from hushcount.analysis.archive import Archive, period_in, start_before
from hushcount.analysis.arrays import Floats, Ints
from hushcount.analysis.arrivals import Arrivals
from hushcount.analysis.calendar import Calendar
from hushcount.analysis.counter import Counter
from hushcount.analysis.decoders import decoder_for
from hushcount.analysis.estimate import Estimate
from hushcount.analysis.estimators.base import Sums
from hushcount.analysis.estimators.rappor import bloom
from hushcount.analysis.estimators.rappor.bloom import BitCounts
from hushcount.analysis.evidence import Evidence
from hushcount.analysis.packing import Packed, batched, pack
from hushcount.analysis.periods import UNKNOWN, UNSTATED, Part
from hushcount.analysis.request import Request
from hushcount.analysis.shown import Shown
from hushcount.core.mechanisms.rappor import Rappor
from hushcount.core.metric import OTHER
from hushcount.core.report import Report
from hushcount.errors import InputError
from hushcount.plans.plan import Plan

_BATCH_BYTES = 1 << 20
_BATCH_REPORTS = 4096  # Few enough that the objects stay in the processor's cache.


class Tally(Shown):
    """Sums of reports by period, labels and view. The order of adding or merging is no matter."""

    def __init__(self, plan: Plan, metric: str) -> None:
        if not isinstance(plan, Plan):
            raise InputError("plan must be a Plan, such as Plan.load(path) returns")
        self.metric = plan.metric(metric)
        self.damage: tuple[str, ...] = ()
        """A sentence for each damaged file that was read. Every estimate repeats them."""
        self._counter = Counter(self.metric)
        self._sums: dict[Part, Sums] = {}
        self._planned = frozenset({self.metric.period})  # what format-1 periods may have lasted
        self._spanned = False  # Its periods were chosen, so `estimate` pools them unasked.
        self._source: Archive | None = None  # what they were cut from, to judge a sudden shift
        self._changed()

    @property
    def periods(self) -> tuple[int, ...]:
        """The start of each period that has reports, in Unix seconds, oldest first."""
        return self._calendar.periods

    @property
    def latest(self) -> int:
        """The start of the newest period that more than a few wrong clocks have reached."""
        return periods.latest_period(self._calendar.by_start())

    @property
    def durations(self) -> tuple[int | None, ...]:
        """The lengths of the periods in seconds. None, last, stands for reports set apart."""
        known = sorted(duration for duration in self._calendar.starts if duration > 0)
        return (*known, None) if len(known) < len(self._calendar.starts) else tuple(known)

    @property
    def reports(self) -> int:
        """How many reports were counted."""
        return sum(sums.reports for sums in self._sums.values())

    @property
    def nbytes(self) -> int:
        """The memory that its sums take."""
        tables = (sums.folded.nbytes for sums in self._sums.values() if sums.folded is not None)
        return sum(tables) + sum(len(sums.rows) + len(sums.marks) for sums in self._sums.values())

    def reports_in(self, period: int, view: int | None = None) -> int:
        """How many reports have that start and, if one is given, that view."""
        if view is None:
            return self._calendar.reports([period]).total()
        return int(self._evidence([period]).view_reports[self._view(view)])

    def add(self, reports: Iterable[Report]) -> None:
        """Count all of these reports or, if `Metric.check` refuses one, raise and count none."""
        if not isinstance(reports, Iterable) or isinstance(reports, str | bytes):
            raise InputError("add takes an iterable of Report; for files, see read_tallies")
        size = min(_BATCH_REPORTS, 1 + _BATCH_BYTES // self._counter.width)
        staged, done = self._empty(), 0
        for batch in batched(reports, size):
            staged._add_packed(pack(self._counter, batch, done))
            done += len(batch)
        for part, sums in staged._sums.items():
            if self._sums.setdefault(part, sums) is not sums:
                self._counter.extend(self._sums[part], sums)
        self._changed()

    def merge(self, other: "Tally", *, disjoint: bool = False) -> Self:
        """Add another tally of the same metric and version to this one, and return this one.

        A later save of some reports replaces an earlier one. Any other overlap raises and changes
        nothing. With `disjoint` you vouch that no report is in both, and they are simply added.
        """
        if not isinstance(other, Tally) or other is self:
            raise InputError("merge takes another Tally")
        if other.metric.fingerprint != self.metric.fingerprint:
            raise InputError(
                "these tallies are of different metrics or versions; estimate each, then combine"
            )
        if disjoint:
            for part, sums in other._sums.items():
                self._put(part, sums)
            self._merge_notes(other)
        else:
            self._unite([other], "this tally")
        return self

    def _merge_notes(self, other: "Tally") -> None:
        if any(part.duration == UNSTATED for part in other._sums):
            self._planned |= other._planned
        self.damage = tuple(dict.fromkeys(self.damage + other.damage))
        self._changed()

    def _unite(self, others: Iterable["Tally"], name: str) -> list[str]:
        """Merge them all, or raise. Returns the names of those that held repeats."""
        union, merged = shards.Union(self._counter, self._as_shards(name)), self._empty()
        for other in others:
            union.add(other._as_shards("the other tally"))
            merged._merge_notes(other)
        kept, repeating = union.finish()
        self._planned, self.damage = merged._planned, merged.damage
        self._take_shards(kept, union.starts)
        return repeating

    def _as_shards(self, name: str) -> list[shards.Shard]:
        return self._shards or [shards.shard_of(self._counter, self._sums, name)]

    def _take_shards(self, kept: list[shards.Shard], starts: set[int]) -> None:
        """Make the sums at those starts from these shards."""
        self._sums = {part: sums for part, sums in self._sums.items() if part.start not in starts}
        for shard in kept:
            for start in starts.intersection(shard.periods):
                for part, sums in shard.periods[start].parts:
                    self._put(part, sums)
        self._changed()
        self._shards: list[shards.Shard] = kept if len(kept) <= shards.MOST_SHARDS else []

    def by(self, label: str) -> dict[str, Self]:
        """A tally for each value of a label that has reports. Those without it are "other"."""
        names = self._label_names()
        if not isinstance(label, str) or label not in names:
            known = ", ".join(sorted(names)) or "none"
            raise InputError(f"no report or plan has that label; the labels are {known}")
        split = self._split(lambda part: dict(part.labels).get(label, OTHER))
        for value, each in split.items():
            each._source = self._source.labelled(label, value) if self._source else None
        order = dict.fromkeys([*self.metric.labels.get(label, ()), *sorted(split.keys() - {OTHER})])
        return {value: split[value] for value in [*order, OTHER] if value in split}

    def between(self, start: spans.Time | None = None, end: spans.Time | None = None) -> Self:
        """A tally of the periods that start from `start` up to, but not including, `end`.

        Each is a date, a datetime, ISO text or Unix seconds, in UTC unless it names a zone.
        Its `estimate` pools those periods.
        """
        first, last = spans.bounds(start, end)
        return self._span(self._subset(lambda part: first <= part.start < last))

    def per(self, step: str) -> dict[datetime, Self]:
        """As `between`, for each "hour", "day", "week" (from Monday), "month" or "year"."""
        start = spans.stepper(step)
        split = self._split(lambda part: start(part.start))
        return {spans.moment(at): self._span(split[at]) for at in sorted(split)}

    def lasting(self, duration: int | None) -> Self:
        """A tally of the periods with one of `durations`."""
        if duration is not None:
            return self._subset(lambda part: part.duration == duration)
        apart = self._empty()
        for part, sums in self._subset(lambda part: part.duration < 0)._sums.items():
            apart._put(part._replace(duration=UNKNOWN), sums)
        return apart

    def estimate(
        self,
        *,
        period: int | None = None,
        pool: bool = False,
        candidates: Iterable[str] | None = None,
        fdr: float = 0.05,
        z: float | None = None,
    ) -> Estimate:
        """Estimate one period or, with `pool`, the sum of all. Strings need `candidates`.

        `published` holds the false discovery rate to `fdr`, unless `z` asks for the plain rule.
        Periods of different lengths are never mixed: the plan's length is taken, or the commonest.
        """
        request, starts = Request.of(candidates, fdr, z), self._starts(period, pool)
        duration = self._calendar.main_duration(starts, self.metric.period)
        return self._estimate(starts, duration, request, [duration])._marked(self._arrivals)

    def supports(
        self,
        *,
        period: int | None = None,
        pool: bool = False,
        candidates: Iterable[str] | None = None,
        view: int = 0,
    ) -> Ints:
        """Exactly how many reports support each index or candidate, then overflow and outside."""
        keys = Request.of(candidates).keys(self.metric.view(self._view(view)).domain)
        return self._evidence(self._starts(period, pool)).supports(view, keys)

    def bit_counts(self, *, period: int | None = None, pool: bool = False) -> BitCounts:
        """rappor only: each cohort's reports, and its exact and debiased count of each bit."""
        estimator, evidence = self._counter.estimator(0), self._evidence(self._starts(period, pool))
        return BitCounts.of(estimator.chances, *estimator.cohorts(evidence.sums()))

    def per_bit_minimum(
        self,
        *,
        period: int | None = None,
        pool: bool = False,
        candidates: Iterable[str] | None = None,
    ) -> Floats:
        """rappor only, for comparison: a decoder in circulation that is biased both ways."""
        bits, domain = self.bit_counts(period=period, pool=pool), self.metric.domain
        keys = Request.of(candidates).keys(domain) or range(domain.symbols)
        values = keys[: len(keys) - domain.symbols + domain.size]
        return bloom.per_bit_minimum(cast(Rappor, self.metric.mechanism), bits, values)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the tally and its metric to a file, which is replaced whole or not at all."""
        apart = [dict(x for p in shard.periods.values() for x in p.parts) for shard in self._shards]
        saved = saving.Saved(self._counter, apart or [self._sums], self._planned, self.damage)
        saving.save(path, saved)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a tally that `save` wrote, in this release or an earlier one."""
        counter, apart, planned, damage = saving.load(path)
        tally = cls(Plan({counter.metric.name: counter.metric}), counter.metric.name)
        tally._planned, tally.damage = planned, damage
        loaded = [shards.shard_of(counter, sums, os.fspath(path)) for sums in apart]
        tally._take_shards(loaded, {start for shard in loaded for start in shard.periods})
        return tally

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Tally):
            return NotImplemented
        if self.metric.fingerprint != other.metric.fingerprint:
            return False
        return self._sums.keys() == other._sums.keys() and all(
            self._contents(part) == other._contents(part) for part in self._sums
        )

    def __repr__(self) -> str:
        name, count = f"{self.metric.name!r} version {self.metric.version}", len(self.periods)
        return f"<Tally of {name}: {self.reports:,} reports in {count:,} periods>"

    def _label_names(self) -> set[str]:
        return {*self.metric.labels, *(name for part in self._sums for name, _ in part.labels)}

    def _contents(self, part: Part) -> tuple[int, bytes]:
        return self._sums[part].reports, self._counter.canonical(self._sums[part])

    def _changed(self) -> None:
        self._indexed: Calendar | None = None
        self._last: Evidence | None = None  # The next period's estimate looks back at it.
        self._fleet: Arrivals | None = None  # A cut has that of the whole.
        self._shards = []  # what it was merged from; none means itself alone

    @property
    def _calendar(self) -> Calendar:
        if self._indexed is None:
            self._indexed = Calendar(self._sums, self._planned)
        return self._indexed

    @property
    def _arrivals(self) -> Arrivals:
        if self._fleet is None:
            reports = {at: self._calendar.reports([at]) for at in self.periods}
            self._fleet = Arrivals({(at, d): n for at in reports for d, n in reports[at].items()})
        return self._fleet

    @property
    def _archive(self) -> Archive:
        return Archive(self._counter, self._calendar)

    def _empty(self) -> Self:
        empty = copy(self)
        empty._sums, empty._source = {}, None
        empty._changed()
        return empty

    def _span(self, chosen: Self) -> Self:
        chosen._spanned, chosen._source = True, self._source or self._archive
        return chosen

    def _put(self, part: Part, sums: Sums) -> None:
        self._counter.extend(self._sums.get(part) or self._sums.setdefault(part, Sums()), sums)

    def _split(self, side: Callable[[Part], Any]) -> dict[Any, Self]:
        """Copies, by each part's side unless that is None. They keep the durations found here."""
        split: dict[Any, Self] = {}
        for part, sums in self._sums.items():
            dated = part._replace(duration=self._calendar.duration(part))
            if (key := side(dated)) is not None:
                if key not in split:
                    split[key] = self._empty()
                    split[key]._source, split[key]._fleet = self._source, self._arrivals
                split[key]._put(dated, sums)
        return split

    def _subset(self, keep: Callable[[Part], bool]) -> Self:
        return self._split(lambda part: keep(part) or None).get(True) or self._empty()

    def _add_packed(self, packed: Packed) -> None:
        rows, starts, kinds, which, marks = packed
        keys = np.broadcast_to(np.int64(len(kinds)) * starts + which, len(rows))
        edges = [0] if len(rows) else []
        if not isinstance(starts + which, int) and edges and keys.min() < keys.max():
            order = np.argsort(keys)
            keys, rows = keys[order], rows.take(order, axis=0)
            marks = None if marks is None else marks[order]
            edges += (np.flatnonzero(keys[1:] != keys[:-1]) + 1).tolist()
        data, width, ends = (
            bytearray(np.ascontiguousarray(rows).data),
            rows.shape[1],
            [*edges[1:], len(rows)],
        )
        for key, first, end in zip(keys[edges].tolist(), edges, ends, strict=False):
            start, kind = divmod(key, len(kinds))
            sums = Sums(end - first, data[first * width : end * width])
            if marks is not None:
                sums.marks = bytearray(marks[first:end].data)
            self._put(Part(start, *kinds[kind]), sums)
        self._changed()

    def _starts(self, period: int | None, pool: bool) -> tuple[int, ...]:
        return periods.choose(
            self._calendar.sums, period, pool or (self._spanned and period is None)
        )

    def _view(self, view: int) -> int:
        if not isinstance(view, Integral) or not 0 <= view < self.metric.views:
            raise InputError(f"view must be a whole number from 0 to {self.metric.views - 1:,}")
        return view

    def _evidence(self, starts: Iterable[int], duration: int | None = None) -> Evidence:
        return self._archive.evidence(starts, duration)

    def _estimate(
        self, starts: tuple[int, ...], duration: int, request: Request, shown: list[int]
    ) -> Estimate:
        """Of one duration. It warns of the reports whose duration is not among those `shown`."""
        evidence, last = self._evidence(starts, duration), self._last
        archives = [self._archive, self._source] if self._source else [self._archive]
        evidence.period_at = partial(period_in, archives, duration)
        if len(evidence.periods) == 1:
            before = start_before(archives, duration, evidence.periods[0])
            if before is not None:
                known = last and (last.periods, last.duration) == ((before,), evidence.duration)
                evidence.before = last if known else evidence.period_at(before)
        estimate = decoder_for(self.metric.domain)(evidence, request)
        evidence.before, evidence.period_at, self._last = None, None, evidence
        notes = [
            *self.damage,
            *self._calendar.left_out(starts, shown),
            *findings.overflow(estimate),
        ]
        if duration == UNKNOWN:
            notes.append(
                "The length of these periods is not known, and may not be the same in all."
            )
        if not evidence.reports and not estimate.warnings:
            notes.append("There are no reports.")
        return replace(estimate, warnings=(*estimate.warnings, *notes)) if notes else estimate

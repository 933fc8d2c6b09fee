"""What the live page can know of the stored reports. It never writes.

A period is read from the database once. Its tally then follows the uploads, so that a refresh
costs the same however many reports are stored.
"""

import threading
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from hushcount.analysis import Tally
from hushcount.analysis.periods import CYCLES, infer_durations, latest_period
from hushcount.analysis.periods.arrivals import Arrivals
from hushcount.analysis.reading.parser import count_stored
from hushcount.core.metric import Metric
from hushcount.core.report import ID_BYTES, Report
from hushcount.database import Database
from hushcount.plans.plan import Plan

MAX_WATCHED_BYTES = 128 << 20
MAX_WAITING_BYTES = 32 << 20
_REPORT_OVERHEAD = 500  # bytes of Python objects
_TALLY_OVERHEAD = 16 << 10


class Period(NamedTuple):
    start: int
    duration: int
    """Negative where format 1 leaves it in doubt: a key of `analysis.periods.CAUSES`."""


class Calendar:
    """One version's periods. Two that start together but differ in duration stay apart."""

    def __init__(self, metric: Metric, plans: list[Plan], stored: dict[tuple[int, int], int]):
        metrics = (each for plan in plans for each in plan.metrics.values())
        planned = {each.period: each for each in metrics if each.fingerprint == metric.fingerprint}
        self.metric, self.planned = metric, planned
        unstated = {start: count for (start, duration), count in stored.items() if not duration}
        self.unstated = infer_durations(unstated, planned, {start for start, _ in stored})
        """By start, the duration of the reports of format 1, which state none."""
        self.counts = Counter[Period]()
        """Oldest first."""
        for (start, duration), count in sorted(stored.items()):
            self.counts[Period(start, duration or self.unstated[start])] += count
        self.latest = self._latest(set(planned))
        self.arrivals = Arrivals({})
        """Of all the metric's versions. The observer keeps it up to date."""

    @cached_property
    def runs(self) -> dict[int, list[Period]]:
        """By duration, oldest first."""
        runs = defaultdict(list)
        for period in self.counts:
            runs[period.duration].append(period)
        return dict(runs)

    def before(self, period: Period, most: int = 1) -> list[Period]:
        """The last few earlier periods that are as long."""
        run = self.runs.get(period.duration, [])
        at = bisect_left(run, period)
        return run[max(0, at - most) : at]

    def context(self, periods: list[Period]) -> list[Period]:
        """Some successive periods, and those that their estimate checks for a sudden shift."""
        near, duration = [*self.before(periods[0]), *periods], periods[0].duration
        aways = [0, *(sign * cycle for cycle in CYCLES if cycle > duration for sign in (-1, 1))]
        echoes = {Period(each.start + away, duration) for each in near for away in aways}
        return sorted(each for each in echoes if each in self.counts)

    def arriving(self, periods: Iterable[Period]) -> tuple[Period, ...]:
        """Those of them that can expect more reports."""
        of, send = self.arrivals.of, self.metric.send
        return tuple(each for each in periods if of([each.start], each.duration, send))

    def _latest(self, planned: set[int]) -> Period | None:
        starts: defaultdict[int, dict[int, int]] = defaultdict(dict)
        for (start, duration), count in self.counts.items():
            starts[duration][start] = count
        if not starts:
            return None
        # Anyone can make up a duration, so one that no plan has is shown only for want of others.
        durations = planned & starts.keys() or [max(starts, key=lambda d: sum(starts[d].values()))]
        return max(Period(latest_period(starts[each]), each) for each in durations)


@dataclass
class _Watch:
    tally: Tally
    """Of all reports with one start, less those of format 1 if their duration is in doubt."""
    unstated: int | None
    """The duration that was taken for reports of format 1. More reports can put it in doubt."""
    waiting: dict[bytes, Report] = field(default_factory=dict)
    """By id: what arrived since the tally last grew."""
    size: int = 0

    @cached_property
    def report_size(self) -> int:
        return self.tally.metric.mechanism.response_bytes + _REPORT_OVERHEAD

    def wants(self, version: int) -> bool:
        return version > 1 or (self.unstated or 0) > 0


class Observer:
    """Threads may share it, but only one at a time may call `tally`."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._lock = threading.Lock()
        self._calendars: dict[bytes, tuple[object, Calendar]] = {}
        self._watched: dict[tuple[bytes, int], _Watch] = {}
        self._size = self._waiting_size = 0
        database.observe(self._pass_on)

    def calendars(self) -> list[Calendar]:
        """Of every version of every metric, as its newest plan has it."""
        plans, calendars = self._database.plans, []
        for fingerprint, metric in self._database.metrics.items():
            stored = self._database.periods(metric)
            state = len(plans), sum(stored.values())
            if self._calendars.get(fingerprint, (None,))[0] != state:
                self._calendars[fingerprint] = state, Calendar(metric, plans, stored)
            calendars.append(self._calendars[fingerprint][1])
        fleets = defaultdict[str, Counter[tuple[int, int]]](Counter)
        for calendar in calendars:
            fleets[calendar.metric.name].update(calendar.counts)
        for calendar in calendars:
            calendar.arrivals = Arrivals(fleets[calendar.metric.name])
        return calendars

    def tally(self, calendar: Calendar, periods: Iterable[Period]) -> Tally:
        """A new tally of periods of known duration, with at least what the calendar counts."""
        total = _empty(calendar.metric)
        for period in periods:
            total.merge(self._period(calendar, period), disjoint=True)
        total._arrivals = calendar.arrivals
        return total

    def _period(self, calendar: Calendar, period: Period) -> Tally:
        key = calendar.metric.fingerprint, period.start
        unstated = calendar.unstated.get(period.start)
        with self._lock:
            watch = self._watched.get(key)
        if watch and watch.unstated == unstated:
            tally = self._caught_up(key, watch).lasting(period.duration)
            # It falls short only if another process has written, or a read broke off.
            if tally.reports >= calendar.counts[period]:
                return tally
        # A tally takes reports of format 1 to be as long as its own plan says.
        new = _Watch(_empty(calendar.planned.get(unstated or 0, calendar.metric)), unstated)
        with self._lock:
            self._forget(key)
            self._watched[key] = new
        stored = self._database.reports(calendar.metric, period.start)
        unseen = (r for r in stored if r[-ID_BYTES:] not in new.waiting and new.wants(r[0]))
        count_stored(new.tally, unseen)
        return self._caught_up(key, new).lasting(period.duration)

    def _caught_up(self, key: tuple[bytes, int], watch: _Watch) -> Tally:
        with self._lock:
            watched = self._forget(key)
            waiting, watch.waiting = watch.waiting, {}
            if watched:
                watch.size = _TALLY_OVERHEAD + watch.tally.nbytes
                self._watched[key], self._size = watch, self._size + watch.size
            while self._size > MAX_WATCHED_BYTES:
                self._forget(next(iter(self._watched)))
        if waiting:
            watch.tally.add(waiting.values())
        return watch.tally

    def _forget(self, key: tuple[bytes, int]) -> bool:
        if watch := self._watched.pop(key, None):
            self._size -= watch.size
            self._waiting_size -= len(watch.waiting) * watch.report_size
        return watch is not None

    def _pass_on(self, reports: list[Report]) -> None:
        with self._lock:
            for report in reports if self._watched else ():
                watch = self._watched.get((report.fingerprint, report.period))
                if watch and watch.wants(2 if report.duration else 1):
                    watch.waiting[bytes.fromhex(report.id or "")] = report
                    self._waiting_size += watch.report_size
            while self._waiting_size > MAX_WAITING_BYTES:  # Nobody is looking.
                self._forget(max(self._watched, key=lambda at: len(self._watched[at].waiting)))


def _empty(metric: Metric) -> Tally:
    return Tally(Plan({metric.name: metric}), metric.name)

"""Storing plans and reports in the database, and migrating it from format 1.

There is no write-ahead log: it would hold acknowledged reports apart from the file, and in the
order of their arrival. A commit goes into the file itself, and its journal is then deleted.
"""

import json
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from hushcount.core.metric import Metric
from hushcount.core.report import ID_BYTES, Report
from hushcount.database import blocks, reading
from hushcount.database.connection import (
    APPLICATION_ID,
    FORMAT,
    Connection,
    DatabaseError,
    FilePath,
)
from hushcount.database.reading import COUNT, KEY, REPORT
from hushcount.errors import InputError, PlanConflictError
from hushcount.plans.plan import Plan

Period = tuple[int, int]
"""A start, and a duration that is 0 for reports of format 1."""

_SETTINGS = (
    "synchronous = EXTRA",  # A receipt must outlast a power cut.
    "fullfsync = ON",
    "secure_delete = ON",  # A freed page would show a block as it once was.
    "cache_size = -65536",  # KiB
    f"page_size = {blocks.PAGE_BYTES}",
)


class Added(NamedTuple):
    """What became of some reports. Any others were stored already."""

    new: list[Report]
    conflicts: list[Report]
    """Their id is taken by other bytes."""
    unknown: list[Report]
    """Their metric is not in the database: another collector has replaced that draft."""


class Database:
    """Threads may share one, and several processes may each have one on the same file."""

    def __init__(self, path: FilePath, plans: Iterable[Plan]) -> None:
        given = [metric for plan in plans for metric in plan.metrics.values()]
        if not Path(path).exists():
            if not given:
                raise InputError(f"{path}: does not exist yet, so name at least one plan")
            os.close(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600))  # SQLite lets all users read.
        self.path, self._db = path, Connection(path)
        self._seen: object = None
        self._plans: list[tuple[int, Plan]] = []
        self._numbers: dict[bytes, int] = {}
        self._counts: defaultdict[bytes, Counter[Period]] = defaultdict(Counter)
        try:
            self._prepare(given)
        except BaseException:
            self._db.close()
            raise

    @property
    def plans(self) -> list[Plan]:
        """Every plan that a metric has had, each holding one metric. The newest come last."""
        self._refresh()
        return [plan for _, plan in self._plans]

    @property
    def metrics(self) -> dict[bytes, Metric]:
        """By fingerprint, as the newest plan has each."""
        return {m.fingerprint: m for plan in self.plans for m in plan.metrics.values()}

    def periods(self, metric: Metric) -> dict[Period, int]:
        """How many reports each period has."""
        with self._db.lock:
            self._refresh()
            return dict(self._counts[metric.fingerprint])

    def has_period(self, report: Report) -> bool:
        """Whether its period had a report when the file was last used."""
        with self._db.lock:
            return (report.period, report.duration or 0) in self._counts[report.fingerprint]

    def reports(self, metric: Metric) -> Iterator[bytes]:
        """A version's binary reports. Later arrivals may be among them."""
        number = self._numbers.get(metric.fingerprint)
        return iter(()) if number is None else reading.reports_of(self._db, number)

    def add(self, reports: Iterable[Report]) -> Added:
        """Store checked reports that have ids, all or none. They are durable when this returns."""
        with self._db.lock:
            with self._db.transaction():
                self._refresh()
                added, counts = self._insert(reports)
            for (fingerprint, period), count in counts.items():
                self._counts[fingerprint][period] = count
        return added

    def close(self) -> None:
        """Close the file."""
        self._db.close()

    def _insert(
        self, reports: Iterable[Report]
    ) -> tuple[Added, Mapping[tuple[bytes, Period], int]]:
        """Also returns the new counts of the periods that grew."""
        added, records, editor = Added([], [], []), [], blocks.Editor(self._db)
        for report in reports:
            if (number := self._numbers.get(report.fingerprint)) is None:
                added.unknown.append(report)
            else:
                data = report.to_bytes()
                key = KEY.pack(REPORT, number, report.period // 60, data[-ID_BYTES:])
                records.append((key, data, report))
        for key, data, report in sorted(records, key=itemgetter(0)):
            if (old := editor.put(key, data)) is None:
                added.new.append(report)
            elif old != data:
                added.conflicts.append(report)
        counts = Counter((r.fingerprint, (r.period, r.duration or 0)) for r in added.new)
        for fingerprint, period in counts:
            counts[fingerprint, period] += self._counts[fingerprint][period]
            tail = period[1].to_bytes(ID_BYTES)
            key = KEY.pack(COUNT, self._numbers[fingerprint], period[0] // 60, tail)
            editor.put(key, counts[fingerprint, period].to_bytes(8), replace=True)
        editor.finish()
        return added, counts

    def _refresh(self) -> None:
        """Read the plans and the counts again if another process has written."""
        with self._db.lock:
            if (version := self._db.run("PRAGMA data_version")) != self._seen:
                self._db.format()
                self._plans = reading.plans_in(self._db)
                self._numbers = dict(self._db.run("SELECT fingerprint, metric FROM metrics"))
                self._counts.clear()
                for fingerprint, number in self._numbers.items():
                    self._counts[fingerprint].update(dict(reading.counts_of(self._db, number)))
                self._seen = version

    def _prepare(self, given: list[Metric]) -> None:
        db = self._db
        if db.run("SELECT 1 FROM sqlite_master") and db.format() == FORMAT:
            blocks.verify(db)  # Never acknowledge reports into a file that readers would refuse.
        for setting in _SETTINGS:
            db.run(f"PRAGMA {setting}")
        db.run("PRAGMA journal_mode = DELETE")  # Takes in format 1's log, unless that is in use.
        with db.transaction():
            if not db.run("SELECT 1 FROM sqlite_master"):
                self._create()
            if old := db.format() == 1:
                self._migrate()
            for metric in given:
                self._add_plan(metric, given)
        if old:
            with suppress(DatabaseError):  # It only gives back the old tables' space.
                db.run("VACUUM")
        self._seen = None
        self._refresh()

    def _create(self) -> None:
        for table in reading.TABLES:
            self._db.run(table)
        blocks.create(self._db)
        self._db.run(f"PRAGMA application_id = {APPLICATION_ID}")
        self._db.run(f"PRAGMA user_version = {FORMAT}")

    def _migrate(self) -> None:
        db = self._db
        db.run("ALTER TABLE metrics RENAME TO old")
        self._create()
        db.run("INSERT INTO metrics SELECT metric, fingerprint, name, version FROM old")
        db.run("INSERT INTO plans (metric, plan) SELECT metric, plan FROM old")
        self._refresh()
        for number in self._numbers.values():
            reports = map(Report.from_bytes, reading.reports_in_format_1(db, number))
            while some := list(islice(reports, 2000)):
                for (fingerprint, period), count in self._insert(some)[1].items():
                    self._counts[fingerprint][period] = count
        for table in "old", "reports", "periods":
            db.run(f"DROP TABLE {table}")

    def _add_plan(self, metric: Metric, given: list[Metric]) -> None:
        db, identity = self._db, (metric.name, metric.version, metric.fingerprint)
        others = "FROM metrics WHERE name = ? AND version = ? AND fingerprint != ?"
        for number, fingerprint in db.run(f"SELECT metric, fingerprint {others}", *identity):
            if any(reading.counts_of(db, number)) or fingerprint in {m.fingerprint for m in given}:
                raise PlanConflictError(
                    f"metric {metric.name!r}: version {metric.version} is already used, in the "
                    "database or another plan, with another mechanism, epsilon or domain; "
                    "raise its version"
                )
            # A draft that never got a report is still free to change.
            db.run("DELETE FROM plans WHERE metric = ?", number)
            db.run("DELETE FROM metrics WHERE metric = ?", number)
        db.run(
            "INSERT OR IGNORE INTO metrics (name, version, fingerprint) VALUES (?, ?, ?)", *identity
        )
        ((number,),) = db.run("SELECT metric FROM metrics WHERE fingerprint = ?", identity[2])
        row = number, json.dumps(Plan({metric.name: metric}).to_dict())
        db.run("DELETE FROM plans WHERE metric = ? AND plan = ?", *row)
        db.run("INSERT INTO plans (metric, plan) VALUES (?, ?)", *row)

"""The database's schema, and readers for both formats that are safe while a collector writes."""

import struct
from collections.abc import Iterator
from contextlib import closing
from itertools import groupby
from operator import itemgetter

from hushcount.database import blocks
from hushcount.database.connection import Connection, FilePath
from hushcount.plans.plan import Plan

TABLES = (
    """CREATE TABLE metrics (
        metric INTEGER PRIMARY KEY, fingerprint BLOB NOT NULL UNIQUE,
        name TEXT NOT NULL, version INTEGER NOT NULL)""",
    # One fingerprint can have several plans, which differ in period, labels or format.
    "CREATE TABLE plans (given INTEGER PRIMARY KEY, metric INTEGER NOT NULL, plan TEXT NOT NULL)",
)
KEY = struct.Struct(">BII16s")
"""A record's key: its kind, its metric's number, its period's start in minutes, and a tail."""
COUNT = 0
"""The tail is the duration in seconds, or 0 in format 1. The value is the number of reports."""
REPORT = 1
"""The tail is the id. The value is the binary report."""

_ROWS_PER_READ = 2000


def read_reports(path: FilePath, metric: str | None = None) -> Iterator[bytes]:
    """Each stored report in binary form, or those of every version of one metric."""
    with closing(Connection(path)) as db:
        read = reports_in_format_1 if db.format() == 1 else reports_of
        query = "SELECT metric FROM metrics WHERE name = coalesce(?, name) ORDER BY name, version"
        for (number,) in db.run(query, metric):
            yield from read(db, number)


def read_period(path: FilePath, fingerprint: bytes, start: int) -> Iterator[bytes]:
    """The binary reports of one version that have one start. The file must not be of format 1."""
    with closing(Connection(path)) as db:
        for (number,) in db.run("SELECT metric FROM metrics WHERE fingerprint = ?", fingerprint):
            yield from reports_of(db, number, start)


def read_plans(path: FilePath) -> list[Plan]:
    """Every plan that the collector was given, a metric in each. A version's newest comes first."""
    with closing(Connection(path)) as db:
        if db.format() == 1:
            rows = db.run("SELECT plan FROM metrics ORDER BY name, version")
            return [Plan.from_json(text) for (text,) in rows]
        versions = groupby(plans_in(db), itemgetter(0))
        return [plan for _, rows in versions for _, plan in reversed(list(rows))]


def plans_in(db: Connection) -> list[tuple[int, Plan]]:
    """Every plan, with its metric's number. A metric's newest comes last."""
    query = "SELECT metric, plan FROM plans JOIN metrics USING (metric)"
    rows = db.run(f"{query} ORDER BY given")
    plans = [(number, Plan.from_json(text)) for number, text in rows]
    # A plan of format 1 is older than one of format 2, whenever it was given.
    return sorted(
        plans, key=lambda row: [(n, m.version, m.format) for n, m in row[1].metrics.items()]
    )


def reports_of(db: Connection, number: int, start: int | None = None) -> Iterator[bytes]:
    """One metric's reports, or those of its periods with one start, by period and id."""
    prefix = KEY.pack(REPORT, number, (start or 0) // 60, b"")[: 5 if start is None else 9]
    for _, reports in blocks.scan(db, prefix):
        yield from reports


def counts_of(db: Connection, number: int) -> Iterator[tuple[tuple[int, int], int]]:
    """The start and duration of each of a metric's periods, and how many reports it has."""
    for keys, counts in blocks.scan(db, KEY.pack(COUNT, number, 0, b"")[:5]):
        for (_, _, minutes, tail), count in zip(KEY.iter_unpack(keys), counts, strict=True):
            yield (minutes * 60, int.from_bytes(tail)), int.from_bytes(count)


def reports_in_format_1(db: Connection, number: int) -> Iterator[bytes]:
    after = -1, b""
    while rows := db.run(
        "SELECT period, id, report FROM reports WHERE metric = ? AND (period, id) > (?, ?) "
        f"ORDER BY period, id LIMIT {_ROWS_PER_READ}",
        number,
        *after,
    ):
        yield from [row[2] for row in rows]
        after = rows[-1][:2]

"""Exporting the collector's reports as JSON Lines, or as a saved tally."""

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from hushcount.analysis.reading.files import list_versions
from hushcount.analysis.reading.parser import count_stored
from hushcount.core.metric import Metric
from hushcount.core.report import Report
from hushcount.database import Database


def sums(database: Database, metric: Metric) -> bytes:
    """One version as a saved tally, which must be guarded as the reports are."""
    versions = list_versions(reversed(database.plans), metric.name)
    tally = next(each for each in versions if each.metric.version == metric.version)
    count_stored(tally, database.reports(metric))
    with tempfile.TemporaryDirectory() as folder:
        tally.save(path := Path(folder, "sums"))
        return path.read_bytes()


def json_lines(database: Database, metrics: Iterable[Metric]) -> Iterator[str]:
    """Every report, in pieces of many lines."""
    lines, size = [], 0
    for metric in metrics:
        for data in database.reports(metric):
            lines.append(Report.from_bytes(data).to_json() + "\n")
            size += len(data)
            if size >= 1 << 17:
                yield "".join(lines)
                lines, size = [], 0
    yield "".join(lines)

"""Builds the requests of the live checks, and reads and validates the answers."""

from collections.abc import Sequence
from typing import Any

from hushcount import Error, Metric, Plan, Report
from hushcount.conformance.compare import excerpt
from hushcount.conformance.protocol import Json, tag
from hushcount.conformance.sample_values import sample_values
from hushcount.core.strict_json import is_hex

STORE_KEY = bytes(range(32))


def plan_json(*metrics: Metric) -> str:
    return Plan({metric.name: metric for metric in metrics}).to_json()


def session_request(metrics: Sequence[Metric], devices: int, steps: list[Json], path: Any) -> Json:
    request = {"op": "session", "plan": plan_json(*metrics), "devices": devices}
    return request | {"key": STORE_KEY.hex(), "path": path and str(path), "steps": steps}


def steps_for(metric: Metric, count: int, do: str = "encode") -> list[Json]:
    """One step for each of `sample_values(metric.domain, count)`."""
    values = sample_values(metric.domain, count)
    return [{"do": do, "metric": metric.name, "value": tag(value)} for value in values]


def read_report(metric: Metric, given: Any) -> Report:
    """A valid report of the metric, from its JSON or from a step's result."""
    if isinstance(given, dict) and "json" not in given:
        raise Error(f"a step gave {excerpt(given)} in place of a report")
    try:
        report = Report.from_json(given["json"] if isinstance(given, dict) else given)
        metric.check(report)
    except Error as error:
        raise Error(f"a report is refused: {error}") from None
    if report.duration != (metric.period if metric.format > 1 else None):
        raise Error("a report has another format or duration than its plan")
    return report


def read_hex(answer: Json, key: str, size: int | None = None) -> bytes:
    if not is_hex(text := answer.get(key, 0)) or size not in (None, len(text) // 2):
        wanted = f"{size:,} bytes in hex" if size else "hex"
        raise Error(f'the answer needs "{key}": {wanted}, but is {excerpt(answer)}')
    return bytes.fromhex(text)


def read_table(answer: Json, key: str, rows: int, columns: int) -> list[list[Any]]:
    table = answer.get(key)
    if isinstance(table, list) and len(table) == rows:  # noqa: SIM102
        if all(isinstance(row, list) and len(row) == columns for row in table):
            return table
    wanted = f"{rows:,} lists of {columns:,}"
    raise Error(f'the answer needs "{key}": {wanted}, but is {excerpt(answer)}')

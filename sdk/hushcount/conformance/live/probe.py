"""What the live checks share: the adapter under test, plans for it, and tests of counts."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from hushcount import Error, Metric, Plan, Report
from hushcount.conformance import statistics
from hushcount.conformance.compare import show
from hushcount.conformance.declared import (
    BASE_DOMAINS,
    PROTOCOL,
    AdapterError,
    Declared,
    Demands,
    NotChecked,
)
from hushcount.conformance.protocol import Ask, Json, tag
from hushcount.conformance.traits import TRAITS, Bytes, layout_of
from hushcount.core.strict_json import is_hex
from hushcount.core.tables import Table
from hushcount.plans import rules

How = Literal["plain", "zone", "locale", "pid", "limit"]
Start = Callable[[How], AbstractContextManager[Ask]]
"""Starts the adapter anew: as it is, in another zone or locale, with one pid or small files."""

KEY = bytes(range(32))

_SHAPES: dict[str, Callable[[int], Json]] = {
    "ranges": lambda size: {"edges": list(range(size + 1))},
    "integers": lambda size: {"size": size},
    "categories": lambda size: {"values": [f"v{i}" for i in range(size)]},
    "strings": lambda size: {},
    # One row, of cells that are 0.008993 degrees wide.
    "grid": lambda size: dict(south=0, west=0, north=0.001, east=size * 0.00899, cell_metres=1000),  # noqa: C408
}


class Count(NamedTuple):
    """One test."""

    what: str
    p_value: float


Findings = Mapping[str, Sequence[Count] | str]
"""Each check's tests, or why it was not made."""


def counted(what: str, seen: int, trials: int, chance: float, *, at_most: bool = False) -> Count:
    p_value = (statistics.excess if at_most else statistics.misfit)(seen, trials, chance)
    expected = f"{'at most ' * at_most}{trials * chance:,.1f}"
    return Count(f"{what} in {seen:,} of {trials:,} cases; expected {expected}", p_value)


def sampled(what: str, outcomes: Any, chance: float, *, at_most: bool = False) -> Count:
    """Each outcome is true with this chance, whatever the others are."""
    seen, trials = int(np.count_nonzero(outcomes)), np.size(outcomes)
    return counted(what, seen, trials, chance, at_most=at_most)


def never(what: str, happened: object) -> Count:
    return Count(what, 0.0 if happened else 1.0)


def rows(parts: Sequence[bytes]) -> Bytes:
    return np.frombuffer(b"".join(parts), np.uint8).reshape(len(parts), len(parts[0]))


def uniform(what: str, parts: Sequence[bytes]) -> Iterator[Count]:
    """Byte strings of one length, which should be random each by itself."""
    repeats, chance = len(parts) - len(set(parts)), len(parts) / 256 ** len(parts[0])
    yield counted(f"{what} came twice", repeats, len(parts), chance, at_most=True)
    bits = np.unpackbits(rows(parts), axis=1)
    for i, (column, pairs) in enumerate(zip(bits.T, (bits[:-1:2] == bits[1::2]).T, strict=True)):
        yield sampled(f"bit {i} of {what} was set", column, 0.5)
        yield sampled(f"bit {i} of {what} was as in the one before", pairs, 0.5)


def alike(what: str, one: bytes, other: bytes) -> Count:
    """Two runs of bytes that are each all but uniform, as `tuned` responses' first bytes are."""
    both = rows([one, other]) >> 4  # A lie's lowest bits depend on the truth.
    return sampled(what, both[0] == both[1], 0.08, at_most=True)


@dataclass
class Subject:
    """The adapter under test."""

    ask: Ask
    declared: Declared
    start: Start | None = None

    def started(self, how: How) -> AbstractContextManager[Ask]:
        if self.start is None:
            raise NotChecked("the adapter cannot be started again")
        return self.start(how)

    def require(self, demands: Demands) -> None:
        if reason := self.declared.lacks(demands):
            raise NotChecked(reason)

    def compiled(self, name: str, source: Json) -> Metric:
        """In format 2 if the adapter reads it. No live check needs format 3."""
        source = source | {"send": "after_period"}
        metric = Plan.from_dict({"metrics": {name: source}}).metrics[name]
        return replace(metric, format=1 + ("format-2" in self.declared.features), staggered=False)

    def source(self, mechanism: str | None, size: int) -> Json:
        """A mechanism, or any that is declared, and a declared domain that it takes."""
        for name in [mechanism] if mechanism else self.declared.mechanisms:
            for kind in BASE_DOMAINS:
                suited = kind != "strings" or TRAITS[name].takes_strings
                if suited and not self.declared.lacks(demands_of(name)._replace(domains=(kind,))):
                    return {"mechanism": name, "domain": {"kind": kind, **_SHAPES[kind](size)}}
        raise NotChecked("no domain with many values is declared")

    def tuned(self, mechanism: str | None, first: float, second: float, name: str = "m") -> Metric:
        """About 256 symbols or bits, and stages with noise from 0 (none) to 1 (nothing else)."""
        source = self.source(mechanism, 254) | {"epsilon_report": 1, "epsilon_value": 1}
        metric = self.compiled(name, source | {"max_values": 64})
        stages, layout = metric.mechanism, layout_of(metric.mechanism)
        most, digits = layout.uniform, 2 * layout.coin_bytes
        shape: Json = {"bucket_bits": 8, "bits": 256, "hashes": 2, "cohorts": 1024}
        shape["permanent"] = f"{max(1, int(first * most)):0{digits}x}"
        noise = f"{int(second * most):0{digits}x}"
        parameters = {key: shape.get(key, noise) for key in stages.parameters()}
        stages = stages.load(metric.domain, Table(parameters))
        built = rules.build(name, 1, metric.domain, stages, 64, None, metric.period)
        claims: Json = {"epsilon_report": 1000, "epsilon_value": 1000, "epsilon_moment": None}
        return replace(built, format=metric.format, **claims)

    def live(
        self, metric: Metric, devices: int, values: Sequence[object], restart: bool = False
    ) -> list[list[Report]]:
        """Each new device's reports of the values."""
        request: Json = {"op": "live", "plan": plan_json(metric), "metric": metric.name}
        request |= {"devices": devices, "values": list(map(tag, values)), "restart": restart}
        table = _table(self.ask(request), "reports", devices, len(values))
        return [[checked(metric, text) for text in row] for row in table]

    def session(
        self, metrics: Sequence[Metric], devices: int, steps: list[Json], path: str | None = None
    ) -> list[list[Json]]:
        """Each device's outcome of each step."""
        request = {"op": "session", "plan": plan_json(*metrics), "devices": devices}
        answer = self.ask(request | {"key": KEY.hex(), "path": path, "steps": steps})
        table = _table(answer, "steps", devices, len(steps))
        if not all(isinstance(outcome, dict) for row in table for outcome in row):
            raise Error(f"each step needs an object, but the answer is {show(answer)}")
        return table


def greeted(ask: Ask, otherwise: str = "the adapter does not run twice at once") -> Json:
    """A further process's answer to hello. Some adapters hold a port or a handset."""
    try:
        return ask({"op": "hello", "protocol": PROTOCOL})
    except AdapterError:
        raise NotChecked(otherwise) from None


def demands_of(mechanism: str, *features: str) -> Demands:
    return Demands(mechanisms=(mechanism,), features=TRAITS[mechanism].features + features)


def plan_json(*metrics: Metric) -> str:
    return Plan({metric.name: metric for metric in metrics}).to_json()


def step(metric: Metric, value: object, do: str = "encode") -> Json:
    return {"do": do, "metric": metric.name, "value": tag(value)}


def checked(metric: Metric, text: Any) -> Report:
    """A report of the metric, from its JSON or from a step's outcome."""
    if isinstance(text, dict) and "json" not in text:
        raise Error(f"a step gave {show(text)} in place of a report")
    try:
        report = Report.from_json(text["json"] if isinstance(text, dict) else text)
        metric.check(report)
    except Error as error:
        raise Error(f"a report is refused: {error}") from None
    if report.duration != (metric.period if metric.format > 1 else None):
        raise Error("a report has another format or duration than its plan")
    return report


def unhex(answer: Json, key: str, size: int | None = None) -> bytes:
    if not is_hex(text := answer.get(key, 0)) or size not in (None, len(text) // 2):
        wanted = f"{size:,} bytes in hex" if size else "hex"
        raise Error(f'the answer needs "{key}": {wanted}, but is {show(answer)}')
    return bytes.fromhex(text)


def _table(answer: Json, key: str, devices: int, items: int) -> list[list[Any]]:
    table = answer.get(key)
    if isinstance(table, list) and len(table) == devices:  # noqa: SIM102
        if all(isinstance(row, list) and len(row) == items for row in table):
            return table
    raise Error(f'the answer needs "{key}": {devices:,} lists of {items:,}, but is {show(answer)}')


class Probe(NamedTuple):
    """Requests that are made together, and the checks of their answers."""

    name: str
    demands: Demands
    measure: Callable[[Subject], Findings]
    checks: Mapping[str, str]
    """Each check's name, and what its failure means."""

    @property
    def ids(self) -> list[str]:
        return [f"live/{self.name}/{check}" for check in self.checks]

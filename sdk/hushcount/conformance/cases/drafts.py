"""What the groups share: drafts, standard metrics, and bytes that only look random."""

import json
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from hashlib import sha256, shake_256
from itertools import count
from typing import Any

from hushcount import Metric, Plan, Report
from hushcount.conformance.declared import BASE_MECHANISMS
from hushcount.conformance.protocol import FixedCoins, Json
from hushcount.conformance.traits import TRAITS, layout_of
from hushcount.core import coins
from hushcount.core.domains import Key, canonical
from hushcount.core.memo import device_seed
from hushcount.core.respond import view_of

HOUR, DAY = 3600, 86400
NOW = 1_800_001_234  # 2027-01-15T08:20:34Z
DOMAINS: dict[str, Json] = {
    "integers": {"size": 20},
    "categories": {"values": ["walk", "bus", "caf\u00e9", "\u5730\u4e0b\u9244", "\U0001f6b2"]},
    "ranges": {"edges": [-10.5, 0, 0.1, 10, 60, 1e21]},
    "grid": {"south": -34.0, "west": -58.6, "north": -33.97, "east": -58.55, "cell_metres": 1000},
    "strings": {},
}
_UNCAPPED: dict[str, Json] = {"boolean": {}, "number": {"low": -2, "high": 8, "step": 0.5}}


@dataclass(frozen=True)
class Draft:
    id: str
    flag: str
    comment: str
    mechanisms: list[str]
    request: Json
    want: Json
    """What must hold of the answer, reasoned out beforehand. Without `error`: no refusal."""
    intermediates: Json = field(default_factory=dict)
    features: tuple[str, ...] = ()
    """Beyond those that the request's plans and reports show."""


def noise(label: str, size: int) -> bytes:
    return shake_256(label.encode()).digest(size)


def secrets(label: str) -> Iterator[bytes]:
    return (noise(f"{label} secret {i}", 32) for i in count())


def fresh_coins(label: str, metric: Metric) -> str:
    """Enough for one stage or, for long vectors, a prime number that repeats out of step."""
    layout = layout_of(metric.mechanism)
    return noise(f"{label} coins", min(layout.coin_bytes * layout.width, 251)).hex()


def compiled(mechanism: str, kind: str = "integers", name: str = "m", **changes: Any) -> Metric:
    """The same as `current` gives, in format 1."""
    return replace(current(mechanism, kind, name, **changes), format=1, staggered=False)


def current(mechanism: str, kind: str = "integers", name: str = "m", **changes: Any) -> Metric:
    """A small metric at epsilons 2 and 4. A change of None removes the key."""
    source: Json = {"mechanism": mechanism, "epsilon_report": 2, "epsilon_value": 4}
    source |= {"max_values": None if kind in _UNCAPPED else 3, "period": "1h"}
    source["send"] = "after_period"
    if shape := TRAITS[mechanism].bloom:
        source[mechanism] = shape
    source["domain"] = {"kind": kind, **(DOMAINS | _UNCAPPED)[kind], **changes.pop("domain", {})}
    source = {key: value for key, value in (source | changes).items() if value is not None}
    return Plan.from_dict({"metrics": {name: source}}).metrics[name]


def classic(f: float, p: float, q: float, kind: str = "strings", **shape: int) -> Metric:
    options = {"bits": 20, "hashes": 2, "cohorts": 3, "f": f, "p": p, "q": q} | shape
    return compiled("rappor", kind, rappor=options, epsilon_report=None, epsilon_value=None)


@cache
def standard_metrics() -> dict[str, Metric]:
    """Every mechanism with every domain that it takes."""
    pairs = [(mechanism, kind) for mechanism in BASE_MECHANISMS for kind in DOMAINS]
    return {
        f"{mechanism}-{kind}": compiled(mechanism, kind)
        for mechanism, kind in pairs
        if kind != "strings" or TRAITS[mechanism].takes_strings
    }


def text(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


def plan_text(*metrics: Metric) -> str:
    return text(Plan({metric.name: metric for metric in metrics}).to_dict())


def about(metric: Metric) -> Json:
    return {"plan": plan_text(metric), "metric": metric.name}


def mechanisms_of(*metrics: Metric) -> list[str]:
    return sorted({metric.mechanism.name for metric in metrics})


def capped(metric: Metric, most: int) -> Metric:
    """The same metric and fingerprint, with a cap that a short scenario reaches."""
    return replace(metric, max_values=metric.max_values and min(metric.max_values, most))


def fingerprint_input(name: str, fields: Json) -> bytes:
    """SPEC.md's rule over again, for a compiled metric whose fields stand in order.

    Unlike the production code it takes a metric that breaks a limit, so that such a case has a
    true fingerprint and only the limit to be refused for.
    """
    parts: list[Any] = [name, fields["version"], fields["mechanism"]]
    parts += [int(p, 16) if isinstance(p, str) else p for p in fields["parameters"].values()]
    for key, value in fields["domain"].items():
        if key == "kind" and "take" in fields:
            outside = fields["take"] == "event" and value not in ("ranges", "grid")
            parts.append(value + " uncapped" * (not fields["max_values"]) + " outside" * outside)
        elif key in ("edges", "low", "high"):
            numbers = value if isinstance(value, list) else [value]
            parts += [struct.pack(">d", number + 0.0) for number in numbers]
        else:
            parts += value if isinstance(value, list) else [value]
    parts = [(part % 2**64).to_bytes(8) if isinstance(part, int) else part for part in parts]
    parts = [part.encode(errors="replace") if isinstance(part, str) else part for part in parts]
    return coins.frame("fingerprint", *parts)


def restamped(metric: Metric, path: str, value: object, name: str | None = None) -> str:
    """A plan with a field such as "domain.size" changed, a fingerprint to match, and no claims."""
    name, fields = metric.name if name is None else name, edited(metric, path, value)
    fields |= {"epsilon_report": 1000, "epsilon_value": 1000, "epsilon_moment": None}
    fields["fingerprint"] = sha256(fingerprint_input(name, fields)).hexdigest()[:32]
    return text({"format": metric.format, "metrics": {name: fields}})


def edited(metric: Metric, path: str, value: object) -> Json:
    """The compiled metric with one field changed or, given `...`, removed."""
    fields = metric.to_dict()
    outer, _, key = path.rpartition(".")
    table = fields[outer] if outer else fields
    table[key] = value
    if value is ...:
        del table[key]
    return fields


def key_of(metric: Metric, secret: bytes, value: object) -> Key:
    """A value's key in the view of the device with that secret."""
    return view_of(secret, metric).domain.key(value)


def memo_of(metric: Metric, secret: bytes, key: Key) -> bytes:
    metric = view_of(secret, metric)
    encoding = metric.mechanism.encoding(device_seed(secret, metric), key)
    drawn = coins.permanent_coins(secret, metric.fingerprint, canonical(key))
    return metric.mechanism.permanent(encoding, drawn)


def report_of(metric: Metric, secret: bytes, key: Key, now: int, fresh: str) -> Report:
    """What a device reports of a key, worked out without a client or a ledger."""
    view = view_of(secret, metric)
    response = view.mechanism.instantaneous(memo_of(view, secret, key), FixedCoins(fresh))
    period = now // metric.period * metric.period
    report = Report(metric.name, metric.fingerprint, period, device_seed(secret, view), response)
    if metric.format == 1:
        return report
    labels = tuple((name, "other") for name in sorted(metric.labels))
    return report._replace(duration=metric.period, view=view.view_number, labels=labels)

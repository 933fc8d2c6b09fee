"""Cases that follow a device over time: memos, the cap, renewal, wrong clocks and new plans."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Self

from hushcount import OUTSIDE, Metric
from hushcount.conformance.cases.drafts import (
    DAY,
    HOUR,
    NOW,
    Draft,
    find_secret,
    fixed_bytes,
    secrets_for,
)
from hushcount.conformance.cases.metrics import capped, metric_v1, plan_text
from hushcount.conformance.cases.model import fresh_coins, key_of, memo_of, report_of
from hushcount.conformance.protocol import BASE_MECHANISMS, Json, tag, time_hex
from hushcount.conformance.sample_values import sample_values, wrong_value
from hushcount.core.coins import derive
from hushcount.core.memo import device_seed
from hushcount.core.respond import view_of

MIDNIGHT = NOW - NOW % DAY


class Scenario:
    """Builds a list of steps for one device, each with the result that the rules require."""

    def __init__(self, name: str, *metrics: Metric, secret: bytes | None = None) -> None:
        self.name, self.secret, self.now = name, secret or fixed_bytes(name), NOW
        self.start = {"plan": plan_text(*metrics), "secret": self.secret.hex()}
        self.steps: list[Json] = []
        self.wants: list[Json] = []
        self._metrics = metrics

    def at(self, now: int) -> Self:
        self.now = now
        return self

    def _encode(self, value: Any, metric: Metric) -> str:
        fresh = fresh_coins(f"{self.name} {len(self.steps)}", metric)[:62]
        step = {"do": "encode", "metric": metric.name, "value": tag(value)}
        self.steps.append(step | {"now": time_hex(self.now), "coins": fresh})
        return fresh

    def sends(self, value: Any, taken: int, left: int, *, over: bool = False, of: int = 0) -> Self:
        """Metric number `of` reports the value, or overflow. `taken` and `left` count slots."""
        metric = self._metrics[of]
        key = key_of(metric, self.secret, value)
        if over:
            key = view_of(self.secret, metric).domain.size
        report = report_of(metric, self.secret, key, self.now, self._encode(value, metric))
        want = {"values": taken, "slots_left": left, "json": report.to_json()}
        self.wants.append(want | ({"overflowed": True} if over else {}))
        return self

    def refuses(self, value: Any, error: str, *, of: int = 0) -> Self:
        self._encode(value, self._metrics[of])
        self.wants.append({"error": error})
        return self

    def save_fails(self) -> Self:
        """Any save in the last step fails."""
        self.steps[-1]["save"] = "fails"
        return self

    def distinct_values(self, most: int) -> list[Any]:
        """Values of the first metric that this device tells apart."""
        return sample_values(view_of(self.secret, self._metrics[0]).domain, most)

    def renewal(self) -> int:
        """When the first metric's next window starts on this device."""
        metric = self._metrics[0]
        lot = int.from_bytes(derive(self.secret, "renewal", metric.fingerprint)[:8])
        renew = metric.renew or 1
        return self.now + renew - (self.now + lot * metric.staggered) % renew

    def restart(self, *metrics: Metric) -> Self:
        self._metrics = metrics or self._metrics
        plan = plan_text(*self._metrics)
        self.steps.append({"do": "restart", "plan": plan, "now": time_hex(self.now)})
        self.wants.append({})
        return self

    def draft(self, flag: str, comment: str) -> Draft:
        request = {"op": "scenario", **self.start, "now": time_hex(NOW), "steps": self.steps}
        return Draft(self.name, flag, comment, request, {"steps": self.wants})


def fill_cap(scenario: Scenario, metric: Metric) -> Scenario:
    """Go two values past the cap, restart, and return to the first value."""
    cap, chosen = metric.slots, scenario.distinct_values(metric.slots + 2)
    for i, value in enumerate(chosen):
        scenario.sends(value, min(i + 1, cap), max(cap - i - 1, 0), over=i >= cap)
    taken = min(len(chosen), cap)
    return scenario.restart().sends(chosen[0], taken, cap - taken)


def for_metric(label: str, metric: Metric) -> Iterator[Draft]:
    (value,), left = sample_values(metric.domain, 1), metric.slots - 1
    s = Scenario(f"{label}/repeat", metric).refuses(wrong_value(metric.domain), "bad_value")
    s.sends(value, 1, left).sends(value, 1, left).restart().sends(value, 1, left)
    yield s.draft("memo", "A refusal spends nothing; one memo serves every report")
    metric = capped(metric, 32)
    s = fill_cap(Scenario(f"{label}/cap", metric), metric)
    yield s.draft("cap", "Past the cap, new values overflow")
    s = Scenario(f"{label}/renew", capped(metric, 1))
    if metric.renew and len(s.distinct_values(2)) > 1:
        (a, b), end = s.distinct_values(2), s.renewal()
        s.sends(a, 1, 0).at(end - 1).sends(b, 1, 0, over=True)
        yield s.at(end).sends(b, 2, 0).draft("renew", "The next window has new slots")


def _time(name: str) -> Iterator[Draft]:
    daily, day = metric_v1(name, max_values=2, renew="1d"), MIDNIGHT
    s = Scenario(f"{name}/renew", daily).sends(0, 1, 1).sends(1, 2, 0)
    s.at(day + DAY - 1).sends(2, 2, 0, over=True).at(day + DAY).sends(0, 2, 2).sends(2, 3, 1)
    s.restart().sends(3, 4, 0).sends(4, 4, 0, over=True).at(day + 9 * DAY).sends(4, 5, 1)
    yield s.draft("renew", "Windows start at multiples of renew; slots are not saved up")
    s = Scenario(f"{name}/never", metric_v1(name, max_values=1)).sends(0, 1, 0)
    yield s.at(2**33).sends(1, 1, 0, over=True).draft("renew", "Without renew, no slot returns")
    s = Scenario(f"{name}/back", daily).sends(0, 1, 1).at(day - DAY).sends(1, 2, 0)
    s.at(day - 2 * DAY).sends(2, 2, 0, over=True).restart().sends(2, 2, 0, over=True)
    yield s.draft("clock", "A clock set back carries the count with it")
    s = Scenario(f"{name}/there-and-back", daily).sends(0, 1, 1).sends(1, 2, 0)
    s.at(day + DAY).sends(2, 3, 1).at(NOW).sends(3, 3, 0, over=True).at(day + DAY).sends(3, 4, 0)
    yield s.draft("clock", "Each window remembers its own count")
    s = Scenario(f"{name}/far-ahead", daily).at(2**32 + 5).sends(0, 1, 1).sends(1, 2, 0)
    s.at(NOW).sends(2, 2, 0, over=True).at(day + DAY).sends(2, 3, 1)
    yield s.draft("clock", "A clock that is put right renews at the next window")
    s = Scenario(f"{name}/zigzag", daily).sends(0, 1, 1).sends(1, 2, 0)
    s.at(day - 2 * DAY).sends(2, 2, 0, over=True).at(NOW).sends(2, 2, 0, over=True)
    s.at(day - DAY).sends(2, 2, 0, over=True)
    yield s.draft("clock", "An overflow makes its window the last, so the next set-back counts")
    s = Scenario(f"{name}/charged", daily).sends(0, 1, 1).at(5).sends(1, 2, 0)
    yield s.at(NOW).sends(2, 2, 0, over=True).draft("clock", "A slot used in the past counts now")
    s = Scenario(f"{name}/known-back", daily).sends(0, 1, 1).sends(1, 2, 0)
    s.at(day - 2 * DAY).sends(0, 2, 0).at(day - DAY).sends(2, 2, 0, over=True)
    yield s.draft("clock", "A known value writes no window")
    hourly = replace(daily, renew=HOUR)
    s = Scenario(f"{name}/longer-window", hourly).sends(0, 1, 1).at(NOW + HOUR).sends(1, 2, 1)
    s.restart(daily).sends(2, 2, 0, over=True).restart(replace(daily, renew=None, max_values=3))
    s.sends(2, 3, 0).restart(replace(daily, max_values=4)).sends(3, 4, 0)
    yield s.draft("renew", "Editing renew adds up the windows that now fall together")


def _plans(name: str) -> Iterator[Draft]:
    old, new = metric_v1(name, max_values=2), metric_v1(name, max_values=2, version=2)
    s = Scenario(f"{name}/upgrade", old).sends(0, 1, 1).sends(1, 2, 0).restart(new).sends(0, 1, 1)
    s.restart(old).sends(1, 2, 0).sends(2, 2, 0, over=True).restart(new).sends(2, 2, 0)
    yield s.draft("upgrade", "A new version starts afresh; a downgrade finds its memos")
    other, changed = metric_v1(name, name="n"), metric_v1(name, epsilon_value=5)
    s = Scenario(f"{name}/conflict", old, other).sends(0, 1, 1).restart(changed, other)
    s.refuses(0, "plan_conflict").refuses(True, "bad_value").sends(0, 1, 2, of=1)
    s.restart(old).sends(0, 1, 1)
    yield s.draft("upgrade", "The same version with another fingerprint stops only that metric")
    s = Scenario(f"{name}/unused", old).restart(changed).sends(0, 1, 2)
    yield s.draft("upgrade", "An entry without memos may change its meaning")
    s = Scenario(f"{name}/cap-edited", old).sends(0, 1, 1).sends(1, 2, 0)
    s.restart(replace(old, max_values=1, period=DAY)).sends(1, 2, 0).sends(2, 2, 0, over=True)
    s.restart(replace(old, max_values=3)).sends(2, 3, 0)
    yield s.draft("cap", "A lower cap keeps known values; a higher one admits what overflowed")


def _reserved(name: str) -> Iterator[Draft]:
    metric = metric_v1(name, "ranges", max_values=1, epsilon_report=4)
    keys = metric.domain.size, metric.domain.size + 1, 1
    secret = find_secret(name, lambda s: len({memo_of(metric, s, key) for key in keys}) == 3)
    s = Scenario(f"{name}/outside-first", metric, secret=secret).sends(-99, 1, 0)
    s.sends(0, 1, 0, over=True).sends(OUTSIDE, 1, 0).sends(1e22, 1, 0)
    yield s.draft("reserved", "Outside takes one slot, and its memo is not overflow's")
    s = Scenario(f"{name}/outside-late", metric, secret=secret).sends(0, 1, 0)
    yield s.sends(OUTSIDE, 1, 0, over=True).draft("reserved", "Outside can overflow")


def _same_encoding(name: str, metric: Metric, a: Any, b: Any, comment: str) -> Draft:
    """A device on which two values have one encoding, but different memos."""
    keys = metric.domain.key(a), metric.domain.key(b)
    secret = next(
        secret
        for secret in secrets_for(name)
        if len({metric.mechanism.encoding(device_seed(secret, metric), k) for k in keys}) == 1
        and len({memo_of(metric, secret, key) for key in keys}) == 2
    )
    s = Scenario(name, metric, secret=secret).sends(a, 1, 2).sends(b, 2, 1).sends(a, 2, 1)
    return s.draft("memo-key", comment)


def _colliding(metric: Metric, cohort: bytes | None) -> tuple[str, str]:
    """Two strings with one index or, in a cohort, one Bloom filter."""
    seen: dict[object, str] = {}
    for word in (secret.hex()[:8] for secret in secrets_for("words")):
        mark = metric.mechanism.encoding(cohort, word) if cohort else metric.domain.index(word)
        if seen.setdefault(mark, word) != word:
            break
    return seen[mark], word


def targeted() -> Iterator[Draft]:
    for name in BASE_MECHANISMS:
        for part in _time, _plans, _reserved:
            yield from part(name)
    plain = {"epsilon_report": 1, "epsilon_value": 1}
    metric = metric_v1("olh", "integers", "m", **plain)
    yield _same_encoding("olh/one-bucket", metric, 0, 1, "Two values in one bucket")
    for name, cohort in ("olh", None), ("rappor", bytes(2)):
        metric = metric_v1(name, "strings", "m", **plain)
        pair = _colliding(metric, cohort)
        yield _same_encoding(f"{name}/one-hash", metric, *pair, "Two strings that hash alike")
        s = Scenario(f"{name}/spellings", metric).sends("\u00e9", 1, 2).sends("e\u0301", 1, 2)
        yield s.draft("memo-key", "Two spellings of one string share a memo and a slot")

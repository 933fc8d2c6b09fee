"""The live checks, against the production client and the faults that only production has.

Secrets and coins are seeded. Nonces are not: they fail a correct client about once in 10**8 runs.
"""

import errno
import os
import time
from contextlib import contextmanager, nullcontext
from itertools import count
from types import SimpleNamespace

import pytest

from hushcount.conformance import live, reference
from hushcount.conformance.live.adapter import Adapter
from hushcount.conformance.protocol import BASE_DOMAINS, AdapterError, read_capabilities
from hushcount.core import coins
from tests.conformance.faults import around, metrics
from tests.conformance.production_faults import FAULTS, constant
from tests.support import seeded_coins

PROBES = {probe.name: probe for probe in live.PROBES}
ZONE = 20_700


def limited(sound, descriptor, data):
    if not (room := max(0, 65536 - os.lseek(descriptor, 0, os.SEEK_CUR))):
        raise OSError(errno.EFBIG, "File too large")
    return sound(descriptor, data[:room])


class Process:
    """One start of the reference adapter, with a generator and a clock of its own."""

    def __init__(self, number, how, fault):
        self.pid, self.offset = 1 if how == "pid" else 100 + number, ZONE * (how == "zone")
        self.sound, self.slept, self.calls = seeded_coins(number), 0, count()
        self.fresh, self.second = self.sound, number // 2
        self.how, self.fault = how, fault(self)

    localtime = staticmethod(time.localtime)

    def time(self):
        return time.time() + self.slept

    def sleep(self, seconds):
        self.slept += 1

    def ask(self, request):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(coins, "fresh", self.fresh)
            patch.setattr(reference, "time", self)
            if self.how == "limit":
                around(os, "write", limited)(patch)
            if callable(self.fault):
                self.fault(patch)
            return reference.answer(request) | {"utc_offset": self.offset}


def adapter_with(fault=lambda process: None, **hello):
    numbers = count()

    @contextmanager
    def start(how):
        yield Process(next(numbers), how, fault).ask

    ask = Process(next(numbers), "plain", fault).ask
    return Adapter(ask, read_capabilities(lambda request: ask(request) | hello), start)


def run(adapter, *prefixes):
    return {r.id: r for r in live.run(adapter, prefixes) if r.status != "omitted"}


@pytest.mark.parametrize(("check", "fault"), [pytest.param(c, f, id=n) for c, n, f in FAULTS])
def test_each_fault_is_caught(check, fault):
    assert run(adapter_with(fault), f"live/{check}")[f"live/{check}"].status == "failed"


@pytest.mark.parametrize("probe", live.PROBES, ids=lambda probe: probe.name)
def test_the_production_client_passes(probe):
    results = live.check(probe, adapter_with())
    assert [result.id for result in results] == probe.ids
    assert [str(result) for result in results if result.status != "passed"] == []


@pytest.mark.parametrize("kind", ["integers", "categories", "grid", "strings"])
def test_olh_on_one_domain_is_checked(kind):
    adapter = adapter_with(mechanisms=["olh"], domains=[kind], features=[])
    results = run(adapter, "live/olh/cap", "live/olh/permanent-r", "live/starts", "live/grr")
    assert [str(result) for result in results.values() if result.status != "passed"] == []
    assert {"live/olh/cap/open", "live/olh/permanent-restart/seeds"} < results.keys()


def test_the_cap_is_named_where_it_is_at_fault():
    fault = constant(metrics(lambda _, m: {"max_values": 4}))
    results = run(adapter_with(fault), "live/grr/cap", "live/grr/instantaneous-restart")
    assert "within the cap of 8, was not of its value" in results["live/grr/cap/open"].message
    assert "Fix the cap first" in results["live/grr/instantaneous-restart/chances"].message


@pytest.mark.parametrize("dies", [False, True])
def test_one_refusal_or_crash_hides_no_other_check(dies):
    def refusing(sound, request):
        if '"grr"' not in request.get("plan", ""):
            return sound(request)
        if dies:
            raise AdapterError("the adapter exited")
        return {"error": "bad_plan"}

    adapter = adapter_with(constant(around(reference, "answer", refusing)))
    results = run(adapter, "live/grr/cap", "live/olh/cap/open")
    assert {name: result.status for name, result in results.items()} == {
        "live/grr/cap": "failed",
        "live/olh/cap/open": "passed",
    }


def test_the_check_that_waits_has_a_process_of_its_own():
    assert run(adapter_with(), "live/turning")["live/turning/period"].status == "passed"


def test_a_zone_that_did_not_take_effect_is_not_counted_as_checked():
    (result,) = live.check(PROBES["zone"], adapter_with(lambda p: setattr(p, "offset", 0)))
    assert (result.status, "utc_offset" in result.message) == ("omitted", True)


def test_a_limit_that_did_not_take_effect_is_not_counted_as_checked():
    adapter = adapter_with()
    adapter.start = lambda how: nullcontext(adapter.ask)
    (result,) = live.check(PROBES["mishaps/full"], adapter)
    assert (result.status, "does not reach" in result.message) == ("omitted", True)


def test_a_file_that_is_changed_too_late_is_not_counted_as_checked(monkeypatch):
    late = SimpleNamespace(start=lambda: None, join=lambda: None)
    monkeypatch.setattr(live.store_files.threading, "Thread", lambda target: late)
    monkeypatch.setattr(live.store_files, "_BUSY_STEPS", [1])
    for name in "vanished", "shared", "offsets":
        (result,) = live.check(PROBES[f"mishaps/{name}"], adapter_with())
        assert result.status == "omitted"


def test_an_adapter_of_the_released_protocol_is_asked_nothing_newer_and_may_run_only_once():
    asked = []

    def noting(sound, request):
        asked.append((request["op"], '"format": 2' in request.get("plan", "")))
        return sound(request)

    def busy(request):
        raise AdapterError("the adapter exited")

    fault = constant(around(reference, "answer", noting))
    adapter = adapter_with(fault, mechanisms=["olh"], domains=[*BASE_DOMAINS], features=[])
    adapter.start = lambda how: nullcontext(busy)
    results = run(adapter, *(name for name in live.IDS if "/olh/" not in name), "live/olh/m")
    assert {name: result.status for name, result in results.items()} == {
        "live/nonces/uniform": "passed",
        "live/clock/period": "passed",
    }
    assert set(asked) == {("hello", False), ("live", False), ("continue", False)}

"""Whatever an app passes to the client, only our own errors come out, and they spend nothing."""

import pytest

from hushcount import Client, Plan, Report, keys
from hushcount.testing import memory_client
from tests.fuzz.harness import PYTHON_VALUES, capped, fuzz, nested, outcome
from tests.fuzz.test_plans import SOURCES

pytestmark = pytest.mark.heavy

PLANS = [Plan.from_dict(each) for each in SOURCES]


def encode(plan, value):
    client = memory_client(plan)
    client.set_consent(True)
    outcomes = {outcome(lambda v, f=f: f("m", v), value) for f in (client.encode, client.record)}
    assert outcomes in ({"accepted"}, {"BadValueError"})
    spent = client.privacy().metrics["m"].values, client.outbox().queued
    assert spent == ((1, 1) if outcomes == {"accepted"} else (0, 0))
    plan.metrics["m"].domain.index(value)


@pytest.mark.parametrize("plan", PLANS[:5], ids=lambda plan: plan.metrics["m"].domain.kind)
def test_values(plan):
    def every_one():
        large = [nested(100_000), "\u0301\u0316" * 10**6, [0.0] * 10**6, "\u0301\u0316" * 2048]
        return {outcome(lambda v: encode(plan, v), value) for value in PYTHON_VALUES + large}

    assert capped(every_one) == {"accepted", "BadValueError"}


def test_positions():
    def make(random):
        return random.choice([tuple, list])(random.choices(PYTHON_VALUES, k=2))

    outcomes = fuzz(make, lambda value: encode(PLANS[0], value), 3000)
    assert outcomes.keys() == {"accepted", "BadValueError"}


KEY = keys.Raw(bytes(32))
ARGUMENTS = {
    "metric": lambda each: memory_client(PLANS[1]).encode(each, "a"),
    "recorded metric": lambda each: memory_client(PLANS[1]).record(each, "a"),
    "consent": lambda each: memory_client(PLANS[1]).set_consent(each),
    "ids": lambda each: memory_client(PLANS[1]).acknowledge(each),
    "clock": lambda each: memory_client(PLANS[1], clock=each).encode("m", "a"),
    "time": lambda each: memory_client(PLANS[1], clock=lambda: each).encode("m", "a").to_bytes(),
    "plan": memory_client,
    "key": lambda each: Client.open("state.bin", PLANS[1], key=each),
    "raw key": keys.Raw,
    "path": lambda each: Client.open(each, PLANS[1], key=KEY),
    "erased path": Client.erase,
    "plan path": Plan.load,
    "plan dict": Plan.from_dict,
    "plan JSON": Plan.from_json,
    "plan TOML": Plan.from_toml,
    "report dict": Report.from_dict,
    "report JSON": Report.from_json,
    "report bytes": Report.from_bytes,
    "checked report": PLANS[1].metrics["m"].check,
}


@pytest.mark.parametrize("name", ARGUMENTS)
def test_arguments(name, tmp_path, monkeypatch):
    (tmp_path / "inner").mkdir()  # One of the paths leads up a level.
    monkeypatch.chdir(tmp_path / "inner")
    outcomes = capped(lambda: {outcome(ARGUMENTS[name], each) for each in PYTHON_VALUES})
    assert outcomes - {"accepted"}

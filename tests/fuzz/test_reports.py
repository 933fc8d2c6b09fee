"""A report is refused with our own error, or else it has exactly one binary form."""

import json

import pytest

from hushcount import Report
from tests.fuzz import harness
from tests.fuzz.harness import capped, fuzz, mutate_bytes, mutate_tree, outcome
from tests.support import MECHANISMS, plan_of, seeded_client, seeded_coins

pytestmark = pytest.mark.heavy

PLANS = [plan_of(mechanism) for mechanism in MECHANISMS]
METRICS = {plan.metrics["m"].fingerprint: plan.metrics["m"] for plan in PLANS}
REPORTS = [
    seeded_client(plan, seeded_coins(0)).encode("m", 1)._replace(id=identifier)
    for plan in PLANS
    for identifier in (None, "ab" * 16)
]
OUTCOMES = {"accepted", "ReportError", "UnknownMetricError"}


def use(report):
    try:
        assert Report.from_json(report.to_json()) == report == Report.from_bytes(report.to_bytes())
    except Exception as error:
        raise AssertionError("a report was accepted, and does not survive writing") from error
    METRICS.get(report.fingerprint, PLANS[0].metrics["m"]).check(report)


def test_binary():
    def read(data):
        report = Report.from_bytes(data)
        assert report.to_bytes() == data
        use(report)

    outcomes = fuzz(lambda r: mutate_bytes(r, r.choice(REPORTS).to_bytes()), read, 10_000)
    assert outcomes.keys() == OUTCOMES


def test_json_text():
    def make(random):
        return mutate_bytes(random, random.choice(REPORTS).to_json().encode(), harness.TOKENS)

    assert fuzz(make, lambda text: use(Report.from_json(text)), 10_000).keys() == OUTCOMES


def test_json_fields():
    def make(random):
        fields = json.loads(random.choice(REPORTS).to_json())
        return mutate_tree(random, fields, harness.PYTHON_VALUES)

    assert fuzz(make, lambda fields: use(Report.from_dict(fields)), 5000).keys() == OUTCOMES


HOSTILE = {
    "nested arrays": lambda: Report.from_json("[" * 250_000),
    "nested objects": lambda: Report.from_json('{"a":' * 50_000),
    "long integer": lambda: Report.from_json('{"format":' + "9" * 250_000 + "}"),
    "long exponent": lambda: Report.from_json('{"format":1e' + "9" * 250_000 + "}"),
    "too long": lambda: Report.from_json(b" " * 10**8),
    "lengths past the end": lambda: Report.from_bytes(b"\x01\xff\xff\xff\xff\x10"),
    "trailing bytes": lambda: Report.from_bytes(REPORTS[0].to_bytes() + bytes(10**8)),
}


@pytest.mark.parametrize("name", HOSTILE)
def test_hostile_reports_are_refused_within_the_caps(name):
    assert capped(outcome, lambda load: load(), HOSTILE[name]) == "ReportError"

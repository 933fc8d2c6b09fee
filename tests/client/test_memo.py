"""Permanent responses: drawn once, and independent of one another."""

import math
from collections import Counter
from itertools import combinations
from statistics import correlation

import pytest

from hushcount import Plan, testing
from hushcount.core import coins
from tests.support import MECHANISMS, integers, plan_of, seeded_client, seeded_coins, source


def bits(data):
    return [byte >> shift & 1 for byte in data for shift in range(7, -1, -1)]


def average(mechanism, reports):
    """An observer's best guess at the permanent response."""
    if hasattr(mechanism, "bits"):
        columns = zip(*(bits(report.response) for report in reports), strict=True)
        majority = "".join(str(int(2 * sum(column) > len(reports))) for column in columns)
        return int(majority, 2).to_bytes(mechanism.response_bytes)
    return Counter(report.response for report in reports).most_common(1)[0][0]


@pytest.mark.parametrize("name", MECHANISMS)
def test_averaging_across_restarts_recovers_the_permanent_response(name, handset, monkeypatch):
    """A bit's mean is over 15 standard errors from one half: no false alarm to speak of."""
    monkeypatch.setattr(coins, "fresh", seeded_coins(name))
    plan = plan_of(name, integers(12))
    reports = []
    for _ in range(100):
        with handset.open(plan) as client:
            reports += [client.encode("m", 7) for _ in range(10)]
    permanent = testing.explain(handset.open(plan), "m", 7).permanent
    assert average(plan.metrics["m"].mechanism, reports) == permanent
    assert len({report.response for report in reports}) > 1
    assert len({report.seed for report in reports}) == 1


@pytest.mark.heavy
@pytest.mark.parametrize("name", ["grr", "olh"])
def test_averaging_finds_the_truth_no_more_often_than_epsilon_value_allows(name):
    """Five standard errors each way: a false alarm in 6 of 10 million seeds."""
    plan = plan_of(name, integers(3), epsilon_report=0.9, epsilon_value=1.2)
    mechanism, source = plan.metrics["m"].mechanism, seeded_coins(name)
    hits, devices = 0, 300
    for _ in range(devices):
        device = seeded_client(plan, source)
        reports = [device.encode("m", 1) for _ in range(1000)]
        hits += average(mechanism, reports) == mechanism.encoding(reports[0].seed, 1)
    allowed = math.exp(1.2) / (math.exp(1.2) + mechanism.symbols - 1)
    assert abs(hits / devices - allowed) < 5 * math.sqrt(allowed * (1 - allowed) / devices)


def test_values_metrics_versions_and_devices_share_no_coins():
    """Six standard errors on 28 correlations: a false alarm in 6 of 100 million seeds."""

    def metric(**changes):
        return source("oue", integers(20_000), epsilon_report=0.5, epsilon_value=0.5, **changes)

    plan = Plan.from_dict({"metrics": {"a": metric(), "b": metric()}})
    upgraded = Plan.from_dict({"metrics": {"a": metric(version=2)}})
    one, two = seeded_client(plan, seeded_coins(1)), seeded_client(plan, seeded_coins(2))
    one_later = seeded_client(upgraded, seeded_coins(1))
    asked = [(one, "a", 0), (one, "a", 1), (one, "a", 256), (one, "b", 0), (one, "b", 1)]
    asked += [(two, "a", 0), (two, "b", 0), (one_later, "a", 0)]
    noise = [bits(device.encode(name, value).response) for device, name, value in asked]
    for first, second in combinations(noise, 2):
        assert abs(correlation(first, second)) < 6 / math.sqrt(20_000)


def test_seeds_differ_between_devices_and_metrics():
    wide = source("olh", integers(2**24))
    plan = Plan.from_dict({"metrics": {"a": wide, "b": wide}})
    devices = [testing.memory_client(plan) for _ in range(200)]
    assert len({device.encode(name, 0).seed for device in devices for name in "ab"}) == 400


def test_strings_with_one_index_have_a_memo_each():
    plan = plan_of("olh", {"kind": "strings"})
    seen = {}
    for text in map(str, range(100_000)):
        twin = seen.setdefault(plan.metrics["m"].domain.index(text), text)
        if twin != text:
            break
    source = seeded_coins(0)
    differ = 0
    for _ in range(50):  # Independent memos agree on all 50 with a chance of 3 in a million.
        device = seeded_client(plan, source)
        first, second = (testing.explain(device, "m", value) for value in (text, twin))
        assert first.encoding == second.encoding
        assert device.privacy().metrics["m"].values == 2
        differ += first.permanent != second.permanent
    assert differ


def test_spellings_of_one_string_have_one_memo():
    device = testing.memory_client(plan_of("rappor", {"kind": "strings"}))
    composed, decomposed = (testing.explain(device, "m", s) for s in ("caf\xe9", "cafe\u0301"))
    assert composed.permanent == decomposed.permanent
    assert device.privacy().metrics["m"].values == 1


def test_an_old_copy_of_the_file_cannot_yield_a_second_response(handset):
    plan = plan_of("oue", integers(1000))
    with handset.open(plan) as client:
        backup = handset.path.read_bytes()
        first = testing.explain(client, "m", 5).permanent
    handset.path.write_bytes(backup)
    assert testing.explain(handset.open(plan), "m", 5).permanent == first


def test_memoisation_makes_reports_easier_to_link():
    """Distances are 10 standard deviations apart: no false alarm to speak of."""
    plan, source = plan_of("oue", integers(8000)), seeded_coins(0)
    devices = [seeded_client(plan, source) for _ in range(10)]
    early, late = ([int.from_bytes(d.encode("m", 0).response) for d in devices] for _ in range(2))
    nearest = [min(range(10), key=lambda i: (a ^ late[i]).bit_count()) for a in early]
    assert nearest == list(range(10))


@pytest.mark.parametrize("count", [8, 512, 513, 4100])
def test_fresh_coins_have_the_length_asked_and_never_repeat(count):
    drawn = [coins.fresh(count) for _ in range(50)]
    assert {len(each) for each in drawn} == {count}
    assert len({each[:8] for each in drawn}) == len({each[-8:] for each in drawn}) == 50

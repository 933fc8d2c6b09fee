"""Seeded, but for one test. Unseeded, a bound passes the truth once in a million audits."""

from collections import Counter
from dataclasses import replace
from math import exp

import numpy as np
import pytest

from hushcount import Client, Plan, testing
from hushcount.cli import main
from hushcount.conformance import audit
from hushcount.core import coins
from hushcount.core.mechanisms.bits import BitMechanism
from hushcount.core.mechanisms.symbols import SymbolMechanism
from tests.support import MECHANISMS, integers, plan_of, seeded_coins, source

DOMAINS = [
    integers(5),
    {"kind": "categories", "values": ["A", "B", "é"]},
    {"kind": "ranges", "edges": [0, 10]},
    {
        "kind": "grid",
        "south": 0,
        "west": 179.99,
        "north": 0.01,
        "east": -179.99,
        "cell_metres": 900,
    },
    {"kind": "strings"},
]


@pytest.fixture(autouse=True)
def _seeded(monkeypatch):
    monkeypatch.setattr(coins, "fresh", seeded_coins(7))


@pytest.fixture
def command(tmp_path, capsys):
    def run(plan, *options, processes=1):
        (tmp_path / "plan.json").write_text(plan.to_json())
        status = main(["audit", str(tmp_path / "plan.json"), f"--processes={processes}", *options])
        return status, "".join(capsys.readouterr())

    return run


@pytest.mark.parametrize("mechanism", ["grr", "oue", "olh", "olh-pooled"])
def test_the_bound_reaches_nine_tenths_of_the_claim(mechanism):
    metric = plan_of(mechanism, integers(8)).metrics["m"]
    scores, _ = audit._run_trials(metric, audit.choose_values(metric), 25_000, 1)
    assert 1.8 <= audit.lower_bound(scores[None], audit.FALSE_ALARM / 2) <= 2


@pytest.mark.parametrize(
    ("mechanism", "domain"),
    [(m, d) for m in MECHANISMS for d in DOMAINS[: 4 if m in ("grr", "oue") else 5]],
    ids=lambda each: each if isinstance(each, str) else each["kind"],
)
def test_every_mechanism_and_domain_gives_a_real_bound(mechanism, domain):
    one, many = audit.audit(plan_of(mechanism, domain, epsilon_report=6, epsilon_value=7), 700)
    assert (one.trials, one.reports, many.trials) == (700, 1, 70)
    assert 1 < one.bound <= one.claimed == 6
    assert 0 <= many.bound <= many.claimed == 7


FREE = {"mechanism": "grr", "max_values": None}
LEVELS = DOMAINS[3] | {"cell_metres": [800, 200, 100]}
NEWER = {
    "boolean": source(domain={"kind": "boolean"}, **FREE),
    "number": source(domain={"kind": "number", "low": 0, "high": 240}, take="event", **FREE),
    "uncapped": source(domain=integers(1), take="event", **FREE),
    "levels": source("olh-pooled", LEVELS),
    "discovery": source("olh-pooled", {"kind": "strings", "discover": 1}),
    "grouped": source("olh-pooled", group="g", by=["app"]),
}


@pytest.mark.parametrize("name", NEWER)
def test_every_newer_kind_of_metric_gives_a_real_bound_and_shows_a_leak(name, monkeypatch):
    metrics = {"m": NEWER[name], "rival": NEWER["grouped"]}
    plan = Plan.from_dict({"metrics": metrics, "labels": {"app": ["1"]}})
    plan = Plan({"m": plan.metrics["m"]})
    one, many = audit.audit(plan, 1500)
    assert 1 < one.bound <= 2
    assert 0.5 < many.bound <= 4
    monkeypatch.setattr(SymbolMechanism, "instantaneous", lambda self, memo, source: memo)
    assert not audit.audit(plan, 1500)[0].ok


def test_a_leak_in_one_view_is_not_diluted_by_the_others(monkeypatch):
    sound, plan = SymbolMechanism.instantaneous, plan_of(**NEWER["levels"])

    coarsest = plan.metrics["m"].view(0).domain

    def leaky(self, memo, source):
        return memo if self.domain == coarsest else sound(self, memo, source)

    monkeypatch.setattr(SymbolMechanism, "instantaneous", leaky)
    assert audit.audit(plan, 6000)[0].bound > 2.7  # All views together give at most 2.45.


def test_many_reports_reveal_more_than_one_and_no_more_than_the_memo():
    one, many = audit.audit(plan_of("grr", integers(2), epsilon_report=1, epsilon_value=3), 6000)
    assert one.bound <= 1 < 1.5 < many.bound <= 3


def test_the_bound_keeps_its_false_alarm_rate():
    """At the worst case, with every score at the claim; over 35 of 200 has chance below 1e-3."""
    random, right = np.random.default_rng(1), exp(1) / (1 + exp(1))
    cells = [(held, score) for held in (0, 1) for score in (1, 2, 3, -1, -2, -3)]
    chances = [(right if (score > 0) != held else 1 - right) / 6 for held, score in cells]
    draws = [
        dict(zip(cells, d, strict=True)) for d in random.multinomial(3000, chances, 200).tolist()
    ]
    bounds = np.array([audit.lower_bound(Counter(each), 0.1) for each in draws])
    assert (bounds > 1).sum() <= 35
    assert bounds.mean() > 0.88


def test_a_leak_in_one_direction_is_not_diluted():
    scores = Counter({(0, 1): 2000, (0, -1): 8000, (1, -1): 10_000})
    assert audit.lower_bound(scores, 1e-6) > 4.5


def test_bloom_filters_that_collide_are_passed_over():
    metric = plan_of("rappor", rappor={"bits": 8, "hashes": 3, "cohorts": 1}).metrics["m"]
    one, other, last = (
        int.from_bytes(metric.mechanism.encoding(bytes(2), key))
        for key in (*audit.choose_values(metric), 63)
    )
    assert one & last
    assert not one & other


@pytest.mark.parametrize("mechanism", ["oue", "rappor"])
def test_a_true_bit_that_is_never_cleared_is_flagged(mechanism, monkeypatch, command):
    sound = BitMechanism.permanent

    def permanent(self, encoding, source):
        drawn = sound(self, encoding, source)
        return bytes(a | b for a, b in zip(drawn, encoding, strict=True))

    monkeypatch.setattr(BitMechanism, "permanent", permanent)
    status, text = command(plan_of(mechanism, integers(9), epsilon_value=2), "--trials", "6000")
    assert status == 1
    assert "ABOVE THE CLAIM" in text.splitlines()[1]


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_a_redrawn_memo_is_flagged_over_many_reports_only(mechanism, monkeypatch):
    class Forgetful(Client):
        def encode(self, name, value):
            report, metric = super().encode(name, value), self.plan.metrics[name]
            stages = metric.mechanism
            memo = stages.permanent(stages.encoding(report.seed, value), coins.fresh)
            return report._replace(response=stages.instantaneous(memo, coins.fresh))

    monkeypatch.setattr(testing, "Client", Forgetful)
    plan = plan_of(mechanism, integers(4), epsilon_report=1.5, epsilon_value=2)
    one, many = audit.audit(plan, 4000)
    assert one.ok
    assert not many.ok


def test_a_skipped_second_stage_is_flagged(monkeypatch):
    monkeypatch.setattr(SymbolMechanism, "instantaneous", lambda self, memo, source: memo)
    assert [finding.ok for finding in audit.audit(plan_of("olh"), 2000)] == [False, True]


def test_an_understated_claim_is_flagged():
    metric = replace(plan_of("grr", integers(2)).metrics["m"], epsilon_report=1.5)
    assert not audit.audit(Plan({"m": metric}), 4000)[0].ok


@pytest.mark.heavy
def test_the_command_in_two_processes(command):
    """Unseeded: fails once in a million runs."""
    plan = Plan.from_dict({"metrics": {"m": source("olh"), "lone": source("grr", integers(1))}})
    status, text = command(plan, "--trials", "4100", processes=2)
    one, many = (line.split() for line in text.splitlines()[1:3])
    assert status == 0
    assert one[:6] == ["m", "olh", "report", "1", "4,100", "2.000"]
    assert many[2:6] == ["value", "62", "410", "4.000"]
    assert 1 < float(one[6]) <= 2
    assert "Not audited: lone" in text


@pytest.mark.parametrize(
    ("size", "options", "processes", "words"),
    [
        (4, ["--trials", "0"], 1, "--trials must be"),
        (4, [], 0, "--processes must be"),
        (4, ["--metric", "other"], 1, "the plan has m"),
        (1, [], 1, "two values"),
    ],
)
def test_bad_input_is_named(size, options, processes, words, command):
    status, text = command(plan_of("grr", integers(size)), *options, processes=processes)
    assert status == 2
    assert words in text

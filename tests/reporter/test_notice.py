"""The consent paragraph, and the facts behind it."""

import json
from collections import Counter
from dataclasses import asdict

import pytest

import hushcount
from hushcount import Plan, keys, testing
from tests.support import plan_of, seeded_client, seeded_coins

GRID = {"kind": "grid", "south": 40, "west": -74, "north": 41, "east": -73}
METRICS = {
    "dark_mode": {"domain": {"kind": "boolean"}},
    "beta": {"domain": {"kind": "boolean"}},
    "minutes": {"domain": {"kind": "number", "low": 0, "high": 90}, "by": ["app"]},
    "theme": {"domain": {"kind": "categories", "values": ["a", "b"]}},
    "tabs": {"domain": {"kind": "integers", "size": 9}},
    "age": {"domain": {"kind": "ranges", "edges": [0, 18, 99]}},
    "search": {"domain": {"kind": "strings", "discover": 8}, "max_values": 4},
    "error": {"domain": {"kind": "strings"}, "max_values": 4},
    "place": {"domain": GRID | {"cell_metres": [4000, 500]}, "max_values": 4, "period": "7d"},
}


def plan_with(**changes):
    defaults = {"epsilon_report": 2.0, "epsilon_value": 2.5}
    metrics = METRICS | {name: METRICS[name] | change for name, change in changes.items()}
    return Plan.from_dict({"defaults": defaults, "labels": {"app": ["1"]}, "metrics": metrics})


def test_it_says_what_each_kind_reveals():
    text = testing.reporter(plan_with()).privacy()
    for words in (
        "For dark mode and beta: a yes or no, at most once a day. For minutes: whether the amount",
        "For theme and tabs: one choice from a list, at most once a day. For age: the range",
        "For search and error: a hint of the text",
        "For place: a square on a map, as small as 500 m across, at most once a week.",
        "about 88 times in 100 from one answer, and about 92 times in 100 from many",
        "habits",
        "without noise: app.",
        "deletes unsent answers but not those already sent",
    ):
        assert words in text
    assert not any(word in text.lower() for word in ("\n", "epsilon", "anonym", "never", "little"))


@pytest.mark.parametrize(
    ("report", "value", "words"),
    [
        (20.0, 20.0, "almost always from one answer, and almost always from many"),
        (0.5, 8.0, "about 88 times in 100 from one answer, and almost always from many"),
    ],
)
def test_the_metric_with_the_least_noise_decides(report, value, words):
    plan = plan_with(age={"epsilon_report": report, "epsilon_value": value, "period": "15m"})
    text = testing.reporter(plan).privacy()
    assert words in text
    assert "too little random noise to keep your answers secret" in text
    assert "at most once every 15 minutes" in text


def test_the_apps_own_words(tmp_path):
    words = {"dark_mode": "your settings", "beta": "your settings", "app": "the app's version"}
    with hushcount.start("a.b", plan_with(), key=keys.Raw(bytes(32)), path=tmp_path / "s") as stats:
        assert "For your settings: a yes or no," in stats.privacy(words)
        assert "without noise: the app's version." in stats.privacy(words)
        for bad in ({"drak": "a"}, {"beta": ""}, {"beta": None}, "settings"):
            assert stats.privacy(bad) == stats.privacy()
        assert [*stats.status().mistakes.values()] == [4]


def test_the_facts_are_plain_data():
    facts = {fact.name: asdict(fact) for fact in testing.reporter(plan_with()).disclosures()}
    assert [*facts] == [*METRICS]
    assert json.loads(json.dumps(facts["place"])) == {
        "name": "place",
        "kind": "grid",
        "period": 7 * 86400,
        "labels": [],
        "cell_metres": 500,
        "right_from_one": pytest.approx(0.881, abs=0.001),
        "right_from_many": pytest.approx(0.924, abs=0.001),
    }
    assert (facts["minutes"]["labels"], facts["minutes"]["cell_metres"]) == (("app",), None)


def test_a_collector_is_right_about_a_yes_or_no_that_often():
    """Over four standard errors are allowed, so right figures fail under 1 time in 10,000."""
    plan = plan_of(None, {"kind": "boolean"}, epsilon_report=1, epsilon_value=2, max_values=None)
    coins, one, many = seeded_coins("notice"), 0, 0
    for number in range(1000):
        device, truth = seeded_client(plan, coins), number % 2
        sent = [device.encode("m", bool(truth)).response[-1] for _ in range(31)]
        one += sent[0] == truth
        many += Counter(sent).most_common(1)[0][0] == truth
    [fact] = testing.reporter(plan).disclosures()
    assert one / 1000 == pytest.approx(fact.right_from_one, abs=0.06)
    assert many / 1000 == pytest.approx(fact.right_from_many, abs=0.045)

"""Compiling and loading plans."""

import json
import pickle
from pathlib import Path

import pytest

from hushcount import Plan
from hushcount.errors import PlanError
from tests.support import MECHANISMS, format_1, integers, plan_of, source

GRID = {"kind": "grid", "south": 40.5, "west": -74.3, "north": 41, "east": -73.6}
CLASSIC = {"epsilon_report": None, "epsilon_value": None, "mechanism": "rappor"}
TOML = """
[metrics.m]
mechanism = "olh"
epsilon_report = 2.0
epsilon_value = 4.0
max_values = 16
period = "1h"
domain = { kind = "integers", size = 64 }
"""
DOMAINS = [
    integers(9),
    {"kind": "categories", "values": ["A", "e\u0301", "\U0001f600"]},
    {"kind": "ranges", "edges": [-0.0, 0.1, 10, 1e300]},
    GRID | {"cell_metres": 1000},
]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"epsilon_reprot": 1}, "epsilon_reprot is not a known key; did you mean 'epsilon_report'"),
        ({"send": "on_paus"}, "send is not known; did you mean 'on_pause'"),
        ({"Max_Values": 1}, "did you mean 'max_values'"),
        ({"epsilon_value": None}, "epsilon_value is missing; set it to a number"),
        ({"max_values": None}, "max_values is missing; set it to a whole number"),
        ({"epsilon_report": 5}, "epsilon_report is above epsilon_value.*lower it"),
        ({"epsilon_report": 0}, "epsilon_report must be a number from 0.01 to 20"),
        ({"epsilon_report": True}, "epsilon_report must be a number"),
        ({"epsilon_value": "4"}, "epsilon_value must be a number"),
        ({"epsilon_value": float("nan")}, "epsilon_value must be a number"),
        ({"epsilon_value": float("inf")}, "epsilon_value must be a number"),
        ({"max_values": 4097}, "max_values must be a whole number from 1 to 4,096"),
        ({"version": 0}, "version must be"),
        ({"mechanism": "rapor"}, "mechanism is not known; did you mean 'rappor'"),
        ({"mechanism": "_base"}, "mechanism is not known"),
        ({"period": "1M"}, "period must be a time"),
        ({"period": 3600}, 'period must be a time.*"1h"'),
        ({"renew": "0d"}, "renew must be a time"),
        ({"rappor": {}}, 'rappor is only for that mechanism; set mechanism = "rappor"'),
        ({"domain": "grid"}, "domain must be a table"),
        ({"domain": GRID}, "domain.cell_metres is missing"),
        ({"domain": GRID | {"cell_meters": 1}}, "did you mean 'cell_metres'"),
        ({"domain": GRID | {"cell_metres": 5}}, "cell_metres gives .* cells.*larger"),
        ({"domain": GRID | {"cell_metres": 5, "north": 40}}, "north must be greater.*swapped"),
        ({"domain": GRID | {"cell_metres": 99, "east": -75}}, "east is less than west"),
        ({"domain": integers(2**24 + 1)}, "domain.size must be"),
        ({"domain": {"kind": "ranges", "edges": [1, 1]}}, "edges must rise"),
        ({"domain": {"kind": "ranges", "edges": [0, float("inf")]}}, "edges must all be finite"),
        ({"domain": {"kind": "categories", "values": [1]}}, "item 1.*write it as text"),
        ({"domain": {"kind": "categories", "values": ["\xe9", "e\u0301"]}}, "twice"),
        ({"domain": {"kind": "categories", "values": ["\u0958" * 4096]}}, "4,096 characters"),
        ({"mechanism": "grr", "domain": {"kind": "strings"}}, 'strings; use "olh"'),
        ({"mechanism": "oue", "domain": integers(2**16 + 1)}, '65,536 values; use "olh"'),
        ({"mechanism": "rappor", "rappor": {"bits": 7}}, "rappor.bits must be"),
        ({"mechanism": "rappor", "rappor": {"bits": 8, "hashes": 5}}, "hashes must be .* 1 to 4"),
        ({"mechanism": "rappor", "rappor": {"f": 0.5}}, "epsilon_report follows from f, p and q"),
        (CLASSIC | {"rappor": {"f": 0.5, "p": 0.5}}, "rappor.q is missing"),
        (CLASSIC | {"rappor": {"f": 0, "p": 0.5, "q": 0.75}}, "rappor.f must be above 0"),
        (CLASSIC | {"rappor": {"f": 0.5, "p": 0.75, "q": 0.5}}, "q must be greater than p"),
    ],
)
def test_a_mistake_names_the_metric_the_key_and_the_remedy(changes, message):
    with pytest.raises(PlanError, match=f"^metric 'm': .*{message}"):
        plan_of(**changes)


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        ({}, "metrics is missing"),
        ({"metric": {}}, "did you mean 'metrics'"),
        ({"metrics": {}}, "1 to 1,024 metrics"),
        ({"metrics": {"my place": source()}}, "needs another name"),
        ({"metrics": {"m": []}}, "must be a table"),
        ([], "must be a table"),
    ],
)
def test_a_mistake_in_the_outline(plan, message):
    with pytest.raises(PlanError, match=message):
        Plan.from_dict(plan)


@pytest.mark.parametrize(
    "text",
    [
        TOML,
        "\ufeff" + TOML.replace("\n", "\r\n"),
        TOML.replace("olh", "OLH").replace("integers", "Integers").replace("1h", "1H"),
        TOML.replace("1h", "60 minutes").replace("2.0", "2"),
    ],
)
def test_toml_as_people_type_it(tmp_path, text):
    (tmp_path / "plan.toml").write_bytes(text.encode())
    assert Plan.load(tmp_path / "plan.toml") == plan_of(period="1h")


@pytest.mark.parametrize(
    ("data", "message"),
    [(None, "cannot be read"), (b"a = ", "not valid TOML"), (TOML.encode("utf-16"), "UTF-8")],
)
def test_an_unreadable_file_is_named(tmp_path, data, message):
    if data:
        (tmp_path / "plan.toml").write_bytes(data)
    with pytest.raises(PlanError, match=f"plan.toml: .*{message}"):
        Plan.load(tmp_path / "plan.toml")


@pytest.mark.parametrize("domain", DOMAINS)
@pytest.mark.parametrize("name", MECHANISMS)
def test_a_compiled_plan_loads_as_the_same_plan(tmp_path, name, domain):
    plan = plan_of(name, domain, renew="30d")
    (tmp_path / "plan.json").write_text(plan.to_json())
    assert Plan.load(tmp_path / "plan.json").to_json() == plan.to_json()
    assert Plan.from_dict(plan.to_dict()) == plan == pickle.loads(pickle.dumps(plan))


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda m: m.update(epsilon_report=1.999999), "epsilon_report is lower"),
        (lambda m: m.update(epsilon_value=3), "epsilon_value is lower"),
        (lambda m: m.update(epsilon_moment=2), "epsilon_moment is lower"),
        (lambda m: m["parameters"].update(instantaneous="0" * 16), "epsilon_report is lower"),
        (lambda m: m["parameters"].update(permanent="0" * 16), "permanent must be"),
        (lambda m: m["parameters"].update(permanent="f" * 16), "permanent must be"),
        (lambda m: m["domain"].update(size=65), "fingerprint does not match"),
        (lambda m: m.update(version=True), "version must be"),
        (lambda m: m.update(mechanism="OLH"), "mechanism is not known"),
        (lambda m: m.update(period=90), "multiple of 60"),
        (lambda m: m.pop("renew"), "renew is missing"),
        (lambda m: m.pop("send"), "send is missing"),
        (lambda m: m.update(send="ON_PAUSE"), "send is not known"),
    ],
)
def test_loading_checks_a_compiled_plan(edit, message):
    compiled = plan_of().to_dict()
    edit(compiled["metrics"]["m"])
    with pytest.raises(PlanError, match=message):
        Plan.from_json(json.dumps(compiled))


def test_the_fingerprint_follows_the_meaning_alone():
    def mark(name="m", **changes):
        return Plan.from_dict({"metrics": {name: source(**changes)}}).metrics[name].fingerprint

    assert mark() == mark(period="1h") == mark(renew="1d") == mark(max_values=1)
    assert mark(send="on_pause") == mark(send="after_period")
    marks = [mark(), mark("n"), mark(version=2), mark(mechanism="grr"), mark(epsilon_value=5)]
    marks += [mark(epsilon_report=1.9), *(mark(domain=domain) for domain in DOMAINS)]
    for values in (["a", "bc"], ["ab", "c"], ["c", "ab"]):
        marks.append(mark(domain={"kind": "categories", "values": values}))
    assert len(set(marks)) == len(marks)


def test_the_mechanism_is_chosen_from_the_domain():
    domains = integers(7), integers(60), {"kind": "strings"}
    chosen = [plan_of(None, domain).metrics["m"].mechanism.name for domain in domains]
    assert chosen == ["grr", "olh-pooled", "olh"]


def test_classic_rappor_derives_its_epsilons():
    metric = plan_of(**CLASSIC, rappor={"f": 0.5, "p": 0.5, "q": 0.75}).metrics["m"]
    assert (round(metric.epsilon_report, 3), round(metric.epsilon_value, 3)) == (1.074, 4.394)


@pytest.mark.parametrize(
    ("changes", "send", "number"),
    [
        ({}, "on_pause", 3),
        ({"period": "24h"}, "on_pause", 3),
        ({"period": "1w"}, "on_pause", 3),
        ({"period": "1439m"}, "after_period", 2),
        ({"period": "1h", "send": "On_Pause"}, "on_pause", 3),
        ({"send": "after_period"}, "after_period", 2),
    ],
)
def test_a_day_or_more_is_sent_on_pause_and_only_that_takes_format_3(changes, send, number):
    compiled = plan_of(**changes).to_dict()
    metric = Plan.from_dict(compiled).metrics["m"]
    assert (metric.send, compiled["format"], metric.format) == (send, number, 2)


@pytest.mark.parametrize(
    ("earlier", "changes", "send"),
    [
        (format_1(plan_of()), {}, "after_period"),
        (plan_of(send="after_period"), {}, "after_period"),
        (plan_of(send="after_period"), {"version": 2, "epsilon_value": 3}, "after_period"),
        (plan_of(send="after_period"), {"period": "1w"}, "on_pause"),
        (plan_of(send="after_period"), {"send": "on_pause"}, "on_pause"),
        (plan_of(period="1h", send="on_pause"), {"period": "1h"}, "on_pause"),
        (plan_of(), {"period": "1h"}, "after_period"),
        (plan_of(), {"send": "after_period"}, "after_period"),
    ],
)
def test_an_earlier_rule_is_kept_unless_the_period_changes_or_one_is_named(earlier, changes, send):
    written = {"metrics": {"m": source(**changes), "new": source()}}
    metrics = Plan.from_dict(written, earlier=Plan.from_json(earlier.to_json())).metrics
    assert (metrics["m"].send, metrics["new"].send) == (send, "on_pause")


def test_send_in_the_defaults_counts_as_named():
    written = {"defaults": {"send": "on_pause"}, "metrics": {"m": source()}}
    plan = Plan.from_dict(written, earlier=plan_of(send="after_period"))
    assert plan == plan_of()


def test_the_frozen_plans_of_formats_1_and_2_mean_after_period():
    for folder, number in ("format-1", 1), ("format-3", 2):  # Named after their stores' formats.
        plan = Plan.load(Path(__file__).parent / folder / "plan.json")
        assert {metric.send for metric in plan.metrics.values()} == {"after_period"}
        assert plan.to_dict()["format"] == number


def test_the_frozen_plan_of_format_3_opens_whole():
    """Never write this file again: every later release must open it."""
    path = Path(__file__).with_name("plan-format-3.json")
    plan = Plan.load(path)
    assert {name: (m.send, m.period, m.format) for name, m in plan.metrics.items()} == {
        "minutes": ("on_pause", 86400, 2),
        "theme": ("after_period", 3600, 2),
    }
    assert plan.to_dict() == json.loads(path.read_bytes())

"""A plan is refused with our own error, or else it works."""

import json

import pytest

from hushcount import OUTSIDE, Client, Plan, Report, keys
from hushcount.errors import BadValueError
from hushcount.plans.plan import MAX_TOML
from hushcount.testing import memory_client
from tests.fuzz import harness
from tests.fuzz.harness import capped, fuzz, mutate_bytes, mutate_tree, nested, outcome
from tests.support import integers, source

pytestmark = pytest.mark.heavy

GRID = {"kind": "grid", "south": 40, "west": -74.3, "north": 41, "east": -73.6, "cell_metres": 9000}
CLASSIC = {"bits": 16, "hashes": 2, "cohorts": 8, "f": 0.5, "p": 0.5, "q": 0.75}
METRICS = [
    source("olh", GRID, version=2, renew="30d", period="1h"),
    source("grr", {"kind": "categories", "values": ["a", "é"]}),
    source("oue", {"kind": "ranges", "edges": [0, 1.5, 60]}),
    source("rappor", {"kind": "strings"}, rappor={"bits": 64}),
    source("rappor", integers(9), rappor=CLASSIC, epsilon_report=None, epsilon_value=None),
    source(None, integers(3)),
]
SOURCES = [{"metrics": {"m": metric}} for metric in METRICS]
COMPILED = [Plan.from_dict(each).to_dict() for each in SOURCES]


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {toml(each)}" for key, each in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)


TOMLS = [
    "\n".join(["[metrics.m]", *(f"{key} = {toml(each)}" for key, each in metric.items())]).encode()
    for metric in METRICS
]


def use(plan):
    """What was accepted must survive compiling, and give reports that its own metric accepts."""
    try:
        assert Plan.from_json(plan.to_json()) == plan
        client = memory_client(plan)
        for name, metric in plan.metrics.items():
            for value in 0, "a", OUTSIDE, (40.5, -74.0):
                try:
                    report = client.encode(name, value)
                except BadValueError:
                    continue
                metric.check(Report.from_json(report.to_json()))
        assert str(client.privacy())
    except Exception as error:
        raise AssertionError("a plan was accepted, and does not work") from error


def test_dicts():
    def make(random):
        return mutate_tree(random, random.choice(SOURCES), harness.PYTHON_VALUES)

    outcomes = fuzz(make, lambda case: use(Plan.from_dict(case)), 4000)
    assert outcomes.keys() == {"accepted", "PlanError"}


def test_compiled_plans():
    def make(random):
        return json.dumps(mutate_tree(random, random.choice(COMPILED), harness.JSON_VALUES))

    outcomes = fuzz(make, lambda case: use(Plan.from_json(case)), 3000)
    assert outcomes.keys() == {"accepted", "PlanError"}


@pytest.mark.parametrize("name", ["plan.toml", "plan.json"])
def test_files(tmp_path, name):
    texts = TOMLS if name == "plan.toml" else [json.dumps(each).encode() for each in COMPILED]

    def load(case):
        harness.rewrite(tmp_path / name, case)
        use(Plan.load(tmp_path / name))

    outcomes = fuzz(lambda r: mutate_bytes(r, r.choice(texts), harness.TOKENS), load, 3000)
    assert outcomes.keys() == {"accepted", "PlanError"}


def categories(values):
    return {"metrics": {"m": source("olh", {"kind": "categories", "values": values})}}


def largest_toml(head, piece, tail=""):
    """As many pieces as fit under the limit, so that it is not the size that is refused."""
    count = (MAX_TOML - len(head + tail)) // len(piece.replace("#", "123456"))
    pieces = (
        (piece.replace("#", f"{i:06}") for i in range(count)) if "#" in piece else [piece * count]
    )
    return Plan.from_toml("".join([head, *pieces, tail]))


MANY = 200_000
HOSTILE = {
    "nested arrays": lambda: largest_toml("a = ", "["),
    "nested tables": lambda: largest_toml("a = ", "{a = "),
    "dotted key": lambda: largest_toml("", "a.", "a = 1"),
    "quoted dotted key": lambda: largest_toml("", '"\\"" . ', "a = 1"),
    "dotted header": lambda: largest_toml("[", "''.", "a]"),
    "dotted inline key": lambda: largest_toml("a = {", "a.", "a = 1}"),
    "many dotted keys": lambda: largest_toml("", "k#" + ".a" * 39 + "=1\n"),
    "dotted keys under a dotted header": lambda: largest_toml(
        "[a" + ".a" * 39 + "]\n", "k#" + ".a" * 39 + "=1\n", "[b]"
    ),
    "many tables": lambda: largest_toml("", "[k#" + ".a" * 39 + "]\n"),
    "many shallow keys": lambda: largest_toml("[a.a.a.a.a.a]\n", "k#.a.a.a.a.a=1\n", "[b]"),
    "dots and open quotes": lambda: largest_toml("", '."\\'),
    "long integer": lambda: largest_toml("metrics = ", "9"),
    "long hex": lambda: largest_toml("[metrics.m]\nversion = 0x", "f"),
    "long float": lambda: largest_toml("metrics = 0.", "9"),
    "long key": lambda: Plan.from_toml(2 * f"[{'a' * MANY}]\n"),
    "too long": lambda: Plan.from_toml("#" * 10**8),
    "nested JSON": lambda: Plan.from_json("[" * 10**6),
    "long JSON integer": lambda: Plan.from_json('{"format":' + "9" * 10**7 + "}"),
    "wide JSON": lambda: Plan.from_json("[" + "{}," * 5_000_000 + "0]"),
    "nested dict": lambda: Plan.from_dict(categories(nested(MANY))),
    "many metrics": lambda: Plan.from_dict({"metrics": {f"m{i}": {} for i in range(MANY)}}),
    "endless file": lambda: Plan.load("/dev/zero"),
    "combining marks": lambda: Plan.from_dict(categories(["\u0301\u0316" * MANY])),
}


@pytest.mark.parametrize("name", HOSTILE)
def test_hostile_plans_are_refused_within_the_caps(name):
    assert capped(outcome, lambda load: load(), HOSTILE[name]) == "PlanError"


def test_a_plan_whose_store_would_not_fit_is_refused_before_it_is_built(tmp_path):
    def open_store(metrics):
        plan = Plan.from_dict({"metrics": metrics})
        Client.open(tmp_path / "state.bin", plan, key=keys.Raw(bytes(32)))

    metrics = {f"m{i}": source("oue", integers(65_536), max_values=4096) for i in range(100)}
    assert capped(outcome, open_store, metrics) != "accepted"

"""Each check of a count allows 5 standard errors: a false alarm in 1.7 million."""

import io
from collections import Counter

import numpy as np
import pytest

from hushcount import OUTSIDE, Plan, Report, backend, testing
from hushcount.analysis import Tally
from hushcount.analysis.dataset import Dataset
from hushcount.analysis.simulation import simulate, simulate_group
from hushcount.analysis.simulation.device import SimulatedClient
from hushcount.core import coins
from hushcount.errors import InputError
from tests.analysis.studies import GRID, RANGES, STRINGS, categories, seeded  # noqa: F401
from tests.support import MECHANISMS, NOW, integers, plan_of, seeded_coins

pytestmark = pytest.mark.usefixtures("seeded")

DOMAINS = {
    "integers": (integers(6), [4, 1, 0]),
    "categories": (categories("a", "b", "c"), ["c", "a", "b"]),
    "ranges": (RANGES, [12.5, -1.0, 0.0]),
    "grid": (GRID, [(41.0, -74.0), (0.0, 0.0), (40.0, -75.0)]),
    "strings": (STRINGS, ["a.org", "b.org", "c.org"]),
}
CASES = [(m, d) for m in MECHANISMS for d in DOMAINS if d != "strings" or m in ("olh", "rappor")]
NUMBER = {"kind": "number", "low": 0, "high": 10, "step": 1}
BOOLEAN = {"kind": "boolean"}
NOISELESS = {"epsilon_report": 20, "epsilon_value": 20}  # wrong 2 times in 100 million


def plan_with(domain, names=("m",), labels=None, **fields):
    metric = {"domain": domain, "epsilon_report": 4, "epsilon_value": 5} | fields
    return Plan.from_dict({"labels": labels or {}, "metrics": dict.fromkeys(names, metric)})


def close(estimate, truth):
    return np.all(abs(estimate.count - truth) < 5 * estimate.standard_error)


@pytest.mark.parametrize(("mechanism", "kind"), CASES)
def test_every_domain_and_mechanism_recovers_the_truth(mechanism, kind):
    domain, values = DOMAINS[kind]
    plan = plan_of(mechanism, domain, epsilon_report=4.0)
    result = simulate(plan, "m", Dataset(values, np.array([3.0, 1.0, 0.0])), 1500, seed=1)
    estimate, index = result.estimate, plan.metrics["m"].domain.index
    hot, never = (0, 2) if kind == "strings" else (index(values[0]), index(values[2]))
    assert abs(result.truth[hot] - 1125) < 5 * (1500 * 3 / 16) ** 0.5
    assert result.truth[never] == result.reserved["overflow"] == result.unlisted == 0
    assert estimate.reports == 1500
    assert estimate.published[hot]
    assert np.all(abs(estimate.count - result.truth) < 5 * estimate.standard_error)
    if kind in ("grid", "ranges"):
        assert result.reserved["outside"] == 1500 - result.truth[hot]
        assert abs(estimate.outside - result.reserved["outside"]) < 5 * estimate.outside_error


@pytest.mark.parametrize(
    ("domain", "fields", "values", "hot"),
    [
        (BOOLEAN, {}, [True, False], 1),
        (BOOLEAN, {"take": "event"}, [False, OUTSIDE], 0),
        (NUMBER, {}, [2.6, 99], 3),
        (NUMBER, {"take": "event"}, [-5, OUTSIDE], 0),
        (integers(20), {"mechanism": "olh-pooled"}, [19, 0], 19),
        (categories("a", "b"), {"take": "event"}, ["b", OUTSIDE], 1),
        (STRINGS, {"take": "event", "max_values": 2}, ["a.org", OUTSIDE], 0),
        (GRID | {"cell_metres": [100_000, 50_000]}, {"max_values": 2}, [(40, -75), OUTSIDE], 0),
    ],
)
def test_each_kind_of_metric_recovers_the_truth(domain, fields, values, hot):
    plan, file = plan_with(domain, **fields), io.StringIO()
    result = simulate(plan, "m", Dataset(values, np.array([3.0, 1.0])), 2000, reports=file)
    outside = 2000 - result.truth[hot] if values[1] is OUTSIDE else 0
    assert abs(result.truth[hot] - 1500) < 5 * (2000 * 3 / 16) ** 0.5
    assert result.reserved == {"outside": outside, "overflow": 0}
    assert result.truth.sum() + outside == 2000
    assert close(result.estimate, result.truth)
    assert abs(result.estimate.outside - outside) <= 5 * result.estimate.outside_error
    batch = backend.receive(plan, file.getvalue().encode(), "application/jsonl")
    assert len({report.id for report in batch.reports}) == 2000


def test_strings_are_found_without_the_datas_list():
    plan = plan_with(STRINGS | {"discover": 6}, take="event", max_values=2)
    data = Dataset(["caffè nero", "caffè latte", OUTSIDE, "rare"], np.array([30, 30, 39.7, 0.3]))
    result = simulate(plan, "m", data, 3000, seed=0)
    assert result.estimate.candidates == ("caffè",)
    assert result.missed.keys() == {"rare"}
    assert result.truth.sum() + result.unlisted + result.reserved["outside"] == 3000
    assert close(result.estimate, result.truth)
    few = simulate(plan, "m", data, 3)
    assert (few.truth.size, few.coverage, few.estimate.published.sum()) == (0, 1, 0)


def test_labels_are_sent_and_each_value_has_its_own_truth():
    plan = plan_with(NUMBER, labels={"app": ["1", "2"]}, by=["app"])
    data = Dataset([2, 8, 5], np.ones(3), labels={"app": ["1", "2", "unlisted"]})
    parts = simulate(plan, "m", data, 3000).by("app")
    assert list(parts) == ["1", "2", "other"]
    for part, value in zip(parts.values(), data.values, strict=True):
        assert part.truth[value] == part.truth.sum() == part.estimate.reports
        assert abs(part.estimate.mean.value - value) < 5 * part.estimate.mean.standard_error


def test_a_device_answers_one_metric_of_a_group():
    plan, weights = plan_with(BOOLEAN, "abc", group="g"), np.array([3.0, 1.0])
    rows = {"a": [True, False], "b": [False, True], "c": [True, True]}
    data = {name: Dataset(values, weights) for name, values in rows.items()}
    results = simulate_group(plan, data, 1500)
    assert sum(result.truth.sum() for result in results.values()) == 1500
    for result, share in zip(results.values(), (0.75, 0.25, 1), strict=True):
        assert abs(result.estimate.share[1] - share) < 5 * result.estimate.share_error[1]
    alone = simulate(plan, "b", data["b"], 1500)
    assert abs(alone.estimate.reports - 500) < 5 * (1500 * 2 / 9) ** 0.5
    with pytest.raises(InputError, match="different rows"):
        simulate_group(plan, data | {"c": Dataset([True], np.ones(1))}, 10)
    with pytest.raises(InputError, match="in one group"):
        simulate_group(plan_with(BOOLEAN, "abc"), data, 10)


def test_the_written_reports_are_those_tallied_and_come_from_separate_devices():
    plan, file, done = plan_of("olh", STRINGS), io.StringIO(), []
    data = Dataset(["a", "b"], np.ones(2))
    result = simulate(
        plan, "m", data, 500, candidates=["a", "z"], reports=file, progress=done.append
    )
    reports, tally = list(map(Report.from_json, file.getvalue().splitlines())), Tally(plan, "m")
    tally.add(reports)
    assert tally == result.tally
    assert len({report.seed for report in reports}) == sum(done) == 500
    assert result.truth.tolist() == [500 - result.unlisted, 0]
    assert result.unlisted > 0


@pytest.mark.heavy
def test_processes_draw_the_same_devices_and_share_no_coins():
    plan, data = plan_of("olh", STRINGS), Dataset(["a", "b"], np.array([2.0, 1.0]))
    file = io.StringIO()
    one = simulate(plan, "m", data, 8100, seed=3)
    two = simulate(plan, "m", data, 8100, seed=3, processes=2, reports=file)
    assert one.truth.tolist() == two.truth.tolist()
    assert np.all(abs(two.estimate.count - two.truth) < 5 * two.estimate.standard_error)
    assert len({Report.from_json(line).seed for line in file.getvalue().splitlines()}) == 8100


def histories(*rows):
    """Each history is a list of (minutes after NOW, value)."""
    times, values = zip(*(row for history in rows for row in history), strict=True)
    starts = np.cumsum([0, *map(len, rows)])
    return Dataset(values, np.ones(len(rows)), starts, NOW + 60 * np.array(times, float))


WALK = list(zip(np.arange(0, 20, 0.5), [n * n % 23 % 9 for n in range(40)], strict=True))


@pytest.mark.parametrize("renew", [None, "5m"])
def test_the_truth_is_what_each_device_held(renew):
    plan = plan_of("grr", integers(9), max_values=2, period="1m", renew=renew, **NOISELESS)
    file = io.StringIO()
    result = simulate(plan, "m", histories(WALK), 40, reports=file)
    answers = [Report.from_json(line).response[0] for line in file.getvalue().splitlines()]
    sent = Counter(answers)
    held = Counter(value for _, value in WALK[::2])
    assert result.truth.tolist() == [40 * held[value] for value in range(9)]
    assert result.reserved["overflow"] == sent[9] > 0
    assert result.estimate.count == pytest.approx([sent[value] for value in range(9)], abs=0.01)
    assert all(result.truth < result.estimate.high + 0.01)
    assert [c.reports for c in result.caps if c.max_values == 2] == [pytest.approx(sent[9] / 800)]
    # Devices with one history differ, since each renews at a time of its own.
    unlike = {tuple(answers[at : at + 20]) for at in range(0, 800, 20)}
    assert (len(unlike) > 1) == bool(renew)


@pytest.mark.parametrize("domain", [integers(9), NUMBER])
def test_a_simulated_client_makes_the_bytes_of_one_with_a_store(domain, monkeypatch):
    cap = {} if domain is NUMBER else {"max_values": 2, "renew": "5m"}
    plan, clock, made = plan_with(domain, period="1m", **cap), testing.Clock(NOW), []
    for new in lambda: SimulatedClient(plan, NOW), lambda: testing.memory_client(plan, clock=clock):
        monkeypatch.setattr(coins, "fresh", seeded_coins("the same"))
        device = new()
        for minutes, value in WALK:
            device.now = clock.now = NOW + 60 * minutes
            made.append(device.encode("m", value))
    assert made[:40] == made[40:]


@pytest.mark.parametrize(
    ("take", "expected"),
    [("state", {1: 600}), ("total", {0: 300, 5: 300}), ("event", {1: 150, 4: 150})],
)
def test_a_periods_rows_become_one_value_as_in_the_reporter(take, expected):
    plan = plan_with(NUMBER, take=take, period="1m")
    nothing = OUTSIDE if take == "event" else 0
    rows = [(0, 1), (0.2, nothing), (0.5, 4), (1, 1 if take == "state" else nothing)]
    result = simulate(plan, "m", histories(rows), 300, seed=0)
    slack = 44 if take == "event" else 0
    assert result.truth == pytest.approx([expected.get(n, 0) for n in range(11)], abs=slack)
    assert result.reserved == {"outside": 300 * (take == "event"), "overflow": 0}
    assert result.caps == ()


def test_the_cost_of_other_caps_and_of_every_row():
    plan = plan_of("olh", integers(9), max_values=2, period="1m")
    result = simulate(
        plan, "m", histories([(0, 0), (0.5, 7), (0.7, 8), (1, 1), (2, 2), (3, 0)]), 10
    )
    expected = [(1, 1, 0.5, 1), (2, 1, 0.25, 1), (4, 0, 0, 1), (8, 0, 0, 0)]
    assert np.array(result.caps) == pytest.approx(np.array(expected))


@pytest.mark.parametrize(("gap", "shifted", "periods"), [(1, False, 4), (1000, True, 2)])
def test_only_scattered_histories_get_a_common_start(gap, shifted, periods):
    data = histories(*([(n * gap, 1), (n * gap + (n + 1 if shifted else 1), 2)] for n in range(3)))
    result = simulate(plan_of(period="1m"), "m", data, 200, seed=0)
    assert (result.shifted, len(result.tally.periods)) == (shifted, periods)
    assert result.truth[1] == result.truth[2] == 200


@pytest.mark.parametrize("devices", [0, -1, 1.5, 10**9])
def test_a_bad_number_of_devices(devices):
    with pytest.raises(InputError, match="devices must be"):
        simulate(plan_of(), "m", Dataset([1], np.ones(1)), devices)

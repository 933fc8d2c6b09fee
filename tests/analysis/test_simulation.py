"""Each check of a count allows 5 standard errors: a false alarm in 1.7 million."""

import io
from collections import Counter

import numpy as np
import pytest

from hushcount import Report, testing
from hushcount.analysis import Tally
from hushcount.analysis.dataset import Dataset
from hushcount.analysis.simulation import simulate
from hushcount.errors import InputError
from tests.analysis.studies import GRID, RANGES, STRINGS, categories, seeded  # noqa: F401
from tests.support import MECHANISMS, NOW, integers, plan_of

pytestmark = pytest.mark.usefixtures("seeded")

DOMAINS = {
    "integers": (integers(6), [4, 1, 0]),
    "categories": (categories("a", "b", "c"), ["c", "a", "b"]),
    "ranges": (RANGES, [12.5, -1.0, 0.0]),
    "grid": (GRID, [(41.0, -74.0), (0.0, 0.0), (40.0, -75.0)]),
    "strings": (STRINGS, ["a.org", "b.org", "c.org"]),
}
CASES = [(m, d) for m in MECHANISMS for d in DOMAINS if d != "strings" or m in ("olh", "rappor")]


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
    assert len(set(file.getvalue().splitlines())) == 8100


def histories(*rows):
    """Each history is a list of (minutes after NOW, value)."""
    times, values = zip(*(row for history in rows for row in history), strict=True)
    starts = np.cumsum([0, *map(len, rows)])
    return Dataset(values, np.ones(len(rows)), starts, NOW + 60 * np.array(times, float))


@pytest.mark.parametrize("renew", [None, "5m"])
def test_the_truth_is_what_a_recording_client_sends(renew):
    """At epsilon 20 a report is its value, but for a chance of 2 in 100 million."""
    noiseless = {"epsilon_report": 20, "epsilon_value": 20}
    plan = plan_of("grr", integers(9), max_values=2, period="1m", renew=renew, **noiseless)
    rows = list(
        zip(
            np.arange(0, 20, 0.5),
            np.random.default_rng(0).integers(9, size=40).tolist(),
            strict=True,
        )
    )
    clock = testing.Clock()
    client = testing.memory_client(plan, clock=clock)
    client.set_consent(True)
    for minutes, value in rows:
        clock.set(NOW + 60 * minutes)
        client.record("m", value)
    sent = Counter(report.response[0] for report in client.pending(at_once=True))
    result = simulate(plan, "m", histories(rows), 3)
    assert result.truth.tolist() == [3 * sent[value] for value in range(9)]
    assert result.reserved["overflow"] == 3 * sent[9] > 0
    assert result.estimate.overflow == pytest.approx(3 * sent[9], abs=0.01)
    assert result.estimate.count == pytest.approx(result.truth, abs=0.01)
    assert [c.reports for c in result.caps if c.max_values == 2] == [sent[9] / 20]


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

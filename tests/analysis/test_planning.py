import itertools

import numpy as np
import pytest

from hushcount import OUTSIDE, Report, testing
from hushcount.analysis import Tally, planning
from hushcount.analysis.dataset import Dataset
from hushcount.analysis.simulation import simulate
from tests.analysis.studies import GRID, STRINGS, seeded  # noqa: F401
from tests.support import MECHANISMS, NOW, integers, plan_of, seeded_coins

SMALL_RAPPOR = {"rappor": {"bits": 64, "hashes": 2, "cohorts": 4}}


def metric_of(*arguments, **changes):
    return plan_of(*arguments, **changes).metrics["m"]


def crowd(metric, value, devices, coins):
    """One report from each of so many devices, straight from the mechanism, which is quicker."""
    mechanism, key = metric.mechanism, metric.domain.key(value)
    for _ in range(devices):
        seed = mechanism.seed(coins)
        permanent = mechanism.permanent(mechanism.encoding(seed, key), coins)
        yield Report("m", metric.fingerprint, NOW, seed, mechanism.instantaneous(permanent, coins))


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_a_detectable_count_is_published_four_times_in_five(mechanism):
    """Of 200 runs at 0.8 to 0.85, fewer than 135 or over 190 come 1 time in 50,000.

    The spread of 200 counts misses the true one by 22% about as seldom.
    """
    domain = {"kind": "ranges", "edges": list(range(13))}
    options = SMALL_RAPPOR if mechanism == "rappor" else {}
    plan = plan_of(mechanism, domain, epsilon_value=2.0, **options)
    metric, coins, runs = plan.metrics["m"], seeded_coins(mechanism), []
    forecast = planning.forecast(metric, 300)
    for _ in range(200):
        tally = Tally(plan, "m")
        tally.add(crowd(metric, 3, forecast.detectable, coins))
        tally.add(crowd(metric, OUTSIDE, 300 - forecast.detectable, coins))
        runs.append(tally.estimate())
    assert 135 <= sum(run.published[3] for run in runs) <= 190
    assert np.std([run.count[7] for run in runs]) == pytest.approx(
        forecast.standard_error, rel=0.22
    )


@pytest.mark.usefixtures("seeded")
def test_an_even_crowd_shows_on_the_finest_grid_and_not_on_half_that():
    """About 99% of 48 cells are expected, then 1% of 266: false alarms below 1 in a million."""
    finest = planning.finest_grid(metric_of("olh", GRID, epsilon_report=4.0), 4000)
    shares = []
    for metres in (finest.cell_metres, finest.cell_metres / 2.5):
        plan = plan_of("olh", GRID | {"cell_metres": metres}, epsilon_report=4.0)
        grid = plan.metrics["m"].domain
        data = Dataset([grid.centre(index) for index in range(grid.size)], np.ones(grid.size))
        shares.append(simulate(plan, "m", data, 4000, seed=0).estimate.published.mean())
    assert shares[0] > 0.6
    assert shares[1] < 0.25


def test_the_finest_grid_follows_the_crowd():
    metric = metric_of("olh", GRID)
    assert planning.finest_grid(metric, 20) is None
    small, large = (planning.finest_grid(metric, n).cell_metres for n in (10**4, 10**7))
    assert large < small
    assert planning.finest_grid(metric, 10**7, 0.1).cell_metres < large
    assert planning.finest_grid(metric_of("grr", GRID), 10**7).cell_metres > large


@pytest.mark.parametrize("mechanism", MECHANISMS)
@pytest.mark.parametrize("share", [0.001, 0.2])
def test_the_devices_needed_are_the_forecast_backwards(mechanism, share):
    metric = metric_of(mechanism)
    needed = planning.devices_needed(metric, share)
    assert planning.forecast(metric, needed).detectable == pytest.approx(share * needed, abs=1)
    assert planning.forecast(metric, needed * 9 // 10).share > share


def test_hopeless_studies():
    metric = metric_of()
    assert planning.devices_needed(metric, 1e-6) is None
    assert planning.forecast(metric, 3).detectable is None
    assert [planning.forecast(metric, n).too_small for n in (3, 500, 5000)] == [True, True, False]


def test_the_standard_error_is_the_textbook_one():
    variance = 4 * np.exp(2) / (np.exp(2) - 1) ** 2
    error = planning.forecast(metric_of("oue"), 10**6).standard_error
    assert error == pytest.approx((variance * 10**6) ** 0.5, rel=1e-4)


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_bytes_are_those_of_a_queued_report(mechanism):
    client = testing.memory_client(plan := plan_of(mechanism))
    client.set_consent(True)
    client.record("m", 1)
    [report] = client.pending(at_once=True)
    assert planning.report_bytes(plan.metrics["m"]) == (
        len(report.to_bytes()),
        len(report.to_json()),
    )


@pytest.mark.parametrize(
    ("mechanism", "domain", "offered", "best"),
    [
        ("olh", integers(3), 4, "grr"),
        ("grr", integers(1000), 4, "olh"),
        ("oue", integers(1000), 4, "olh"),
        ("olh", integers(10**6), 3, "olh"),
        ("rappor", STRINGS, 2, "olh"),
    ],
)
def test_the_recommendation(mechanism, domain, offered, best):
    choices = planning.alternatives(metric_of(mechanism, domain))
    assert (len(choices), planning.recommend(choices).mechanism.name) == (offered, best)


@pytest.mark.parametrize("cohorts", [1, 2, 8])
def test_collisions_are_the_values_with_one_filter_in_every_cohort(cohorts):
    metric = metric_of("rappor", STRINGS, rappor={"bits": 8, "cohorts": cohorts})
    names = [f"host{n}" for n in range(80)]
    filters = {
        n: [metric.mechanism.encoding(c.to_bytes(2), n) for c in range(cohorts)] for n in names
    }
    pairs = list(itertools.combinations(names, 2))
    groups, in_one = planning.collisions(metric, names)
    found = {pair for group in groups for pair in itertools.combinations(group, 2)}
    assert found == {(a, b) for a, b in pairs if filters[a] == filters[b]}
    assert bool(found) == (cohorts < 8)
    assert in_one == sum(filters[a][0] == filters[b][0] for a, b in pairs)

"""Counts are unbiased, and 95% intervals cover the truth 94 to 96% of the time.

10,000 intervals measure a coverage of 95% to 0.22%, so each such check has a false-alarm rate of
5e-6.
"""

import numpy as np
import pytest

from hushcount.analysis import Tally, combine, standard_error
from tests.analysis.fleet import (
    HOUR,
    MECHANISMS,
    Fleet,
    add_rows,
    covers,
    design_of,
    holding,
    noise_only,
    plan_of,
    rappor_tally,
)
from tests.support import NOW, integers, seeded_client, seeded_coins

SMALL_RAPPOR = {"rappor": {"bits": 32, "cohorts": 4}}


def plan_for(mechanism, size, **changes):
    return plan_of(
        mechanism, integers(size), **(SMALL_RAPPOR if mechanism == "rappor" else {}), **changes
    )


def runs(plan, truth, count, seed, periods=(NOW,)):
    """Independent estimates. One large fleet is drawn and cut up, which is far quicker."""
    rng, values = np.random.default_rng(seed), holding(truth)
    empty = Tally(plan, "m")
    for start in range(0, count, 100):
        fleet = Fleet(plan, np.tile(values, min(100, count - start)), rng)
        rows = [fleet.rows() for _ in periods]
        for at in range(0, len(rows[0]), len(values)):
            tally = empty._empty()  # It shares the estimator's tables.
            for period, made in zip(periods, rows, strict=True):
                add_rows(tally, made[at : at + len(values)], period)
            yield noise_only(tally.estimate(pool=True))


def standardised(pairs):
    """The mean and spread of errors in standard errors, given (count, error, truth)."""
    z = np.concatenate([np.atleast_1d((count - truth) / error) for count, error, truth in pairs])
    return z.mean(), z.std()


@pytest.mark.parametrize("mechanism", MECHANISMS)
@pytest.mark.parametrize("epsilon", [2, 4])
def test_rare_and_hot_values_and_regions_are_covered(mechanism, epsilon):
    truth = np.array([400, 350, 300, 250, 200, *[0, 1, 0, 3, 0]])
    plan = plan_for(mechanism, 10, epsilon_report=epsilon, epsilon_value=6)
    estimates = list(runs(plan, truth, 1600, epsilon))
    covered = np.array([covers(estimate, truth) for estimate in estimates])
    assert 0.94 < covered[:, :5].mean() < 0.96  # 8,000 intervals: false alarm 4e-5.
    assert 0.94 < covered[:, 5:].mean() < 0.96
    errors = np.array([estimate.count - truth for estimate in estimates])
    assert (np.abs(errors.mean(axis=0)) < 4.5 * errors.std(axis=0) / 40).all()
    planned = [standard_error(plan.metrics["m"], truth.sum(), count) for count in truth]
    if mechanism == "rappor":  # Values differ in how many bits they have to themselves.
        assert np.mean(errors.std(axis=0) / planned) == pytest.approx(1, abs=0.05)
    else:
        assert np.allclose(errors.std(axis=0), planned, rtol=0.08)
    for region in ([0, 1, 2, 5], range(3, 10)):
        sums = [estimate.region(region) for estimate in estimates]
        mean, spread = standardised((s.count, s.standard_error, truth[region].sum()) for s in sums)
        assert abs(mean) < 0.15
        assert 0.92 < spread < 1.08  # 4.5 standard errors of 1,600 runs
        assert 0.925 < np.mean([covers(s, truth[region].sum()) for s in sums]) < 0.975


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_pooled_periods_cover_devices_that_never_move(mechanism):
    truth, periods = np.array([50] * 20 + [0] * 20), [NOW + i * HOUR for i in range(6)]
    options = {"rappor": {"bits": 32, "cohorts": 8}} if mechanism == "rappor" else {}
    plan, rng = plan_of(mechanism, integers(40), **options), np.random.default_rng(0)
    covered = []
    for _ in range(250):
        tally = Fleet(plan, holding(truth), rng).tally(periods)
        covered.append(covers(tally.estimate(pool=True), 6 * truth))
    assert 0.94 < np.mean(covered) < 0.96


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_pooling_is_right_for_a_hot_value_and_a_region(mechanism):
    """False alarm: 4.5 standard errors of 500 runs, twice."""
    truth, periods = np.array([240, 60, 0, 0]), [NOW + i * HOUR for i in range(3)]
    plan = plan_for(mechanism, 4, epsilon_report=4, epsilon_value=5)
    estimates = list(runs(plan, truth, 500, 0, periods))
    hot = [(e.count[0], e.standard_error[0], 720) for e in estimates]
    for pairs in (hot, [(*e.region([0, 2])[:2], 720) for e in estimates]):
        assert 0.86 < standardised(pairs)[1] < 1.14


def test_pooling_allows_for_devices_that_come_and_go():
    plan, rng = plan_of("olh", integers(2**14)), np.random.default_rng(0)
    fleet, tally = Fleet(plan, np.zeros(8000, int), rng), Tally(plan, "m")
    for hour, devices in enumerate([8000, 500, 4000, 2000, 8000]):
        add_rows(tally, fleet.rows()[:devices], NOW + hour * HOUR)
    assert 0.94 < covers(tally.estimate(pool=True), 0).mean() < 0.96


@pytest.mark.parametrize("copied", [False, True])
@pytest.mark.parametrize("size", [64, 2**14])
def test_repeated_seeds_widen_the_bars(size, copied):
    """With 64 cells, 200 runs are needed for 12,000 intervals."""
    plan, rng = plan_of("olh", integers(size)), np.random.default_rng(size)
    covered = []
    for _ in range(200 if size == 64 else 3):
        fleet = Fleet(plan, np.zeros(2000, int), rng)
        if copied:
            fleet.rows = lambda rows=fleet.rows(): rows  # noqa: B008
        estimate = fleet.tally([NOW] * 5).estimate()
        (warning,) = estimate.warnings
        assert warning.startswith("Seeds repeat within a period far beyond chance")
        covered.append(covers(estimate, 0)[1:])
    assert 0.94 < np.mean(covered) < 0.96


def test_uneven_cohorts_widen_the_bars():
    """The repeats are measured on 255 degrees of freedom, so to 9%. False alarm: 1e-4."""
    plan = plan_of("rappor", integers(500), rappor={"bits": 64, "cohorts": 256})
    estimate = (
        Fleet(plan, np.zeros(4000, int), np.random.default_rng(0)).tally([NOW] * 9).estimate()
    )
    assert estimate.warnings[0].startswith("Cohorts differ in size")
    assert 0.8 < (estimate.count / estimate.standard_error)[1:].std() < 1.2


def test_versions_combine_with_right_intervals():
    rng, truth, covered = np.random.default_rng(0), np.array([30] * 50 + [0] * 50), []
    plans = [
        plan_of(mechanism, integers(100), version=version, epsilon_report=epsilon)
        for version, (mechanism, epsilon) in enumerate([("olh", 1), ("grr", 4), ("oue", 2)], 1)
    ]
    for _ in range(100):
        estimate = combine(Fleet(plan, holding(truth), rng).tally().estimate() for plan in plans)
        covered.append(covers(estimate, 3 * truth))
    assert (estimate.versions, estimate.reports, estimate.metric.version) == ((1, 2, 3), 4500, 3)
    assert 0.94 < np.mean(covered) < 0.96


HOT_SPOTS = np.array([30_000, 18_000, *np.bincount(np.arange(52_000) % 62)])


def check_hot_spots(estimate):
    """False alarm: three checks at 4 standard errors, 2e-4."""
    assert (np.abs(estimate.count - HOT_SPOTS)[:2] < 4 * estimate.standard_error[:2]).all()
    whole = estimate.region(range(64))
    assert abs(whole.count - 100_000) < 4 * whole.standard_error
    assert estimate.warnings == ()  # So the seeds are of full rank, and repeat only by chance.


@pytest.mark.heavy
def test_100_000_real_clients():
    plan, coins = plan_of("olh"), seeded_coins(0)
    reports = [seeded_client(plan, coins).encode("m", v) for v in holding(HOT_SPOTS).tolist()]
    tally = Tally(plan, "m")
    tally.add(reports)
    check_hot_spots(tally.estimate())
    # Independent 24-bit seeds: 298 pairs collide, every bit is fair and no two are correlated.
    assert abs(100_000 - len({report.seed for report in reports}) - 298) < 4.5 * 298**0.5
    seeds = np.frombuffer(b"".join(report.seed for report in reports), np.uint8)
    signs = np.unpackbits(seeds).reshape(100_000, 24) * 2.0 - 1
    assert np.abs(signs.mean(axis=0)).max() < 5 / 100_000**0.5
    assert np.abs(signs.T @ signs / 100_000 - np.eye(24)).max() < 5 / 100_000**0.5  # 2e-4


def test_the_variance_per_client_is_0_725():
    """250 runs of 62 cells measure it to 1.1%, and their own counts add 1.1%. False alarm: 3e-4."""
    plan, rng, values = plan_of("olh"), np.random.default_rng(0), holding(HOT_SPOTS)
    errors = np.array(
        [Fleet(plan, values, rng).tally().estimate().count - HOT_SPOTS for _ in range(250)]
    )
    assert (errors[:, 2:] ** 2).mean() / 100_000 == pytest.approx(0.725, rel=0.05)
    assert abs(errors.mean()) < 4 * errors.std() / errors.size**0.5
    assert np.abs(np.corrcoef(errors.T) - np.eye(64)).max() < 0.33  # Cells err independently.


def test_rappor_at_its_default_shape_covers_the_truth():
    plan, rng = plan_of("rappor", integers(200)), np.random.default_rng(0)
    truth = np.array([150_000, *[3500] * 99, *[0] * 100])
    design = design_of(plan.metrics["m"].mechanism, None)
    estimates = [rappor_tally(plan, truth, rng, design).estimate() for _ in range(60)]
    assert 0.94 < np.mean([covers(estimate, truth) for estimate in estimates]) < 0.96
    planned = standard_error(plan.metrics["m"], truth.sum())
    assert np.median(estimates[0].standard_error) == pytest.approx(planned, rel=0.01)

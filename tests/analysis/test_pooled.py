"""olh-pooled: correlated cells, and health checks for seeds that many devices share."""

import numpy as np
import pytest

from hushcount.analysis import Tally
from hushcount.analysis.estimating.estimators import estimator_for
from hushcount.analysis.stats.variance import Crowd
from tests.analysis.fleet import (
    HOUR,
    MECHANISMS,
    Fleet,
    add_rows,
    covers,
    holding,
    plan_of,
    product,
    to_bytes,
)
from tests.analysis.test_coverage import plan_for, runs, standardised
from tests.support import NOW, integers


def exact_variance(pooled, truth, weights, periods):
    """Over every seed, permanent bucket and reported bucket, for devices that never move."""
    channel, buckets = pooled.channel(), pooled.symbols
    seeds, indices = np.meshgrid(range(1, pooled.seeds + 1), range(truth.size), indexing="ij")
    lands = np.eye(buckets)[product(seeds, indices, pooled) % buckets]  # seed, index, bucket
    adds = np.einsum("i,sib->sb", weights, lands) / float(channel.p - channel.q)
    first, second = (
        np.where(np.eye(buckets), float(stay), float(1 - stay) / (buckets - 1))
        for stay in (channel.memo_own, channel.kept)
    )
    given, square = adds @ second, adds**2 @ second  # by seed and permanent bucket
    of_sum = periods * square + periods * (periods - 1) * given**2
    mean, moment = (
        np.einsum("sib,sb->i", lands @ first, each) / pooled.seeds for each in (given, of_sum)
    )
    return float(truth @ (moment - (periods * mean) ** 2))


@pytest.mark.parametrize("periods", [1, 3])
@pytest.mark.parametrize(("size", "epsilon"), [(5, 1), (30, 1), (100, 2), (600, 2), (70, 4.5)])
def test_the_variance_of_a_weighted_sum_is_exact(size, epsilon, periods):
    plan = plan_of("olh-pooled", integers(size), epsilon_report=epsilon, epsilon_value=6)
    pooled, rng = plan.metrics["m"].mechanism, np.random.default_rng(size)
    truth = np.bincount(rng.zipf(1.3, 1000) % size, minlength=size + 1).astype(float)
    crowd = Crowd(1000 * periods, 1000 * periods * (periods - 1))
    estimator, block = estimator_for(pooled), np.arange(size + 1) < size // 2
    for weights in (block * 1.0, rng.normal(size=size + 1)):
        found = estimator.weighed(crowd, periods * truth, weights)
        assert found == pytest.approx(exact_variance(pooled, truth, weights, periods), rel=1e-9)
    empty, slope = estimator.sum_noise(crowd, periods * truth, np.flatnonzero(block))
    expected = exact_variance(pooled, truth, block * 1.0, periods)
    assert empty + slope * periods * truth[block].sum() == pytest.approx(expected, rel=1e-9)


def test_a_block_around_a_city_is_noisier_than_the_sum_of_its_cells():
    """1,000 runs measure a spread to 2.2%. False alarm: 1e-4."""
    truth = np.zeros(1022, int)
    truth[:16] = 125
    estimates = list(runs(plan_of("olh-pooled", integers(truth.size)), truth, 1000, 0))
    regions = [estimate.region(range(32)) for estimate in estimates]
    assert 0.91 < standardised((r.count, r.standard_error, 2000) for r in regions)[1] < 1.09
    apart = [np.sqrt(np.sum(estimate.standard_error[:32] ** 2)) for estimate in estimates]
    assert np.std([region.count for region in regions]) > 1.2 * np.mean(apart)


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_weights_of_one_give_a_region_and_others_scale_it(mechanism):
    truth = np.array([9000, 3000, 2000, 500] + [300] * 36)
    tally = Fleet(plan_for(mechanism, 40), holding(truth), np.random.default_rng(0)).tally()
    estimate = tally.estimate()
    weights, (counts,) = np.arange(40) % 3 == 0, estimate._parts.values()
    variance = estimate.region(weights).standard_error ** 2
    assert counts.weighed(-0.5 * weights) == pytest.approx(variance / 4, rel=2e-3)


@pytest.mark.parametrize("size", [2**13 - 2, 2**13, 2**20])
def test_long_seeds_are_counted_as_the_client_encodes(size):
    plan, rng = plan_of("olh-pooled", integers(size)), np.random.default_rng(0)
    pooled, reports = plan.metrics["m"].mechanism, Fleet(plan, [size - 1] * 60, rng).reports()
    tally, keys = Tally(plan, "m"), [0, 1, size - 1, size, *rng.integers(size, size=20).tolist()]
    tally.add(reports)
    expected = [sum(pooled.encoding(r.seed, key) == r.response for r in reports) for key in keys]
    assert tally.supports()[keys].tolist() == expected


@pytest.mark.parametrize("size", [12, 1000, 2**13 + 5, 2**16])
@pytest.mark.parametrize("value", [0, 1])
def test_a_whole_fleet_on_one_value_is_healthy(size, value):
    """Index 0 is in bucket 0 under every seed. False alarm: 1e-5 for each check."""
    plan, rng = plan_of("olh-pooled", integers(size)), np.random.default_rng(size)
    tally = Fleet(plan, np.full(200_000, value), rng).tally([NOW, NOW + HOUR])
    assert tally.estimate(period=NOW).warnings == tally.estimate(pool=True).warnings == ()


@pytest.mark.parametrize("size", [1000, 2**16])
def test_forged_seeds_and_buckets(size):
    plan, rng = plan_of("olh-pooled", integers(size)), np.random.default_rng(0)
    honest = Fleet(plan, rng.zipf(1.5, 100_000) % size, rng)
    width, rows = honest.mechanism.seed_bytes, honest.rows()[:1000]
    lopsided, one_seed = rows.copy(), rows.copy()
    lopsided[:, -1] = 3
    one_seed[:, :width] = to_bytes([(honest.mechanism.seeds + 1) // 2], width)
    for forged, sign in ((lopsided, "buckets are not uniform"), (one_seed, "Seeds repeat")):
        assert sign in add_rows(honest.tally(), forged).estimate().warnings[0]


def test_copies_widen_the_bars():
    """12,000 intervals, and repeats measured to 2%. False alarm: 1e-4."""
    plan, rng = plan_of("olh-pooled", integers(4000)), np.random.default_rng(0)
    covered = []
    for _ in range(3):
        rows = Fleet(plan, rng.integers(4000, size=8000), rng).rows()
        estimate = add_rows(Tally(plan, "m"), np.tile(rows, (4, 1))).estimate()
        covered.append(covers(estimate, 8))
    assert 0.94 < np.mean(covered) < 0.96


def test_denoising_gains_as_much_as_with_olh():
    rows, columns = np.mgrid[:32, :32]
    towns = sum(
        size * np.exp(-((rows - y) ** 2 + (columns - x) ** 2) / width)
        for y, x, size, width in [(8, 9, 5, 4), (20, 22, 2, 12), (25, 5, 3, 2)]
    )
    truth = np.round(towns.ravel() / towns.sum() * 30_000).astype(int)
    grid = {"kind": "grid", "south": 0, "west": 0, "north": 0.287, "east": 0.287}
    errors = {}
    for mechanism in ("olh", "olh-pooled"):
        plan, rng = plan_of(mechanism, grid | {"cell_metres": 1000}), np.random.default_rng(0)
        estimates = [Fleet(plan, holding(truth), rng).tally().estimate() for _ in range(4)]
        errors[mechanism] = np.mean([(each.denoised - truth) ** 2 for each in estimates])
        assert errors[mechanism] < np.mean([(each.count - truth) ** 2 for each in estimates]) / 8
    assert errors["olh-pooled"] < 1.4 * errors["olh"]

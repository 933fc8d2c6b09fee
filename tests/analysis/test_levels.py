"""A grid's levels, joined. Each statistical check is seeded, and its limits lie about four standard
errors out: a new seed would fail one in some ten thousand times."""

import pickle

import numpy as np
import pytest

from hushcount.analysis import Tally, combine, level_errors, standard_error
from hushcount.analysis.estimating.levels.tree import Levels, Tree
from hushcount.errors import InputError
from tests.analysis.fleet import HOUR, Fleet, covers
from tests.analysis.studies import reports_of
from tests.analysis.viewed import at_level, grid_plan, grid_tally, true_counts
from tests.support import NOW

ROWS, COLUMNS, SIDES = 11, 19, (6, 2, 1)  # No level fits the map evenly.
CELLS = ROWS * COLUMNS
RUNS = 300


def town(devices, rng):
    """Two busy cells, a suburb, and a tenth outside."""
    suburb = rng.integers(4, size=devices) * COLUMNS + rng.integers(6, 12, devices)
    kinds = rng.choice(4, devices, p=[0.4, 0.2, 0.3, 0.1])
    return np.choose(kinds, [7 * COLUMNS + 3, CELLS - 1, suburb, CELLS + 1])


def district():
    weights = np.zeros((ROWS, COLUMNS))
    weights[:9, 2:13] = 1
    weights[:9, 13], weights[0] = 0.3, weights[0] / 2
    return weights


def test_the_tree_is_weighted_least_squares():
    grid, rng = grid_plan(ROWS, COLUMNS, SIDES).metrics["m"].domain, np.random.default_rng(0)
    levels, noise = Levels.of(grid), [2.0, 0.5, 3.0]
    sizes = [rows * columns for rows, columns in levels.shapes]
    design = np.vstack(
        [np.eye(n)[:, at_level(grid, i, np.arange(CELLS))] for i, n in enumerate(sizes)]
    )
    scaled = design.T / np.repeat(noise, sizes)
    fit = design @ np.linalg.solve(scaled @ design, scaled)
    given = [rng.random(shape) for shape in levels.shapes]
    tree = Tree(levels, noise, [0, 0])

    def flat(arrays):
        return np.concatenate([each.ravel() for each in arrays])

    assert flat(tree.fit(given)) == pytest.approx(fit @ flat(given))
    assert flat(tree.weights(given)) == pytest.approx(flat(given) @ fit)
    assert flat(tree.variances(given)) == pytest.approx(fit**2 @ flat(given))
    assert flat(levels.split(district())) @ design == pytest.approx(district().ravel())


def test_real_clients_are_counted_at_every_level():
    plan = grid_plan(ROWS, COLUMNS, SIDES, 4.0)
    tally, grid = Tally(plan, "m"), plan.metrics["m"].domain
    tally.add(reports_of(plan, {grid.centre(CELLS - 1): 600, (50.0, 50.0): 300}))
    estimate = pickle.loads(pickle.dumps(tally.estimate()))  # as a worker would return it
    for level in map(estimate.level, range(estimate.levels)):
        assert level.count.size == level.metric.domain.size
        assert level.count[-1] == pytest.approx(600, abs=4 * level.standard_error[-1])
        assert level.published[-1]
        assert level.outside == pytest.approx(300, abs=4 * level.outside_error)
    assert estimate.level(0).level(-1).count == pytest.approx(estimate.count)
    assert estimate.level(0).count.sum() == pytest.approx(estimate.count.sum())
    assert (2, CELLS - 1) in [cell[:2] for cell in estimate.cells]
    assert estimate.denoised.min() >= 0
    assert estimate.denoised.argmax() == CELLS - 1


@pytest.mark.parametrize(
    ("mechanism", "epsilon", "periods"), [(None, 2.0, 1), (None, 4.0, 3), ("olh", 4.0, 1)]
)
def test_cells_and_regions_have_right_bars(mechanism, epsilon, periods):
    rng, plan = np.random.default_rng(1), grid_plan(ROWS, COLUMNS, SIDES, epsilon, mechanism)
    cells, weights, scores = town(3000, rng), district(), []
    coarse, fine = (periods * true_counts(plan, level, cells) for level in (0, 2))
    for _ in range(RUNS):
        estimate = grid_tally(plan, cells, rng, periods).estimate(pool=True)
        top, region = estimate.level(0), estimate.region(weights)
        scores.append(
            [
                *((top.count - coarse) / top.standard_error)[[0, coarse.argmax()]],
                *((estimate.count - fine) / estimate.standard_error)[[0, fine.argmax()]],
                (region.count - fine @ weights.ravel()) / region.standard_error,
                (estimate.outside - periods * np.sum(cells > CELLS)) / estimate.outside_error,
            ]
        )
    assert np.std(scores, axis=0) == pytest.approx(1, abs=0.17)
    assert np.mean(scores, axis=0) == pytest.approx(0, abs=0.24)


def test_a_region_of_one_cell_is_that_cell_and_versions_add_up():
    rng = np.random.default_rng(2)
    plans = [grid_plan(ROWS, COLUMNS, SIDES, 1.0 + version, version=version) for version in (1, 2)]
    each = [grid_tally(plan, town(5000, rng), rng).estimate() for plan in plans]
    both = combine(each)
    assert both.level(1).count == pytest.approx(sum(one.level(1).count for one in each))
    for estimate in both, both.level(0):
        cell = estimate.count.argmax()
        region = estimate.region({cell})
        assert region.count == pytest.approx(estimate.count[cell])
        assert region.standard_error == pytest.approx(estimate.standard_error[cell], rel=0.05)
    assert both.region([]) == (0, 0, 0, 0)
    assert both.region_share(np.ones(CELLS, bool)).value == pytest.approx(0.9, abs=0.1)


def test_what_overflows_only_at_the_finest_level_does_not_leak_into_its_neighbours():
    rng, plan = np.random.default_rng(3), grid_plan(ROWS, COLUMNS, SIDES)
    cells = town(400_000, rng)
    restless = (cells == 7 * COLUMNS + 3) & (rng.random(cells.size) < 0.5)
    estimate = grid_tally(plan, cells, rng, restless=restless).estimate()
    for level, kept in (estimate, cells[~restless]), (estimate.level(1), cells):
        truth = true_counts(plan, level._level, kept)
        assert np.abs((level.count - truth) / level.standard_error).max() < 5
    assert estimate.missing.value == pytest.approx(0.2, abs=0.02)
    assert estimate.level(0).missing.value == pytest.approx(0, abs=0.02)
    assert estimate.region(np.ones(CELLS, bool)).count == pytest.approx(360_000, rel=0.04)
    assert estimate.region_share(np.ones(CELLS, bool)).value == pytest.approx(0.9, abs=0.04)


def test_the_map_is_as_fine_as_each_place_allows():
    rng, plan = np.random.default_rng(4), grid_plan(64, 64, (16, 4, 1))
    thin = rng.integers(16, size=5000) * 64 + rng.integers(16, size=5000)
    block = (40 + rng.integers(4, size=4000)) * 64 + 40 + rng.integers(4, size=4000)
    cells = np.r_[thin, block, [3] * 5000, [4095] * 36_000]
    listed = {cell[:2]: cell for cell in grid_tally(plan, cells, rng).estimate(fdr=1e-3).cells}
    assert list(listed) == [(0, 0), (1, 10 * 16 + 10), (2, 3), (2, 4095)]
    assert listed[0, 0].count == pytest.approx(10_000, abs=4 * listed[0, 0].standard_error)
    assert listed[0, 0].rest == pytest.approx(listed[0, 0].count - listed[2, 3].count)


def test_the_ring_around_a_city_is_not_blank_while_emptier_cells_are_painted():
    """The ring holds more than any country cell, but its count is noisier."""
    rng, plan = np.random.default_rng(9), grid_plan(32, 32, (4, 1))
    city, ring = [0, 1, 2, 3, 32, 33, 34, 35], [64, 65, 66, 67, 96, 97, 98, 99]
    country = np.arange(16 * 32, 24 * 32)
    cells = np.r_[np.repeat(city, 2000), np.repeat(ring, 190), np.repeat(country, 75)]
    painted = 0
    for _ in range(30):
        estimate = grid_tally(plan, cells, rng).estimate()
        coarse = {cell.index: cell.rest for cell in estimate.cells if cell.level == 0}
        inside = [cell.count for cell in estimate.cells if cell.level and cell.index in city + ring]
        rest = estimate.level(0).count[0] - sum(inside)
        assert 0 in coarse or rest < np.median([*coarse.values()])
        painted += 0 in coarse
    assert painted >= 20


def test_the_empty_ring_around_a_city_is_seldom_painted():
    rng, plan = np.random.default_rng(10), grid_plan(32, 32, (4, 1))
    cells = np.repeat([0, 1, 2, 3, 32, 33, 34, 35], 1000)
    maps = [grid_tally(plan, cells, rng).estimate().cells for _ in range(100)]
    assert sum(each[0][:2] == (0, 0) for each in maps) < 12


@pytest.mark.parametrize("devices", [3, 3000])
def test_an_empty_map_seldom_publishes_anything(devices):
    rng, plan = np.random.default_rng(5), grid_plan(ROWS, COLUMNS, SIDES)
    away = np.full(devices, CELLS + 1)
    maps = [grid_tally(plan, away, rng).estimate(fdr=0.2).cells for _ in range(RUNS)]
    assert np.mean([bool(each) for each in maps]) < 0.29


@pytest.mark.parametrize("view", [0, 2])
def test_levels_without_reports_say_nothing(view):
    rng, plan = np.random.default_rng(6), grid_plan(ROWS, COLUMNS, SIDES)
    cells = town(3000, rng)
    values = at_level(plan.metrics["m"].domain, view, cells)
    estimate = Fleet(plan, values, rng, view=view).tally().estimate()
    for level in range(3):
        assert covers(estimate.level(level), true_counts(plan, level, cells)).mean() > 0.7
    assert {cell.level for cell in estimate.cells} <= {view}
    assert estimate.level(view).standard_error.max() < 150
    assert "not spread evenly" in estimate.warnings[-1]
    nothing = Tally(plan, "m").estimate()
    assert (nothing.cells, nothing.region(district())) == ([], (0, 0, 0, 0))


def test_a_sudden_shift_is_called_out():
    rng, plan = np.random.default_rng(8), grid_plan(ROWS, COLUMNS, SIDES)
    tally = grid_tally(plan, town(20_000, rng), rng, periods=2)
    assert not tally.estimate(pool=True).warnings
    Fleet(plan, [0], rng, view=1).tally([NOW + 2 * HOUR], tally)
    [only] = tally.estimate(period=NOW + 2 * HOUR).warnings  # It has nothing to compare.
    assert "still arriving" in only
    for view in range(3):
        Fleet(plan, [0] * 1500, rng, view=view).tally([NOW + HOUR], tally)
    assert "shifted suddenly" in tally.estimate(period=NOW + HOUR).warnings[1]


def test_the_forecast_is_the_error_of_a_quiet_cell():
    rng, plan = np.random.default_rng(7), grid_plan(64, 64, (16, 4, 1))
    estimate = grid_tally(plan, np.zeros(100_000, int), rng).estimate()
    seen = [np.median(estimate.level(level).standard_error) for level in range(3)]
    assert level_errors(plan.metrics["m"], 100_000) == pytest.approx(seen, rel=0.02)
    plain = grid_plan(64, 64, (1,)).metrics["m"]
    assert level_errors(plain, 500) == pytest.approx([standard_error(plain, 500)])


def test_bad_levels_and_regions_are_refused():
    estimate = Tally(grid_plan(ROWS, COLUMNS, SIDES), "m").estimate()
    for level in 3, -4, 0.5:
        with pytest.raises(InputError, match="the coarsest"):
            estimate.level(level)
    for region in district() * 2, district() * np.nan, district().T, [CELLS], [[0], [0, 1]], 7:
        with pytest.raises(InputError, match="region"):
            estimate.region(region)

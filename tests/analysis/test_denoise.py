"""The denoiser against Norm-Sub, on synthetic maps with simulated OLH noise.

Every comparison is seeded, so none fails by chance. Each bound also held on 30 other seeds, which
puts the false-alarm rate after a change of seed under 10% (95% confidence).
"""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hushcount.analysis.estimating.denoise import denoise, norm_sub
from hushcount.analysis.estimating.denoise.neighbours import neighbour_features
from tests.benchmarks.denoising import simulate, structureless_maps

pytestmark = pytest.mark.filterwarnings("error")
SEED = 0


def country(rows, columns):
    """Return lognormal towns in a band of land between two seas."""
    rng = np.random.default_rng(1)
    down, across = np.indices((rows, columns)) / np.array([rows, columns])[:, None, None]
    land = np.abs(down - 0.5 - 0.25 * np.sin(7 * across)) < 0.15
    return land * np.exp(np.sin(11 * across) + rng.normal(size=land.shape))


def gain(share, devices=100_000, epsilon=2.0, *, draws=3, grid=True, bounded=True, widened=1):
    """Return Norm-Sub's squared error over the denoiser's."""
    rng = np.random.default_rng(SEED)
    total = devices if bounded else math.inf
    theirs = ours = 0.0
    for _ in range(draws):
        truth, count, noise, slope = simulate(share, devices, epsilon, rng)
        result = denoise(
            count, widened * noise, widened * slope, total, share.shape if grid else None
        )
        theirs += np.sum((norm_sub(count, total) - truth) ** 2)
        ours += np.sum((result - truth) ** 2)
    return theirs / ours


@pytest.mark.parametrize(
    ("count", "total", "expected"),
    [
        ([5, 3, -2], 6, [4, 2, 0]),
        ([9, 1, 0], 4, [4, 0, 0]),
        ([-1, -3], 6, [4, 2]),
        ([2, -1], math.inf, [2, 0]),
        ([2, 1], 0, [0, 0]),
    ],
)
def test_norm_sub_projects_onto_the_simplex(count, total, expected):
    assert norm_sub(np.array(count, dtype=float), total) == pytest.approx(expected)


def test_halves_the_error_on_a_map_and_neighbours_are_why():
    share = country(40, 70)
    with_neighbours = gain(share)
    assert with_neighbours > 2
    assert with_neighbours > 1.15 * gain(share, grid=False)


def test_halves_the_error_on_a_map_large_enough_to_pool_cells():
    share = country(150, 260)
    with_neighbours = gain(share, 10_000_000, draws=1)
    assert with_neighbours > 2
    assert with_neighbours > 1.15 * gain(share, 10_000_000, draws=1, grid=False)


@pytest.mark.parametrize("epsilon", [1.0, 2.0, 4.0])
@pytest.mark.parametrize("name", ["Flat", "Shuffled Zipf", "One spike"])
def test_is_no_worse_than_norm_sub_without_structure(name, epsilon):
    assert gain(structureless_maps(24)[name], epsilon=epsilon, draws=16) > 1 / 1.1


@pytest.mark.parametrize("size", [2, 5, 36])
def test_is_no_worse_than_norm_sub_on_a_few_values(size):
    share = np.arange(size) < size / 2
    assert gain(share, 3_000, draws=40, grid=False) > 1 / 1.1


def test_an_overstated_variance_does_not_shrink_the_map_away():
    assert gain(country(40, 70), widened=7) > 1.5


def test_beats_clipping_when_the_total_is_unknown():
    share = 1 / np.arange(1, 2001)
    assert gain(share, grid=False, bounded=False) > 5


def test_a_total_far_above_the_counts_invents_no_devices():
    _, count, noise, slope = simulate(country(20, 20), 100_000, 2.0, np.random.default_rng(SEED))
    assert denoise(count, noise, slope, 1e6, (20, 20)).sum() == pytest.approx(1e5, rel=0.3)


def test_trusts_each_count_by_its_own_variance():
    rng = np.random.default_rng(SEED)
    truth = rng.exponential(10, 2000)
    noise = np.tile([1.0, 900.0], 1000)
    count = truth + rng.normal(size=2000) * np.sqrt(noise)
    error = (denoise(count, noise, 0.0, math.inf) - truth) ** 2
    assert error[0::2].mean() < 1.2  # The noise alone gives 1,
    assert error[1::2].mean() < 130  # and here 900, where the prior alone gives 100.


def test_features_leave_out_the_cells_own_count():
    grid = np.random.default_rng(SEED).exponential(size=(30, 40))
    raised = grid.copy()
    raised[3, 5] += 4
    change = neighbour_features(raised, raised, merge=False)
    change -= neighbour_features(grid, grid, merge=False)
    change = change.reshape(-1, 30, 40)
    # Only the mean of the whole grid carries a trace of it.
    assert np.abs(change[:, 3, 5]).max() < 0.01
    assert change[:, 3, 6].max() > 0.2


def test_a_value_without_an_estimate_gets_zero():
    count = np.array([40.0, np.nan, 7.0, 60.0])
    result = denoise(count, np.array([1.0, 1.0, np.inf, 1.0]), 0.0, 100.0)
    assert result == pytest.approx([40, 0, 0, 60], abs=0.1)


def test_no_reports_give_zeros_and_no_noise_changes_nothing():
    assert not denoise(np.zeros(100), 0.0, 0.9, 0.0, (10, 10)).any()
    assert not denoise(np.zeros(100), 0.0, 0.9, math.inf).any()
    exact = np.arange(100.0)
    assert denoise(exact, 0.0, 0.0, exact.sum(), (10, 10)) == pytest.approx(exact)


@settings(max_examples=120, deadline=None, derandomize=True, database=None)
@given(
    shape=st.tuples(st.integers(1, 12), st.integers(1, 12)),
    values=st.lists(st.floats(-1e9, 1e9), min_size=1, max_size=9),
    noise=st.floats(0, 1e10),
    slope=st.floats(-1, 100),
    total=st.floats(0, 1e9) | st.just(math.inf),
)
def test_any_input_gives_repeatable_counts_within_the_total(shape, values, noise, slope, total):
    count = np.resize(values, math.prod(shape))
    count.flags.writeable = False
    result = denoise(count, noise, slope, total, shape)
    assert result.shape == count.shape
    assert np.isfinite(result).all()
    assert result.min() >= 0
    assert result.sum() <= total * (1 + 1e-9) + 1e-3
    assert np.array_equal(result, denoise(count, noise, slope, total, shape))


@pytest.mark.parametrize("devices", [1, 10, 100_000])
def test_sums_to_the_total(devices):
    _, count, noise, slope = simulate(country(20, 20), devices, 2.0, np.random.default_rng(SEED))
    assert denoise(count, noise, slope, devices, (20, 20)).sum() == pytest.approx(devices)

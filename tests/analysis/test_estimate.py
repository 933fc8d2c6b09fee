"""What an Estimate offers beside its counts."""

import math
from fractions import Fraction

import numpy as np
import pytest

import hushcount
from hushcount.analysis import Tally, combine, standard_error
from hushcount.analysis.stats.significance import (
    benjamini_hochberg,
    binomial_tail,
    normal_tail,
    shortlist,
)
from hushcount.errors import InputError
from tests.analysis.fleet import HOUR, MECHANISMS, STRINGS, Fleet, holding, plan_of
from tests.support import NOW, integers, seeded_client, seeded_coins

GRID = {"kind": "grid", "south": 0, "west": 0, "north": 0.08, "east": 0.08, "cell_metres": 1000}


def tally_of(truth, mechanism="olh", periods=(NOW,), seed=0, **changes):
    plan = plan_of(mechanism, integers(len(truth)), **changes)
    return Fleet(plan, holding(truth), np.random.default_rng(seed)).tally(periods)


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_outside_and_overflow_are_counted(mechanism):
    """False alarm: 4.5 standard errors, three times."""
    plan = plan_of(
        mechanism, {"kind": "ranges", "edges": [0, 1, 2]}, max_values=1, epsilon_report=4
    )
    tally, coins = Tally(plan, "m"), seeded_coins(0)
    for history in [[0.5]] * 200 + [[hushcount.OUTSIDE]] * 500 + [[0.5, 1.5]] * 900:
        client = seeded_client(plan, coins)
        tally.add([client.encode("m", value) for value in history][-1:])
    estimate = tally.estimate()
    assert estimate.count.shape == estimate.denoised.shape == estimate.published.shape == (2,)
    assert abs(estimate.count[0] - 200) < 4.5 * estimate.standard_error[0]
    assert abs(estimate.outside - 500) < 4.5 * estimate.outside_error < 200
    assert abs(estimate.overflow - 900) < 4.5 * estimate.overflow_error < 200


@pytest.mark.parametrize(("trials", "chance"), [(1, 0.125), (20, 0.01), (60, 0.125), (400, 0.38)])
def test_the_tail_is_never_below_the_binomial(trials, chance):
    exact = Fraction(chance)
    terms = [
        math.comb(trials, k) * exact**k * (1 - exact) ** (trials - k) for k in range(trials + 1)
    ]
    tails = np.cumsum(terms[::-1])[::-1].astype(float)
    z = (np.arange(trials + 1) - trials * chance) / math.sqrt(trials * chance * (1 - chance))
    bounds, above = binomial_tail(z, trials, chance), z > 0
    assert (bounds[above] >= tails[above] * (1 - 1e-9)).all()
    assert (bounds[1:][above[1:]] <= tails[:-1][above[1:]] * (1 + 1e-9)).all()


def test_benjamini_and_hochberg_step_up():
    assert benjamini_hochberg(np.array([0.029, 0.5, 0.025, 0.001]), 5, 0.05).tolist() == [
        1,
        0,
        1,
        1,
    ]
    assert not benjamini_hochberg(np.array([0.011, 0.021]), 5, 0.05).any()


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_the_false_discovery_rate_is_held(mechanism):
    """It is 4% here, and 60 runs measure that to 0.4%. False alarm: 1e-3."""
    truth, shares, found = np.array([150] * 40 + [0] * 200), [], []
    options = {"rappor": {"bits": 64, "cohorts": 16}} if mechanism == "rappor" else {}
    for seed in range(60):
        estimate = tally_of(truth, mechanism, seed=seed, epsilon_report=4, **options).estimate()
        shares.append(estimate.published[40:].sum() / max(estimate.published.sum(), 1))
        found.append(estimate.published[:40].mean())
    assert np.mean(shares) < 0.053
    assert np.mean(found) > 0.3


@pytest.mark.parametrize("mechanism", MECHANISMS)
@pytest.mark.parametrize("devices", [1, 2, 5, 30])
def test_a_handful_of_reports_publishes_no_empty_cell(mechanism, devices):
    """The normal tail would publish hundreds. False alarm: 4 of 10 at 5% each, 1e-3."""
    truth = np.array([devices] + [0] * 999)
    options = {"rappor": {"cohorts": 4}} if mechanism == "rappor" else {}
    estimates = [tally_of(truth, mechanism, seed=s, **options).estimate() for s in range(10)]
    assert sum(estimate.published[1:].any() for estimate in estimates) < 4
    for estimate in estimates:
        assert np.isfinite([estimate.count, estimate.low, estimate.high]).all()
        assert (estimate.low <= estimate.count).all()
        assert (estimate.count <= estimate.high).all()


@pytest.mark.parametrize("lifted", [0, 1, 30, 1000])
def test_the_quick_filter_is_benjamini_and_hochberg_on_normal_tails(lifted):
    z = np.random.default_rng(0).normal(size=1000) + 4 * (np.arange(1000) < lifted)
    passed = np.flatnonzero(benjamini_hochberg(normal_tail(z), z.size, 0.05))
    assert shortlist(z, 0.05).tolist() == passed.tolist()


def test_ranks_come_as_bands():
    estimate = tally_of([40_000, 20_000, 20_050, 5000, 0, 0]).estimate()
    best, worst = estimate.rank_bands()
    assert (best.tolist(), worst.tolist()) == ([1, 2, 2, 4, 5, 5], [1, 3, 3, 4, 6, 6])


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_a_region_of_one_is_that_value(mechanism):
    estimate = tally_of([3000, 500, 0, 0], mechanism).estimate()
    for at in range(4):
        own = [getattr(estimate, name)[at] for name in ("count", "standard_error", "low", "high")]
        assert estimate.region([at, at]) == pytest.approx(own, rel=1e-6)
        assert estimate.region(np.arange(4) == at) == estimate.region({at})
    assert estimate.region([]) == (0, 0, 0, 0)
    for bad in ([4], [-1], [0.5], ["a"], [True], 3, [[0], [1, 2]]):
        with pytest.raises(InputError, match="a region is"):
            estimate.region(bad)


def test_a_mask_of_numbers_is_a_mask():
    estimate = tally_of([0, 0, 500, 500]).estimate()
    expected = estimate.region([2, 3])
    for mask in ([0, 0, 1, 1], [0.0, 0.0, 1.0, 1.0], np.array([0, 0, 1, 1], np.uint8)):
        assert estimate.region(mask) == expected
    assert estimate.region(np.nonzero([0, 0, 1, 1])) == expected
    assert estimate.region([0, 1]) == estimate.region([True, True, False, False])
    for bad in ([0, 1, 1], [0, 0, 1, 1, 0], [[0, 1], [2, 3]]):
        with pytest.raises(InputError, match="a region is"):
            estimate.region(bad)
    pair = tally_of([5, 5]).estimate()
    assert pair.region(range(2)) == pair.region({0, 1}) == pair.region([1, 1])
    with pytest.raises(InputError, match="could be indices or a mask"):
        pair.region([0, 1])


def test_a_grids_mask_has_its_rows_and_columns():
    plan = plan_of("olh", GRID | {"east": 0.04})
    estimate = Fleet(plan, [7] * 99, np.random.default_rng(0)).tally().estimate()
    mask = np.arange(45).reshape(9, 5) == 7
    assert estimate.region(mask) == estimate.region([7])
    for bad in (mask.T, np.nonzero(mask)):
        with pytest.raises(InputError, match="a region is"):
            estimate.region(bad)


def test_the_whole_of_a_grr_domain_is_nearly_certain():
    estimate = tally_of([100] * 64, "grr").estimate()
    assert estimate.region(range(64)).standard_error < 1.1 * estimate.standard_error.max()


def test_denoised_is_kept_apart_and_is_closer():
    plan, rng = plan_of("olh", GRID), np.random.default_rng(0)
    truth = np.zeros(plan.metrics["m"].domain.symbols, int)
    truth[[10, 11, 19, -1]] = 4000, 2000, 1000, 3000
    estimate = Fleet(plan, holding(truth), rng).tally().estimate()
    before = estimate.count.copy()
    assert estimate.denoised.min() >= 0 > estimate.count.min()
    assert (estimate.count == before).all()
    assert estimate.denoised.sum() == pytest.approx(7000, abs=500)
    errors = [((each - truth[:-2]) ** 2).sum() for each in (estimate.denoised, estimate.count)]
    assert errors[0] < errors[1] / 3


def test_several_periods_need_a_choice():
    tally = tally_of([50, 0], periods=[NOW, NOW + HOUR])
    assert tally.estimate(period=np.int64(NOW)).periods == (NOW,)
    assert (tally.estimate(pool=True).periods, tally.estimate(pool=True).reports) == (
        tally.periods,
        100,
    )
    for options, message in [
        ({}, "2 periods, from 2027-01-15T08:00:00Z to 2027-01-15T09:00:00Z; choose one"),
        ({"period": NOW, "pool": True}, "not both"),
        ({"period": NOW - HOUR}, "no report is of 2027-01-15T07:00:00Z"),
        ({"period": "today"}, "Unix seconds"),
        ({"pool": True, "candidates": ["a"]}, "only for strings"),
        ({"pool": True, "fdr": 5}, "fdr must"),
        ({"pool": True, "z": math.nan}, "z must"),
    ]:
        with pytest.raises(InputError, match=message):
            tally.estimate(**options)


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_an_empty_tally_says_so(mechanism):
    estimate = Tally(plan_of(mechanism), "m").estimate()
    assert (estimate.warnings, estimate.reports) == (("There are no reports.",), 0)
    for name in ("count", "standard_error", "low", "high", "published", "denoised"):
        assert getattr(estimate, name).tolist() == [0] * 64
    later = tally_of([9] * 64, version=2).estimate()
    both = combine([estimate, later])
    assert (both.count == later.count).all()
    assert (both.warnings, both.region([1])) == ((), later.region([1]))


@pytest.mark.parametrize("mechanism", ["olh", "rappor"])
def test_candidates_are_checked_normalised_and_may_repeat(mechanism):
    plan = plan_of(mechanism, STRINGS)
    tally = Fleet(plan, np.zeros(2000, int), np.random.default_rng(0), ["é"]).tally()
    estimate = tally.estimate(candidates=iter(["e\u0301", "x", "é"]))
    assert estimate.candidates == ("e\u0301", "x", "é")
    assert (estimate.published[[0, 2]].all(), estimate.warnings) == (True, ())
    assert estimate.region([0, 2]).count == estimate.count[0] == estimate.count[2]
    for bad, message in [(None, "needs"), ([], "needs"), ("é", "needs"), (["a", 1], "candidate 2")]:
        with pytest.raises(InputError, match=message):
            tally.estimate(candidates=bad)


def test_candidates_that_share_an_index_are_flagged():
    plan, seen = plan_of("olh", STRINGS), {}
    index = plan.metrics["m"].domain.index
    twin = next(n for n in map(str, range(10**5)) if seen.setdefault(index(n), n) != n)
    names = [seen[index(twin)], "other", twin]
    tally = Fleet(plan, holding([2000, 2000]), np.random.default_rng(0), names).tally()
    estimate = tally.estimate(candidates=names)
    assert (estimate.collisions, estimate.published.tolist()) == (((0, 2),), [False, True, False])
    assert f"share an index with another, such as '{names[0]}' and '{twin}'" in estimate.warnings[0]
    assert estimate.denoised[0] == estimate.denoised[2] < 1200


def test_only_like_estimates_combine():
    first = tally_of([5, 5]).estimate()
    for others, message in [
        ([first], "stands twice"),
        ([tally_of([5, 5, 5], version=2).estimate()], "versions 1 and 2 have different domains"),
        ([None], "takes a list"),
    ]:
        with pytest.raises(InputError, match=message):
            combine([first, *others])
    copied = tally_of([900, 0], periods=[NOW] * 9, version=2).estimate()
    assert combine([first, copied]).warnings == (f"Version 2: {copied.warnings[0]}",)


@pytest.mark.parametrize("devices", [-1, math.nan, "many"])
def test_planning_refuses_what_is_no_crowd(devices):
    with pytest.raises(InputError):
        standard_error(plan_of().metrics["m"], devices)

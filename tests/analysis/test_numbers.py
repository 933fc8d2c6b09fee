"""Means, quantiles and curves. Each statistical check is seeded, and its limits lie about four
standard errors out: a new seed would fail one in some ten thousand times."""

import math

import numpy as np
import pytest

from hushcount import Plan
from hushcount.analysis import Tally, combine, compare, mean_error
from hushcount.analysis.estimating.numbers.curve import band
from hushcount.errors import InputError
from tests.analysis.fleet import HOUR, add_rows, covers, plan_of
from tests.analysis.studies import reports_of
from tests.analysis.viewed import marks_of, number_plan, number_tally, rounded
from tests.benchmarks.peers import one_bit_error, piecewise_error
from tests.support import NOW, source

RUNS = 250


def minutes(devices, rng, absent=0.0):
    values = rng.lognormal(3, 1, devices)
    values[: int(absent * devices)] = math.nan
    return values


def calibrated(figures, truth):
    """The bars are as wide as the errors, and the errors centre on zero."""
    value, error, low, high = np.array(figures).T
    assert np.mean((low <= truth) & (truth <= high)) > 0.89
    assert np.std((value - truth) / error) == pytest.approx(1, abs=0.18)
    assert abs(np.mean(value - truth)) < 4 * np.std(value) / RUNS**0.5


def test_real_clients_give_the_mean_the_median_and_the_ends():
    plan = number_plan(6.0, 20, step=1, take="event")
    tally = Tally(plan, "m")
    tally.add(reports_of(plan, {-5: 300, 7: 900, 99: 600}))
    estimate = tally.estimate()
    assert estimate.mean.value == pytest.approx((7 * 900 + 20 * 600) / 1800, abs=0.7)
    assert repr(estimate.mean._replace(value=1)).startswith("Mean(value=1, ")
    assert estimate.quantile(0.4) == (7, 0, 7, 7)
    assert estimate.at_low.low < 1 / 6 < estimate.at_low.high < 0.3
    assert estimate.at_high.low < 1 / 3 < estimate.at_high.high < 0.45
    assert estimate.above(6.9).value > 0.7 > 0.4 > estimate.above(7).value
    assert estimate.above(19.99) == estimate.at_high
    assert set(np.flatnonzero(estimate.published)) == {0, 7, 20}
    assert estimate.count.sum() + estimate.outside == pytest.approx(1800)
    assert estimate.denoised.min() >= 0
    assert estimate.denoised.sum() == pytest.approx(1800, rel=0.02)


@pytest.mark.parametrize(
    ("epsilon", "devices", "absent", "periods"),
    [
        (2.0, 3000, 0, 1),
        (6.0, 3000, 0, 1),
        (2.0, 300, 0, 1),
        (3.0, 3000, 0.6, 1),
        (3.0, 1500, 0, 4),
    ],
)
def test_the_means_bars_are_right(epsilon, devices, absent, periods):
    rng = np.random.default_rng(1)
    plan = number_plan(epsilon, take="event" if absent else None)
    values = 2 * minutes(devices, rng, absent)
    means = [number_tally(plan, values, rng, periods).estimate(pool=True).mean for _ in range(RUNS)]
    calibrated(means, np.nanmean(rounded(plan, values)))


def test_in_a_group_the_bars_are_about_the_whole_crowd():
    rng = np.random.default_rng(2)
    domain = {"kind": "number", "low": 0, "high": 240}
    metric = source(None, domain, max_values=None, epsilon_report=4, epsilon_value=8, period="1h")
    plan = Plan.from_dict({"metrics": {name: metric | {"group": "g"} for name in "mnop"}})
    values = 240 * rng.beta(0.3, 0.3, 6000)
    asked = (values[rng.random(values.size) < 1 / 4] for _ in range(RUNS))
    calibrated([number_tally(plan, some, rng).estimate().mean for some in asked], values.mean())


def test_versions_with_unlike_crowds_and_epsilons_combine():
    rng = np.random.default_rng(3)
    crowds = {1: (1.0, minutes(1000, rng)), 2: (4.0, 240 - minutes(2000, rng))}
    plans = [(number_plan(eps, version=version), v) for version, (eps, v) in crowds.items()]
    means = [
        combine(number_tally(plan, values, rng).estimate() for plan, values in plans).mean
        for _ in range(RUNS)
    ]
    calibrated(means, np.concatenate([rounded(*each) for each in plans]).mean())


@pytest.mark.parametrize("epsilon", [1.0, 2.0])
def test_the_mean_has_less_error_than_the_peers_and_the_forecast_bounds_it(epsilon):
    rng, plan = np.random.default_rng(4), number_plan(epsilon)
    forecast = mean_error(plan.metrics["m"], 30_000)
    for values in minutes(30_000, rng).clip(0, 240), rng.uniform(0, 240, 30_000):
        error = number_tally(plan, values, rng).estimate().mean.standard_error
        assert error < 240 * one_bit_error(values / 240, epsilon)
        assert 0.85 * forecast < error < 1.01 * forecast
    skewed = minutes(30_000, rng).clip(0, 240)
    error = number_tally(plan, skewed, rng).estimate().mean.standard_error
    assert error < 240 * piecewise_error(skewed / 240, epsilon)


def test_the_forecast_allows_for_devices_without_a_value():
    rng, plan = np.random.default_rng(5), number_plan(take="event")
    error = number_tally(plan, minutes(50_000, rng, 0.7), rng).estimate().mean.standard_error
    assert error < mean_error(plan.metrics["m"], 50_000, present=0.3) < 1.3 * error


@pytest.mark.parametrize(("devices", "epsilon", "absent"), [(4000, 2.0, 0), (40, 6.0, 0.3)])
def test_a_quantiles_interval_holds_across_a_gap(devices, epsilon, absent):
    """Just over half lie at one end, so the curve is flat at the median: the hardest case."""
    rng, plan = np.random.default_rng(6), number_plan(epsilon, 64, 1, take="event")
    present = int(devices * (1 - absent))
    values = np.r_[
        [0] * (present // 2 + 1), [64] * (present // 2 - 1), [math.nan] * (devices - present)
    ]
    estimates = [number_tally(plan, values, rng).estimate() for _ in range(150)]
    floors = np.array([band(each._answers)[0][0] for each in estimates])
    assert np.mean(floors <= 0.5) > 0.92
    assert [each.quantile(0.5).low == 0 for each in estimates[:5]] == list(floors[:5] <= 0.5)


def test_a_share_near_an_end_is_sound_or_has_only_an_interval():
    rng, plan = np.random.default_rng(12), number_plan(4.0, 60)
    values = np.linspace(23, 95, 400)
    estimates = [number_tally(plan, values, rng).estimate() for _ in range(12)]
    assert np.mean([each.above(45).value for each in estimates]) == pytest.approx(0.69, abs=0.06)
    for each in estimates:
        assert np.isnan([each.at_high[:2], each.at_low[:2], each.above(59.5)[:2]]).all()
    assert sum(each.at_high.low < 0.49 < each.at_high.high for each in estimates) >= 10
    change = compare(*estimates[:2]).at_high
    assert math.isnan(change.value)
    assert change.low < 0 < change.high
    rows = estimates[0].to_frame().query("kind in ('above', 'at_low', 'at_high')")
    assert rows.value[(rows.threshold < 1) | (rows.threshold > 59)].isna().all()
    assert rows.published.tolist() == (rows.low > 0).tolist()
    assert not rows.published[rows.kind == "at_low"].item()


def test_quantiles_are_near_and_in_order():
    rng, plan = np.random.default_rng(7), number_plan()
    values, shares = minutes(100_000, rng), np.linspace(0.05, 0.95, 19)
    estimate = number_tally(plan, values, rng).estimate()
    value, _, low, high = figures = np.array([*map(estimate.quantile, shares)]).T
    assert (np.diff(figures[[0, 2, 3]]) >= 0).all()
    assert ((low <= value) & (value <= high)).all()
    assert np.abs([np.mean(values <= each) for each in value] - shares).max() < 0.04
    assert high[9] - low[9] < 10


@pytest.mark.parametrize("steps", [1, 5])
def test_counts_and_their_sums_have_right_bars(steps):
    rng, plan = np.random.default_rng(8), number_plan(4.0, steps, 1, take="event")
    values = minutes(3000, rng, 0.2) / 25
    marks = marks_of(plan, values)
    truth = np.bincount(marks[~np.isnan(marks)].astype(int))
    estimates = [number_tally(plan, values, rng).estimate() for _ in range(RUNS)]
    for mark in 0, 1:
        figures = [(e.count, e.standard_error, e.low, e.high) for e in estimates]
        calibrated(np.array(figures)[:, :, mark], truth[mark])
    for region in {0, steps}, {1, steps}:
        calibrated([each.region(region) for each in estimates], truth[list(region)].sum())
    assert np.std([(e.outside - 600) / e.outside_error for e in estimates]) == pytest.approx(
        1, 0.18
    )


@pytest.mark.parametrize("devices", [1, 2, 30])
@pytest.mark.parametrize("absent", [0, 1])
def test_a_tiny_crowd_gets_wide_bars_and_publishes_nothing(devices, absent):
    rng, plan = np.random.default_rng(9), number_plan(take="event")
    estimate = number_tally(plan, minutes(devices, rng, absent), rng).estimate()
    for figure in estimate.mean, estimate.quantile(0.5):
        assert 0 <= figure.low <= figure.value <= figure.high <= 240
        assert figure.high - figure.low > 20
    assert covers(estimate, 0).mean() > 0.95
    assert not estimate.published.any()


def test_no_reports_give_no_figure():
    estimate = Tally(number_plan(), "m").estimate()
    for figure in estimate.mean, estimate.quantile(0.5):
        assert math.isnan(figure.value)
        assert (figure.low, figure.high) == (0, 240)
    assert not estimate.count.any()
    assert not estimate.denoised.any()


def test_reports_that_all_chose_one_threshold_are_called_out():
    rng, plan = np.random.default_rng(10), number_plan()
    tally = number_tally(plan, minutes(20_000, rng), rng)
    assert not tally.estimate().warnings
    add_rows(tally, np.ones((200, 1), np.uint8), views=900)
    assert "not spread evenly" in tally.estimate().warnings[0]


def test_a_sudden_shift_of_the_mean_is_called_out():
    rng, plan = np.random.default_rng(11), number_plan()
    tally = number_tally(plan, minutes(20_000, rng), rng, periods=2)
    assert not tally.estimate(pool=True).warnings
    add_rows(tally, np.ones((1024, 1), np.uint8), NOW + HOUR, np.arange(1024))
    [only] = tally.estimate(period=NOW).warnings
    assert "still arriving" in only
    for estimate in tally.estimate(pool=True), tally.estimate(period=NOW + HOUR):
        assert "mean shifted suddenly" in estimate.warnings[1]
    add_rows(tally, np.zeros((9216, 1), np.uint8), NOW + 2 * HOUR, np.arange(9216) % 1024)
    assert " ".join(tally.estimate(pool=True).warnings).count("between") == 2


def test_bad_questions_are_refused():
    tally = Tally(number_plan(), "m")
    estimate = tally.estimate()
    for p in 0, 1, 90, math.nan, "0.5":
        with pytest.raises(InputError, match="between 0 and 1"):
            estimate.quantile(p)
    with pytest.raises(InputError, match="clamped"):
        estimate.above(240)
    with pytest.raises(InputError, match="only for strings"):
        tally.estimate(candidates=["a"])
    with pytest.raises(InputError, match="not a number"):
        mean_error(plan_of().metrics["m"], 10)

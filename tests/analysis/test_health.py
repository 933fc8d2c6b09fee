"""Health checks, with 1% forged reports. Honest fleets raise a false alarm in 1e-5 of checks."""

import re

import numpy as np
import pytest

from tests.analysis.fleet import HOUR, MECHANISMS, Fleet, add_rows, plan_of
from tests.support import NOW, integers

DEVICES, FORGED = 100_000, 1000


def fleets(mechanism, size=64, devices=DEVICES, target=5, **changes):
    """An honest fleet, and the rows of 1% more devices that all claim the target."""
    options = {"rappor": {"bits": 32, "cohorts": 16}} if mechanism == "rappor" else {}
    plan, rng = plan_of(mechanism, integers(size), **options, **changes), np.random.default_rng(0)
    honest = Fleet(plan, rng.zipf(1.5, devices) % size, rng)
    return honest, Fleet(plan, np.full(devices // 100, target), rng).rows()


def warnings(honest, forged):
    return " ".join(add_rows(honest.tally(), forged).estimate().warnings)


def supporting(fleet, rows, target=5):
    """The same rows with the response that supports the target for certain."""
    mechanism, cut = fleet.mechanism, fleet.mechanism.seed_bytes
    rows[:, cut:] = [list(mechanism.encoding(row[:cut].tobytes(), target)) for row in rows]
    return rows


@pytest.mark.parametrize("mechanism", MECHANISMS)
@pytest.mark.parametrize("size", [2, 64])
@pytest.mark.parametrize("epsilon", [0.5, 2, 8])
def test_honest_fleets_raise_no_warning(mechanism, size, epsilon):
    for devices in (1, 7, 300, 20_000):
        honest, _ = fleets(mechanism, size, devices, 0, epsilon_report=epsilon, epsilon_value=8)
        tally = honest.tally([NOW, NOW + HOUR, NOW + 2 * HOUR])
        for options in ({"period": NOW + HOUR}, {"pool": True}):
            found = tally.estimate(**options).warnings
            assert not [warning for warning in found if "forged" in warning]


@pytest.mark.parametrize("size", [64, 4096, 2**18])
def test_all_zero_seeds(size):
    honest, forged = fleets("olh", size)
    found = warnings(honest, np.zeros_like(forged)).replace("1,001", "1,000")
    assert "1,000 reports have a seed that supports far more values" in found


def test_distinct_seeds_of_low_rank():
    honest, forged = fleets("olh", 4096)
    forged[:, 4:6] = forged[:, 0:2] ^ forged[:, 2:4]
    found = warnings(honest, supporting(honest, forged))
    count = re.search(r"([\d,]+) reports have a seed that supports far more values", found)[1]
    assert FORGED <= int(count.replace(",", "")) < 1.2 * FORGED
    assert "buckets" not in found


def test_one_bucket():
    honest, forged = fleets("olh", 4096)
    forged[:, -1] = 3
    assert warnings(honest, forged).startswith("The reported buckets are not uniform.")


def test_one_report_replayed_is_not_published():
    honest, forged = fleets("olh", 4096)
    estimate = add_rows(honest.tally(), forged[[0] * FORGED]).estimate()
    assert "Seeds repeat" in estimate.warnings[0]
    assert estimate.published.sum() < 20  # It lifts 512 cells by eight plain standard errors.


@pytest.mark.parametrize("mechanism", ["oue", "rappor"])
def test_bit_vectors_without_noise_or_all_ones(mechanism):
    honest, forged = fleets(mechanism, 63)
    if mechanism == "oue":
        assert "too few bits" in warnings(honest, supporting(honest, forged))
    forged[:, honest.mechanism.seed_bytes :] = 255
    assert "too many bits" in warnings(honest, forged)


def test_rappor_without_noise_or_in_one_cohort():
    plan, rng = plan_of("rappor"), np.random.default_rng(0)
    honest, forged = Fleet(plan, np.arange(20_000) % 64, rng), Fleet(plan, [5] * 200, rng).rows()
    assert "too few bits" in warnings(honest, supporting(honest, forged.copy()))
    forged[:, :2] = 0
    assert "Cohorts differ in size" in warnings(honest, forged)


@pytest.mark.parametrize("mechanism", ["grr", "olh"])
def test_a_sudden_shift_is_named(mechanism):
    honest, forged = fleets(mechanism, devices=3 * DEVICES)
    tally = add_rows(
        honest.tally([NOW, NOW + HOUR, NOW + 2 * HOUR]), supporting(honest, forged), NOW + 2 * HOUR
    )
    assert tally.estimate(period=NOW + HOUR).warnings == ()
    for options in ({"period": NOW + 2 * HOUR}, {"pool": True}):
        (warning,) = tally.estimate(**options).warnings
        assert "between 2027-01-15 09:00 and 2027-01-15 10:00 UTC: index 5 from" in warning


def test_a_steady_forger_with_fair_seeds_is_not_detected():
    """The limit that the manual states: 1% of reports add 2.25% of the crowd to one cell."""
    honest, forged = fleets("olh", 4096, target=4000)
    estimate = add_rows(honest.tally(), supporting(honest, forged, 4000)).estimate()
    assert (estimate.warnings, estimate.published[4000]) == ((), True)
    assert estimate.count[4000] == pytest.approx(2250, abs=4.5 * estimate.standard_error[4000])

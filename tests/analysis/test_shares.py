"""Shares are of the whole crowd, though some were not asked."""

from itertools import product

import numpy as np
import pytest

import hushcount
from hushcount import Plan
from hushcount.analysis import Tally
from tests.analysis.fleet import MECHANISMS, STRINGS, Fleet, covers, holding, plan_of
from tests.support import integers, seeded_client, seeded_coins, source

BOOLEAN = {"kind": "boolean"}


def shares_cover(estimate, truth):
    return (estimate.share_low <= truth) & (truth <= estimate.share_high)


def test_a_boolean_has_no_overflow_and_its_shares_are_its_counts():
    plan, coins = plan_of("grr", BOOLEAN, max_values=None), seeded_coins(0)
    tally = Tally(plan, "m")
    tally.add(seeded_client(plan, coins).encode("m", i % 4 == 0) for i in range(2000))
    estimate = tally.estimate()
    assert estimate.share == pytest.approx([0.75, 0.25], abs=4.5 * estimate.share_error[0])
    assert (estimate.overflow, estimate.overflow_error, estimate.outside) == (0, 0, 0)
    assert estimate.missing == estimate.outside_share == (0, 0, 0, 0)
    for share, count in [("share_low", "low"), ("share_high", "high"), ("share", "count")]:
        assert getattr(estimate, share) * 2000 == pytest.approx(getattr(estimate, count))
    assert estimate.region_share([True, True])[:2] == pytest.approx((1, 0), abs=1e-6)


@pytest.mark.parametrize(
    ("mechanism", "domain", "cap"),
    [*product(MECHANISMS, [integers(4)], [None, 2]), *product(["olh", "rappor"], [STRINGS], [2])],
)
def test_any_domain_can_have_an_outside(mechanism, domain, cap):
    """False alarm: 4.5 standard errors, twice."""
    plan = plan_of(mechanism, domain, max_values=cap, take="event", epsilon_report=4)
    tally, coins, listed = Tally(plan, "m"), seeded_coins(0), domain is STRINGS
    values = [hushcount.OUTSIDE] * 350 + ["a" if listed else 1] * 150
    tally.add(seeded_client(plan, coins).encode("m", value) for value in values)
    estimate = tally.estimate(candidates=["b", "a"] if listed else None)
    assert estimate.share.size == (2 if listed else 4)
    assert abs(estimate.outside - 350) < 4.5 * estimate.outside_error < 250
    assert abs(estimate.share[1] - 0.3) < 4.5 * estimate.share_error[1] < 0.5
    assert estimate.outside_share.value == pytest.approx(estimate.outside / 500)


def test_a_group_member_allows_for_who_was_asked():
    """4,000 runs measure 95% to 0.35%. False alarm: 4e-3, with a fixed seed."""
    member = source("grr", BOOLEAN, max_values=None, group="g", period="1h")
    plan = Plan.from_dict({"metrics": dict.fromkeys("mnop", member)})
    rng, crowd, honest, of_reports, naive = (
        np.random.default_rng(0),
        holding([1200, 800]),
        [],
        [],
        [],
    )
    for _ in range(4000):
        asked = crowd[rng.random(crowd.size) < 1 / 4]
        estimate = Fleet(plan, asked, rng).tally().estimate()
        honest.append(shares_cover(estimate, 0.4)[1])
        of_reports.append(covers(estimate, asked.sum())[1])
        naive.append(covers(estimate, 0.4 * asked.size)[1])
    assert estimate.asked == 1 / 4
    assert 0.94 < np.mean(honest) < 0.96
    assert 0.94 < np.mean(of_reports) < 0.96
    assert np.mean(naive) < 0.87

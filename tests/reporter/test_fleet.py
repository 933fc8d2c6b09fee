"""Everybody is counted, in a fleet where people arrive, skip days and leave.

Each device runs the reporter's state machine and the client. All is seeded.
"""

import numpy as np
import pytest

from examples.cookbook.attendance import DAY, WEEK, Attendance
from hushcount.analysis.simulation import Device, Visit
from hushcount.core import coins
from hushcount.errors import InputError, UnknownMetricError
from tests.benchmarks.attendance import START, Fleet, plan_of
from tests.support import seeded_coins

DAYS = 14
WEEKS = [range(at, at + WEEK, DAY) for at in (0, WEEK)]


def fleet_of(daily, send):
    people = Attendance.draw(daily, range(-7, DAYS + 7), np.random.default_rng(0))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(coins, "fresh", seeded_coins("fleet"))
        return Fleet(people, DAYS, send=send)


@pytest.fixture(scope="module")
def fleet():
    return fleet_of(1500, "on_pause")


def test_a_third_of_installs_are_opened_on_one_day_only(fleet):
    people = fleet.people
    new = people.person[(people.age == 0) & (people.start < WEEK)]
    assert 0.33 < 1 - np.isin(np.unique(new), people.person[people.age > 0]).mean() < 0.55
    assert people.killed.mean() > 0.008
    assert people.offline.mean() > 0.016


@pytest.mark.parametrize("later", [0, DAY, WEEK])
def test_a_day_is_in_hand_when_it_ends_and_its_mean_is_true(fleet, later):
    """A week's days are taken together. Another seed would fail less than once in 1,000."""
    for days in WEEKS:
        in_hand, error = fleet.look(later, days)
        assert 0.97 <= in_hand <= 1
        assert abs(error) < 0.05


def test_new_installs_are_seen_and_retention_is_true(fleet):
    """Another seed would fail about once in 100."""
    unseen, reported, true = fleet.installs()
    assert unseen < 0.02
    assert reported == pytest.approx(true, abs=0.02)


@pytest.mark.parametrize("length", [DAY, WEEK])
def test_a_steady_fleet_shows_no_change(fleet, length):
    """The newest day or week, as it ends. Another seed would fail each once in 20."""
    change = fleet.change(fleet.end, length)
    assert -2 < change.low < 0 < change.high < 2  # minutes, of about 14


def test_a_report_after_the_period_misses_these_targets():
    fleet = fleet_of(400, "after_period")
    in_hand, error = fleet.look(DAY)
    assert in_hand < 0.6
    assert error > 0.05
    assert fleet.installs()[0] > 0.3


def test_what_a_kill_or_a_dead_network_holds_back_comes_later():
    device = Device(plan_of("1d", "on_pause"))

    def visit(hours, minutes, **how):
        sent = device.visit(Visit(START + hours * 3600, minutes * 60, timed=["minutes"], **how))
        return [((report.period - START) // DAY, value) for report, value in sent]

    assert visit(9, 1, killed=True) == []
    assert visit(12, 2) == [(0, 3)]
    assert visit(15, 4) == []
    assert visit(24 + 9, 8, offline=True) == []
    assert visit(72 + 9, 16) == [(1, 12), (3, 16)]
    with pytest.raises(InputError, match="after the last has ended"):
        visit(0, 1)
    with pytest.raises(UnknownMetricError):
        device.visit(Visit(START + WEEK, 60, {"minuets": 1}))

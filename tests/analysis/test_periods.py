"""Periods of different lengths are never mixed, and wrong clocks do not decide what is latest."""

from collections import Counter

import numpy as np
import pytest

from hushcount.analysis import Tally, read_tallies
from hushcount.analysis.estimating.estimators import Estimator
from hushcount.analysis.periods import latest_period
from hushcount.analysis.tallying import period_index
from hushcount.cli import main
from hushcount.errors import InputError
from tests.analysis.fleet import HOUR, Fleet, plan_of
from tests.support import NOW, format_1, integers

DAY = 86400
MIDNIGHT = NOW - NOW % DAY
HOURS = range(MIDNIGHT, MIDNIGHT + 6 * HOUR, HOUR)
DAILY, HOURLY = (plan_of("grr", integers(2), period=period) for period in ("1d", "1h"))


def reports(plan, value, devices, starts):
    fleet = Fleet(plan, [value] * devices, np.random.default_rng(devices))
    return [report for start in starts for report in fleet.reports(start)]


def moving(daily, hourly):
    """Daily devices all hold 1, and hourly ones 0. The day before, all were daily."""
    return reports(daily, 1, 1600, [MIDNIGHT - DAY, MIDNIGHT]) + reports(hourly, 0, 400, HOURS)


def written(folder, made):
    (folder / "reports").write_bytes(b"".join(report.to_bytes() for report in made))
    return folder / "reports"


def command(folder, plan, made, *options):
    (folder / "plan.json").write_text(plan.to_json())
    return main(["estimate", str(folder / "plan.json"), str(written(folder, made)), *options])


def test_format_2_keeps_lengths_apart(tmp_path):
    reading = read_tallies(HOURLY, "m", written(tmp_path, moving(DAILY, HOURLY)))
    (tally,) = reading.tallies
    assert (tally.durations, tally.reports_in(MIDNIGHT)) == ((HOUR, DAY), 2000)
    for options, count in (({"period": MIDNIGHT}, 400), ({"pool": True}, 2400)):
        estimate = tally.estimate(**options)
        assert (estimate.duration, estimate.reports) == (HOUR, count)
        assert estimate.share[1] < 0.12
        assert "their period is 1d; see tally.lasting(86400)" in estimate.warnings[-1]
    daily = tally.lasting(DAY).estimate(period=MIDNIGHT)
    assert (daily.duration, daily.reports, daily.warnings) == (DAY, 1600, ())
    both = reading.estimates(period=MIDNIGHT)
    assert [(e.duration, e.reports, e.warnings) for e in both] == [(HOUR, 400, ()), (DAY, 1600, ())]


@pytest.mark.parametrize("plans", [[HOURLY], [DAILY], [DAILY, HOURLY], [HOURLY, DAILY]])
def test_format_1_sets_a_shared_midnight_apart(plans, tmp_path):
    made = moving(format_1(DAILY), format_1(HOURLY))
    reading = read_tallies(plans, "m", written(tmp_path, made))
    (tally,) = reading.tallies
    for estimate in (tally.estimate, reading.estimates):
        with pytest.raises(InputError, match="two lengths seem to start there"):
            estimate(period=MIDNIGHT)
    assert any("two lengths seem to start there" in s for s in reading.set_apart)
    assert tally.estimate(period=HOURS[1]).duration == (HOUR if HOURLY in plans else None)
    assert tally.lasting(None).estimate(period=MIDNIGHT).reports == 2000
    if len(plans) == 2:
        pooled = {each.duration: each.reports for each in reading.estimates(pool=True)}
        assert pooled == {HOUR: 2000, DAY: 1600}
    else:
        assert tally.estimate(pool=True).reports == (2000 if HOURLY in plans else 1600)
    tally.save(tmp_path / "saved")
    assert Tally.load(tmp_path / "saved").durations == tally.durations


def test_old_daily_devices_beside_new_hourly_ones(tmp_path):
    path = written(tmp_path, moving(format_1(DAILY), HOURLY))
    (hour,) = read_tallies(HOURLY, "m", path).estimates(period=MIDNIGHT)
    assert (hour.reports, "1,600 reports from" in hour.warnings[0]) == (400, True)
    both = read_tallies([HOURLY, DAILY], "m", path).estimates(period=MIDNIGHT)
    assert [(each.duration, each.reports) for each in both] == [(HOUR, 400), (DAY, 1600)]


def test_both_formats_of_one_length_are_one_period():
    tally = Tally(HOURLY, "m")
    hours = range(MIDNIGHT - 3 * HOUR, MIDNIGHT + 3 * HOUR, HOUR)
    tally.add(reports(format_1(HOURLY), 0, 300, hours) + reports(HOURLY, 0, 200, hours))
    assert tally.durations == (HOUR,)
    assert (tally.estimate(period=MIDNIGHT).reports, tally.estimate(pool=True).warnings) == (
        500,
        (),
    )


@pytest.mark.parametrize(
    ("more", "latest"),
    [
        ({}, 2),
        ({80_000: 1}, 2),  # years ahead
        (dict.fromkeys(range(3, 27), 1), 2),  # a device that is a day fast
        (dict.fromkeys(range(3, 2003), 1), 2),  # a flood of made-up periods
        ({3: 20}, 2),  # hardly begun
        ({3: 200}, 3),
        ({200: 200}, 2),  # yet to come
    ],
)
def test_the_latest_period_is_the_fleets(more, latest):
    counts = {NOW + hour * HOUR: n for hour, n in ({0: 900, 1: 1000, 2: 800} | more).items()}
    assert latest_period(counts, NOW + 100 * HOUR) == NOW + latest * HOUR


def test_the_latest_period_of_one_device():
    assert latest_period({NOW: 1, NOW + HOUR: 1, NOW + 9 * DAY: 1}, NOW + DAY) == NOW + HOUR
    assert latest_period({NOW: 1}, 0) == NOW


def test_the_command_is_not_captured_by_strays(tmp_path, capsys):
    old = format_1(HOURLY)
    made = reports(old, 0, 300, HOURS[1:3]) + reports(old, 1, 1, [NOW + 3300 * DAY, HOURS[5]])
    made += reports(old, 1, 2, [HOURS[2] + 60])
    assert command(tmp_path, HOURLY, made, "--period", "latest") == 0
    shown = capsys.readouterr()
    assert "2027-01-15 02:00" in shown.out
    assert "2 reports from 2027-01-15T02:01:00Z on are set apart" in shown.out


def test_the_command_writes_one_length_at_a_time(tmp_path, capsys):
    made, out = moving(DAILY, HOURLY), tmp_path / "out.csv"
    assert command(tmp_path, HOURLY, made, "--out", str(out)) == 2
    assert "choose one with --duration" in capsys.readouterr().err
    assert command(tmp_path, HOURLY, made, "--duration", "2h") == 2
    assert command(tmp_path, HOURLY, made, "--duration", "1d", "--out", str(out)) == 0
    assert "2027-01-14" in out.read_text()
    assert "01:00" not in out.read_text()


def test_the_command_fails_on_a_cut_file(tmp_path, capsys):
    assert command(tmp_path, HOURLY, reports(HOURLY, 0, 300, [NOW])) == 0
    path = tmp_path / "reports"
    path.write_bytes(path.read_bytes()[:-9])
    assert main(["estimate", str(tmp_path / "plan.json"), str(path)]) == 1
    assert "reports is cut short or damaged" in capsys.readouterr().out


def test_each_period_is_measured_and_indexed_once(tmp_path, monkeypatch):
    starts, calls = range(NOW, NOW + 50 * HOUR, HOUR), Counter()
    for owner, name in ((Estimator, "measure"), (period_index.PeriodIndex, "__init__")):
        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a, n=name, f=real: calls.update([n]) or f(*a))
    monkeypatch.setattr(Tally, "reports", property(lambda _: calls.update(["all periods"]) or 1))
    reading = read_tallies(HOURLY, "m", written(tmp_path, reports(HOURLY, 0, 9, starts)))
    calls.clear()
    for start in starts:
        reading.estimates(period=start)
    assert calls - Counter(["__init__"]) == {"measure": 50}


def test_an_estimate_follows_reports_that_come_later():
    tally = Tally(HOURLY, "m")
    tally.add(reports(HOURLY, 0, 5, HOURS[:1]) + reports(HOURLY, 1, 500, HOURS[1:2]))
    assert tally.estimate(period=HOURS[0]).reports == 5
    tally.add(reports(HOURLY, 0, 500, HOURS[:1]))
    assert "Shares shifted suddenly" in tally.estimate(period=HOURS[1]).warnings[0]

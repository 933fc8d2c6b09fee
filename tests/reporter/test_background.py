"""Timers, work in the background, and what is said while paused."""

import pytest

from hushcount import OUTSIDE, errors, testing
from hushcount.platforms import disk
from hushcount.reporter import driver, persistence
from tests.reporter.rig import DAY, HOME, MIDNIGHT, PLAN, WORK, Phone, plan_with

PLAYER = plan_with(
    dark=None, listened={"domain": {"kind": "number", "low": 0, "high": 9}, "take": "total"}
)


@pytest.fixture
def stats():
    stats = testing.reporter(PLAYER, clock=testing.Clock(MIDNIGHT))
    stats.set_consent(True)
    return stats


def said(stats, metric):
    return {(a.period - MIDNIGHT) / DAY: a.value for a in stats.answers() if a.metric == metric}


@pytest.mark.parametrize("start", ["timed", "background"])
@pytest.mark.parametrize("stop", ["timed", "background"])
def test_any_handle_stops_a_metrics_timer(stats, start, stop):
    getattr(stats, start)("listened").start(), getattr(stats, start)("listened").start()
    stats.clock.advance(300)
    getattr(stats, stop)("listened").stop()
    stats.clock.advance(days=2)
    assert said(stats, "listened") == {0: 300, 1: 0}


def test_blocks_count_once_and_end_only_themselves(stats):
    timer, tick = stats.timed("listened"), stats.clock.advance
    with timer:
        with timer, stats.timed("listened"):
            tick(1)
        stats.timed("listened").stop(), tick(2)
        timer.stop(), tick(100)
    stats.timed("listened").start()
    with stats.timed("listened"):
        tick(4)
    tick(8), timer.stop(), tick(100)
    assert stats.values()["listened"] == 15


def test_playback_goes_on_with_the_screen_off_and_other_timers_wait(stats):
    stats.timed("minutes").start()
    with stats.background("listened"):
        stats.clock.advance(minutes=1), stats.pause(), stats.clock.advance(minutes=44)
        assert stats.status().paused
    stats.clock.advance(days=3)
    assert (said(stats, "listened"), said(stats, "minutes")) == ({0: 45 * 60}, {0: 1})


def test_periods_have_reports_until_the_last_work_ends(stats):
    stats.set("place", HOME), stats.pause(), stats.clock.advance(days=2)
    stats.background().start(), stats.set("place", WORK)
    with stats.background(), stats.background("listened"):
        stats.clock.advance(days=1, seconds=7)
    stats.clock.advance(days=1), stats.background().stop(), stats.clock.advance(days=3)
    assert said(stats, "listened") == {0: 0, 2: DAY, 3: 7, 4: 0}
    assert said(stats, "place") == {0: HOME, 2: WORK, 3: WORK, 4: WORK}


def test_stopping_playback_without_its_name_is_a_mistake(stats):
    stats.background("listened").start()
    with pytest.raises(errors.InputError, match="name the metric"):
        stats.background().stop()
    with pytest.raises(errors.InputError, match="use note"):
        stats.background("search")


def test_a_job_in_the_background_reports_whatever_it_finds(phone):
    for found in (2, 0):
        with phone.launch(PLAYER, paused=True) as job, job.background():
            for _ in range(found):
                job.add("minutes")
        phone.sleep()
    assert phone.launch(PLAYER, paused=True).status().mistakes == {}
    assert phone.said("minutes") == {0: 2, 1: 0}


def test_playback_is_saved_at_pause_and_at_its_end(phone, monkeypatch):
    for name in ("BUSY_SECONDS", "RUNNING_SECONDS", "PAUSE_TIMEOUT_SECONDS"):
        monkeypatch.setattr(driver, name, 3600)
    stats = phone.start(paused=True)
    stats.set_consent(True), stats.sync()
    stats.background("minutes").start()
    for minutes, call in ((1, stats.pause), (2, stats.background("minutes").stop)):
        phone.clock.advance(60), call()
        assert phone.saved()["minutes"] == minutes


@pytest.mark.parametrize("order", [(True, False), (False, True), (True, True, False, True)])
def test_what_a_paused_job_says_counts_if_the_app_runs_that_day(phone, order):
    for paused in order:
        with phone.launch(PLAYER, paused=paused) as stats:
            stats.add("minutes", 4 if paused else 1)
            if paused:
                stats.note("search", "tide")
        phone.clock.advance(hours=1)
    phone.sleep()
    assert phone.launch(PLAYER, paused=True).status().mistakes == {}
    assert phone.said("minutes") == {0: 1 + 4 * sum(order)}
    assert phone.said("search") == {0: "tide"}


def test_what_a_paused_job_says_waits_for_the_next_day_of_use(phone):
    with phone.launch(paused=True) as job:
        job.add("minutes", 4), job.note("search", "tide")
    phone.sleep(3)
    phone.launch().close()
    phone.sleep()
    assert phone.launch(paused=True).status().lost == {}
    assert (phone.said("minutes"), phone.said("search")) == ({3: 4}, {3: "tide"})


def test_what_no_report_can_carry_is_counted_once_and_wiped(phone):
    with phone.launch(paused=True) as job:
        job.note("search", "tide")
    without = plan_with(search=None)
    with phone.launch(without) as stats:
        assert stats.status().lost == {"search: the plan no longer asks for it": 1}
    assert phone.launch(without).status().lost == {}
    phone.launch().close()
    assert phone.saved()["search"] is OUTSIDE


def test_reports_and_file_sizes_do_not_show_what_was_said_while_paused(
    tmp_path_factory, monkeypatch
):
    monkeypatch.setattr(persistence, "PAGE_BYTES", 1)  # So that rounding up hides nothing.

    def seen(busy):
        phone, sizes = Phone(tmp_path_factory.mktemp("phone"), monkeypatch), []
        plans = [PLAN, PLAN, plan_with("1h"), plan_with("1h", search=None), PLAN, PLAYER]
        for plan in plans:
            for hours, paused in ((30, True), (2, True), (0.1, plan is not PLAN), (0.1, True)):
                phone.clock.advance(hours=hours)
                with phone.launch(plan, paused=paused) as stats:
                    stats.label("app", "5.1"), stats.set("dark", True)
                    sizes.append(phone.sizes())
                    if busy:
                        stats.add("minutes"), stats.note("search", "tide" * 99)
                        stats.set("place", HOME)
                    stats.pause()
                sizes.append(phone.sizes())
        return sizes, sorted((r.metric, r.period, r.duration) for r in phone.server.reports)

    quiet = seen(False)
    assert len(quiet[1]) == 12
    assert seen(True) == quiet


def test_a_paused_app_writes_nothing_as_periods_pass(phone, monkeypatch):
    stats = phone.launch(plan_with("1m"), paused=True)
    monkeypatch.delattr(disk, "_write")
    for _ in range(5):
        stats.set("place", HOME), phone.clock.advance(60)
        assert stats.sync().problem is None

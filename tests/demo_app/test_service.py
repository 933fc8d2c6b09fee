"""The field test's service, as a second process beside the window's."""

import json
import subprocess
import sys
import time
from operator import attrgetter
from types import SimpleNamespace

import pytest

from demo_app import service
from demo_app.logic import launcher
from demo_app.logic.field import State
from demo_app.logic.journal import BY_SERVICE, BY_WINDOW, Run, Uploads
from hushcount import OUTSIDE, Report, areas, testing
from hushcount.database import read_reports
from hushcount.transport import FlushResult
from tests.demo_app.collector import collecting
from tests.support import ROOT


@pytest.fixture
def demo(rig):
    rig.start(consent=True).set_period(60)
    rig.opened()
    return rig.demo


def minutes(rig, start):
    return [int(report.period - start) // 60 for report in rig.queue]


def test_it_gives_the_sdk_each_position_and_outside_for_none(rig, demo, monkeypatch):
    stats = testing.reporter(demo.store.plan)
    stats.set_consent(True)
    monkeypatch.setattr(service.hushcount, "start", lambda *_, **__: stats)
    answers = []

    def walk():
        for position in [(40.7, -74.0), None, (40.8, -73.8)]:
            yield position
            stats.clock.advance(60)
        answers.extend(answer.value for answer in stats.answers())

    service.report(demo.store.order(), walk())
    assert answers == [(40.7, -74.0), OUTSIDE, (40.8, -73.8)]


def test_a_kill_repeats_no_period_spends_nothing_and_is_counted(rig, demo):
    start, field = rig.clock(), demo.field
    demo.stand_in(100)
    rig.begin()
    field.pause()  # The screen goes off.
    rig.wait(150)
    field.resume()
    kill(rig)
    rig.wait(180)
    assert (field.state, field.launcher.alive(), field.missed) == (State.INTERRUPTED, False, 2)

    rig.begin()  # at 5:30, in a period that a second kill cuts in two
    kill(rig)
    rig.wait(10)
    rig.begin()
    rig.wait(30)
    field.stop()
    rig.wait(600)
    demo.store.sync()  # The window closes the period that Stop cut short.
    rig.settle()
    assert minutes(rig, start) == [0, 1, 2, 5, 6]
    assert {report.metric for report in rig.queue} == {"new_york"}
    assert demo.store.snapshot.privacy.metrics["new_york"].values == 1

    demo.self_test.export(None)
    rig.until(lambda: demo.self_test.exported)
    export = json.loads((rig.folder / "hushcount-self-test.json").read_text())
    counts = {"period_seconds": 60, "periods_run": 5, "periods_missed": 2, "service_starts": 3}
    assert export["field_test"].items() >= counts.items()
    if sys.platform == "linux":
        assert 5e6 < export["field_test"]["memory_bytes"] < export["app"]["memory_bytes"]
        assert export["field_test"]["bytes_written"] > (rig.folder / "field.bin").stat().st_size


def kill(rig):
    rig.demo.field.launcher.process.kill()
    rig.demo.field.launcher.process.wait()


def send(rig):
    rig.demo.store.sync()
    rig.settle()
    rig.wait(0)


def test_what_was_sent_is_listed_whoever_sent_it_until_a_withdrawal(rig, demo, tmp_path):
    def kept():
        return b"".join(path.read_bytes() for path in rig.folder.iterdir())

    with collecting(rig.holder, tmp_path / "reports.db"):
        rig.begin()
        rig.wait(130)  # The service sends two,
        kill(rig)
        rig.wait(60)
        send(rig)  # the window the third,
        rig.begin()
        rig.wait(60)  # and the service the fourth.
        demo = rig.start()
        rig.begin()  # Neither a new window nor a new Start loses any.
    stored = sorted(
        map(Report.from_bytes, read_reports(tmp_path / "reports.db")), key=attrgetter("period")
    )
    assert demo.field.uploads.count == len(stored) == 4
    assert demo.field.uploads.reports == tuple(stored[:0:-1])
    assert stored[2].to_bytes().hex().encode() in kept()
    if sys.platform != "win32":
        assert {path.stat().st_mode & 0o777 for path in rig.folder.iterdir()} == {0o600}

    demo.answer_consent(False)
    rig.settle()
    assert not any(report.id.encode() in kept() for report in stored)
    assert (demo.field.uploads.count, demo.field.uploads.reports) == (4, ())
    demo.erase()
    rig.opened()
    rig.wait(0)
    assert [path.name for path in rig.folder.glob("*.json")] == ["settings.json"]
    assert demo.field.uploads == Uploads()


def test_a_report_that_both_processes_sent_counts_once(tmp_path):
    store, plan = tmp_path / "field.bin", areas.plan("48, 12")
    report = testing.memory_client(plan).encode("area-48N12E", (48.1, 11.6))
    queued = SimpleNamespace(report=lambda: report)
    for sender in (BY_SERVICE, BY_WINDOW):
        Uploads.keep(store, sender, time.time, FlushResult("sent", 1, 0, 0, None, None, (queued,)))
    uploads = Uploads.load(store)
    assert (uploads.count, uploads.size, uploads.reports) == (1, len(report.to_bytes()), (report,))


@pytest.mark.parametrize("fault", [None, "locked"])
def test_a_test_whose_window_was_killed_can_be_resumed(rig, demo, monkeypatch, fault):
    rig.begin()
    rig.wait(70)
    kill(rig)
    monkeypatch.setattr(demo.field, "stop", bool)  # A killed window stops nothing.
    rig.close()
    rig.clock.advance(180)
    rig.keyring.fault = fault
    field = rig.start().field
    rig.wait(0)
    rig.keyring.fault = None
    rig.demo.open_store()  # as typing a passphrase does
    rig.opened()
    rig.wait(0)
    assert field.state is State.INTERRUPTED
    rig.begin()
    assert (field.run.periods, field.missed, field.run.starts) == (3, 2, 2)


def test_start_adds_to_the_figures_and_time_between_tests_is_not_missed(rig, demo):
    rig.begin()
    kill(rig)
    rig.wait(130)
    demo.field.stop()
    rig.wait(600)
    for period, periods in [(60, 2), (60, 2), (3600, 3)]:
        demo.set_period(period)
        rig.begin()
        assert (demo.field.run.periods, demo.field.missed) == (periods, 1)


@pytest.mark.parametrize("withdraws", [False, True])
def test_a_report_that_follows_stop_is_announced(rig, demo, withdraws):
    field = demo.field
    assert not field.owes
    rig.begin()
    rig.wait(70)
    field.stop()
    rig.wait(10)
    assert (field.owes, len(rig.queue)) == (True, 1)
    if withdraws:
        demo.answer_consent(False)
        send(rig)
        demo.answer_consent(True)
        assert not field.owes
    rig.wait(40)
    send(rig)
    assert (field.owes, len(rig.queue)) == (False, 0 if withdraws else 2)


def test_the_window_alone_reports_nothing(rig, demo):
    demo.stand_in(100)
    rig.wait(600)
    demo.store.sync()
    rig.settle()
    assert (rig.queue, demo.store.snapshot.privacy.epsilon_spent) == ((), 0)


@pytest.mark.parametrize("obeys", [True, False])
def test_a_withdrawal_ends_it_even_if_the_window_cannot(rig, demo, monkeypatch, obeys):
    rig.begin()
    rig.wait(90)
    process = demo.field.launcher.process
    with monkeypatch.context() as patch:
        if not obeys:
            patch.setattr(demo.field.launcher, "stop", bool)
        demo.answer_consent(False)
        rig.until(lambda: not demo.store.client.consent or demo.store.look())
        rig.wait(120)
        assert (process.wait(30) == 0) is not obeys
    assert (rig.queue, demo.store.snapshot.dropped["withdrawn"]) == ((), 1)
    assert not [*rig.folder.glob("field.bin.open*")]


def test_two_areas_reach_one_collector_by_their_names_alone(rig, demo, tmp_path):
    for place in ("48.14, 11.58", "-33.87, 151.21", "35.68, 139.69"):
        rig.request(demo.set_area, place)
        rig.begin()
        rig.wait(59)
        demo.field.stop()
        rig.wait(1)
    names, database = ["area-48N12E", "area-34S151E"], tmp_path / "reports.db"
    with collecting(rig.holder, database, names):
        demo.store.sync()
        rig.settle()
    rig.wait(0)
    stored = list(read_reports(database))
    assert {Report.from_bytes(data).metric for data in stored} == {*names}
    assert [report.metric for report in rig.queue] == ["area-36N140E"]  # Nobody named that one.
    assert (demo.field.uploads.count, demo.field.uploads.size) == (2, sum(map(len, stored)))


def test_with_nothing_faked_it_takes_a_passphrases_key_and_ends_with_its_pipe(rig):
    rig.keyring.fault = "absent"
    rig.start().open_store(passphrase="four plain words here")
    rig.opened()
    store, child = rig.demo.store, launcher.Child()
    store.set_consent(True)
    rig.until(lambda: store.client.consent or store.look())
    child.start(store.order()._replace(url=None, asked_at=time.time()))
    try:
        deadline = time.monotonic() + 60
        while not (run := Run.load(store.path)).periods:
            assert child.alive()
            assert time.monotonic() < deadline
            child.tell((40.7, -74.0))
            time.sleep(0.05)
        assert (run.problem, 0 < run.launch_seconds < 60) == ("", True)
        child.process.communicate(timeout=60)
        assert child.process.returncode == 0
    finally:
        child.process.kill()


def test_it_loads_neither_the_window_nor_numpy():
    source = "import sys, demo_app.service; print({'kivy', 'numpy'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", source], cwd=ROOT).strip() == b"set()"

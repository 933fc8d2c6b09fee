"""The example's app and backend together, and the page of its simulated users."""

import ast
import html
import io
import os
import random
import re
import subprocess
import sys

import numpy as np
import pytest

from examples.cookbook import PLAN, SETTINGS, answers, app, backend, devices
from examples.cookbook.attendance import DAY, WEEK, Attendance, Habits
from examples.cookbook.people import AFTER, BEFORE, DAYS, People, _needed
from examples.cookbook.truth import truth
from hushcount import Plan, keys, testing
from hushcount.analysis.simulation import device as handset
from hushcount.core import coins
from hushcount.core.report import ID_BYTES
from hushcount.reporter.reporter_client import ReporterClient
from tests.benchmarks.attendance import Fleet
from tests.support import NOW, ROOT, seeded_coins

MONTH = 4 * WEEK
START = NOW // MONTH * MONTH


@pytest.fixture(scope="module")
def people():
    return People.draw(1500, np.random.default_rng(1))


def test_the_app_and_its_backend_have_under_30_lines_of_hushcount():
    """Counted are the app's statements that touch hushcount, and all of the backend's code."""

    def lines(module, pattern):
        with open(module.__file__, encoding="utf-8") as file:
            nodes = ast.walk(ast.parse(file.read()))
        found = set()
        for node in nodes:
            code = isinstance(node, ast.stmt) and not ast.unparse(node).startswith('"""')
            compound = hasattr(node, "body")
            if code and re.search(pattern, ast.unparse(node).split("\n")[0]):
                found.update([node.lineno] if compound else range(node.lineno, node.end_lineno + 1))
        return len(found)

    assert 20 < lines(app, r"\b(hushcount|stats)\b") + lines(backend, "^(?!import|from [^h])") < 30


def test_the_plan_has_the_apps_settings():
    assert Plan.load(PLAN).metrics["dark_mode"].group.metrics == tuple(sorted(SETTINGS))


def test_a_session_at_the_prompt_reaches_the_backend_only_with_consent(tmp_path, monkeypatch):
    clock, database = testing.Clock(START), str(tmp_path / "backend.db")
    store = {"path": tmp_path / "s", "key": keys.Raw(os.urandom(32)), "clock": clock}
    typed = "search Pizza\ntimer soon\ntimer 5\ntoggle dark_mode\nnear 41.9 12.5\nprivacy\n"
    with devices.serving(database) as url:
        for month, consent in enumerate(["privacy no\n", "privacy yes\n", "privacy no\n"]):
            clock.set(START + month * MONTH)
            monkeypatch.setattr(sys, "stdin", io.StringIO(consent + typed))
            app.Cookbook("5.2", url, dict.fromkeys(SETTINGS, False), strict=True, **store).cmdloop()
    reports = devices.stored(database)
    assert {report.period for report in reports} == {START + MONTH}
    names = sorted("setting" if report.metric in SETTINGS else report.metric for report in reports)
    assert names == ["error", "minutes", "place", "search", "setting", "timers"]


def test_a_device_in_memory_sends_what_the_app_does(people, monkeypatch):
    """With one secret, both ways must randomise the same values, and deliver the same reports."""

    def run(way):
        values, given = {}, ReporterClient._observation

        def observation(self, due):
            metric, value, labels, period = found = given(self, due)
            key = self.view(metric).domain.key(value)  # The disk keeps no more than this.
            values[metric.name, period] = labels, round(value, 6) if metric.take == "total" else key
            return found

        with monkeypatch.context() as patch:
            patch.setattr(coins, "fresh", lambda n: os.urandom(n) if n == ID_BYTES else bytes(n))
            patch.setattr(ReporterClient, "_observation", observation)
            return values, sorted(report._replace(id=None) for report in way(person, START))

    came = people.attendance

    def who(some):
        return set(came.person[some].tolist())

    last = np.append(np.diff(came.person) > 0, True)
    varied = who(people.error >= 0) & who(came.offline & last) & who(came.day < BEFORE)
    varied &= who((came.day > BEFORE) & (came.day < AFTER))
    person = people.only(came.person == min(varied - who(came.killed)))
    person.version[:] = np.where(person.attendance.day > BEFORE, 2, 1)  # an upgrade
    # Which of several events is reported is left to chance, so they are made alike.
    person.search[person.search >= 0], person.error[person.error >= 0] = 0, 0
    assert len(person.timers) > len(set(person.attendance.day)) > 3

    values, reports = run(devices.through_the_app)
    assert len(values) >= len(reports) > 15
    assert (values, reports) == run(devices.in_memory)


def test_the_days_that_are_left_out_change_no_report():
    """The minutes behind each measured day's report are those of a run of every day."""
    came = Attendance.draw(
        150, range(-7, AFTER + 1), np.random.default_rng(0), Habits(killed=0, offline=0)
    )

    def reported(came):
        fleet = Fleet(came, AFTER + 1)
        rows = zip(fleet.person, fleet.period // DAY, fleet.value.round(6), strict=True)
        return {(person, day): minutes for person, day, minutes in rows if day in DAYS}

    assert len(_needed(came).person) < len(came.person) / 3
    assert len(reported(came)) > 250
    assert reported(_needed(came)) == reported(came)


def test_the_truth_is_of_whole_days():
    """One person makes two visits, and another one. A report would have the first visit alone."""
    came = Attendance(*np.array([[0, 0, 1], [0, 7200, DAY], [300, 600, 60], *[[0, 0, 0]] * 3]))
    did = np.array([[1, 2, 0], [0, 0, 0], [0, 0, 0], [0, 1, 0], [0, -1, -1], [0, 0, 0]])
    minutes, timers, search, error = (
        truth(Plan.load(PLAN), People(came, *did), name, range(7))
        for name in ("minutes", "timers", "search", "error")
    )
    assert minutes.counts.nonzero()[0].tolist() == [1, 15]
    assert timers.counts.nonzero()[0].tolist() == [0, 3]
    assert search.counts == {"pizza": 1.5, "pasta": 0.5}
    assert (error.counts, error.outside) == ({"TimeoutError": 1}, 1)


def test_every_figure_is_near_its_truth(people, monkeypatch):
    """Within 2.5 times its interval's reach: about one false alarm in 20,000 for all of them."""
    monkeypatch.setattr(coins, "fresh", seeded_coins("cookbook"))
    monkeypatch.setattr(handset, "chance", random.Random(0).random)
    tallies = devices.count(devices.in_memory(people, START), START)
    run = answers.Run(Plan.load(PLAN), people, START, tallies)
    questions = [ask(run) for ask in answers.QUESTIONS]
    shown = [answer for question in questions for answer in question.answers]
    measures = [m for answer in shown for key in answer.leading(12) if (m := answer.measure(key))]
    assert len(measures) > 30
    for name, detail, value, low, high, true, _ in measures:
        assert abs(true - value) <= 2.5 * max(high - value, value - low) + 1e-9, (name, detail)
    for row in questions[-1].lines:
        value, low, high, true = map(float, re.findall(r"[-+][\d.]+", " ".join(row.cells)))
        assert abs(true - value) <= 1.25 * (high - low), row.name
    assert all(questions[at].limit for at in (0, 3, 4, 5, 6))  # 1,500 daily users are far too few.
    assert not [text for answer in shown for text in answer.warnings if "arriving" in text]


@pytest.mark.heavy
def test_the_command_writes_one_page_even_for_a_tiny_crowd(tmp_path):
    def run(*arguments):
        command = [sys.executable, "-m", "examples.cookbook", *arguments]
        return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)

    assert "--daily-users must be from" in run("--daily-users", "5").stderr
    done = run("--daily-users", "500", "--out", str(tmp_path / "new" / "page.html"))
    assert (done.returncode, done.stderr) == (0, "")
    page = html.unescape((tmp_path / "new" / "page.html").read_text(encoding="utf-8"))
    assert len(re.findall(r'id="question-\d"', page)) == 7
    assert all(words in page for words in ("simulated devices", "GeoNames", "wordfreq", "made up"))
    assert not re.search(r"<script|\bnan\b", re.sub(r"data:[^\"]*", "", page))

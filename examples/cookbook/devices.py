"""From what people do to what a server has counted."""

import io
import logging
import multiprocessing
import os
import sqlite3
import tempfile
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

from tqdm import tqdm

import hushcount
from examples.cookbook import PLAN, SETTINGS
from examples.cookbook.app import Cookbook
from examples.cookbook.people import DAYS, DISHES, ERRORS, NONE, VERSIONS, WEEKS, People, towns
from hushcount import OUTSIDE, Plan, Report, keys, testing
from hushcount.analysis import Tally
from hushcount.analysis.fleet import cores
from hushcount.analysis.handset import Handset
from hushcount.core.metric import Group

DAY, WEEK = 86400, 7 * 86400
WHOLE_WAY = 5
"""So many devices run the app itself, and upload to the backend."""

Tallies = dict[str, Tally]
_BATCH = 2500


def run(people: People, start: int) -> Tallies:
    """Every device's reports, counted by metric. `start` is the first week's, in Unix seconds."""
    tallies = count(())
    parts = [people[at : at + _BATCH] for at in range(WHOLE_WAY, len(people), _BATCH)]
    pool = ProcessPoolExecutor(min(cores(), 8), multiprocessing.get_context("spawn"))
    try:
        coming = pool.map(_counted, parts, [start] * len(parts))
        counted = [count(through_the_app(people[:WHOLE_WAY], start))]
        for part in (counted, tqdm(coming, total=len(parts), leave=False, disable=None)):
            for some in part:
                for name, tally in some.items():
                    tallies[name].merge(tally, disjoint=True)
    finally:
        pool.shutdown(cancel_futures=True)
    return tallies


def count(reports: Iterable[Report]) -> Tallies:
    plan = Plan.load(PLAN)
    sorted_out: dict[str, list[Report]] = {name: [] for name in plan.metrics}
    for report in reports:
        sorted_out[report.metric].append(report)
    tallies = {name: Tally(plan, name) for name in plan.metrics}
    for name, tally in tallies.items():
        tally.add(sorted_out[name])
    return tallies


def _counted(people: People, start: int) -> Tallies:
    return count(through_the_client(people, start))


def through_the_client(people: People, start: int) -> Iterator[Report]:
    """Hand each period's value straight to a client that keeps no file.

    The reporter would find the same values, but it syncs two files to disk at each step.
    """
    plan = Plan.load(PLAN)
    group = Group("settings", SETTINGS)
    # NONE is -1, and so finds OUTSIDE.
    places, dishes = [*towns()[0], OUTSIDE], [*DISHES, OUTSIDE]
    errors = [*(error.__name__ for error in ERRORS), OUTSIDE]
    labels = [{"app_version": version} for version in VERSIONS]
    columns = (each.tolist() for each in vars(people).values())
    for minutes, version, timers, town, search, error, settings in zip(*columns, strict=True):
        device = Handset(plan, start)
        setting = device.question(group)
        for week in range(WEEKS):
            days, label = (
                [d for d in range(7 * week, 7 * week + 7) if minutes[d]],
                labels[version[week]],
            )
            for day in days:
                device.now = start + day * DAY
                yield device.encode("minutes", minutes[day], labels=label)
            if days:
                yield device.encode("timers", timers[week], labels=label)
                yield device.encode("place", places[town[week]])
                yield device.encode("search", dishes[search[week]])
                yield device.encode("error", errors[error[week]])
                yield device.encode(setting, settings[SETTINGS.index(setting)])


def through_the_app(people: People, start: int) -> list[Report]:
    """Have each person use the real app, and return what the real backend has stored."""
    with tempfile.TemporaryDirectory() as folder:
        database = os.path.join(folder, "backend.db")
        with serving(database) as url, redirect_stdout(io.StringIO()):
            for number in range(len(people)):
                _live(people[number], start, url, Path(folder, f"{number}.bin"))
        return stored(database)


def _live(person: People, start: int, url: str, path: Path) -> None:
    clock, key = testing.Clock(start), keys.Raw(os.urandom(32))
    store: dict[str, Any] = {"path": path, "key": key, "clock": clock, "strict": True}
    settings, weeks = dict(zip(SETTINGS, person.settings.tolist(), strict=True)), set[int]()
    for day in person.minutes.nonzero()[0].tolist():
        week = day // 7
        clock.set(start + day * DAY + 17 * 3600)
        app = Cookbook(VERSIONS[person.version[week]], url, settings, **store)
        typed = [] if weeks else ["privacy yes"]
        if person.town[week] != NONE:
            typed.append("near {} {}".format(*towns()[0][person.town[week]]))
        if person.search[week] != NONE:
            typed.append(f"search {DISHES[person.search[week]]}")
        if week not in weeks:
            typed += ["timer 10"] * person.timers[week]
        for line in typed:
            app.onecmd(line)
        if person.error[week] != NONE:
            app.failed(list(ERRORS)[person.error[week]]())
        clock.advance(minutes=int(person.minutes[day]))
        app.onecmd("quit")
        weeks.add(week)
    clock.set(start + DAYS * DAY + 3600)
    with hushcount.start("org.example.cookbook", PLAN, url=url, paused=True, **store) as job:
        job.sync(force=True)  # as the system's background job would


@contextmanager
def serving(database: str) -> Iterator[str]:
    """The backend on a free port of this machine, and its address."""
    from werkzeug.serving import make_server

    from examples.cookbook.backend import create_app

    logging.getLogger("werkzeug").setLevel(logging.ERROR)  # An access log would link reports.
    server = make_server("127.0.0.1", 0, create_app(database))
    thread = threading.Thread(target=server.serve_forever, args=(0.05,))
    thread.start()
    try:
        yield f"http://127.0.0.1:{server.server_port}/v1/reports"
    finally:
        server.shutdown()
        thread.join()


def stored(database: str) -> list[Report]:
    with closing(sqlite3.connect(database)) as db:
        return [Report.from_json(text) for (text,) in db.execute("SELECT json FROM reports")]

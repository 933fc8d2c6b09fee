"""Made-up users, and what each does in the app. No product code decides any of it."""

import csv
import sqlite3
import ssl
from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import cache
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from examples.cookbook import SETTINGS
from examples.cookbook.attendance import Attendance
from hushcount.analysis.simulation import Visit

BEFORE, AFTER = DAYS = 0, 6
"""The two days that are measured: the first and last of a week."""
LOOK_BACK_DAYS = 14
NONE = -1
"""In place of an index: no position, no search or no error."""
VERSIONS = ("5.0", "5.1", "5.2")
DISHES = """pizza pasta pane torta caffè riso pollo gelato cioccolato patate uova insalata biscotti
zuppa spaghetti funghi tonno salmone risotto polenta zucca melanzane zucchine carciofi fagioli ceci
lenticchie asparagi spinaci gnocchi ravioli lasagne tortellini tagliatelle carbonara amatriciana
pesto ragù polpette arrosto frittata focaccia piadina bruschetta minestrone parmigiana caponata
arancini baccalà cozze vongole tiramisù crostata cannoli panettone pandoro ciambella marmellata
sorbetto limoncello""".split()  # noqa: SIM905
ERRORS: dict[type[Exception], float] = {  # the share of visits that meet each
    TimeoutError: 0.08,
    ConnectionResetError: 0.04,
    PermissionError: 0.012,
    MemoryError: 0.005,
    ssl.SSLError: 0.003,
    sqlite3.OperationalError: 0.002,
    KeyError: 0.001,
}
BUG = list(ERRORS).index(KeyError)
"""After the first day, version 5.2 gets a new design that keeps people longer, and this bug."""

_SWITCHED_ON = (0.91, 0.74, 0.58, 0.46, 0.35, 0.24, 0.19, 0.12, 0.08, 0.05, 0.03, 0.01)


@cache
def towns() -> tuple[list[tuple[float, float]], NDArray[np.float64]]:
    """The positions of Italy's towns, and their shares of its people, from GeoNames."""
    with (Path(__file__).parents[1] / "cities.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    people = np.array([float(row["population"]) for row in rows])
    return [
        (float(row["latitude"]), float(row["longitude"])) for row in rows
    ], people / people.sum()


def _appetite() -> NDArray[np.float64]:
    """Each dish's share of the searches: how often Italians write its name, from wordfreq."""
    from wordfreq import word_frequency  # Slow to import, and the worker processes do without.

    often = np.array([word_frequency(dish, "it") for dish in DISHES])
    often /= often.sum()
    return often


@dataclass(frozen=True)
class People:
    """Arrays with a row for each visit. Those from `version` to `error` hold indices."""

    attendance: Attendance
    timers: NDArray[Any]
    version: NDArray[Any]
    town: NDArray[Any]
    search: NDArray[Any]
    error: NDArray[Any]
    settings: NDArray[Any]

    @classmethod
    def draw(cls, daily: int, random: np.random.Generator) -> Self:
        """The users of the two days, about `daily` on each."""

        def sometimes(shares: Any, count: int) -> NDArray[Any]:
            """Indices by these shares, or else NONE."""
            return random.choice([*range(len(shares)), NONE], count, p=[*shares, 1 - sum(shares)])

        came = _needed(Attendance.draw(daily, range(-LOOK_BACK_DAYS, AFTER + 1), random))
        person, count = came.person, came.person[-1] + 1
        version = random.choice(3, count, p=[0.01, 0.29, 0.70])[person]
        redesigned = (version == 2) & (came.day > BEFORE)
        seconds = came.seconds * np.where(redesigned, 1.25, 1)
        error = sometimes(list(ERRORS.values()), person.size)
        error[redesigned & (random.random(person.size) < 0.1)] = BUG
        return cls(
            came._replace(seconds=seconds.astype(int)),
            random.poisson(came.seconds / 600) * (random.random(count) < 0.65)[person],
            version,
            sometimes(0.97 * towns()[1], count)[person],
            sometimes(0.95 * _appetite(), person.size),
            error,
            (random.random((count, len(SETTINGS))) < _SWITCHED_ON)[person],
        )

    def only(self, some: Any) -> Self:
        """Some of the visits."""
        columns = (getattr(self, each.name)[some] for each in fields(self)[1:])
        return type(self)(self.attendance.only(some), *columns)

    def lives(self, start: int) -> Iterator[list[Visit]]:
        """Each person's visits, if day 0 begins at `start`."""
        # NONE is -1, and so finds None.
        places, dishes = [*towns()[0], None], [*DISHES, None]
        errors = [*(error.__name__ for error in ERRORS), None]
        labels = [{"app_version": version} for version in VERSIONS]
        came, did = self.attendance, (self.timers, self.version, self.town, self.search, self.error)
        when = came.person, came.start + start, came.seconds, came.killed, came.offline
        columns = *when, *did, self.settings
        for _, rows in groupby(zip(*(c.tolist() for c in columns), strict=True), itemgetter(0)):
            visits = []
            for _, at, seconds, killed, offline, timers, version, town, dish, error, on in rows:
                values = dict(zip(SETTINGS, on, strict=True), timers=timers, place=places[town])
                values.update(search=dishes[dish], error=errors[error])
                said = values, labels[version], ("minutes",)
                visits.append(Visit(at, seconds, *said, killed, offline))
            yield visits


def _needed(came: Attendance) -> Attendance:
    """The visits on the measured days, and on the other days that bear on their reports.

    A day's report is made at its first visit, and any later visits go into the next report. So a
    user's last day of use before a measured one is needed if it has later visits, or if it takes
    those of the first measured day.
    """
    first = (np.diff(came.person, prepend=-1) != 0) | (np.diff(came.day, prepend=0) != 0)
    day_of_use, person, day = first.cumsum() - 1, came.person[first], came.day[first]
    measured, several = np.isin(day, DAYS), np.bincount(day_of_use) > 1
    last = np.append(measured[1:] & (person[1:] == person[:-1]), False)
    takes = (day > BEFORE) & np.isin(person, person[several & (day == BEFORE)])
    return came.only((measured | last & (several | takes))[day_of_use])

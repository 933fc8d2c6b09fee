"""Made-up users, and what each does in a fortnight. No product code decides any of it."""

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

DAYS = 14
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
"""Version 5.2 has a bug, and a design that keeps people longer."""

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
    def draw(cls, devices: int, random: np.random.Generator) -> Self:
        """About so many people, of whom a third use the app on each day."""

        def sometimes(shares: Any, count: int) -> NDArray[Any]:
            """Indices by these shares, or else NONE."""
            return random.choice([*range(len(shares)), NONE], count, p=[*shares, 1 - sum(shares)])

        came = _from_last_use(Attendance.draw(devices // 3, range(-DAYS, DAYS), random))
        person, count, later = came.person, came.person[-1] + 1, came.day >= 7
        version = random.choice(3, count, p=[0.01, 0.89, 0.10])[person]
        upgrade = np.where(random.random(count) < 0.6, random.integers(7, 10, count), DAYS)
        version[(version == 1) & (came.day >= upgrade[person])] = 2
        weekend = np.isin(came.day % 7, (2, 3))  # A period of 7 days starts on a Thursday.
        seconds = came.seconds * np.where(weekend, 1.3, 1) * np.where(version == 2, 1.25, 1)
        home, new_home = (sometimes(0.97 * towns()[1], count)[person] for _ in range(2))
        error = sometimes(list(ERRORS.values()), person.size)
        error[(version == 2) & (random.random(person.size) < 0.1)] = BUG
        return cls(
            came._replace(seconds=seconds.astype(int)),
            random.poisson(came.seconds / 600) * (random.random(count) < 0.65)[person],
            version,
            np.where(later & (random.random(count) < 0.07)[person], new_home, home),
            sometimes(0.95 * _appetite(), person.size),
            error,
            (random.random((count, len(SETTINGS))) < _SWITCHED_ON)[person],
        )

    def only(self, some: Any) -> Self:
        """Some of the visits."""
        columns = (getattr(self, each.name)[some] for each in fields(self)[1:])
        return type(self)(self.attendance.only(some), *columns)

    def lives(self, start: int) -> Iterator[list[Visit]]:
        """Each person's visits, if the fortnight begins at `start`."""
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


def _from_last_use(came: Attendance) -> Attendance:
    """The fortnight, and its users' last day before it, which their next report covers in part."""
    last = np.full(came.person[-1] + 1, -DAYS)
    np.maximum.at(last, came.person[came.day < 0], came.day[came.day < 0])
    came_back = np.isin(came.person, came.person[came.day >= 0])
    return came.only(came_back & (came.day >= last[came.person]))

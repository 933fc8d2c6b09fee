"""Fleets whose reports come when people open the app, and whose habits never change.

A third of installs are opened on one day only. The others have a keenness, which is their chance of
use on a day, and leave in time. Keen people use more minutes, start earlier and prefer dark mode.
"""

from copy import deepcopy
from functools import cache

import numpy as np

from hushcount import Plan
from hushcount.analysis import Tally
from tests.analysis.fleet import add_rows
from tests.analysis.movers import DAY, MONDAY, Movers

HOUR, WEEK = 3600, 7 * DAY
START = MONDAY - 52 * WEEK
"""A Monday that is long past. The fleet is some months old by then."""
DOMAINS = {
    "minutes": {"kind": "number", "low": 0, "high": 60, "step": 1},
    "dark": {"kind": "boolean"},
}
_DAYS = np.arange(-90, 130)
_LIFE = 60  # days, on average


def plan_of(period, send):
    settings = {"epsilon_report": 4.0, "epsilon_value": 5.0, "period": period, "send": send}
    metrics = {name: {"domain": domain} | settings for name, domain in DOMAINS.items()}
    return Plan.from_dict({"metrics": metrics})


@cache
def _people(growth, installs, seed):
    """Their values, who opened the app and when (sorted), and the generator that drew them."""
    rng = np.random.default_rng(seed)
    born = np.repeat(_DAYS, rng.poisson(installs * growth ** (_DAYS.clip(max=85) - 60.0)))
    once = rng.random(born.size) < 1 / 3
    keen = np.where(once, 0, rng.beta(1.0, 1.6, born.size))
    gone = born + rng.exponential(_LIFE, born.size)
    values = {
        "minutes": (rng.gamma(4, 1 + 8 * keen)).clip(0, 60).astype(int),
        "dark": (rng.random(born.size) < 0.1 + 0.8 * keen).astype(int),
    }
    visits = []
    for day in _DAYS[_DAYS >= -7]:
        chance = keen * (0.8 if day % 7 > 4 else 1) * (born < day) * (day < gone)  # quiet weekends
        users = np.flatnonzero((born == day) | (rng.random(born.size) < chance))
        users = np.repeat(users, 1 + rng.poisson(3 * keen[users]))
        when = START + DAY * day + (DAY * rng.beta(3, 2, users.size)).astype(int)
        visits.append(users << 32 | when)
    return values, *np.divmod(np.sort(np.concatenate(visits)), 1 << 32), rng


class Latecomers:
    """`installs` is those of a day around day 60, and `growth` is their factor in a day."""

    def __init__(self, period="1d", send="after_period", growth=1.0, installs=300, seed=0):
        self.plan = plan_of(period, send)
        self.length = self.plan.metrics["dark"].period
        self.values, who, when, rng = _people(growth, installs, seed)
        self.rng = rng = deepcopy(rng)
        start = when - when % self.length
        first = np.append(True, (who[1:] != who[:-1]) | (start[1:] != start[:-1]))
        self.who, self.start, when = who[first], start[first], when[first]
        again = np.append(self.who[1:] == self.who[:-1], False)
        next_use = np.where(again, np.roll(when, -1), np.inf)
        offline = rng.random(when.size) < 0.02
        self.arrival = np.where(offline | (send == "after_period"), next_use, when)
        self.arrival[self.start < START] = np.inf  # The collector was not yet running.
        self._ever = np.unique(self.start[self.arrival < np.inf], return_counts=True)

    def still_out(self, now):
        """By period that has reports, the share of those that will ever come that have not."""
        starts, ever = self._ever
        heard, count = np.unique(self.start[self.arrival <= now], return_counts=True)
        out = 1 - count / ever[np.searchsorted(starts, heard)]
        return dict(zip(heard.tolist(), out.tolist(), strict=True))

    def tally(self, metric, now, values=None, since=START):
        """What a collector holds at that time. `values` may change what each report stands for."""
        heard = np.flatnonzero((self.arrival <= now) & (self.start >= since))
        heard = heard[np.argsort(self.start[heard], kind="stable")]
        who, start = self.who[heard], self.start[heard]
        held = self.values[metric][who]
        devices = Movers(self.plan, values(held, start) if values else held, self.rng, metric)
        ((_, rows),) = devices.fleet.rows()
        tally = Tally(self.plan, metric)
        starts, edges = np.unique(start, return_index=True)
        for at, some in zip(starts.tolist(), np.split(np.arange(who.size), edges[1:]), strict=True):
            for label, part in ("even", some[who[some] % 2 == 0]), ("odd", some[who[some] % 2 > 0]):
                if part.size:
                    add_rows(tally, rows[part], at, devices.views[part], (("half", label),))
        return tally

"""Four weeks of people who arrive, skip days and leave, and whose caps fill.

Each day a fifth hold value 0. From the third week on, 30% hold value 1, which is new to them.
The rest hold any other.
"""

import numpy as np

from hushcount import Plan
from hushcount.analysis import Tally
from hushcount.analysis.simulation.replay import capped
from hushcount.core.cap import Cap
from tests.analysis.fleet import LEVELS, Fleet, add_rows
from tests.analysis.movers import DAY, MONDAY

WORDS = ["tide", "storm", *(f"w{number}" for number in range(5000))]
DOMAINS = {
    "list": {"kind": "integers", "size": 64},
    "levels": LEVELS,
    "words": {"kind": "strings", "discover": 6},
}


def week(tally, number):
    return tally.between(MONDAY + 7 * number * DAY, MONDAY + 7 * (number + 1) * DAY)


class People:
    def __init__(self, kind, devices, rng, **settings):
        metric = {"domain": DOMAINS[kind], "epsilon_report": 2.0, "epsilon_value": 2.5} | settings
        self.plan, self.rng = Plan.from_dict({"metrics": {"m": metric}}), rng
        self.metric = metric = self.plan.metrics["m"]
        values = {"list": range(64), "words": WORDS}.get(kind)
        values = values or [*map(metric.domain.centre, range(metric.domain.size))]
        born = rng.integers(-30, 28, (devices, 1))
        gone, keen = born + rng.exponential(90, born.shape), rng.beta(3, 1, born.shape)
        days = np.arange(28)
        used = (born <= days) & (days < gone) & (rng.random((devices, 28)) < keen)
        who, self.days = np.nonzero(used)
        lot = rng.random(who.size)
        new = (lot < 0.5) & (self.days >= 14)
        self.held = np.select([lot < 0.2, new], [0, 1], rng.integers(2, len(values), who.size))
        self.views = rng.integers(metric.views, size=devices)[who]
        views = [*map(metric.view, range(metric.views))]
        keys = [[*map(view.domain.key, values)] for view in views]
        memos, self.memo = {}, []
        for device, own in enumerate(np.split(np.arange(who.size), used.sum(1).cumsum()[:-1])):
            if own.size:
                view, times = self.views[own[0]], (MONDAY + DAY * self.days[own]).tolist()
                held = [keys[view][value] for value in self.held[own]]
                sent = capped(views[view], Cap.of(rng.bytes(32), metric), held, times)
                self.memo += [memos.setdefault((view, device, key), len(memos)) for key in sent]
        self.memo, self.memo_views = np.array(self.memo), np.array([view for view, *_ in memos])
        self.indices = np.array([views[view].domain.index_of(key) for view, _, key in memos])

    def shares(self, number):
        """The true share of each value in a week."""
        held = self.held[self.days // 7 == number]
        return np.bincount(held, minlength=self.held.max() + 1) / held.size

    def tally(self, days=range(28)):
        """With new noise. A device repeats the permanent response of each value that it sends."""
        tally = Tally(self.plan, "m")
        for view in range(self.metric.views):
            own = np.flatnonzero(self.memo_views == view)
            fleet = Fleet(self.plan, self.indices[own], self.rng, view=view)
            for day in days:
                memos = self.memo[(self.days == day) & (self.views == view)]
                add_rows(tally, fleet.rows()[np.searchsorted(own, memos)], MONDAY + day * DAY, view)
        return tally

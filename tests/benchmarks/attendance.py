"""Who is counted, and how true the mean is, under each rule for when a report is made.

python -m tests.benchmarks.attendance [DAILY_USERS]

Each device runs the reporter's state machine and the client. Means are of the true values behind
the reports, so they show the rules' bias without the noise. Changes come from the reports alone.
"""

import sys
from itertools import groupby

import numpy as np

from examples.cookbook.attendance import DAY, WEEK, Attendance, Habits
from hushcount import Plan
from hushcount.analysis import Tally, compare
from hushcount.analysis.simulation import Device, Visit

START = 2800 * WEEK  # long past
BEFORE, MEASURED, AFTER = 21, 28, 70  # days


def plan_of(period, send):
    domain = {"kind": "number", "low": 0, "high": 60 if period == "1d" else 400}
    metric = {"domain": domain, "take": "total", "unit": "minutes", "period": period, "send": send}
    epsilons = {"epsilon_report": 4.0, "epsilon_value": 5.0}
    return Plan.from_dict({"metrics": {"minutes": metric | epsilons}})


class Fleet:
    """What people did on the first `days` of their attendance, and what a server heard of those."""

    def __init__(self, people, days, period="1d", send="on_pause"):
        self.plan, self.end = plan_of(period, send), days * DAY
        self.length = self.plan.metrics["minutes"].period
        self.people = people.only((people.start >= 0) & (people.start < self.end))
        known = np.isin(people.person, self.people.person)
        self.reports, rows = [], []
        every = zip(*(column[known].tolist() for column in people), strict=True)
        for person, visits in groupby(every, lambda visit: visit[0]):
            for report, value, arrival in self._heard(visits):
                self.reports.append(report)
                rows.append((person, report.period - START, value, arrival))
        self.person, self.period, self.value, self.arrival = np.array(rows).T

    def _heard(self, visits):
        device = Device(self.plan)
        for _, start, seconds, killed, offline, _ in visits:
            visit = Visit(START + start, seconds, timed=["minutes"], killed=killed, offline=offline)
            for report, value in device.visit(visit):
                yield report, value, start + seconds
                if report.period >= START + self.end:  # All that is measured has come.
                    return

    def look(self, later, periods=None):
        """The share of devices in hand so long after each period's end, and the mean's error."""
        periods = range(0, self.end, self.length) if periods is None else periods
        heard = np.isin(self.period, periods) & (self.arrival <= self.period + self.length + later)
        period = self.people.start - self.people.start % self.length
        used = np.isin(period, periods)
        devices = np.unique([self.people.person[used], period[used]], axis=1).shape[1]
        truth = self.people.seconds[used].sum() / 60 / devices
        return heard.sum() / devices, self.value[heard].sum() / max(heard.sum(), 1) / truth - 1

    def installs(self):
        """Of new installs: those never heard of, and retention as reported and as it is.

        As reported, it is the reports of the period with day 7 over those of the one with day 0.
        """
        people = self.people
        first = (people.age == 0) & (people.start < self.end - WEEK)
        new, at = np.unique(people.person[first], return_index=True)
        born = people.start[first][at] // self.length

        def count(person, time, age):
            wanted = new * 1000 + born + age // self.length
            return np.isin(wanted, person * 1000 + time // self.length).sum()

        reported = count(self.person, self.period, WEEK) / count(self.person, self.period, 0)
        true = count(people.person, people.start, WEEK) / new.size
        return 1 - np.isin(new, self.person).mean(), reported, true

    def change(self, now, length):
        """In the mean, from a week before to the newest `length` seconds that have reports now."""
        tally = Tally(self.plan, "minutes")
        tally.add(self.reports[at] for at in np.flatnonzero(self.arrival <= now))
        end = tally.periods[-1] + self.length
        sides = (tally.between(at - length, at).estimate(pool=True) for at in (end - WEEK, end))
        return compare(*sides).mean


def row(name, fleet):
    looks = [fleet.look(later) for later in (0, DAY, np.inf)]
    cells = [f"{in_hand:.1%}, {error:+.1%}" if in_hand else "none" for in_hand, error in looks]
    unseen, reported, true = fleet.installs()
    times = range(fleet.end, fleet.end - WEEK, -10 * 3600)
    changes = [fleet.change(now, fleet.length) for now in times]
    false = f"{sum(not each.low <= 0 <= each.high for each in changes)} of {len(changes)}"
    cells += f"{unseen:.1%}", f"{reported:.1%} for {true:.1%}", false
    print("|", " | ".join([name, *cells]), "|", flush=True)


def main(daily=5000):
    def people(**habits):
        days = range(-BEFORE, MEASURED + AFTER)
        return Attendance.draw(daily, days, np.random.default_rng(0), Habits(**habits))

    print("In hand, and the mean's error:")
    print("| | at its end | a day later | in the end | never seen | retention | false changes |")
    steady = people()
    usual = Fleet(steady, MEASURED)
    row("1d, on_pause", usual)
    for period, send in ("7d", "on_pause"), ("1d", "after_period"), ("7d", "after_period"):
        row(f"{period}, {send}", Fleet(steady, MEASURED, period, send))
    row("5% killed and 5% offline", Fleet(people(killed=0.05, offline=0.05), MEASURED))
    row("people stay 20 days", Fleet(people(stay=20), MEASURED))
    row("2.7 visits a day", Fleet(people(more_visits=3), MEASURED))

    in_hand, errors = np.array([usual.look(0, [day * DAY]) for day in range(MEASURED)]).T
    print(f"Single days: at least {in_hand.min():.1%}, {errors.min():+.1%} to {errors.max():+.1%}")
    print("At 14:00 on the day itself: {:.1%}, {:+.1%}".format(*usual.look(-10 * 3600)))
    longer = np.where(steady.day % 7 >= 5, 1.3, 1) * steady.seconds
    weekly = Fleet(steady._replace(seconds=longer), MEASURED)
    errors = [weekly.look(0, range(day * DAY, weekly.end, WEEK))[1] for day in range(7)]
    print("With 30% more use on the last two days of a week:", *map("{:+.1%}".format, errors))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

"""How often lateness reads as a change, and how well incomplete periods are marked.

python -m tests.benchmarks.lateness [LOOKS]
"""

import sys
from collections import Counter
from dataclasses import replace
from itertools import product

import numpy as np

from hushcount.analysis import compare
from tests.analysis.latecomers import DAY, START, WEEK, Latecomers

FLEETS = {"steady": (1.0, 600), "growing": (1.05, 2000), "shrinking": (0.98, 150)}
"""Growth in a day, and installs."""
RULES = [("after_period", period) for period in ("1h", "1d", "1w")]
RULES += [("on_pause", period) for period in ("1d", "1w")]


def covers(change, truth):
    figure = change.mean if change.after.metric.name == "minutes" else change.of(True)
    return figure.low <= truth <= figure.high


def look(fleet, metric, now):
    """Counts of what an export at that time shows, when it is read much later.

    Its newest period, and its newest week, are compared with those of three weeks before.
    """
    tally, out, seen = (
        fleet.tally(metric, now, since=START + 3 * WEEK),
        fleet.still_out(now),
        Counter(),
    )
    end, ever = tally.periods[-1] + fleet.length, fleet.arrival < np.inf
    for length in fleet.length, WEEK:
        spans = [(end - back - length, end - back) for back in (3 * WEEK, 0)]
        sides = [tally.between(*span).estimate() for span in spans]
        if all(side.reports for side in sides):
            held = [fleet.who[ever & (fleet.start >= a) & (fleet.start < b)] for a, b in spans]
            truth = np.diff([fleet.values[metric][who].mean() for who in held])[0]
            seen["compared"] += 1
            seen["covered"] += covers(compare(*sides), truth)
            seen["naive"] += covers(compare(*(replace(s, arriving={}) for s in sides)), truth)
    arriving = tally.estimate(pool=True).arriving
    for start in tally.periods:
        seen["late"] += out[start] > 0.1
        seen["late, marked"] += out[start] > 0.1 and start in arriving
    seen["days marked"] += len(arriving) * fleet.length / DAY
    return seen


def main(looks=20):
    print("| send | period | fleet | covered | if unwidened | marked, of 10% short | days marked |")
    for (send, period), (name, (growth, installs)) in product(RULES, FLEETS.items()):
        fleet, seen = Latecomers(period, send, growth, installs), Counter()
        for number, day in enumerate(fleet.rng.uniform(60, 81, looks)):
            seen += look(fleet, ("minutes", "dark")[number % 2], START + int(day * DAY))
        covered, naive = (seen[each] / seen["compared"] for each in ("covered", "naive"))
        print(
            f"| {send} | {period} | {name} | {covered:.0%} | {naive:.0%} | "
            f"{seen['late, marked']} of {seen['late']} | {seen['days marked'] / looks:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

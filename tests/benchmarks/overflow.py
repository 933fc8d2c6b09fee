"""Coverage where caps fill, and the width that it costs where they do not.

python -m tests.benchmarks.overflow [RUNS]
"""

import sys

import numpy as np

from hushcount.analysis import compare
from tests.analysis.capped import WORDS, People, week
from tests.analysis.movers import DAY, MONDAY

CAPS = [{"max_values": 64}, {"max_values": 16}, {"max_values": 8, "renew": "14d"}]
CAPS += [{"max_values": 8}, {"max_values": 2}]


def trial(people, words):
    """For the last day, the last week and its change from the second week: whether the intervals
    of the steady value, the new one and both together hold the truth. Then the overflow and width.
    """
    tally, old, new = people.tally([*range(7, 14), *range(21, 28)]), *map(people.shares, (1, 3))
    before, after = (week(tally, number).estimate(candidates=words) for number in (1, 3))
    day = tally.estimate(period=MONDAY + 27 * DAY, candidates=words)
    of_day = np.bincount(people.held[people.days == 27]) / day.reports
    change, covered = compare(before, after), []
    for result, truth in (day, of_day), (after, new), (change, new - old):
        both = result.region_share({0, 1})
        covered += [result.share_low[v] <= truth[v] <= result.share_high[v] for v in (0, 1)]
        covered.append(both.low <= truth[:2].sum() <= both.high)
    width = np.mean(after.share_high - after.share_low)
    return [*covered, after.missing.value, width / np.mean(after._shares[3] - after._shares[2])]


def main(runs=200):
    print("kind, cap: day, week and change (steady, new, both); overflow; width over that of noise")
    rng = np.random.default_rng(0)
    for kind, times, words in (
        ("list", runs, None),
        ("levels", runs, None),
        ("words", runs // 10, WORDS[:2]),
    ):
        for cap in CAPS:
            fleets = (People(kind, 3000, rng, **cap) for _ in range(-(-times // 10)))
            rows = [trial(people, words) for people in fleets for _ in range(min(times, 10))]
            *covered, overflow, width = np.mean(rows, axis=0)
            shares = " ".join(f"{each:.0%}" for each in covered)
            print(f"{kind} {cap}: {shares}; {overflow:.0%}; {width:.2f}", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

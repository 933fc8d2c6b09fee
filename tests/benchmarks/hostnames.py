"""The top hosts of 1,000,000 devices among 10,000 candidates, by rappor and by olh.

    python -m tests.benchmarks.hostnames HOSTS.csv

The file needs the columns hostname and visits; devices are drawn by visits. Half the candidates
are the most visited hosts, and half are hosts that no device holds. A second pass leaves the five
commonest off the list, to show that their devices are not credited to others.
"""

import csv
import sys

import numpy as np

from hushcount.analysis import Tally
from tests.analysis.fleet import STRINGS, Fleet, covers
from tests.support import plan_of

DEVICES, CANDIDATES, SHOWN, AT_ONCE = 1_000_000, 10_000, 10, 50_000


def draw(path, rng):
    """The hosts, most visited first, and how many devices hold each."""
    with open(path, encoding="utf-8-sig", newline="") as file:
        hosts = sorted((-int(row["visits"]), row["hostname"]) for row in csv.DictReader(file))
    visits = -np.array([negated for negated, _ in hosts], float)
    return np.array([name for _, name in hosts], object), rng.multinomial(
        DEVICES, visits / visits.sum()
    )


def collect(mechanism, names, truth, rng):
    plan, held = plan_of(mechanism, STRINGS), np.flatnonzero(truth)
    tally, values = Tally(plan, "m"), np.repeat(np.arange(held.size), truth[held])
    for start in range(0, DEVICES, AT_ONCE):
        tally.add(Fleet(plan, values[start : start + AT_ONCE], rng, names[held].tolist()).reports())
    return tally


def summary(estimate, truth):
    published, top = estimate.published, np.argsort(-truth)[:20]
    return (
        f"{1 - truth.sum() / DEVICES:.1%} of devices unlisted; "
        f"standard error {np.median(estimate.standard_error):,.0f}; "
        f"{published.sum()} published, {(published & (truth == 0)).sum()} of them false; "
        f"{published[top].sum()} of the top 20; coverage {covers(estimate, truth).mean():.1%}"
    )


def main(path):
    rng = np.random.default_rng(0)
    names, truth = draw(path, rng)
    absent = CANDIDATES // 2 + np.flatnonzero(truth[CANDIDATES // 2 :] == 0)
    listed = np.append(np.arange(CANDIDATES // 2), absent)
    for mechanism in ("rappor", "olh"):
        tally, chosen = collect(mechanism, names, truth, rng), listed[:CANDIDATES]
        estimate = tally.estimate(candidates=names[chosen])
        print(f"\n{mechanism}: {summary(estimate, truth[chosen])}")
        print(f"  {'host':40} {'true':>8} {'estimate':>9} {'95% interval':>19}  rank")
        best, worst = estimate.rank_bands()
        for at in np.argsort(-estimate.count)[:SHOWN]:
            interval = f"{estimate.low[at]:,.0f} to {estimate.high[at]:,.0f}"
            figures = f"{truth[chosen[at]]:8,} {estimate.count[at]:9,.0f} {interval:>19}"
            print(f"  {names[chosen[at]]:40} {figures}  {best[at]} to {worst[at]}")
        for warning in estimate.warnings:
            print(" ", warning)
        if mechanism == "rappor":
            minimum = tally.per_bit_minimum(candidates=names[chosen])
            print(f"  per-bit minimum: mean error {(minimum - truth[chosen]).mean():+,.0f}")
        chosen = listed[5 : 5 + CANDIDATES]
        print(
            "  without the top five:",
            summary(tally.estimate(candidates=names[chosen]), truth[chosen]),
        )


if __name__ == "__main__":
    main(sys.argv[1]) if len(sys.argv) == 2 else sys.exit(__doc__)

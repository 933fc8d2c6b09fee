"""How often the interval of a change holds the truth, and its width against the true spread.

The truth is the change in habits: in the chances from which each run draws its crowd. Where every
device is made to swap its value, it is the change in that run's crowd.

python -m tests.benchmarks.changes [RUNS]
"""

import sys
from dataclasses import replace
from itertools import product

import numpy as np

from hushcount import Plan
from hushcount.analysis import Tally, compare
from tests.analysis.fleet import add_rows, noise_only
from tests.analysis.movers import DAY, MONDAY, Movers

GRID = {"kind": "grid", "south": 0, "west": 0, "north": 0.0715, "east": 0.0715}
KINDS = {
    "categories": ({"domain": {"kind": "integers", "size": 6}}, 6),
    "boolean": ({"domain": {"kind": "boolean"}}, 2),
    "group": ({"domain": {"kind": "boolean"}, "group": "g"}, 2),
    "number": ({"domain": {"kind": "number", "low": 0, "high": 40, "step": 1}}, 41),
    "grid": ({"domain": GRID | {"cell_metres": 1000}, "max_values": 4}, 64),
    "levels": ({"domain": GRID | {"cell_metres": [4000, 1000]}, "max_values": 4}, 64),
    "candidates": ({"domain": {"kind": "strings"}, "max_values": 4}, 4),
}
NAMES = ["tide", "wind", "rain", "snow"]
ASKED = 4  # questions in the group


def plan_for(kind, epsilon_value=2.5, **changes):
    metric = {"epsilon_report": 2.0, "epsilon_value": epsilon_value} | KINDS[kind][0] | changes
    others = {f"q{n}": metric for n in range(1, ASKED)} if kind == "group" else {}
    return Plan.from_dict({"metrics": {"m": metric} | others})


def complete(estimate):
    """With no room for overflow or for late reports, whatever today's date is."""
    return replace(noise_only(estimate), arriving={})


def trial(kind, plan, rng, left, moved, days=1, devices=2000):
    """Estimates before and after, and this crowd's change in the mean or in value 1's share."""
    size, names = KINDS[kind][1], NAMES if kind == "candidates" else None
    crowd = devices * (ASKED if kind == "group" else 1)  # The first `devices` are asked.

    def drawn(common):
        return np.where(rng.random(crowd) < common, 1, rng.integers(size, size=crowd))

    first, gone = drawn(0.2), rng.random(crowd) < left
    if moved == 1 and size == 2:  # All change sides, which is the worst for a group.
        second = 1 - first
    else:
        shifted = np.where(first == 1, 0, 1) if kind != "number" else drawn(0.3)
        second = np.where(rng.random(crowd) < moved, shifted, first)
    second = np.where(gone, drawn(0.3), second)
    movers = Movers(plan, first[:devices], rng, names=names)
    before = movers.tally(range(days))
    movers.move(np.where(gone, first, second)[:devices])
    movers.replace(gone[:devices], second[:devices][gone[:devices]])
    after = movers.tally(range(days, 2 * days))
    truth = np.mean(second - first if kind == "number" else 1.0 * (second == 1) - (first == 1))
    estimates = (each.estimate(pool=True, candidates=names) for each in (before, after))
    return *map(complete, estimates), truth


def figure(kind, change):
    if kind == "number":
        return change.mean
    return [
        each[1] for each in (change.share, change.share_error, change.share_low, change.share_high)
    ]


def study(kind, left, moved, runs, days=1, seed=0, **changes):
    """By default and told who stayed: the coverage, and the standard error over the true spread."""
    rng, plan, rows = np.random.default_rng(seed), plan_for(kind, **changes), []
    for _ in range(runs):
        *pair, truth = trial(kind, plan, rng, left, moved, days)
        told = None, (1 - left) * (1 - moved)
        rows.append([[*figure(kind, compare(*pair, stayed=stayed)), truth] for stayed in told])
    value, error, low, high, realised = np.transpose(rows)
    truth = realised if moved == 1 else realised.mean()
    covered = ((low <= truth) & (truth <= high)).mean(axis=1)
    return covered, error.mean(axis=1) / np.sqrt(((value - truth) ** 2).mean(axis=1))


HABITS = {  # the kind of metric, and a day's values for people with these leanings from 0 to 1
    "event": ("categories", lambda rng, leaning: rng.binomial(2, 0.25 + leaning / 4)),
    "state": ("boolean", lambda rng, leaning: 1 * (rng.random(leaning.size) < leaning)),
    "setting": ("boolean", lambda rng, leaning: 1 * (leaning < 0.4)),
    "total": ("number", lambda rng, leaning: rng.exponential(5 + 30 * leaning).clip(0, 40) // 1),
}


def steady(habit, epsilons, runs, active=0.6, left=0.1, people=2000, seed=0):
    """By default and told who stayed: how often a change is published, and the mean width.

    Habits never change. People skip days, and some leave as others arrive.
    """
    (kind, draw), rng, rows = HABITS[habit], np.random.default_rng(seed), []
    plan = plan_for(kind, epsilons[1], epsilon_report=epsilons[0])
    for _ in range(runs):
        leaning, gone = rng.random(people), rng.random(people) < left
        first = draw(rng, leaning).astype(int)
        second = draw(rng, np.where(gone, rng.random(people), leaning)).astype(int)
        movers, seen, pair = Movers(plan, first, rng), rng.random((2, people)) < active, []
        for day, who in enumerate(seen):
            [(_, sent)] = movers.fleet.rows()
            tally = add_rows(Tally(plan, "m"), sent[who], MONDAY + day * DAY, movers.views[who])
            pair.append(complete(tally.estimate()))
            movers.move(second)
            movers.replace(gone, second[gone])
        stayed = np.mean((seen[1] & ~gone & (first == second))[seen[0]])
        for change in compare(*pair), compare(*pair, stayed=stayed):
            _, _, low, high = figure(kind, change)
            false = not low <= 0 <= high if kind == "number" else change.published.any()
            rows.append((false, high - low))
    return np.reshape(rows, (runs, 2, 2)).mean(axis=0).T


def main(runs=400):
    print("habit    epsilons   active   false changes, width by default   and told")
    for habit, epsilons, active in product(HABITS, [(2.0, 2.5), (4.0, 5.0)], [0.6, 1]):
        false, width = steady(habit, epsilons, runs, active)
        figures = "   ".join(f"{f:.1%} {w:.3f}" for f, w in zip(false, width, strict=True))
        print(f"{habit:8} {epsilons} {active:6.0%}   {figures}", flush=True)
    print("kind        days  left moved   covered, width by default   and told")
    for kind in KINDS:
        for days, left, moved in (
            (1, 0, 0),
            (7, 0, 0),
            (7, 0.3, 0),
            (1, 0.2, 0.3),
            (1, 1, 0),
            (7, 0, 1),
        ):
            covered, width = study(kind, left, moved, runs, days)
            figures = "   ".join(f"{c:.1%} {w:.2f}" for c, w in zip(covered, width, strict=True))
            print(f"{kind:11} {days:4} {left:5.0%} {moved:5.0%}   {figures}", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

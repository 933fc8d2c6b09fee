"""Run a simulated fortnight of the app's users, and write one page that answers seven questions."""

import argparse
import time
from pathlib import Path

import numpy as np

from examples.cookbook import PLAN, answers, devices, page
from examples.cookbook.people import People
from hushcount import Plan

FEWEST, USUAL, MOST = 1000, 45_000, 1_000_000


def main() -> None:
    parser = argparse.ArgumentParser("python -m examples.cookbook", description=__doc__)
    parser.add_argument("--devices", type=int, default=USUAL, help="default: %(default)s")
    parser.add_argument(
        "--out", type=Path, default=Path("out/cookbook.html"), help="default: %(default)s"
    )
    arguments = parser.parse_args()
    if not FEWEST <= arguments.devices <= MOST:
        parser.error(f"--devices must be from {FEWEST:,} to {MOST:,}")
    if arguments.out.suffix != ".html":
        parser.error("--out must name a file that ends in .html")
    arguments.out.parent.mkdir(parents=True, exist_ok=True)

    print(f"Running about {arguments.devices:,} devices for a fortnight.", flush=True)
    # The people are the same in every run. Their devices' noise takes no seed.
    people = People.draw(arguments.devices, np.random.default_rng(0))
    plan = Plan.load(PLAN)
    longest = max(metric.period for metric in plan.metrics.values())
    start = (int(time.time()) // longest - 1) * longest
    fortnight = answers.Fortnight(plan, people, start, devices.run(people, start))
    questions = answers.questions(fortnight)
    arguments.out.write_text(page.page(fortnight, questions), encoding="utf-8")
    print(f"Open {arguments.out.resolve().as_uri()}")


if __name__ == "__main__":
    main()

"""Simulate the app's users on two days, and write one page that answers seven questions."""

import argparse
import gc
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from examples.cookbook import PLAN, answers, devices, page
from examples.cookbook.people import People
from hushcount import Plan
from hushcount.analysis.simulation.batches import cores

FEWEST, USUAL, MOST = 500, 30_000, 500_000


def main() -> None:
    parser = argparse.ArgumentParser("python -m examples.cookbook", description=__doc__)
    parser.add_argument("--daily-users", type=int, default=USUAL, help="default: %(default)s")
    parser.add_argument(
        "--out", type=Path, default=Path("out/cookbook.html"), help="default: %(default)s"
    )
    arguments = parser.parse_args()
    if not FEWEST <= arguments.daily_users <= MOST:
        parser.error(f"--daily-users must be from {FEWEST:,} to {MOST:,}")
    if arguments.out.suffix != ".html":
        parser.error("--out must name a file that ends in .html")
    arguments.out.parent.mkdir(parents=True, exist_ok=True)

    print(f"Running about {arguments.daily_users:,} daily users for two days.", flush=True)
    plan, workers = Plan.load(PLAN), min(cores(), 8)
    longest = max(metric.period for metric in plan.metrics.values())
    start = (int(time.time()) // longest - 1) * longest
    # The devices leave no cycles of objects, so a search for them would only take time.
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), gc.disable)
    try:
        pool.map(int, range(workers))  # The workers start while the people are drawn.
        # The people are the same in every run. Their devices' noise takes no seed.
        people = People.draw(arguments.daily_users, np.random.default_rng(0))
        run = answers.Run(plan, people, start, devices.run(people, start, pool))
        arguments.out.write_text(page.page(run, pool), encoding="utf-8")
    finally:
        pool.shutdown(cancel_futures=True)
    print(f"Open {arguments.out.resolve().as_uri()}")


if __name__ == "__main__":
    main()

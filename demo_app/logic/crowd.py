"""Crowd: many made-up devices, each a real client, and what their reports tell a server."""

import statistics
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from demo_app.logic.host import Host, Lane, describe
from demo_app.logic.observer import Watch, observe
from hushcount import Plan, testing

DEVICES = (500, 1_000, 2_000, 5_000, 10_000, 20_000, 50_000, 100_000)
EPSILONS = tuple(quarters / 4 for quarters in range(1, 17))
SHARES = {"Bus": 0.34, "Walk": 0.26, "Car": 0.2, "Train": 0.12, "Cycle": 0.06, "Ferry": 0.02}
SIDE = 10
"""The map is this many cells each way."""
_TOWNS = ((2.8, 6.2, 1.0, 1.0), (7.0, 2.4, 0.8, 0.55), (7.6, 7.6, 0.6, 0.25))  # x, y, spread, peak
_BATCH = 250


@dataclass(frozen=True, eq=False)
class Counts:
    """The truth and its estimate, in domain order, for the devices so far."""

    devices: int
    true: NDArray[np.int64]
    estimate: NDArray[np.float64]
    low: NDArray[np.float64]
    high: NDArray[np.float64]

    @property
    def covered(self) -> int:
        """How many of the 95% intervals hold the truth."""
        return int(((self.low <= self.true) & (self.true <= self.high)).sum())

    @property
    def margin(self) -> float:
        # numpy's median would import numpy.ma, while the window waits.
        return float(statistics.median(self.high - self.low)) / 2


def crowd_plan(view: str, epsilon: float) -> Plan:
    listed = {"kind": "categories", "values": list(SHARES)}
    metric = {
        "mechanism": "olh" if view == "map" else "grr",
        "domain": {"kind": "integers", "size": SIDE * SIDE} if view == "map" else listed,
        "epsilon_report": epsilon,
        "epsilon_value": 2 * epsilon,
        "max_values": 1,
    }
    return Plan.from_dict({"metrics": {"crowd": metric}})


def simulate(
    view: str, epsilon: float, devices: int, go_on: Callable[[], bool]
) -> Iterator[Counts]:
    """Yield the counts as devices report, about twenty times in all."""
    from hushcount.analysis import Tally  # The app starts sooner without it.

    plan, clock = crowd_plan(view, epsilon), testing.Clock()
    values = range(SIDE * SIDE) if view == "map" else list(SHARES)
    weights = _towns() if view == "map" else np.array(list(SHARES.values()))
    drawn = np.random.default_rng().choice(len(values), devices, p=weights / weights.sum())
    tally, step = Tally(plan, "crowd"), max(_BATCH, devices // 20)
    for start in range(0, devices, step):
        reports = []
        for index in drawn[start : start + step].tolist():
            if not go_on():
                return
            reports.append(testing.memory_client(plan, clock=clock).encode("crowd", values[index]))
        tally.add(reports)
        estimate, done = tally.estimate(), start + len(reports)
        true = np.bincount(drawn[:done], minlength=len(values)).astype(np.int64)
        yield Counts(done, true, estimate.count, estimate.low, estimate.high)


def _towns() -> NDArray[np.float64]:
    y, x = np.divmod(np.arange(SIDE * SIDE), SIDE)
    weights = np.full(SIDE * SIDE, 0.005)
    for east, north, spread, peak in _TOWNS:
        weights += peak * np.exp(-((x - east) ** 2 + (y - north) ** 2) / (2 * spread**2))
    return weights


class Crowd:
    def __init__(self, host: Host) -> None:
        self.view = "categories"
        self._epsilons = {"categories": 2.0, "map": 2.0, "observer": 1.0}
        self.devices = 5_000
        self.counts: Counts | None = None
        self.watch: Watch | None = None
        self.running = False
        self.cancelled = False
        self.problem = ""
        self._post = host.post
        self._lane = Lane("crowd", host.post)
        self._stop = threading.Event()
        self._rest_until = 0.0

    @property
    def epsilon(self) -> float:
        return self._epsilons[self.view]

    @property
    def progress(self) -> float:
        return self.counts.devices / self.devices if self.counts else 0.0

    def show(self, view: str) -> None:
        self.view = view
        self.run()

    def set_epsilon(self, epsilon: float) -> None:
        self._epsilons[self.view] = epsilon
        self.run()

    def set_devices(self, devices: int) -> None:
        self.devices = devices
        self.run()

    def give_way(self, seconds: float) -> None:
        """Rest the simulation while the window draws: they share the interpreter's lock."""
        self._rest_until = max(self._rest_until, time.monotonic() + seconds)

    def cancel(self) -> None:
        self._stop.set()
        self.cancelled, self.running = self.running or self.cancelled, False

    def run(self) -> None:
        self._stop.set()
        stop = self._stop = threading.Event()
        self.running, self.cancelled, self.problem = True, False, ""
        self.counts = self.watch = None
        view, epsilon, devices = self.view, self.epsilon, self.devices

        def update(counts: Counts) -> None:
            if not stop.is_set():
                self.counts = counts

        def go_on() -> bool:
            while (rest := self._rest_until - time.monotonic()) > 0:
                time.sleep(rest)
            return not stop.is_set()

        def work() -> Watch | None:
            if not go_on():
                return None
            if view == "observer":
                return observe(crowd_plan(view, epsilon), "crowd", list(SHARES), "Train")
            for counts in simulate(view, epsilon, devices, go_on):
                self._post(partial(update, counts))
                self.give_way(0.03)
            return None

        def end(watch: Watch | None, problem: str = "") -> None:
            if not stop.is_set():
                self.running, self.watch, self.problem = False, watch, problem

        self._lane.submit(work, end, lambda error: end(None, describe(error)))

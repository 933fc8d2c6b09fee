"""`simulate`: draw devices from a data set, run them, and compare estimates with the truth."""

import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TextIO

import numpy as np

from hushcount.analysis.arrays import Floats, Ints
from hushcount.analysis.dataset import Dataset
from hushcount.analysis.estimating.estimate import Estimate
from hushcount.analysis.periods.arrivals import Arrivals
from hushcount.analysis.simulation import batches
from hushcount.analysis.simulation.replay import CapCost, cap_costs, schedule
from hushcount.analysis.tallying.tally import Tally
from hushcount.core.cap import Cap
from hushcount.core.domains import Key
from hushcount.errors import InputError
from hushcount.plans.plan import Plan

MAX_DEVICES = 100_000_000
MAX_REPORTS = 1_000_000_000
CANDIDATES = 10_000
"""How many of the data's most common strings are counted if no candidates are given."""

_BATCH_REPORTS = 4000
_BATCH_BYTES = 1 << 22
_REPORTS_PER_PROCESS = 20_000  # Fewer take less time than starting a process does.
_CAP_ROWS = 50_000  # Other caps are tried on at most this many rows more than the data has.


@dataclass(frozen=True, eq=False)
class Simulation:
    """One metric's estimate from simulated devices, with the true counts."""

    devices: int
    """How many were drawn. In a group, only some of them answer this metric."""
    estimate: Estimate
    """If histories were replayed, it pools their periods."""
    tally: Tally
    _held: batches.TrueCounts = field(repr=False)
    _candidates: Sequence[str] | None = field(repr=False)
    caps: tuple[CapCost, ...] = ()
    """If histories were replayed: what the plan's cap, and some others, send to overflow."""
    shifted: bool = False
    """Whether scattered histories' reports were dated as successive periods from one start."""

    @cached_property
    def truth(self) -> Floats:
        """How many reports were of each value, overflowed or not, in `estimate.count`'s order."""
        truth = np.zeros(self.estimate.count.size)
        for at, key in self._places.items():
            truth[at] = self._counts[key]
        return truth

    @property
    def reserved(self) -> dict[str, int]:
        """How many reports were truly "outside", and how many were sent as "overflow"."""
        domain = self.estimate.metric.domain
        keys = {"outside": domain.outside, "overflow": domain.overflow}
        return {name: 0 if key is None else self._counts[key] for name, key in keys.items()}

    @cached_property
    def missed(self) -> Counter[str]:
        """The reports of each string that is not among the candidates, or was not found."""
        listed, counts = set(self._places.values()), self._counts.items()
        return Counter({key: n for key, n in counts if isinstance(key, str) and key not in listed})

    @property
    def unlisted(self) -> int:
        """How many reports stood for those strings."""
        return self.missed.total()

    @property
    def coverage(self) -> float:
        """The share of the 95% intervals that hold the true count; 1 if there are none."""
        held = (self.estimate.low <= self.truth) & (self.truth <= self.estimate.high)
        return float(held.mean()) if held.size else 1.0

    def by(self, label: str) -> dict[str, "Simulation"]:
        """A `Simulation` for each value of a label that has reports."""
        return {
            value: replace(
                self,
                estimate=tally.estimate(pool=True, candidates=self._candidates),
                tally=tally,
                _held=Counter({k: n for k, n in self._held.items() if (label, value) in k[0]}),
                caps=(),
            )
            for value, tally in self.tally.by(label).items()
        }

    @cached_property
    def _counts(self) -> Counter[Key]:
        counts = Counter[Key]()
        for (_, key), reports in self._held.items():
            counts[key] += reports
        return counts

    @cached_property
    def _places(self) -> dict[int, Key]:
        """The key at each index of `truth` that may have reports."""
        domain, listed = self.estimate.metric.domain, self.estimate.candidates
        if listed is not None:
            return dict(enumerate(map(domain.key, listed)))
        return {key: key for key in map(int, self._counts) if key < domain.size}


def simulate(
    plan: Plan,
    metric: str,
    data: Dataset,
    devices: int,
    *,
    candidates: Sequence[str] | None = None,
    seed: int | None = None,
    processes: int | None = 1,
    reports: TextIO | None = None,
    progress: Callable[[int], object] | None = None,
) -> Simulation:
    """Draw devices by weight, with replacement, and estimate what they report.

    `seed` fixes who is drawn; the client's noise takes no seed. `processes=None` chooses by the
    amount of work. More than one needs the `__main__` guard of `multiprocessing`. `reports`
    receives JSON Lines, and `progress` the number of devices in each finished batch.
    """
    return simulate_group(
        plan,
        {metric: data},
        devices,
        candidates=None if candidates is None else {metric: candidates},
        seed=seed,
        processes=processes,
        reports=reports,
        progress=progress,
    )[metric]


def simulate_group(
    plan: Plan,
    data: Mapping[str, Dataset],
    devices: int,
    *,
    candidates: Mapping[str, Sequence[str]] | None = None,
    seed: int | None = None,
    processes: int | None = 1,
    reports: TextIO | None = None,
    progress: Callable[[int], object] | None = None,
) -> dict[str, Simulation]:
    """Simulate the metrics of one group. `data` has the same people's values for each metric."""
    if not isinstance(devices, int) or not 0 < devices <= MAX_DEVICES:
        raise InputError(f"devices must be a whole number from 1 to {MAX_DEVICES:,}")
    chances, now = _chances(plan, data), time.time()
    studies = {
        name: _MetricRun(plan, name, each, chances, now, (candidates or {}).get(name))
        for name, each in data.items()
    }
    each = max(float(chances @ np.diff(s.schedule.starts)) for s in studies.values())
    if each * devices > MAX_REPORTS:
        raise InputError(f"that is over {MAX_REPORTS:,} reports; use fewer devices")
    widest = max(study.metric.mechanism.response_bytes for study in studies.values())
    size = max(1, int(min(_BATCH_REPORTS, _BATCH_BYTES // widest) / each))
    drawing = np.random.default_rng(seed)
    [picking], running = drawing.spawn(1), deque[Ints]()

    def draw() -> Iterator[batches.Batch]:
        for histories in _draw(chances, devices, size, drawing):
            running.append(histories)
            yield {name: s.schedule.timelines(histories, picking) for name, s in studies.items()}

    job = batches.Job(
        Plan({name: study.metric for name, study in studies.items()}),
        {name: study.schedule.origin for name, study in studies.items()},
        reports is not None,
    )
    workers = processes or min(batches.cores(), int(each * devices) // _REPORTS_PER_PROCESS)
    for done in batches.run_all(job, draw(), workers):
        histories = running.popleft()
        for name, sent in done.items():
            studies[name].add(sent, histories)
            if reports is not None and sent.lines:
                reports.write("\n".join(sent.lines) + "\n")
        if progress is not None:
            progress(histories.size)
    return {name: study.result(devices, picking) for name, study in studies.items()}


class _MetricRun:
    """One metric of a simulation that is under way."""

    def __init__(
        self,
        plan: Plan,
        name: str,
        data: Dataset,
        chances: Floats,
        now: float,
        candidates: Sequence[str] | None,
    ) -> None:
        self.metric, self.data, self.tally = plan.metric(name), data, Tally(plan, name)
        self.schedule = schedule(self.metric, data, now)
        self.held, self.cases = batches.TrueCounts(), Counter[tuple[int, Cap]]()
        self.rows_left = len(data.values) + _CAP_ROWS
        if candidates is None and self.metric.domain.needs_candidates:
            weights: dict[str, float] = {}
            often = self.schedule.chances(chances).tolist()
            for value, chance in zip(self.schedule.values, often, strict=True):
                if isinstance(value, str):
                    weights[value] = weights.get(value, 0.0) + chance
            candidates = sorted(weights, key=weights.__getitem__, reverse=True)[:CANDIDATES]
        self.candidates = candidates
        self.tally.estimate(candidates=candidates)  # Refuses unusable ones before the long part.

    def add(self, sent: batches.BatchResult, histories: Ints) -> None:
        self.tally.add(sent.reports())
        self.held.update(sent.held)
        starts = self.data.starts
        if self.metric.max_values is None or starts is None or self.data.times is None:
            return
        for at, cap in sent.caps.items():
            if self.rows_left < 0:
                return  # The devices so far are a fair sample.
            history = int(histories[at])
            if (history, cap) not in self.cases:
                self.rows_left -= starts[history + 1] - starts[history]
            self.cases[history, cap] += 1

    def result(self, devices: int, random: np.random.Generator) -> Simulation:
        self.tally._arrivals = Arrivals({})  # No simulated report is late.
        estimate = self.tally.estimate(pool=True, candidates=self.candidates)
        caps = cap_costs(self.metric, self.data, self.schedule, self.cases, random)
        shifted = self.schedule.origin is not None
        return Simulation(devices, estimate, self.tally, self.held, self.candidates, caps, shifted)


def _chances(plan: Plan, data: Mapping[str, Dataset]) -> Floats:
    """Each history's chance of being drawn."""
    groups = {plan.metric(name).group or name for name in data}
    if len(groups) != 1:
        raise InputError("give the data of one metric, or of several that are in one group")
    (first, some), *others = data.items()
    for name, other in others:
        if not np.array_equal(some.weights, other.weights):
            raise InputError(
                f"{first} and {name} have different rows or weights; simulate each by itself"
            )
    chances: Floats = some.weights / some.weights.max()
    chances /= chances.sum()
    return chances


def _draw(chances: Floats, devices: int, size: int, random: np.random.Generator) -> Iterator[Ints]:
    ends = np.cumsum(chances)
    ends /= ends[-1]
    for done in range(0, devices, size):
        yield np.searchsorted(ends, random.random(min(size, devices - done)), side="right")

"""Running batches of simulated devices, in this process or in several."""

import os
import signal
from collections import Counter, deque
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from hushcount.analysis.simulation.device import SimulatedClient
from hushcount.analysis.simulation.replay import Timeline, capped
from hushcount.core.cap import Cap
from hushcount.core.domains import Key
from hushcount.core.report import ID_BYTES, Labels, Report
from hushcount.errors import InputError
from hushcount.plans.plan import Plan

Batch = Mapping[str, list[Timeline]]
"""By metric, what each device would report if it were asked."""
TrueCounts = Counter[tuple[Labels, Key]]
"""How many reports had each set of labels and true key. One that overflowed is counted twice:
under the key that the device held, and under the overflow key."""


class Job(NamedTuple):
    """What all batches share."""

    plan: Plan
    """It has one metric, or several of one group."""
    origins: Mapping[str, int | None]
    """Each metric's `Schedule.origin`."""
    written: bool
    """Whether the reports are wanted as text too."""


class BatchResult(NamedTuple):
    """What a batch's devices sent of one metric."""

    fields: list[tuple[Any, ...]]
    """Each report's fields. Plain tuples cross processes several times as fast."""
    lines: list[str]
    held: TrueCounts
    caps: dict[int, Cap]
    """The cap of each device that answered, by its index in the batch."""

    def reports(self) -> Iterator[Report]:
        return (tuple.__new__(Report, each) for each in self.fields)


def run(job: Job, batch: Batch) -> dict[str, BatchResult]:
    """Give each device a new client, and have it report all that it is asked."""
    plan, sent = job.plan, {name: BatchResult([], [], Counter(), {}) for name in batch}
    first = next(iter(plan.metrics.values()))
    for number in range(len(batch[first.name])):
        client = SimulatedClient(plan, 0)
        name = client.question(first.group) if first.group else first.name
        if name not in batch:
            continue
        metric, origin = plan.metrics[name], job.origins[name]
        values, times, given = batch[name][number]
        fields, lines, held, caps = sent[name]
        caps[number] = cap = client.cap(name)
        keys = list(map(metric.domain.key, values))
        reported = capped(metric, cap, keys, times)
        for at, now in enumerate(times):
            client.now = now
            report = client.encode(name, values[at], labels=given[at] if given else None)
            if origin is not None:
                report = report._replace(period=origin + at * metric.period)
            fields.append(tuple(report))
            for key in {keys[at], reported[at]}:
                held[report.labels, key] += 1
            if job.written:
                # With an id, as queued reports have, a collector accepts it in a rehearsal.
                lines.append(report._replace(id=os.urandom(ID_BYTES).hex()).to_json())
    return sent


def cores() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_all(job: Job, batches: Iterator[Batch], workers: int) -> Iterator[dict[str, BatchResult]]:
    """`run` each batch, and yield the results in order."""
    if workers <= 1:
        yield from (run(job, batch) for batch in batches)
        return
    import multiprocessing
    from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor

    context, workers = multiprocessing.get_context("spawn"), min(workers, 61)  # Windows' limit
    waiting: deque[Future[dict[str, BatchResult]]] = deque()
    ignore_ctrl_c = signal.SIGINT, signal.SIG_IGN  # The parent handles it.
    with ProcessPoolExecutor(workers, context, signal.signal, ignore_ctrl_c) as pool:
        try:
            for batch in batches:
                waiting.append(pool.submit(run, job, batch))
                if len(waiting) > 2 * workers:  # Memory stays flat however many devices there are.
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()
        except BrokenExecutor:
            raise InputError("a worker process died; try again with one process") from None

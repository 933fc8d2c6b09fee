"""Reports that wait to be sent: one a metric a period, bounded, with every loss counted."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from hushcount.metric import Metric
from hushcount.report import ID_BYTES, Report

MAX_REPORTS = 10_000
MAX_BYTES = 8 << 20
MAX_AGE = 60 * 86400
MAX_SPANS = 256
DUE_BYTES = 8

Spans = tuple[tuple[int, int], ...]


class Dropped(NamedTuple):
    """How many reports were lost, by cause."""

    full: int = 0
    expired: int = 0
    rejected: int = 0
    withdrawn: int = 0


@dataclass(frozen=True)
class OutboxStatus:
    queued: int
    ready: int
    """Those of the queued whose period has ended."""
    dropped: Dropped


def _due(seconds: int) -> bytes:
    """Compares with a queue's items as the times do."""
    return max(seconds, 0).to_bytes(DUE_BYTES)


@dataclass(frozen=True, repr=False)
class Outbox:
    queue: tuple[bytes, ...] = ()
    """Oldest first. Each item is the end of a report's period, then the binary report."""
    recorded: Mapping[str, Spans] = field(default_factory=dict)
    """For each metric name, the half-open spans of time that already have a report."""
    dropped: Dropped = Dropped()  # noqa: RUF009
    failures: int = 0
    """Uploads that have failed in a row."""
    retry_at: int = 0

    def has(self, metric: Metric, now: int) -> bool:
        """Whether this period has its report. Spans, not a latest time, survive a wrong clock."""
        start = now - now % metric.period
        spans = self.recorded.get(metric.name, ())
        return any(low < start + metric.period and start < high for low, high in spans)

    def add(self, metric: Metric, report: Report) -> Self:
        end = report.period + metric.period
        queue = self.queue
        if queue:
            # Deleting for age takes two records that agree on the time, so that one wild reading
            # of the clock loses nothing.
            horizon = _due(min(report.period, int.from_bytes(queue[-1][:DUE_BYTES])) - MAX_AGE)
            if min(queue) < horizon:
                queue = tuple(item for item in queue if item >= horizon)
        expired = len(self.queue) - len(queue)
        queue += (_due(end) + report.to_bytes(),)
        full = max(0, len(queue) - MAX_REPORTS)
        size = sum(map(len, queue[full:]))
        while size > MAX_BYTES:
            size -= len(queue[full])
            full += 1
        spans = _cover(self.recorded.get(metric.name, ()), report.period, end)
        return replace(
            self,
            queue=queue[full:],
            recorded={**self.recorded, metric.name: spans},
            dropped=self._count(full=full, expired=expired),
        )

    def _count(self, **losses: int) -> Dropped:
        counts = self.dropped._asdict()
        return Dropped(*(min(n + losses.get(cause, 0), 2**31 - 1) for cause, n in counts.items()))

    def _young(self, now: int) -> list[bytes]:
        horizon = _due(now - MAX_AGE)
        return [item for item in self.queue if item >= horizon]

    def ready(self, now: int, at_once: bool) -> list[bytes]:
        """The binary reports that may be sent now."""
        later = _due(now + 1)
        return [item[DUE_BYTES:] for item in self._young(now) if at_once or item < later]

    def status(self, now: int) -> OutboxStatus:
        queued = len(self._young(now))
        dropped = self._count(expired=len(self.queue) - queued)
        return OutboxStatus(queued, len(self.ready(now, False)), dropped)

    def remove(self, ids: Collection[str], *, rejected: bool = False) -> Self:
        queue = tuple(item for item in self.queue if item[-ID_BYTES:].hex() not in ids)
        lost = len(self.queue) - len(queue) if rejected else 0
        return replace(self, queue=queue, dropped=self._count(rejected=lost))

    def withdraw(self) -> Self:
        return replace(self, queue=(), dropped=self._count(withdrawn=len(self.queue)))


def _cover(spans: Spans, start: int, end: int) -> Spans:
    merged: list[tuple[int, int]] = []
    for low, high in sorted((*spans, (start, end))):
        if merged and low <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(high, merged[-1][1])
        else:
            merged.append((low, high))
    if len(merged) > MAX_SPANS:
        # Closing the narrowest gap can never duplicate a period, and mutes the fewest.
        i = min(range(MAX_SPANS), key=lambda i: merged[i + 1][0] - merged[i][1])
        merged[i : i + 2] = [(merged[i][0], merged[i + 1][1])]
    return tuple(merged)

"""Counts of stored and refused uploads, for the live page. It never sees an address."""

import threading
import time
from collections import Counter
from collections.abc import Callable
from typing import Literal, NamedTuple

from hushcount.backend import Batch

MAX_REFUSALS = 50
"""How many different causes are kept. The one that was seen longest ago makes room."""

Kind = Literal["rejected", "deferred", "token", "rate", "body", "busy"]
"""The first two count reports. The others count whole uploads."""

_KINDS: dict[int, Kind] = {401: "token", 429: "rate", 503: "busy"}


class Refusal(NamedTuple):
    kind: Kind
    cause: str
    """Plain text, which may hold a metric's name as a sender gave it."""
    times: int
    seconds_ago: float


class Activity:
    """Threads may share it."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._lock = clock, threading.Lock()
        self._totals = Counter(dict.fromkeys(("stored", "repeated", "rejected", "deferred"), 0))
        self._refusals: dict[tuple[Kind, str], tuple[int, float]] = {}
        self._last_new: float | None = None

    def totals(self) -> dict[str, int]:
        """How many reports were stored, repeated, rejected and deferred."""
        with self._lock:
            return dict(self._totals)

    def quiet_seconds(self) -> float | None:
        """The time since the last new report, if there was one."""
        return None if self._last_new is None else self._clock() - self._last_new

    def refusals(self) -> list[Refusal]:
        """One entry for each cause, the latest first."""
        with self._lock:
            now, recent = self._clock(), reversed(self._refusals.items())
            return [Refusal(*why, times, now - when) for why, (times, when) in recent]

    def note_commit(self, batches: list[Batch], new: int) -> None:
        with self._lock:
            self._totals["stored"] += new
            self._totals["repeated"] += sum(len(batch.reports) for batch in batches) - new
            if new:
                self._last_new = self._clock()
            for batch in batches:
                for (outcome, cause), times in batch.refusals.items():
                    self._totals[outcome] += times
                    self._note(outcome, cause, times)

    def note_refused_upload(self, status: int, cause: str) -> None:
        with self._lock:
            self._note(_KINDS.get(status, "body"), cause, 1)

    def _note(self, kind: Kind, cause: str, times: int) -> None:
        before, _ = self._refusals.pop((kind, cause), (0, 0))
        self._refusals[kind, cause] = before + times, self._clock()
        if len(self._refusals) > MAX_REFUSALS:
            del self._refusals[next(iter(self._refusals))]

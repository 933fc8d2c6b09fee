"""Field test: one report a period, on a timer, of the cell that the device is in."""

from functools import partial

from demo_app.logic.host import Host, Lane, describe, ignore
from demo_app.logic.positions import Access, Source
from demo_app.logic.store import Store
from hushcount import OUTSIDE, Client, Metric


class Field:
    def __init__(self, host: Host, store: Store, source: Source, metric: Metric) -> None:
        self.source = source
        self.metric = metric
        self.running = False
        self.access: Access | None = None
        self.problem = ""
        self.trail: frozenset[int] = frozenset()
        """The cells recorded since Start, for the screen alone."""
        self._host = host
        self._store = store
        self._lane = Lane("positions", host.post)
        self._paused = False
        self._ready_at: float | None = None  # None until the source is listening
        self._period: int | None = None  # the last one that was handed to the client
        self._listening = 0
        self._client: Client | None = None  # Start holds only for the store that it was pressed on.

    @property
    def cell(self) -> int | None:
        """The true cell, for the screen alone; None off the grid or without a fix."""
        fix = self.source.fix()
        index = self.metric.domain.index(fix.position if fix else OUTSIDE)
        return None if index == self.metric.domain.outside else index

    @property
    def seconds_left(self) -> float | None:
        """Until the next report."""
        if not self.running or self._ready_at is None:
            return None
        now, period = self._host.clock(), self.metric.period
        due = now - now % period + period if self._period == now // period else now
        return max(due, self._ready_at) - now

    def start(self) -> None:
        if self._store.consent and not self.running:
            self.running, self.access, self.problem, self._period = True, None, "", None
            self._client = self._store.client
            self.source.ask(partial(self._host.post, self._answered))

    def stop(self) -> None:
        self.running, self.trail = False, frozenset()
        self._deafen()

    def pause(self) -> None:
        """The app has no permission to use positions in the background, and reports none."""
        self._paused = True
        self._deafen()

    def resume(self) -> None:
        # Android's permission dialog pauses and resumes the app too, so resuming never asks.
        self._paused = False
        if self.access is not None:
            self._answered()

    def tick(self) -> None:
        if self.running and not (self._store.consent and self._store.client is self._client):
            self.stop()
        now = self._host.clock()
        if self._ready_at is not None:  # A clock that is set back must not lengthen the wait.
            self._ready_at = min(self._ready_at, now + self.source.warm_up)
        left = self.seconds_left
        if left is None or left > 0:
            return
        self._period, name, fix = (
            int(now // self.metric.period),
            self.metric.name,
            self.source.fix(),
        )

        def record(client: Client) -> bool:
            # Without a fix there is still a report, since silence would tell.
            return client.record(name, fix.position if fix else OUTSIDE)

        if (cell := self.cell) is not None:
            self.trail |= {cell}
        self._store.use(record, failed=self._fail)

    def _answered(self) -> None:
        self.access = self.access or Access.FINE  # Until `listen` says what was granted.
        if not self.running or self._paused:
            return
        self._listening += 1
        self._lane.submit(self.source.listen, partial(self._heard, self._listening), self._fail)

    def _heard(self, listening: int, access: Access) -> None:
        if listening != self._listening:
            return
        self.access = access
        if access is Access.REFUSED:
            self.stop()
        else:
            self._ready_at = self._host.clock() + self.source.warm_up
            self.tick()

    def _deafen(self) -> None:
        self._listening += 1
        self._ready_at = None
        self._lane.submit(self.source.stop, ignore, self._note)

    def _fail(self, error: Exception) -> None:
        self.stop()
        self._note(error)

    def _note(self, error: Exception) -> None:
        self.problem = describe(error)

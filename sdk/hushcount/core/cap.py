"""The memos of one version of a metric, and the cap on how many there may be."""

from dataclasses import dataclass
from typing import NamedTuple, Self

from hushcount.core import coins
from hushcount.core.frozen import replace
from hushcount.core.metric import MAX_VALUES, Metric
from hushcount.core.report import END_OF_TIME

MAX_WINDOWS = 64


class Cap(NamedTuple):
    """How many new values one device may encode in each of its windows."""

    slots: int
    renew: int | None
    offset: int

    @classmethod
    def of(cls, secret: bytes, metric: Metric) -> Self:
        offset = 0
        if metric.renew and metric.staggered:
            # If all devices renewed together, overflow would rise and fall like a trend.
            offset = coins.lot(secret, "renewal", metric.fingerprint) % metric.renew
        return cls(metric.slots, metric.renew, offset)

    def window(self, time: int) -> int:
        """The number of the window that holds a time. Without `renew` there is only one."""
        return (time + self.offset) // self.renew if self.renew else 0

    def renews_at(self, now: int) -> int | None:
        start = (self.window(now) + 1) * self.renew - self.offset if self.renew else END_OF_TIME
        return start if start < END_OF_TIME else None


class Window(NamedTuple):
    """The slots used in one window, and the clock when that was last written."""

    time: int
    used: int


@dataclass(frozen=True, repr=False)
class Entry:
    """The ledger's entry for one version of a metric."""

    name: str
    version: int
    fingerprint: bytes
    epsilon_value: float
    response_bytes: int
    since: int
    room: int = 0
    """This and `since` only size the store's padding."""
    values: int = 0
    """How many memos took a slot: all but overflow's."""
    windows: tuple[Window, ...] = ()
    """In the order in which they were written."""
    memos: bytes = b""
    """Each is a tag, then a permanent response."""

    @classmethod
    def new(cls, metric: Metric, now: int) -> Self:
        size = metric.mechanism.response_bytes
        return cls(metric.name, metric.version, metric.fingerprint, metric.epsilon_value, size, now)

    @property
    def memo_bytes(self) -> int:
        return coins.TAG_BYTES + self.response_bytes

    @property
    def overflowed(self) -> bool:
        return len(self.memos) > self.values * self.memo_bytes

    def recall(self, tag: bytes) -> bytes | None:
        at = self.memos.find(tag)
        while at > 0 and at % self.memo_bytes:  # That match is not at the start of a memo.
            at = self.memos.find(tag, at + 1)
        return None if at < 0 else self.memos[at + coins.TAG_BYTES : at + self.memo_bytes]

    def remember(self, tag: bytes, permanent: bytes) -> Self:
        return replace(self, memos=self.memos + tag + permanent)

    def used(self, cap: Cap, now: int) -> int:
        """The slots that count against the cap now."""
        if cap.renew is None:
            return self.values
        present = cap.window(now)
        used = sum(each.used for each in self.windows if cap.window(each.time) == present)
        if self.windows and cap.window(self.windows[-1].time) > present:
            return max(used, self.windows[-1].used)  # Setting the clock back frees no slot.
        return used

    def slots_left(self, cap: Cap, now: int) -> int:
        return max(0, min(cap.slots - self.used(cap, now), MAX_VALUES - self.values))

    def take_slot(self, cap: Cap, now: int) -> tuple[Self, bool]:
        """Use a slot for a new value, if one is free."""
        if self.slots_left(cap, now):
            return self._charge(cap, now, 1), True
        # A refusal in another window than the last is written down too. After a clock that ran far
        # ahead is put right, that is what lets the next window renew.
        if self.windows and cap.window(self.windows[-1].time) != cap.window(now):
            return self._charge(cap, now, 0), False
        return self, False

    def _charge(self, cap: Cap, now: int, slots: int) -> Self:
        counts = []
        for time, used in self.windows:
            if cap.window(time) < cap.window(now):
                counts.append((time, used))
            elif cap.window(time) > cap.window(now):
                counts.append((time, used + slots))  # That window may be the true present.
        counts.append((now, self.used(cap, now) + slots))
        windows = tuple(Window(time, min(used, MAX_VALUES)) for time, used in counts[-MAX_WINDOWS:])
        return replace(self, values=self.values + slots, windows=windows)

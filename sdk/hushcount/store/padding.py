"""Reserves room for memos, so that the file's size does not reveal how many values it holds.

The room is the slots of every window that the device may have used, whether it did or not.
"""

from hushcount.core.cap import Cap, Entry
from hushcount.core.frozen import replace
from hushcount.core.metric import MAX_VALUES
from hushcount.plans.plan import Plan
from hushcount.store.state import State

MAX_CLOCK_JUMP_SECONDS = 90 * 86400
"""If the clock jumps further than this between two writes, one of the readings may be wrong."""


def reserve(state: State, plan: Plan, now: int) -> State:
    """Keep room for every metric at once, so that the size does not tell which is in use."""
    ledger = dict(state.ledger)
    for metric in plan.metrics.values():
        entry, cap = state.entry(metric, now), Cap.of(state.secret, metric)
        since, windows = _windows(entry, cap, now)
        room = max(entry.room, windows * cap.slots)
        if room < entry.values:  # only after the cap or the window was edited
            since, room = min(entry.since, now), entry.values + cap.slots
        room = min(room, MAX_VALUES)
        if (since, room) != (entry.since, entry.room):
            entry = replace(entry, since=since, room=room)
        ledger[metric.name, metric.version] = entry
    return replace(state, ledger=ledger)


def _windows(entry: Entry, cap: Cap, now: int) -> tuple[int, int]:
    """The time from which windows are counted, and how many there have been."""
    if not cap.renew:
        return min(entry.since, now), 1
    kept = max(1, -(-entry.room // cap.slots))
    windows = cap.window(now) - cap.window(entry.since) + 1
    if windows < kept:  # The clock went back, and counting goes on from there.
        windows = kept
    elif windows - kept > max(2, MAX_CLOCK_JUMP_SECONDS // cap.renew):
        # The clock jumped, so only the window that it landed in can have been used.
        windows = kept + 1
    else:
        return min(entry.since, now), windows
    return max(0, now - (windows - 1) * cap.renew), windows

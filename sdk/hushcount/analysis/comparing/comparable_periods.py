"""Checking that two spans of time have the same mix of weekdays and hours."""

import math
from collections import Counter
from collections.abc import Sequence

_HOUR, _DAY, _WEEK = 3600, 86400, 604800
_TOLERANCE = 0.02  # The share of periods that may differ, such as one hour missing from a week.


def unlike(before: Sequence[int], after: Sequence[int], duration: int) -> str:
    """What their mix differs in: "weekdays", "hours", "weekdays and hours", or nothing."""

    def weekdays(starts: Sequence[int]) -> Counter[int]:
        return Counter((at + on) // _DAY % 7 for at in starts for on in range(0, duration, _DAY))

    def hours(starts: Sequence[int]) -> Counter[int]:
        within = range(0, min(duration, _DAY), _HOUR)
        return Counter((at + on) // _HOUR % 24 for at in starts for on in within)

    mixes = {"weekdays": weekdays, "hours": hours}
    return " and ".join(name for name, mix in mixes.items() if _differ(mix(before), mix(after)))


def _differ(one: Counter[int], other: Counter[int]) -> bool:
    gaps = (abs(one[slot] / one.total() - other[slot] / other.total()) for slot in one | other)
    return sum(gaps) / 2 > _TOLERANCE


def matching(before: Sequence[int], after: Sequence[int], duration: int) -> Sequence[int]:
    """The largest part of `after` with the same weekdays as `before`, or else the same hours.

    If `after` has too few periods for either, all of it is returned.
    """
    if not unlike(before, after, duration):
        return after
    for cycle in (_WEEK, _DAY):
        wanted = Counter(start % cycle for start in before)
        found: dict[int, list[int]] = {slot: [] for slot in wanted}
        for start in after:
            found.get(start % cycle, []).append(start)
        common = math.gcd(*wanted.values())
        rounds = min(len(found[slot]) * common // n for slot, n in wanted.items())
        if rounds and duration < cycle:
            kept = (found[slot][: rounds * n // common] for slot, n in wanted.items())
            return sorted(start for some in kept for start in some)
    return after

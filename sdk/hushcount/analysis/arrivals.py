"""Which periods are still arriving, and how much of each may be missing. Every output asks here.

Reports do not say when they arrived. So lateness is judged from the whole fleet's reports in each
period, and ages are counted from its newest period, which holds for an old export too.
tests/benchmarks/lateness.py measures the rule.
"""

import math
import time
from collections.abc import Collection, Iterable, Mapping

from hushcount.analysis.evidence import CYCLES
from hushcount.analysis.periods import latest_period, moment

ARRIVING = "still arriving. The first reports may be unlike the rest, which can look like a shift."
STRAY = 0.01  # A period with less than this of the others' crowd holds only wrong clocks.

_COMPLETE = 1 / 30  # A period lacks at most this share of its reports once it counts as complete.
_RECENT_PERIODS = 4
_MARGIN = 4  # times a gap in the crowd may be missing, since growth hides part of a shortfall
_RETURN_SECONDS = 3 * 86400


class Arrivals:
    """A metric's reports, before any cut by time, label or version."""

    def __init__(self, reports: Mapping[tuple[int, int], int], now: float | None = None) -> None:
        self.reports = reports
        """By each period's start and duration."""
        self._now = time.time() if now is None else now
        self._judged: dict[tuple[int, bool], dict[int, float]] = {}

    def of(self, starts: Iterable[int], duration: int | None, *sends: str) -> dict[int, float]:
        """Those that are still arriving, each with the share of its reports that may be missing."""
        key = duration or 0, "after_period" in sends
        if key not in self._judged:
            crowds = {at: n for (at, length), n in self.reports.items() if length == duration}
            self._judged[key] = _missing(crowds, *key, self._now) if crowds else {}
        return {at: self._judged[key][at] for at in starts if at in self._judged[key]}


def warning(arriving: Collection[int], periods: Collection[int]) -> str:
    """For an estimate of `periods`."""
    if len(periods) == 1:
        return f"This period is {ARRIVING}"
    return f"The periods from {moment(min(arriving))} UTC on are {ARRIVING}"


def _missing(
    crowds: Mapping[int, int], duration: int, after_period: bool, now: float
) -> dict[int, float]:
    newest = _newest(crowds, duration, now)
    due = newest <= now < newest + duration * (2 if after_period else 1)
    gap = _unevenness(crowds, newest) if after_period else _shortfall(crowds, newest, duration, due)
    of_newest = float(due) if gap is None else min(max(_MARGIN * gap, 0.0), 1.0)
    missing = {}
    for start in sorted(crowds):
        if start > newest:
            missing[start] = 1.0
        elif start == newest or after_period:
            # If people return at rates with a gamma distribution, those still out fall like this.
            share = of_newest / (1 + (newest - start) / _RETURN_SECONDS) ** 2
            if share > _COMPLETE or (due and start == newest):
                missing[start] = share
    return missing


def _newest(crowds: Mapping[int, int], duration: int, now: float) -> int:
    """The last period that has begun to arrive. Any later one holds only wrong clocks."""
    newest = latest_period(crowds, now)
    while duration > 0 and newest + duration <= now:
        recent = max(crowds.get(newest - back * duration, 0) for back in range(_RECENT_PERIODS))
        if crowds.get(newest + duration, 0) < STRAY * recent:
            break
        newest += duration
    return newest


def _unevenness(crowds: Mapping[int, int], newest: int) -> float | None:
    """Under "after_period", a device that stops for a while holds its last report back.

    Only a level crowd shows that none does. Growth or a busy hour can hide any shortfall.
    """
    last = [crowds[at] for at in sorted(crowds) if at <= newest][-_RECENT_PERIODS:]
    return 1 - (min(last) + math.sqrt(max(last))) / max(last) if len(last) > 1 else None


def _shortfall(crowds: Mapping[int, int], newest: int, duration: int, due: bool) -> float | None:
    """Under "on_pause", a period is complete when it ends, but an export may have cut it short.

    Its crowd is set against that of a week, a day or a period before, and the growth since.
    """
    for cycle in (*CYCLES, duration):
        if expected := float(crowds.get(newest - cycle, 0)):
            if newest - duration in crowds and newest - duration - cycle in crowds:
                expected *= crowds[newest - duration] / crowds[newest - duration - cycle]
            gap = 1 - crowds[newest] / expected
            noise = 4 / math.sqrt(expected)  # two standard errors of a ratio of four counts
            return abs(gap) if due else gap * (gap > noise)
    return None

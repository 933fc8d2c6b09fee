"""Parsing an analyst's dates, and grouping periods into days, weeks or months, all in UTC."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, date, datetime, timedelta
from numbers import Real

import numpy as np

from hushcount.core.report import END_OF_TIME
from hushcount.errors import InputError

Time = date | str | float | np.datetime64
STEPS = ("hour", "day", "week", "month", "year")

_LONGEST = {"hour": 3600, "day": 86400, "week": 7 * 86400, "month": 31 * 86400, "year": 366 * 86400}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_WANTED = 'a date, a datetime, ISO text such as "2027-01-31" or "2027-01-31T14:00", or Unix seconds'


def seconds(time: Time, name: str) -> float:
    """A date is its midnight, and a time without a zone is in UTC."""
    try:
        if isinstance(time, np.datetime64):
            time = str(time)
        if isinstance(time, str):
            time = _parse(time.strip())
        if isinstance(time, date) and not isinstance(time, datetime):
            time = datetime(time.year, time.month, time.day)
        if isinstance(time, datetime):
            return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()
    except ValueError:
        time = math.nan
    if isinstance(time, bool) or not isinstance(time, Real) or math.isnan(time):
        raise InputError(f"{name} must be {_WANTED}")
    # Earlier ones are a year or a date written as a number; later ones are milliseconds.
    if time and not 1e8 <= time <= END_OF_TIME:
        raise InputError(f"{name} is not from 1974 to 9999; give {_WANTED}")
    return float(time)


def _parse(text: str) -> datetime | float:
    if text.isdecimal() and len(text) > len("20270131"):
        return float(text)
    month = len(text) == len("2027-01") and text[4] == "-"
    return datetime.fromisoformat(text.upper().removesuffix(" UTC") + "-01" * month)


def bounds(start: Time | None, end: Time | None) -> tuple[float, float]:
    """From `start` up to, but not including, `end`. None leaves that side open."""
    first = -math.inf if start is None else seconds(start, "the start")
    last = math.inf if end is None else seconds(end, "the end")
    if last <= first:
        raise InputError("the end must be after the start; it is the first time that is left out")
    return first, last


def step_start(step: str) -> Callable[[int], int]:
    """A function from a time to the start of its step. A week starts on Monday."""
    if not isinstance(step, str) or step not in STEPS:
        raise InputError(f"reports are summed per {', '.join(STEPS[:-1])} or {STEPS[-1]}")

    def start(time: int) -> int:
        if step in ("hour", "day"):
            return time - time % (3600 if step == "hour" else 86400)
        day = to_datetime(time - time % 86400)
        if step == "week":
            return max(int((day - timedelta(day.weekday())).timestamp()), 0)
        return int(day.replace(day=1, month=day.month if step == "month" else 1).timestamp())

    return start


def end_of(step: str, start: int) -> int:
    """The start of the next step."""
    later = start + _LONGEST[step]
    return step_start(step)(later) if later < END_OF_TIME else END_OF_TIME


def suitable_step(step: str, duration: int) -> str:
    """The step, or "period" if periods of that duration do not fit inside it.

    A period of "1w" starts on a Thursday, and so is not the calendar's week.
    """
    most = {"hour": 3600, "day": 86400, "week": 6 * 86400, "month": 27 * 86400}
    return "period" if isinstance(step, str) and duration > most.get(step, math.inf) else step


def grouped(periods: Iterable[int], step: str) -> dict[int, tuple[int, ...]]:
    """The periods, grouped by the start of their step. The step may be "period"."""
    start = int if step == "period" else step_start(step)
    steps: dict[int, list[int]] = {}
    for period in periods:
        steps.setdefault(start(period), []).append(period)
    return {at: tuple(each) for at, each in steps.items()}


def incomplete_steps(
    steps: Mapping[int, Sequence[int]], step: str, duration: int
) -> dict[int, str]:
    """Words such as "2 of 7 days" for each of the steps that lacks some of its periods."""
    if step == "period" or not duration:
        return {}
    noun = {3600: "hours", 86400: "days"}.get(duration, "periods")
    whole = {at: (end_of(step, at) - 1) // duration - (at - 1) // duration for at in steps}
    return {
        at: f"{len(periods):,} of {whole[at]:,} {noun}"
        for at, periods in steps.items()
        if len(periods) < whole[at]
    }


def to_datetime(time: float) -> datetime:
    return _EPOCH + timedelta(seconds=time)

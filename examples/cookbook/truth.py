"""What the people really did, counted from their own arrays and not from any report."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from examples.cookbook import SETTINGS
from examples.cookbook.people import DISHES, ERRORS, NONE, VERSIONS, People, towns
from hushcount import Plan
from hushcount.analysis.render.answers import Truth


def truth(
    plan: Plan, people: People, name: str, days: Sequence[int], version: str | None = None
) -> Truth:
    """Of the metric on some days. A person counts once in each period of use."""
    metric, came = plan.metric(name), people.attendance
    there = np.isin(came.day, days)
    if version:
        there &= people.version == VERSIONS.index(version)
    periods = came.person[there] * (max(days) + 1) + came.start[there] // metric.period
    _, first, period = np.unique(periods, return_index=True, return_inverse=True)
    size = metric.domain.size
    if name in SETTINGS:  # Of everyone, though one in twelve was asked.
        return _counted(people.settings[there, SETTINGS.index(name)][first], size)
    if name == "minutes":
        return _counted(np.bincount(period, came.seconds[there]) / 60, size)
    if name == "timers":
        return _counted(np.bincount(period, people.timers[there]), size)
    if name == "place":
        cells = np.array([metric.domain.index(position) for position in towns()[0]])
        town = people.town[there][first]
        return _counted(cells[town[town != NONE]], size)._replace(outside=int(np.sum(town == NONE)))
    if name == "search":
        return _strings(people.search[there], period, DISHES)
    return _strings(people.error[there], period, [error.__name__ for error in ERRORS])


def _counted(values: NDArray[Any], size: int) -> Truth:
    """As on a device, a number goes to the nearest step, and counts as `high` beyond that."""
    steps = np.ceil(values - 0.5).astype(int).clip(max=size - 1)
    return Truth(np.bincount(steps, minlength=size).astype(float))


def _strings(indices: NDArray[Any], period: NDArray[Any], names: Sequence[str]) -> Truth:
    """A period with several events is shared among them."""
    some = indices != NONE
    events = np.bincount(period, some)
    counts = np.bincount(indices[some], 1 / events[period[some]])
    ranked = {names[index]: counts[index] for index in np.argsort(-counts) if counts[index]}
    return Truth(ranked, int(np.sum(events == 0)))

"""One value over periods. Each period is estimated once, unless it gets more reports."""

import json
import math
import time
from collections.abc import Hashable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from hushcount.analysis.comparing.history import steps_arriving, steps_of
from hushcount.analysis.periods import spans
from hushcount.analysis.periods.arrivals import ARRIVING
from hushcount.analysis.render.answers.base import TOO_FEW
from hushcount.analysis.render.parts import Measure, Series, Trend
from hushcount.analysis.render.records import text_cell
from hushcount.analysis.render.words import moment, plural
from hushcount.collector.page import drawing
from hushcount.collector.page.drawing import Line, Point
from hushcount.collector.page.observer import Calendar, Observer, Period
from hushcount.collector.page.studio import Studio
from hushcount.collector.page.view import Choice
from hushcount.core.report import format_time

_TURN = 1.5  # seconds, after which the other parts of the page get their turn
_BATCH = 64  # steps
_BATCH_BYTES = 16 << 20
_MOST_UNPOOLED = 200  # periods. More are pooled by day, week or month.
_MOST_POINTS = 20_000
_MOST_WARNINGS = 20
_FAINT = 5  # times the narrowest band; a label's value with a wider one has few reports
_NOTHING = Measure("", "", math.nan, math.nan, math.nan)


class Drawn(NamedTuple):
    figure: str
    warnings: list[str]
    left: int
    """How many earlier periods are yet to be counted."""
    csv: str


def periods_of(choice: Choice, shown: Period) -> list[Period]:
    """Up to the latest period if the one shown is within reach of that, and else up to itself."""
    latest, reach = choice.calendar.latest or shown, choice.view.periods * shown.duration
    near = latest.duration == shown.duration and 0 <= latest.start - shown.start < reach
    last = latest if near else shown
    earlier = choice.calendar.before(last, choice.view.periods)
    return [*(each for each in earlier if last.start - each.start < reach), last]


class Trends:
    """Only the studio's thread may call `draw`."""

    def __init__(self, observer: Observer, studio: Studio) -> None:
        self._observer, self._studio = observer, studio
        self._points: dict[Hashable, tuple[object, Point]] = {}

    def draw(self, calendar: Calendar, periods: list[Period], line: Line, shown: Period) -> Drawn:
        """As far back as one turn allows. Another call goes on from there."""
        pooled = len(periods) > _MOST_UNPOOLED
        starts = [period.start for period in periods]
        per, steps = steps_of(starts, None if pooled else "period", shown.duration)
        known, todo = self._estimated(calendar, steps, shown.duration, line)
        step_of = spans.step_start(per) if pooled else int
        every = range(periods[0].start, periods[-1].start + 1, shown.duration)
        trend = _trend(known, line, list(dict.fromkeys(map(step_of, every))))
        arriving = {period.start for period in calendar.arriving(periods)}
        trend = trend._replace(
            arriving=steps_arriving(steps, per, arriving, time.time()),
            title=f"{trend.title}, pooled by {per}" if pooled else trend.title,
            per=per,
            partial=spans.incomplete_steps(steps, per, shown.duration),
        )
        figure = self._studio.apart(drawing.chart, trend) if trend.series else ""
        left = sum(len(steps[at]) for at in todo)
        warnings = _warnings(known, None if pooled else shown.start)
        return Drawn(figure, warnings, left, _csv(trend, known, line))

    def _estimated(
        self, calendar: Calendar, steps: dict[int, tuple[int, ...]], duration: int, line: Line
    ) -> tuple[dict[int, Point], list[int]]:
        """The point of each step, given its periods' starts; and the steps yet to do."""
        whose = calendar.metric.fingerprint, line.key, line.label, duration
        keys = {at: (*whose, starts[0], starts[-1]) for at, starts in steps.items()}
        needs = {at: calendar.context([Period(s, duration) for s in steps[at]]) for at in steps}
        crowds = {at: [calendar.counts[each] for each in periods] for at, periods in needs.items()}
        todo = [at for at in needs if self._points.get(keys[at], (None,))[0] != crowds[at]]
        until, size = time.monotonic() + _TURN, 1
        while todo:
            began, batch = time.monotonic(), todo[-size:]
            tally = self._observer.tally(calendar, {each for at in batch for each in needs[at]})
            starts = [steps[at] for at in batch]
            points = self._studio.apart(drawing.points, tally, starts, line, _TURN)
            for at, point in zip(batch, points, strict=False):
                self._points[keys[at]] = crowds[at], point
            todo[-size:] = batch[len(points) :]
            if (ended := time.monotonic()) > until:
                break
            quick = ended - began < _TURN / 4 and tally.nbytes < _BATCH_BYTES
            size = min(2 * size, _BATCH) if quick else max(1, size // 2)
        known = {at: self._points[key][1] for at, key in keys.items() if key in self._points}
        for key in list(self._points)[:-_MOST_POINTS]:
            del self._points[key]
        return known, todo


def _trend(points: dict[int, Point], line: Line, steps: list[int]) -> Trend:
    """It breaks at steps without a point."""
    measures = {start: point.measures for start, point in points.items()}
    for before, after in pairwise(steps):
        if before in points and after not in points:
            measures[after] = {}
    starts = sorted(measures)
    names = list(dict.fromkeys(name for at in reversed(starts) for name in measures[at]))
    series = []
    for name in names:
        run = [measures[start].get(name, _NOTHING) for start in starts]
        figures = [m.value for m in run], [m.low for m in run], [m.high for m in run]
        series.append(Series(name or line.name, *figures))
    widths = [np.nanmedian(np.subtract(each.high, each.low)) for each in series]
    series = [
        each._replace(faint=bool(width > _FAINT * min(widths)))
        for each, width in zip(series, widths, strict=True)
    ]
    title = f"{line.name}, by {line.label}" if line.label else line.name
    return Trend(starts, series, shares=points[max(points)].shares, title=title)


def _csv(trend: Trend, points: dict[int, Point], line: Line) -> str:
    """A row for each point of each line. Figures that would give single reports away are blank."""
    label = [f"by_{line.label}"] * bool(line.label)
    figure = "share" if trend.shares else "estimate"
    headings = ["period", "per", *label, "value", figure, f"{figure}_low", f"{figure}_high"]
    rows = [[*headings, "arriving", "partial", "withheld", *["caution"] * bool(line.caution)]]
    value = line.key if line.caution else line.name  # A found string, without quotation marks.
    for start, point in sorted(points.items()):
        for name, measure in point.measures.items():
            withheld = name in point.revealing
            row = [format_time(start), trend.per, *[name] * len(label), value]
            row += ["" if withheld else f"{number:.10g}" for number in measure[2:5]]
            row += map(json.dumps, [start in trend.arriving, start in trend.partial, withheld])
            rows.append(row + [line.caution] * bool(line.caution))
    return "".join(",".join(map(text_cell, row)) + "\n" for row in rows)


def _warnings(points: dict[int, Point], shown: int | None) -> list[str]:
    """Those of the other periods, the newest first."""
    found = [
        f"{moment(start)}: {warning}"
        for start in reversed(points)
        for warning in points[start].warnings
        if start != shown and warning != TOO_FEW and ARRIVING not in warning
    ]
    if few := sum(TOO_FEW in point.warnings for point in points.values()):
        found.insert(0, f"{few:,} of these {plural(len(points), 'point')}: {TOO_FEW}")
    more = len(found) - _MOST_WARNINGS
    return found[:_MOST_WARNINGS] + [f"And {plural(more, 'earlier warning')}."] * (more > 0)

"""The parts of the live page, for one view."""

import codecs
import time
from collections.abc import Collection, Sequence
from hashlib import sha256

from markupsafe import Markup

from hushcount.analysis import periods
from hushcount.analysis.render import html
from hushcount.analysis.render.answers.found import UNVERIFIED
from hushcount.analysis.render.words import moment, plural
from hushcount.collector.activity import Activity
from hushcount.collector.page import arrivals, controls, drawing, trends
from hushcount.collector.page.assets import render
from hushcount.collector.page.drawing import Shown, Subject
from hushcount.collector.page.observer import Calendar, Observer, Period
from hushcount.collector.page.studio import Studio
from hushcount.collector.page.view import GROUP, SPANS, Choice, View, choose, name_of
from hushcount.core.domains.discovery import Discovery
from hushcount.database import Database, DatabaseError
from hushcount.errors import Error, InputError

PATIENCE = 0.7
"""Seconds that a request waits for a drawing. It then makes do with the last one, or with none."""

_NO_CANDIDATES = (
    "strings can be counted only against a list of candidates. "
    "Start the collector with --candidates FILE"
)


class Dashboard:
    """Threads may share it."""

    def __init__(
        self,
        database: Database,
        activity: Activity,
        candidates: Sequence[str] | None = None,
        needs_token: bool = False,
    ) -> None:
        self._activity, self._candidates, self._needs_token = activity, candidates, needs_token
        self._observer, self._studio = Observer(database), Studio()
        self._trends = trends.Trends(self._observer, self._studio)

    def close(self) -> None:
        self._studio.close()

    def parts(self, view: View, have: Collection[str] = ()) -> str:
        """Each part bears a mark of its contents. Those that the browser has come empty."""
        calendars, until = self._observer.calendars(), time.monotonic() + PATIENCE
        choice = choose(view, calendars)
        parts: dict[str, str | None] = {
            "arrivals": arrivals.section(self._activity, calendars),
            "controls": controls.menus(choice, calendars),
        }
        if period := choice.period:
            shown = self._shown(choice, period, until)
            parts["tools"] = shown and controls.tools(choice, period, shown)
            parts["answer"] = shown and shown.section
            parts["trend"] = shown and self._trend(choice, period, shown, until)
        else:
            parts["start"] = render("start.html", choice=choice, needs_token=self._needs_token)
        marked = [
            (name, sha256(text.encode()).hexdigest()[:16], Markup(text))
            if text is not None
            else (name, None, None)
            for name, text in parts.items()
        ]
        # Once there is something to see, the page keeps to that metric.
        return render("view.html", parts=marked, have=have, pinned=choice.view if period else None)

    def download(self, view: View, kind: str) -> tuple[str, bytes]:
        """The name and contents of a CSV or GeoJSON file."""
        choice = choose(view, self._observer.calendars())
        if choice.unmet or not (period := choice.period):
            raise InputError("that metric has no reports in that period")
        data = self._studio.now(lambda: self._file(choice, period, kind))
        metric, when = choice.calendar.metric, moment(period.start)
        name = metric.group.name if metric.group and choice.group else metric.name
        name = f"{metric.name}-trend" if view.part == "trend" else name
        return f"{name}-{when.replace(' ', 'T').replace(':', '')}.{kind}", data

    def _file(self, choice: Choice, period: Period, kind: str) -> bytes:
        subject = self._subject(choice, period)
        mark = codecs.BOM_UTF8 * (kind == "csv")  # Without it, Excel garbles accents.
        if choice.view.part != "trend":
            return mark + self._studio.apart(drawing.file, subject, kind)
        shown = self._studio.apart(drawing.show, subject)
        if kind != "csv" or not shown.choices:
            raise InputError("a trend comes only as CSV, and needs a value to follow")
        line, run = self._line(choice, shown), trends.periods_of(choice, period)
        while (drawn := self._trends.draw(choice.calendar, run, line, period)).left:
            pass
        return mark + drawn.csv.encode()

    def _countable(self, calendar: Calendar) -> bool:
        return bool(self._candidates) or not calendar.metric.domain.needs_candidates

    def _subject(self, choice: Choice, period: Period) -> Subject:
        if period.duration in periods.CAUSES:
            raise InputError(periods.CAUSES[period.duration])
        if not self._countable(choice.calendar):
            raise InputError(_NO_CANDIDATES)
        members = [each for each in choice.group if each.counts[period] and self._countable(each)]
        tally, *group = (
            self._observer.tally(each, each.context([period]))
            for each in [choice.calendar, *members]
        )
        return Subject(choice.view, period, tally, group, self._candidates)

    def _shown(self, choice: Choice, period: Period, until: float) -> Shown | None:
        def draw() -> Shown:
            try:
                return self._studio.apart(drawing.show, self._subject(choice, period))
            except DatabaseError:
                raise
            except Error as error:
                return Shown(html.notice(choice.view.metric, [f"No estimate: {error}."]), {})

        crowds = tuple(
            (calendar.counts[each], calendar.arriving([period]))
            for calendar in [choice.calendar, *choice.group]
            for each in calendar.context([period])
        )
        part = choice.calendar.metric.fingerprint, period, choice.view._replace(period="", span="")
        return self._studio.latest(part, crowds, draw, until)

    def _line(self, choice: Choice, shown: Shown) -> drawing.Line:
        """Of the value that the link names, or else of the first."""
        view, keys = choice.view, list(shown.choices)
        key = next((key for key in keys if f":{key}" == view.value), keys[0])
        name = f"{view.metric}: " * bool(choice.group) + shown.choices[key]
        label = "" if view.by == GROUP else view.by
        if isinstance(choice.calendar.metric.domain, Discovery):
            return drawing.Line(key, name, label, keys, UNVERIFIED)
        return drawing.Line(key, name, label, self._candidates, "")

    def _trend(self, choice: Choice, period: Period, shown: Shown, until: float) -> str | None:
        view, calendar = choice.view, choice.calendar
        if not shown.choices or len(calendar.runs[period.duration]) < 2:
            return ""
        line, run = self._line(choice, shown), trends.periods_of(choice, period)
        part = calendar.metric.fingerprint, line.key, view.by, period, view.span
        state = run[-1], calendar.arriving(run), sum(map(calendar.counts.__getitem__, run))
        drawn = self._studio.latest(
            part, state, lambda: self._trends.draw(calendar, run, line, period), until
        )
        if drawn and drawn.left:
            self._studio.hurry(part)
        return drawn and render(
            "trend.html",
            drawn=drawn,
            figure=Markup(drawn.figure),
            value=f":{line.key}",
            values={f":{key}": name for key, name in shown.choices.items()},
            file=view._replace(period=name_of(period), value=f":{line.key}", part="trend"),
            caution=line.caution,
            grouped=bool(choice.group),
            span=str(view.periods),
            spans={str(span): plural(span, "period") for span in SPANS},
        )

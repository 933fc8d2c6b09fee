"""Tallies to HTML and files. This runs in a process of its own, which uploads never wait for."""

import io
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from markupsafe import Markup

from hushcount.analysis import Estimate, Tally
from hushcount.analysis.comparing.history import recount
from hushcount.analysis.render import html, records
from hushcount.analysis.render.answers import Answer, present, together
from hushcount.analysis.render.answers.base import TOO_FEW
from hushcount.analysis.render.answers.found import Found
from hushcount.analysis.render.answers.places import Cells
from hushcount.analysis.render.answers.values import Values
from hushcount.analysis.render.geography.towns import extent
from hushcount.analysis.render.parts import Measure, Trend
from hushcount.collector.page.assets import render
from hushcount.collector.page.observer import Period
from hushcount.collector.page.view import GROUP, View
from hushcount.core.domains.discovery import Discovery

_MOST_CHOICES = 1000
_SMALL = 50  # So few values can all be followed, published or not.
_MOST_IN_FILE = {"csv": records.MOST_ROWS, "geojson": records.MOST_FEATURES}
_ESTIMATES_KEPT = 2  # views' worth

_kept: dict[object, list[dict[str, Estimate]]] = {}


class Subject(NamedTuple):
    """Each tally also has the periods against which an estimate checks for forgery."""

    view: View
    period: Period
    tally: Tally
    group: list[Tally]
    candidates: Sequence[str] | None


class Shown(NamedTuple):
    section: str
    choices: dict[Any, str]
    """The name of each value that a trend can follow, by its key."""
    zooms: bool = False
    """Whether the section has a map's buttons."""
    files: Sequence[str] = ()
    """What it can be downloaded as."""
    cautions: Sequence[str] = ()
    """What those files leave out."""


class Line(NamedTuple):
    """What a trend follows."""

    key: Any
    name: str
    label: str
    strings: Sequence[str] | None
    """The candidates, or the strings that were discovered in the period shown."""
    caution: str


class Point(NamedTuple):
    """One value in one period, or in several pooled."""

    measures: dict[str, Measure]
    """By the label's value, if the view has a label."""
    shares: bool
    warnings: Sequence[str]
    revealing: Collection[str]
    """The keys of the measures that would give single reports away."""


def settle() -> None:
    """Give way to uploads, leave Ctrl-C to the collector, and end when that does."""

    def follow(parent: multiprocessing.process.BaseProcess) -> None:
        parent.join()
        os._exit(0)

    if hasattr(os, "nice"):
        os.nice(5)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow, args=[multiprocessing.parent_process()], daemon=True).start()


def show(subject: Subject) -> Shown:
    own, answer = _answers(subject)
    keys = list(own.leading(_MOST_CHOICES))
    if isinstance(own, Values) and not isinstance(own, Found | Cells) and own.size <= _SMALL:
        keys = list(dict.fromkeys([*keys, *range(own.size)]))
    # A linked value stays on offer in a period that does not publish it.
    if (linked := _key(own, subject.view.value)) is not None and linked not in keys:
        keys.append(linked)
    choices = {key: own.in_unit(_name(own.measure(key), key)) for key in keys}
    zoom, files = "", ["CSV"]
    if isinstance(own, Cells) and not subject.group:
        zoom = render("zoom.html", view=subject.view, frame=own.frame, extent=extent(own.domain))
        files.append("GeoJSON")
    section = html.section(answer, above_figures=Markup(zoom))
    cautions = [records.WITHHELD] * answer.revealing + [
        f"The {name} file has only the values that are clearly above zero, as there are so many."
        for name in files
        if answer.size > _MOST_IN_FILE[name.lower()]
    ]
    return Shown(section, choices, bool(zoom), files, cautions)


def file(subject: Subject, kind: str) -> bytes:
    """Every value or, past the limits of `hushcount estimate`, those published."""
    answer, data = _answers(subject)[1], io.BytesIO()
    write = records.write_csv if kind == "csv" else records.write_geojson
    write(data, [answer], every=answer.size <= _MOST_IN_FILE[kind])
    return data.getvalue()


def points(tally: Tally, steps: list[tuple[int, ...]], line: Line, seconds: float) -> list[Point]:
    """For the first few steps, each of which is some starts: as many as the time allows, or one."""

    def answer_of(some: Tally) -> Answer:
        if isinstance(some.metric.domain, Discovery):
            return present(recount(some, line.strings or ()))
        return present(some.estimate(pool=True, candidates=_listed(some, line.strings)))

    found, key, until = [], line.key, time.monotonic() + seconds
    for starts in steps:
        step = tally.between(starts[0], starts[-1] + 1)
        whole, parts = answer_of(step), step.by(line.label) if line.label else {}
        answers = {name: answer_of(part) for name, part in parts.items()} or {"": whole}
        measures = {name: m for name, answer in answers.items() if (m := answer.measure(key))}
        revealing = {name for name, answer in answers.items() if answer.revealing}
        found.append(Point(measures, whole.shares, whole.warnings, revealing))
        if time.monotonic() > until:
            break
    return found


def chart(trend: Trend) -> str:
    return html.figure(trend)


def _listed(tally: Tally, candidates: Sequence[str] | None) -> Sequence[str] | None:
    return candidates if tally.metric.domain.needs_candidates else None


def _answers(subject: Subject) -> tuple[Answer, Answer]:
    """The metric's own answer, and the one that the view asks for."""
    view, metric = subject.view, subject.tally.metric
    whole, parts = _estimates(subject)
    own = present(whole[""], window=view.bounds)
    if not parts:
        return own, own
    window = None if subject.group else view.bounds
    answers = {name: present(estimate, window=window) for name, estimate in parts.items()}
    if metric.group and view.by == GROUP:
        answer = together(metric.group.name, answers)
        if lacking := ", ".join(name for name in metric.group.metrics if name not in answers):
            answer.remarks = [f"There is no estimate of {lacking} in this period."]
        return own, answer
    answer = together(metric.name, answers, by=view.by)
    answer.warnings = [*(each for each in own.warnings if each != TOO_FEW), *answer.warnings]
    return own, answer


def _estimates(subject: Subject) -> list[dict[str, Estimate]]:
    """Of the whole, and of each part. A zoom or a download need not discover strings again."""
    view, period, tally, group, candidates = subject
    key: list[object] = [view.by, period]
    for each in tally, *group:
        arriving = each._arrivals.of([period.start], period.duration, each.metric.send)
        key += [each.metric.fingerprint, each.reports, bool(arriving)]
    parts = {each.metric.name: each for each in group}
    if view.by not in ("", GROUP):
        parts = tally.by(view.by)
    estimates = _kept.pop(tuple(key), None) or [
        {
            name: each.estimate(period=period.start, candidates=_listed(each, candidates))
            for name, each in tallies.items()
            if each.reports_in(period.start)
        }
        for tallies in ({"": tally}, parts)
    ]
    _kept[tuple(key)] = estimates
    if len(_kept) > _ESTIMATES_KEPT:
        del _kept[next(iter(_kept))]
    return estimates


def _key(answer: Answer, value: str) -> Any:
    """The key that a link gives, if this kind of answer can have it."""
    text = value[1:]
    if isinstance(answer, Found):
        return text if value and len(text) <= 100 else None
    if isinstance(answer, Values) and text.isascii() and text.isdigit() and len(text) < 10:
        return int(text) if int(text) < answer.size else None
    return None


def _name(measure: Measure | None, key: Any) -> str:
    if not measure:
        return str(key)
    return f"{measure.name} ({measure.detail})" if measure.detail else measure.name

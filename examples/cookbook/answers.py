"""The analyst's side: from tallies to the seven answers, each with the truth beside it."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from examples.cookbook import SETTINGS
from examples.cookbook.attendance import DAY
from examples.cookbook.devices import Tallies
from examples.cookbook.people import AFTER, BEFORE, DAYS, People
from examples.cookbook.truth import truth
from hushcount import Plan
from hushcount.analysis import Estimate, Tally, compare
from hushcount.analysis.render.answers import Answer, Truth, present, together
from hushcount.analysis.render.answers.changes import Changes
from hushcount.analysis.render.answers.strings import UNVERIFIED
from hushcount.analysis.render.parts import Row
from hushcount.analysis.render.words import percent


class Question(NamedTuple):
    words: str
    lines: list[Row]
    """The answer in brief: a figure, its 95% interval and the truth."""
    limit: str
    """What this crowd is too small for; empty if it is enough."""
    answers: list[Answer]
    note: str = ""
    """If there is one, it and `lines` stand above the answers too."""


class Run(NamedTuple):
    plan: Plan
    people: People
    start: int
    tallies: Tallies

    def tally(self, name: str, days: Sequence[int] = DAYS) -> Tally:
        first, end = self.start + days[0] * DAY, self.start + (days[-1] + 1) * DAY
        return self.tallies[name].between(first, end)

    def estimate(
        self, name: str, days: Sequence[int] = DAYS, version: str | None = None, **options: Any
    ) -> Estimate:
        tally = self.tally(name, days)
        if version:
            tally = tally.by("app_version")[version]
        return tally.estimate(pool=True, **options)

    def truth(self, name: str, days: Sequence[int] = DAYS, version: str | None = None) -> Truth:
        return truth(self.plan, self.people, name, days, version)

    def answer(
        self,
        name: str,
        days: Sequence[int] = DAYS,
        version: str | None = None,
        *,
        title: str | None = None,
    ) -> Answer:
        estimate = self.estimate(name, days, version)
        return present(estimate, self.truth(name, days, version), title=title)


def _line(answer: Answer, key: Any, name: str) -> list[Row]:
    measure = answer.measure(key)
    return [Row(name.format(measure.name), answer.cells(measure))] if measure else []


def _unseen(answers: Mapping[str, Answer], key: Any) -> list[str]:
    """The names of those whose figure may be zero, or twice what it seems."""
    measures = {name: answer.measure(key) for name, answer in answers.items()}
    return [name for name, m in measures.items() if not m or m.high - m.low > m.value]


def settings(run: Run) -> Question:
    parts = {name: run.answer(name) for name in SETTINGS}
    lines = [row for name in ("dark_mode", "vegetarian") for row in _line(parts[name], 1, name)]
    rare = ", ".join(_unseen(parts, 1))
    limit = rare and f"These settings are too rare to measure well: {rare}."
    answer = together("Share of users with each setting on", parts)
    return Question("Which of 12 settings are on?", lines, limit, [answer])


def _number(words: str, answer: Answer) -> Question:
    lines = [row for key in ("mean", "median", "p90") for row in _line(answer, key, "{}")]
    tail, limit = answer.measure("p90"), ""
    if tail and tail.high - tail.low > tail.value / 4:
        limit = f"The amount that 9 in 10 stay within is rough: it may be {answer.cells(tail)[1]}."
    return Question(words, lines, limit, [answer])


def minutes(run: Run) -> Question:
    answer = run.answer("minutes", [AFTER], title="Minutes on a day of use")
    return _number("How many minutes a day?", answer)


def timers(run: Run) -> Question:
    answer = run.answer("timers", [AFTER], title="Timers started on a day of use")
    return _number("How often is the kitchen timer used?", answer)


def versions(run: Run) -> Question:
    seen = run.tally("minutes", [AFTER]).by("app_version")
    parts = {version: run.answer("minutes", [AFTER], version) for version in seen}
    lines = [row for v, part in parts.items() for row in _line(part, "mean", f"mean minutes, {v}")]
    means = {version: part.measure("mean") for version, part in parts.items()}
    few = ", ".join(v for v, m in means.items() if not m or m.high - m.low > m.value / 4)
    limit = few and f"Too few people use version {few} to set it beside the others."
    answer = together("Minutes on a day of use, by version", parts, by="app_version")
    return Question("Does use differ by app version?", lines, limit, [answer])


def strings(run: Run) -> Question:
    lines, limits, answers = [], [], []
    for name, many, days, whose in (
        ("error", "errors", [AFTER], "a day's users"),
        ("search", "searches", DAYS, "the two days' users"),
    ):
        estimate, held = run.estimate(name, days), run.truth(name, days)
        answer = present(estimate, held, title=f"The commonest {many}, by share of {whose}")
        answers.append(answer)
        lines += [row for key in answer.leading(2) for row in _line(answer, key, name + " {}")]
        found, counts = estimate.candidates or (), dict(held.counts)
        if missed := [text for text in counts if text not in found]:
            share = percent(counts[missed[0]] / estimate.reports)
            limits.append(
                f"{len(missed)} of the {len(counts)} {many} stay hidden; "
                f"the commonest of them is “{missed[0]}”, at {share}."
            )
    return Question(
        "What are the commonest errors and searches?",
        lines,
        " ".join([*limits, UNVERIFIED]),
        answers,
    )


def places(run: Run) -> Question:
    estimate, held = run.estimate("place"), run.truth("place")
    answer = present(estimate, held, title="Users in cells of 80, 40 and 20 km")
    lines = [row for key in answer.leading(2) for row in _line(answer, key, "{}")]
    shown, lived_in = int(estimate.published.sum()), np.count_nonzero(np.asarray(held.counts))
    limit = (
        f"Of the {lived_in:,} cells of 20 km with users in them, {shown:,} stand out from noise. "
        "Elsewhere the map has larger cells, or none, and the faintest tend to be overstated."
    )
    return Question("Where are the users?", lines, limit, [answer])


def changes(run: Run) -> Question:
    rows = [
        _change(run, "minutes", "mean minutes a day"),
        _change(run, "timers", "mean timers a day"),
        _change(run, "error", "a day's users with a KeyError", "KeyError"),
    ]
    both = {"before": [BEFORE], "after": [AFTER]}
    parts = {name: run.answer("minutes", days) for name, days in both.items()}
    answer = together("Minutes on a day of use, before and after", parts, by="day")
    unsure = [f"{row.name} ({row.cells[1]})" for row in rows if row.faint]
    limit = f"Any change is lost in the noise for {', '.join(unsure)}." if unsure else ""
    note = "Between the two days, version 5.2 got a new design, which has a bug."
    return Question("What changed with the new design?", rows, limit, [answer], note)


def _change(run: Run, metric: str, name: str, text: str | None = None) -> Row:
    """Of a number's mean, or of one string's share."""
    estimates, truths = [], []
    for day in DAYS:
        estimate = run.estimate(metric, [day], candidates=text and [text])
        measure = present(estimate, run.truth(metric, [day])).measure(text or "mean")
        estimates.append(estimate)
        truths.append(measure.true if measure and measure.true else 0.0)
    shown = Changes(compare(*estimates))
    [change] = filter(None, [shown.measure(0)])
    before, after = shown.extra_cells(0)[:2]
    cells = [*shown.cells(change), shown.format(truths[1] - truths[0])]
    return Row(f"{name}, from {before} to {after}", cells, faint=change.low <= 0 <= change.high)


QUESTIONS = settings, minutes, timers, versions, strings, places, changes

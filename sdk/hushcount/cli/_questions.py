"""What `hushcount estimate` asks of one metric's reports, and the answers to show or to write."""

import argparse
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from hushcount.analysis import Estimate, History, Reading, compare, history, spans
from hushcount.analysis.regions.cover import Cover
from hushcount.analysis.render.answers import Answer, present, together
from hushcount.analysis.render.answers.changes import Changes
from hushcount.analysis.render.answers.districts import Districts
from hushcount.analysis.render.summary import (
    AVERAGES,
    RECURRENCE,
    side_by_side,
    stepwise,
    summarise,
)
from hushcount.cli import _shared
from hushcount.core.metric import Metric
from hushcount.errors import InputError


@dataclass(frozen=True)
class Question:
    """Of reports that share a domain and a length of period."""

    arguments: argparse.Namespace
    reading: Reading
    before: Reading | None
    """The reports to compare them with."""
    candidates: list[str] | None
    covers: Mapping[str, Cover] | None

    @property
    def metric(self) -> Metric:
        return self.reading.tallies[-1].metric

    @cached_property
    def parts(self) -> dict[str, "Question"]:
        """One for each value of the label asked for. None where the metric lacks it."""
        label = self.arguments.by
        if not any(label in tally._label_names() for tally in self.reading.tallies):
            return {}
        after, before = self.reading.by(label), self.before.by(label) if self.before else {}
        whole = argparse.Namespace(**vars(self.arguments) | {"by": None})
        candidates = self.candidates
        if candidates is None and self.metric.domain.takes_candidates:
            candidates = list(self.history.summary.candidates or ()) or None  # the same in each
        parts = {
            value: Question(whole, some, before.get(value), candidates, self.covers)
            for value, some in after.items()
            if not self.before or value in before
        }
        if not parts:
            raise InputError(f"no value of {label} has reports both before and after")
        return parts

    @cached_property
    def history(self) -> History:
        whole = history(self.reading, per=self.arguments.per, **self._rule)
        return replace(whole, steps={}) if self.arguments.pool else whole

    @cached_property
    def answer(self) -> Answer:
        """For people: the summary with its trend, or the change."""
        name, label = self.metric.name, self.arguments.by
        if self.parts and self.before:
            answers = {value: part.answer for value, part in self.parts.items()}
            return together(f"Change in {name}", answers, by=label)
        if self.parts:
            histories = {value: part.history for value, part in self.parts.items()}
            return side_by_side(name, histories, label, self._show)
        if self.before:
            before = self.before.estimates(pool=True, **self._rule)[0]
            change = compare(before, self.history.summary, stayed=self.arguments.stayed)
            return Changes(change, self.covers)
        return summarise(self.history, show=self._show)

    @property
    def steps(self) -> int:
        """How many sets of rows a file has."""
        return 1 if self.before or self.arguments.pool else len(self._steps)

    def rows(self) -> Iterator[Answer]:
        """For a file, one answer at a time, so that memory does not grow with the periods."""
        if self.parts:
            for value, part in self.parts.items():
                for answer in part.rows():
                    yield together(answer.title, {value: answer}, by=self.arguments.by)
        elif self.before or self.arguments.pool:
            yield self.answer
        else:
            arriving = self.history.arriving_steps if self.arguments.per else ()
            yield from stepwise(self._estimates(), self._show, self._partial, arriving)

    @property
    def _per(self) -> str:
        return self.history.per if self.arguments.per else "period"

    @property
    def _partial(self) -> dict[int, str] | None:
        duration = self.history.summary.duration or 0
        return spans.partial(self._steps, self._per, duration) if self.arguments.per else None

    @cached_property
    def _steps(self) -> dict[int, tuple[int, ...]]:
        return spans.grouped(self.reading.periods, self._per)

    def _estimates(self) -> Iterator[tuple[int, Estimate]]:
        with _shared.progress(len(self._steps), " periods") as advance:
            for start, periods in self._steps.items():
                yield start, self.history._estimate(periods)
                advance(1)

    @property
    def _rule(self) -> dict[str, Any]:
        return {"candidates": self.candidates, "fdr": self.arguments.fdr, "z": self.arguments.z}

    def _show(self, estimate: Estimate) -> Answer:
        return Districts(estimate, self.covers) if self.covers else present(estimate)


def answers(questions: list[Question]) -> list[Answer]:
    """One for each question, except that those of a group stand side by side."""
    sets: dict[object, list[Question]] = {}
    names = [question.metric.name for question in questions]
    for number, each in enumerate(questions):
        # A map or a breakdown needs a section of its own.
        plain = not each.parts and not each.metric.domain.is_map
        grouped = each.metric.group and plain and names.count(each.metric.name) == 1
        sets.setdefault(each.metric.group if grouped else number, []).append(each)
    shown = [_joined(some) if len(some) > 1 else some[0].answer for some in sets.values()]
    for remark in (RECURRENCE, AVERAGES):  # Once will do.
        for later in [answer for answer in shown if remark in answer.remarks][1:]:
            later.remarks = [each for each in later.remarks if each != remark]
    return shown


def _joined(questions: list[Question]) -> Answer:
    group = questions[0].metric.group
    name = group.name if group else ""
    if questions[0].before:
        return together(f"Change in {name}", {each.metric.name: each.answer for each in questions})
    return side_by_side(name, {each.metric.name: each.history for each in questions}, "metric")

"""Estimates, tallies, changes and histories in a notebook, and as DataFrames."""

from typing import TYPE_CHECKING

from hushcount.analysis.comparing.change import Change
from hushcount.analysis.comparing.history import History, history
from hushcount.analysis.estimating.estimate import Estimate
from hushcount.analysis.reading.reading import Reading
from hushcount.analysis.render import frames
from hushcount.analysis.render.answers import Answer, present
from hushcount.analysis.render.answers.changes import Changes
from hushcount.analysis.render.summary import stepwise, summarise
from hushcount.analysis.tallying.tally import Tally
from hushcount.errors import InputError

if TYPE_CHECKING:
    from pandas import DataFrame


def frame(result: object) -> "DataFrame":
    """Of a tally or a history, the rows of each step in turn."""
    if isinstance(result, Tally | Reading):
        result = history(result, per="period")
    if not isinstance(result, History):
        return frames.frame([_answer(result)], denoised=True)
    if not result.steps:
        return frames.frame([present(result.summary)]).iloc[:0]
    steps = zip(result.steps, result.estimates(), strict=True)
    partial = None if result.per == "period" else result.partial
    return frames.frame(stepwise(steps, partial=partial, arriving=result.arriving_steps))


def display(result: object) -> str:
    """HTML whose style leaves the rest of the notebook alone."""
    from hushcount.analysis.render import html

    try:
        return html.fragment(html.section(_answer(result)))
    except InputError as cause:  # such as a tally of strings, which needs candidates
        return html.fragment(html.notice(repr(result).strip("<>"), [f"Not estimated: {cause}."]))


def _answer(result: object) -> Answer:
    if isinstance(result, Estimate):
        return present(result)
    if isinstance(result, Change):
        return Changes(result)
    if isinstance(result, Tally | Reading):
        return summarise(history(result))
    if isinstance(result, History):
        return summarise(result)
    raise InputError(f"a {type(result).__name__} cannot be shown")

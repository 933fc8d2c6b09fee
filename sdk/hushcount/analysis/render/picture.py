"""Draws answers as one PNG or SVG picture."""

from collections.abc import Sequence
from typing import BinaryIO

from hushcount.analysis.render import drawing
from hushcount.analysis.render.answers import Answer
from hushcount.analysis.render.drawing.canvas import MUTED, WARNING, Box, Canvas, styled
from hushcount.analysis.render.geography import FLAT, frame
from hushcount.analysis.render.parts import Chart, Map
from hushcount.analysis.render.words import shortened

_WIDTH, _MARGIN, _GAP = 800, 20, 16
_FACT = 150
_BARS = 25


def write(
    file: BinaryIO, answers: Sequence[Answer], kind: str = "png", *, title: str | None = None
) -> None:
    """Write "png" or "svg". With one answer, `title` takes the place of its own."""
    with styled():
        canvas, box = Canvas(_WIDTH), Box(_MARGIN, _MARGIN, _WIDTH - 2 * _MARGIN)
        if title and len(answers) > 1:
            box = box.below(canvas.paragraph(box, title, 20, weight="bold") + _GAP)
        for answer in answers:
            heading = title if title and len(answers) == 1 else answer.title
            box = _answer(canvas, answer, heading, box).below(_MARGIN)
        canvas.save(file, kind, box.top)


def _answer(canvas: Canvas, answer: Answer, heading: str, box: Box) -> Box:
    """Draw one answer, and return the room under it."""
    box = box.below(canvas.paragraph(box, heading, 16, weight="bold"))
    box = box.below(canvas.paragraph(box, answer.caption, color=MUTED) + 8)
    for warning in answer.warnings:
        box = box.below(canvas.paragraph(box, f"Warning: {warning}", color=WARNING) + 5)
    facts = answer.facts()
    across = int(box.width // _FACT)
    for start in range(0, len(facts), across):
        heights = []
        for number, fact in enumerate(facts[start : start + across]):
            left = box.left + number * _FACT
            canvas.text(left, box.top + 10, shortened([fact.name], 28)[0], color=MUTED)
            canvas.text(left, box.top + 28, fact.value, size=15, weight="bold")
            under = Box(left, box.top + 32, _FACT - 10)
            heights.append(42 + canvas.paragraph(under, fact.detail, 8, color=MUTED))
        box = box.below(max(heights))
    charts = answer.charts()
    maps = [chart for chart in charts if isinstance(chart, Map)]
    others = [chart for chart in charts if not isinstance(chart, Map)]
    flat = bool(maps) and frame(maps[0].window)[1] < FLAT
    bars = None if flat or len(maps) > 1 else answer.bars(_BARS)
    if flat:
        box = _row(canvas, maps, box, 1 if len(maps) < 4 else 2)
    elif len(maps) == 1:
        box = _row(canvas, [*maps, *filter(None, [bars])], box, 2)
    elif maps:
        box = _row(canvas, maps, box, 2 if len(maps) in (2, 4) else 3)
    elif bars:
        others.insert(0, bars)
    box = _row(canvas, others, box, 1)
    notes = " ".join([*answer.notes(_BARS if bars else None), *answer.remarks])
    return box.below(canvas.paragraph(box, notes, 8.5, color=MUTED))


def _row(canvas: Canvas, charts: Sequence[Chart], box: Box, across: int) -> Box:
    width = (box.width - _GAP * (across - 1)) / across
    for start in range(0, len(charts), across):
        heights = []
        for number, chart in enumerate(charts[start : start + across]):
            cell = Box(box.left + number * (width + _GAP), box.top, width)
            cell = cell.below(canvas.paragraph(cell, chart.title, 11, weight="bold"))
            if isinstance(chart, Map):
                cell = cell.below(canvas.paragraph(cell, chart.note, 8, color=MUTED))
            heights.append(cell.top - box.top + 3 + drawing.draw(canvas, chart, cell.below(3)))
        box = box.below(max(heights) + 10)
    return box

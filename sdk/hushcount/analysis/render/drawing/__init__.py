"""Draws every chart and map with matplotlib, for pictures and for pages."""

import io
import math
import re

from hushcount.analysis.render.drawing import charts, maps
from hushcount.analysis.render.drawing.canvas import LINES, Box, Canvas, styled
from hushcount.analysis.render.parts import Bars, Chart, Curve, Map

# matplotlib writes each point of a path on a line, to a millionth. A tenth halves a map's size.
_DIGITS = re.compile(rb"(?<=\.\d)\d+(?: \n(?=L)|(?= -?[\d.]+ \nL))")


def draw(canvas: Canvas, chart: Chart, box: Box) -> float:
    """Draw a chart from the top of `box` down, and return its height."""
    if isinstance(chart, Map):
        return maps.draw(canvas, chart, box)
    if isinstance(chart, Bars):
        return charts.bars(canvas, chart, box)
    # Lines beyond the number of colours go in further plots, shared out evenly.
    count, top = len(chart.series), box.top
    plots = math.ceil(count / len(LINES)) or 1
    for plot in range(plots):
        some = chart.series[plot * count // plots : (plot + 1) * count // plots]
        if isinstance(chart, Curve):
            top += charts.curve(canvas, chart._replace(series=some), box._replace(top=top))
        else:
            top += charts.trend(canvas, chart, some, box._replace(top=top))
    return top - box.top


def svg(chart: Chart, width: float) -> tuple[bytes, float]:
    """One chart alone, so many points wide, and its height."""
    with styled():
        canvas, file = Canvas(width), io.BytesIO()
        height = draw(canvas, chart, Box(0, 0, width))
        canvas.save(file, "svg", height)
    return _DIGITS.sub(b"", file.getvalue()), height

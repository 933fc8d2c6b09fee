"""Every chart and map, for pictures and for pages, drawn with matplotlib."""

import io
import math
import re

from hushcount.analysis.render.drawing import charts, maps
from hushcount.analysis.render.drawing.sheet import LINES, Box, Sheet, styled
from hushcount.analysis.render.parts import Bars, Chart, Curve, Map

# matplotlib writes each point of a path on a line, to a millionth. A tenth halves a map's size.
_DIGITS = re.compile(rb"(?<=\.\d)\d+(?: \n(?=L)|(?= -?[\d.]+ \nL))")


def draw(sheet: Sheet, chart: Chart, box: Box) -> float:
    """Draw a chart from the top of `box` down, and return its height."""
    if isinstance(chart, Map):
        return maps.draw(sheet, chart, box)
    if isinstance(chart, Bars):
        return charts.bars(sheet, chart, box)
    # Lines beyond the number of colours go in further plots, shared out evenly.
    count, top = len(chart.series), box.top
    plots = math.ceil(count / len(LINES)) or 1
    for plot in range(plots):
        some = chart.series[plot * count // plots : (plot + 1) * count // plots]
        if isinstance(chart, Curve):
            top += charts.curve(sheet, chart._replace(series=some), box._replace(top=top))
        else:
            top += charts.trend(sheet, chart, some, box._replace(top=top))
    return top - box.top


def svg(chart: Chart, width: float) -> tuple[bytes, float]:
    """One chart alone, so many points wide, and its height."""
    with styled():
        sheet, file = Sheet(width), io.BytesIO()
        height = draw(sheet, chart, Box(0, 0, width))
        sheet.save(file, "svg", height)
    return _DIGITS.sub(b"", file.getvalue()), height

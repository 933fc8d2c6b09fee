"""The palette, spacing and type scale."""

from typing import NamedTuple

from kivy.metrics import dp
from kivy.utils import get_color_from_hex

Colour = tuple[float, ...]


def _colour(code: str) -> Colour:
    return tuple(get_color_from_hex(code))


# Every colour that carries text has a contrast of at least 4.5 to 1 on its ground.
INK = _colour("#14232E")
MUTED = _colour("#52636F")
GROUND = _colour("#F2F5F6")
WHITE = _colour("#FFFFFF")
RULE = _colour("#DCE3E7")
EMPTY = _colour("#E8EDF0")
SLATE = _colour("#A9B7C0")
TEAL = _colour("#0A7068")
MINT = _colour("#DCF0ED")
AMBER = _colour("#F2A12E")
BROWN = _colour("#7A4700")
CREAM = _colour("#FFF1D9")
RED = _colour("#B3261E")
ROSE = _colour("#FCE8E6")
SHADE = (*INK[:3], 0.55)
CLEAR = (0.0, 0.0, 0.0, 0.0)

TOUCH = dp(48)
MARGIN = dp(16)
GAP = dp(12)
SMALL_GAP = dp(8)
RADIUS = dp(12)
WIDEST = dp(680)


class Style(NamedTuple):
    size: int
    """In sp, which follow the system's font scale."""
    colour: Colour = INK
    bold: bool = False
    font: str = "Roboto"


TITLE = Style(22, bold=True)
HEADING = Style(16, bold=True)
STRONG = Style(14, bold=True)
BODY = Style(14)
NOTE = Style(13, MUTED)
CAPTION = Style(12, MUTED)
CODE = Style(12, font="data/fonts/RobotoMono-Regular.ttf")


def blend(low: Colour, high: Colour, part: float) -> Colour:
    part = min(max(part, 0.0), 1.0)
    return tuple(a + (b - a) * part for a, b in zip(low, high, strict=True))

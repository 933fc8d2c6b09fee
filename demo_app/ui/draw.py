"""Shapes and captions for widgets that paint themselves."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from kivy.clock import Clock
from kivy.core.text import Label
from kivy.graphics import Color, Rectangle, SmoothEllipse, SmoothLine, SmoothRoundedRectangle
from kivy.metrics import dp, sp
from kivy.uix.widget import Widget

from demo_app.ui import theme
from demo_app.ui.theme import Colour, Style


class Drawing(Widget):
    """Paints again when it moves or is shown something else, at most once a frame."""

    def __init__(self, height: float, data: Any = None, **options: Any) -> None:
        super().__init__(size_hint_y=None, height=height, **options)
        self.data = data
        self.repaint = Clock.create_trigger(self._repaint, -1)
        self.bind(pos=self.repaint, size=self.repaint)
        self.repaint()

    def show(self, data: Any) -> None:
        if data != self.data:
            self.data = data
            self.repaint()

    def paint(self) -> None:
        raise NotImplementedError

    def _repaint(self, elapsed: float) -> None:
        self.canvas.clear()
        with self.canvas:
            self.paint()


def box(colour: Colour, x: float, y: float, width: float, height: float, radius: float = 0) -> None:
    """A rounded one is opaque or absent: Kivy's translucent smooth shapes escape a scroll view."""
    Color(*colour)
    if radius and colour[3]:
        corner = min(radius, width / 2, height / 2)
        SmoothRoundedRectangle(pos=(x, y), size=(width, height), radius=[corner])
    else:
        Rectangle(pos=(x, y), size=(width, height))


def dot(colour: Colour, x: float, y: float, radius: float) -> None:
    Color(*colour)
    SmoothEllipse(pos=(x - radius, y - radius), size=(2 * radius, 2 * radius), segments=32)


def line(colour: Colour, points: Sequence[float], width: float = 1.0) -> None:
    """`width` is in dp, on each side."""
    Color(*colour)
    SmoothLine(points=list(points), width=dp(width))


def ring(colour: Colour, x: float, y: float, radius: float, width: float = 1.0) -> None:
    Color(*colour)
    SmoothLine(circle=(x, y, radius, 0, 360, 36), width=dp(width))


def caption(text: str, x: float, y: float, style: Style = theme.CAPTION, anchor: float = 0) -> None:
    """Write on the level `y`, starting (0), centred (0.5) or ending (1) at `x`."""
    texture = _rendered(text, style.size, style.bold).texture
    Color(*style.colour)
    corner = round(x - anchor * texture.width), round(y - texture.height / 2)
    Rectangle(texture=texture, pos=corner, size=texture.size)


def width_of(text: str, style: Style = theme.CAPTION) -> float:
    return float(_rendered(text, style.size, style.bold).texture.width)


@lru_cache(maxsize=512)
def _rendered(text: str, size: int, bold: bool) -> Any:
    # Captions sit in boxes of a fixed size, so they follow a large font scale only part of the way.
    # The label is kept, not just its texture: it fills the texture again if Android drops it.
    label = Label(text=text, font_size=min(sp(size), dp(1.15 * size)), bold=bold)
    label.refresh()
    return label

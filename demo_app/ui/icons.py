"""Line icons on a square of 24 units, with the origin at its lower left."""

from kivy.metrics import dp

from demo_app.ui import draw
from demo_app.ui.theme import Colour

# Three numbers are a circle's centre and radius; more are a path.
_SHAPES: dict[str, list[tuple[float, ...]]] = {
    "bits": [(7, 17, 3), (17, 7, 3), (17, 20, 17, 14), (7, 10, 7, 4)],
    "bars": [(5, 4, 5, 11), (10, 4, 10, 20), (15, 4, 15, 15), (20, 4, 20, 8)],
    "target": [(12, 12, 7), (12, 12, 2), (12, 2, 12, 5), (12, 19, 12, 22), (2, 12, 5, 12),
               (19, 12, 22, 12)],
    "shield": [(12, 21.5, 20, 18.5, 20, 12, 18.8, 8, 16, 4.6, 12, 2.5, 8, 4.6, 5.2, 8, 4, 12,
                4, 18.5, 12, 21.5)],
    "pulse": [(2, 12, 7, 12, 10, 20, 14, 4, 17, 12, 22, 12)],
    "tick": [(6, 12, 10, 8, 18, 16)],
    "cross": [(7, 7, 17, 17), (7, 17, 17, 7)],
    "dash": [(7, 12, 17, 12)],
    "more": [(6, 12, 0.6), (12, 12, 0.6), (18, 12, 0.6)],
    "next": [(10, 17, 15, 12, 10, 7)],
    "up": [(12, 5, 12, 19), (6, 13, 12, 19, 18, 13)],
    "lock": [(6, 4, 18, 4, 18, 13, 6, 13, 6, 4), (8, 13, 8, 17, 9.5, 19.4, 12, 20.2, 14.5, 19.4,
              16, 17, 16, 13)],
    "eye": [(12, 12, 2.5), (2.5, 12, 7, 16.6, 12, 18, 17, 16.6, 21.5, 12, 17, 7.4, 12, 6, 7, 7.4,
             2.5, 12)],
}  # fmt: skip


def icon(name: str, colour: Colour, x: float, y: float, size: float = 24) -> None:
    """Draw an icon of `size` dp around a centre."""
    unit, width = dp(size) / 24, max(size / 22, 1)
    for shape in _SHAPES.get(name, ()):
        points = [(y if i % 2 else x) + (n - 12) * unit for i, n in enumerate(shape)]
        if len(shape) == 3:
            draw.ring(colour, points[0], points[1], shape[2] * unit, width)
        else:
            draw.line(colour, points, width)


class Badge(draw.Drawing):
    """An icon on a disc. It shows (name, colour, ground)."""

    def __init__(self, data: tuple[str, Colour, Colour], size: float = 32) -> None:
        super().__init__(dp(size), data, size_hint_x=None, width=dp(size))
        self._size = size

    def paint(self) -> None:
        name, colour, ground = self.data
        draw.dot(ground, self.center_x, self.center_y, self.width / 2)
        icon(name, colour, self.center_x, self.center_y, self._size * 0.6)

"""A matplotlib figure that is laid out in points from its top left, and grows downwards."""

import textwrap
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO, NamedTuple

import matplotlib as mpl
from matplotlib import font_manager, style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import Affine2D, ScaledTranslation

from hushcount.analysis.render.words import printable

INK, MUTED, EDGE, RULE = "#1f2430", "#5b6472", "#b4bbc6", "#eceef2"
PUBLISHED, SUPPRESSED, WARNING = "#c4609b", "#dde3ea", "#8a5a00"
LINES = ("#ab2f7a", "#0072b2", "#d57a00", "#00875f", "#5b3fa8", "#56a4d9", "#8c564b", "#5b6472")

_FONTS = ("DejaVu Sans", "Noto Sans CJK SC", "Microsoft YaHei", "Arial Unicode MS", "Noto Sans")
_DPI = 144
_SETTINGS = threading.RLock()  # matplotlib has one set for all threads.


class Box(NamedTuple):
    """Where something may be drawn, in points."""

    left: float
    top: float
    width: float

    def below(self, height: float) -> "Box":
        return self._replace(top=self.top + height)


@contextmanager
def styled() -> Iterator[None]:
    """Our own settings, whatever the user's matplotlibrc says. Labels are never parsed as TeX."""
    installed = set(font_manager.get_font_names())
    with _SETTINGS, style.context("default"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        mpl.rc("font", family=[*(name for name in _FONTS if name in installed), "sans"], size=9)
        mpl.rc("text", color=INK, parse_math=False)
        mpl.rc("svg", fonttype="none", hashsalt="hushcount")
        mpl.rc("axes", edgecolor=EDGE, labelcolor=MUTED, axisbelow=True)
        mpl.rc("axes.spines", top=False, right=False)
        mpl.rc("grid", color=RULE)
        mpl.rc("xtick", color=EDGE, labelcolor=MUTED, labelsize=8.5)
        mpl.rc("ytick", color=EDGE, labelcolor=MUTED, labelsize=8.5)
        yield


class Canvas:
    """Use it within `styled`."""

    def __init__(self, width: float) -> None:
        self.figure = Figure((width / 72, 1))
        corner = ScaledTranslation(0, 1, self.figure.transFigure)  # type: ignore[arg-type]
        self.points = Affine2D().scale(1 / 72, -1 / 72) + self.figure.dpi_scale_trans + corner
        self._axes: list[tuple[Axes, Box, float]] = []

    def axes(self, box: Box, height: float) -> Axes:
        """New axes that fill the top of a box."""
        self._axes.append((axes := self.figure.add_axes((0, 0, 1, 1)), box, height))
        return axes

    def text(self, x: float, y: float, words: str, **look: Any) -> None:
        """One line, with its baseline at `y`."""
        self.figure.text(x, y, printable(words), transform=self.points, **look)

    def paragraph(self, box: Box, words: str, size: float = 9, **look: Any) -> float:
        """Wrapped text. Returns its height."""
        letter = size * (0.66 if look.get("weight") else 0.55)
        lines = textwrap.wrap(printable(words), int(box.width / letter))
        for number, line in enumerate(lines):
            self.text(box.left, box.top + size * (1 + 1.4 * number), line, size=size, **look)
        return size * 1.4 * len(lines)

    def save(self, file: BinaryIO, kind: str, height: float) -> None:
        """Write it as "png" or "svg"."""
        width = self.figure.get_figwidth() * 72
        self.figure.set_figheight(height / 72)
        for axes, box, tall in self._axes:
            bottom = 1 - (box.top + tall) / height
            axes.set_position((box.left / width, bottom, box.width / width, tall / height))
        unsigned = {"Software": None} if kind == "png" else {"Creator": None, "Date": None}
        self.figure.savefig(file, format=kind, dpi=_DPI, metadata=unsigned)

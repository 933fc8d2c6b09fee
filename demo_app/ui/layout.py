"""Text, and the boxes that stack it."""

from typing import Any

from kivy.effects.scroll import ScrollEffect
from kivy.graphics import Color, SmoothRoundedRectangle
from kivy.metrics import dp, sp
from kivy.uix.boxlayout import BoxLayout
from kivy.uix.label import Label
from kivy.uix.scrollview import ScrollView
from kivy.uix.widget import Widget

from demo_app.ui import theme
from demo_app.ui.theme import Colour, Style

MAX_CHARACTERS = 900
"""A label is one texture, and a texture that is too tall comes out black."""


class Text(Label):
    """Wraps to its width. Markup stays off, so that plans' and servers' words are only words."""

    def __init__(self, text: str = "", style: Style = theme.BODY, align: str = "left") -> None:
        super().__init__(
            font_size=sp(style.size),
            font_name=style.font,
            bold=style.bold,
            color=style.colour,
            halign=align,
            line_height=1.12 if style.size < 16 and not style.bold else 1,
            size_hint_y=None,
        )
        self.bind(width=self._wrap, texture_size=self._fit)
        self._wrap()
        self.say(text)

    def say(self, text: str) -> None:
        text = text if len(text) <= MAX_CHARACTERS else text[:MAX_CHARACTERS] + "…"
        self.text = "".join(c if c.isprintable() or c in "\n\xa0" else " " for c in text)

    def _wrap(self, *event: object) -> None:
        self.text_size = max(self.width, dp(24)), None

    def _fit(self, *event: object) -> None:
        self.height = self.texture_size[1]


class Box(BoxLayout):
    """As tall as what it holds."""

    def __init__(self, *children: Widget, ground: Colour | None = None, **options: Any) -> None:
        super().__init__(size_hint_y=None, **options)
        self.bind(minimum_height=self.setter("height"))
        if ground:
            with self.canvas.before:
                self.ground = Color(*ground)
                self._shape = SmoothRoundedRectangle(radius=[theme.RADIUS])
            self.bind(pos=self._follow, size=self._follow)
        self.show(*children)

    def show(self, *children: Widget | None) -> None:
        """Hold these widgets, leaving out any None."""
        wanted = [child for child in children if child is not None]
        if wanted != self.children[::-1]:
            self.clear_widgets()
            for child in wanted:
                self.add_widget(child)

    def _follow(self, *event: object) -> None:
        self._shape.pos, self._shape.size = self.pos, self.size


def column(*children: Widget, gap: float = theme.GAP, **options: Any) -> Box:
    return Box(*children, orientation="vertical", spacing=gap, **options)


def row(*children: Widget, gap: float = theme.SMALL_GAP, top: bool = False, **options: Any) -> Box:
    for child in children:
        child.pos_hint = {"top": 1} if top else {"center_y": 0.5}
    return Box(*children, spacing=gap, **options)


def card(*children: Widget, gap: float = theme.GAP) -> Box:
    return column(*children, gap=gap, ground=theme.WHITE, padding=(theme.MARGIN, dp(14)))


class Notice(Box):
    """A tinted remark."""

    def __init__(self, text: str = "") -> None:
        self._text = Text(style=theme.NOTE)
        super().__init__(self._text, ground=theme.CREAM, padding=(theme.GAP, dp(10)))
        self.say(text)

    def say(self, text: str, tone: str = "warning") -> "Notice | None":
        """Return the notice if it has anything to say, for `Box.show`."""
        self._text.color, self.ground.rgba = {
            "good": (theme.TEAL, theme.MINT),
            "warning": (theme.BROWN, theme.CREAM),
            "bad": (theme.RED, theme.ROSE),
        }[tone]
        self._text.say(text)
        return self if text else None


class Scroll(ScrollView):
    scroll_y: float

    def __init__(self, content: Box) -> None:
        super().__init__(
            do_scroll_x=False,
            effect_cls=ScrollEffect,
            always_overscroll=False,
            scroll_wheel_distance=dp(64),
            bar_width=dp(3),
            bar_margin=dp(3),
            bar_color=theme.MUTED,
            bar_inactive_color=theme.SLATE,
        )
        self.content = content
        self.add_widget(content)
        self._height = content.height
        content.bind(height=self._hold_still)

    def on_touch_down(self, touch: Any) -> Any:
        # A scroll view holds a touch back to see if it is a scroll. A slider cannot wait.
        if self.collide_point(*touch.pos) and not touch.is_mouse_scrolling:
            point = self.to_local(*touch.pos)
            for widget in self.content.walk(restrict=True):
                if getattr(widget, "drags", False) and widget.collide_point(*point):
                    return self.simulate_touch_down(touch)
        return super().on_touch_down(touch)

    def _hold_still(self, content: Box, height: float) -> None:
        """Kivy keeps the fraction scrolled, which would move the page under a finger."""
        offset = (1 - self.scroll_y) * max(self._height - self.height, 0)
        self._height = height
        self.scroll_y = 1 - min(offset / (height - self.height), 1) if height > self.height else 1

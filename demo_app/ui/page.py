"""What every screen has: a title, a column that scrolls, and perhaps buttons that do not."""

from kivy.app import App
from kivy.uix.boxlayout import BoxLayout
from kivy.uix.widget import Widget

from demo_app.logic.demo import Demo
from demo_app.ui import theme
from demo_app.ui.layout import Scroll, column


def side_margin(width: float) -> float:
    """On a wide screen the column stays readable, in the middle."""
    return float(max(theme.MARGIN, (width - theme.WIDEST) / 2))


def go(name: str) -> None:
    App.get_running_app().go(name)


class Page(BoxLayout):
    title = ""
    needs_store = True

    def __init__(self, demo: Demo) -> None:
        super().__init__(orientation="vertical", size_hint=(None, None))
        self.demo = demo
        self.body = column()
        self.scroll = Scroll(self.body)
        self._foot = column()
        self.add_widget(self.scroll)
        self.bind(width=self._pad)

    def pin(self, widget: Widget) -> None:
        """Keep a widget in reach at the bottom."""
        self._foot.show(widget)
        self.add_widget(self._foot)

    def enter(self) -> None:
        """The page has come into view."""

    def refresh(self) -> None:
        """Show the present state. Cheap when nothing has changed."""
        raise NotImplementedError

    def _pad(self, *event: object) -> None:
        side = side_margin(self.width)
        self.body.padding = side, 0, side, theme.GAP
        self._foot.padding = side, theme.SMALL_GAP, side, theme.GAP

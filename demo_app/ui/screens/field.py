"""Field test: the grid, the timer, the queue and exactly what was sent."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from kivy.metrics import dp

from demo_app.logic import settings
from demo_app.logic.demo import Answer, Demo
from demo_app.logic.host import ON_ANDROID
from demo_app.logic.positions import Access, cell_at
from demo_app.logic.uploads import SHOWN
from demo_app.ui import draw, sheets, theme, words
from demo_app.ui.controls import PushButton, Setting, Tappable
from demo_app.ui.layout import Box, Notice, Text, card, column, row
from demo_app.ui.page import Page, go
from hushcount import Report

_MOST_LINES = 40


class GridMap(Tappable, draw.Drawing):
    """Shows (grid, the device's cell or None)."""

    def __init__(self, pick: Callable[[int], object]) -> None:
        super().__init__(height=dp(180))
        self._pick = pick
        self._point = 0.0, 0.0
        self.action = self._tapped
        self.bind(width=self._grow)

    def show(self, data: Any) -> None:
        super().show(data)
        self._grow()

    def on_touch_down(self, touch: Any) -> Any:
        self._point = touch.pos
        return super().on_touch_down(touch)

    def paint(self) -> None:
        if not self.data:
            return
        (grid, cell), (x, y, width, height) = self.data, self._frame()
        draw.box(theme.EMPTY, x, y, width, height)
        across, up = width / grid.columns, height / grid.rows
        every = math.ceil(max(grid.columns, grid.rows) / _MOST_LINES)
        for n in range(every, grid.columns, every):
            draw.box(theme.WHITE, round(x + n * across), y, dp(1), height)
        for n in range(every, grid.rows, every):
            draw.box(theme.WHITE, x, round(y + n * up), width, dp(1))
        if cell is not None:
            north, east = divmod(cell, grid.columns)
            centre = x + (east + 0.5) * across, y + (north + 0.5) * up
            draw.box(theme.TEAL, x + east * across, y + north * up, across, up)
            draw.dot(theme.TEAL, *centre, dp(7))  # A cell can be smaller than a pixel.
            draw.dot(theme.WHITE, *centre, dp(3))

    def _grow(self, *event: object) -> None:
        shape = self.data[0].rows / self.data[0].columns if self.data else 0
        self.height = self.width * min(max(shape, 0.4), 0.8)

    def _frame(self) -> tuple[float, float, float, float]:
        """Cells stay square, unless that would leave a strip too thin to tap."""
        grid = self.data[0]
        side = min(self.width / grid.columns, self.height / grid.rows)
        width, height = (max(side * n, theme.TOUCH) for n in (grid.columns, grid.rows))
        return self.center_x - width / 2, self.center_y - height / 2, width, height

    def _tapped(self) -> None:
        x, y, width, height = self._frame()
        self._pick(
            cell_at(self.data[0], (self._point[0] - x) / width, (self._point[1] - y) / height)
        )


class Figures(draw.Drawing):
    """Shows {name: number}."""

    def paint(self) -> None:
        for n, (name, number) in enumerate((self.data or {}).items()):
            x = self.x + self.width * n / len(self.data)
            draw.caption(f"{number:,}", x, self.top - dp(13), theme.TITLE)
            draw.caption(name, x, self.y + dp(7))


class FieldPage(Page):
    title = "Field test"

    def __init__(self, demo: Demo) -> None:
        super().__init__(demo)
        self._map, self._where = GridMap(demo.stand_in), Text(style=theme.NOTE)
        self._map.disabled = demo.pretend is None
        self._timer = Text(style=theme.STRONG)
        self._place = card(self._map, column(self._timer, self._where, gap=dp(2)), gap=dp(10))
        self._figures, self._result, self._losses = (
            Figures(dp(44)),
            Notice(),
            Text(style=theme.NOTE),
        )
        self._queue = card()
        self._sent, self._waiting = _Reports("Exactly what was sent"), _Reports("Waiting to go")
        self._plan = Setting("Plan", self._ask_plan)
        self._metric = Setting("Metric", self._ask_metric)
        self._collector = Setting("Collector", self._ask_collector)
        self._track = Setting("Position", self._ask_track)
        rows = [self._collector, self._plan, self._metric] + [self._track] * (not ON_ANDROID)
        self._setup = card(Text("Set-up", theme.HEADING), *rows, gap=dp(2))
        self._notice = Notice()
        self._send, self._switch = (
            PushButton("Send now", demo.send_now),
            PushButton("Start", self._press),
        )
        self.pin(row(self._send, self._switch))

    def refresh(self) -> None:
        field, store = self.demo.field, self.demo.store
        cell = field.cell
        self._map.show((field.metric.domain, cell))
        self._timer.say(self._timing())
        self._where.say(self._whereabouts(cell))
        if not store.consent:
            self._switch.set("Review consent", "primary")
        else:
            self._switch.set(*(("Stop", "caution") if field.running else ("Start", "primary")))
        self._show_setup()
        self.body.show(
            self._notice.say(self._warning()), self._place, *self._show_queue(), self._setup
        )

    def _show_queue(self) -> list[Box | None]:
        uploads, snapshot = self.demo.uploads, self.demo.store.snapshot
        queue, dropped = (snapshot.queue, snapshot.dropped) if snapshot else ((), {})
        lost = sum(dropped.values())
        self._figures.show({"Waiting": len(queue), "Sent this run": uploads.count, "Dropped": lost})
        self._losses.say("Dropped: " + ", ".join(f"{n:,} {why}" for why, n in dropped.items() if n))
        outcome = f"{words.clock_time(uploads.at)}  {uploads.outcome}" if uploads.at else ""
        result = self._result.say(outcome, "good" if uploads.ok else "warning")
        self._queue.show(self._figures, result, self._losses if lost else None)
        self._send.disabled = uploads.busy or not (queue and uploads.allowed)
        self._send.set("Sending…" if uploads.busy else "Send now", "secondary")
        sent = self._sent.show(tuple(uploads.latest), uploads.count)
        return [self._queue, sent, self._waiting.show(queue[: -SHOWN - 1 : -1], len(queue))]

    def _show_setup(self) -> None:
        demo, metric = self.demo, self.demo.field.metric
        grid: Any = metric.domain
        size = words.count(len(demo.store.plan.metrics), "metric")
        self._plan.value.say(f"{'Your own' if demo.own_plan else 'Built in'}, {size}")
        self._metric.value.say(f"{metric.name}, {grid.columns:,} × {grid.rows:,} cells")
        self._collector.value.say(demo.settings.collector)
        replaying = demo.pretend is not None and demo.pretend.replaying
        self._track.value.say(
            "Replaying a track" if replaying else "Tap the grid, or replay a track"
        )

    def _timing(self) -> str:
        field = self.demo.field
        epsilon, left = words.epsilon(field.metric.epsilon_report), field.seconds_left
        if not field.running:
            return f"Stopped · one report every {words.every(field.metric.period)}, {epsilon}"
        return "Starting…" if left is None else f"Next report in {words.countdown(left)}"

    def _whereabouts(self, cell: int | None) -> str:
        field, pretend = self.demo.field, self.demo.pretend
        fix = field.source.fix()
        if cell is not None and fix:
            within = f", within {fix.accuracy:,.0f} m" if fix.accuracy else ""
            return f"True cell {cell:,}{within}. Only this screen shows it."
        if fix:
            return "Off the grid, so reports encode “outside”."
        if pretend:
            return "Tap the grid to stand somewhere. Until then, reports encode “outside”."
        if not field.running:
            return "GPS is off until you start."
        return "No fix yet. Without one, reports encode “outside”."

    def _warning(self) -> str:
        demo, field, snapshot = self.demo, self.demo.field, self.demo.store.snapshot
        budget = snapshot.privacy.metrics.get(field.metric.name) if snapshot else None
        listening = field.seconds_left is not None
        warnings = {
            "This session forgets, so it cannot upload.": demo.store.forgets,
            "Location was refused, so nothing is reported. Allow it in Android's settings for "
            "this app, then start again.": field.access is Access.REFUSED,
            "Only approximate location is allowed, so the cell may be off by a few kilometres.":
                listening and field.access is Access.COARSE,
            "Location is switched off on this phone.": listening and field.source.switched_off(),
            "The cap on new cells is reached. Known cells are reported as before, and new ones "
            "as “overflow”.": budget is not None and not budget.slots_left,
        }  # fmt: skip
        said = [demo.notice, field.problem, *(text for text, holds in warnings.items() if holds)]
        return "\n".join(filter(None, said))

    def _press(self) -> None:
        field = self.demo.field
        if not self.demo.store.consent:
            go("consent")
        else:
            (field.stop if field.running else field.start)()

    def _ask_collector(self) -> None:
        body = "Where reports go. Plain http works only to this device; anywhere else needs https."
        demo, hint = self.demo, "https://host/v1/reports"
        sheets.ask(
            "Collector", body, hint, "Save", demo.set_collector, text=demo.settings.collector
        )

    def _ask_plan(self) -> None:
        where = f" in {self.demo.exchange}" if ON_ANDROID else ""
        body = f"A .toml or compiled .json file{where}, with at least one grid. Reporting stops."
        load, default = self.demo.load_plan, "Use the built-in plan"
        sheets.ask("Load a plan", body, "plan.toml", "Load", load, default=default)

    def _ask_track(self) -> None:
        body = "A CSV file with latitude and longitude, or GPX. It plays at one point a second."
        replay, default = self.demo.replay, "Replay the sample track"
        sheets.ask("Replay a track", body, "track.csv", "Replay", replay, default=default)

    def _ask_metric(self) -> None:
        names = list(settings.grids(self.demo.store.plan))

        def choose(name: str, answer: Answer) -> None:
            known = name.strip() in names
            if known:
                self.demo.choose_metric(name.strip())
            answer("" if known else "The plan has no grid of that name.")

        if len(names) > 6 or max(map(len, names)) > 28:  # too many, or too long, for buttons
            sheets.ask("Metric", f"One of: {', '.join(names)}", "Its name", "Choose", choose)
            return
        sheet = sheets.Sheet("Metric", "Which of the plan's grids to report on. Reporting stops.")
        sheet.fill(*(PushButton(n, partial(choose, n, lambda _: sheet.close())) for n in names))
        sheet.open()


class _Reports:
    """A card with the newest few reports, as they go over the wire."""

    def __init__(self, title: str) -> None:
        self._title, self._more = Text(title, theme.HEADING), Text(style=theme.CAPTION)
        self._lines = [(Text(style=theme.CAPTION), Text(style=theme.CODE)) for _ in range(SHOWN)]
        look = {"gap": dp(6), "ground": theme.GROUND, "padding": dp(10)}
        self._boxes = [column(*lines, **look) for lines in self._lines]
        self._card = card(gap=theme.SMALL_GAP)

    def show(self, reports: tuple[Report, ...], total: int) -> Box | None:
        for (meaning, wire), report in zip(self._lines, reports, strict=False):
            data = report.to_bytes()
            meaning.say(
                f"{report.metric}, from {words.clock_time(report.period)}. Seed "
                f"{report.seed.hex() or 'none'}, response {report.response[:8].hex()}"
                f"{'…' * (len(report.response) > 8)}. With the plan's fingerprint and a random "
                f"id, {len(data):,} bytes:"
            )
            wire.say(data.hex(" ", -4))
        self._more.say(f"The newest {len(reports)} of {total:,}.")
        more = self._more if total > len(reports) else None
        self._card.show(self._title, *self._boxes[: len(reports)], more)
        return self._card if reports else None

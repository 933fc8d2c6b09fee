"""The field test's set-up: collector, plan, metric and, on a desktop, a track."""

from functools import partial
from typing import Any

from kivy.metrics import dp

from demo_app.logic import settings
from demo_app.logic.demo import Answer, Demo
from demo_app.logic.host import ON_ANDROID
from demo_app.ui import sheets, theme, words
from demo_app.ui.controls import PushButton, Setting
from demo_app.ui.layout import Text, card


class Setup:
    def __init__(self, demo: Demo) -> None:
        self.demo = demo
        self._collector = Setting("Collector", self._ask_collector)
        self._token = Setting("Upload token", self._ask_token)
        self._plan = Setting("Plan", self._ask_plan)
        self._metric = Setting("Metric", self._ask_metric)
        self._track = Setting("Position", self._ask_track)
        rows = [self._collector, self._token, self._plan, self._metric]
        rows += [] if ON_ANDROID else [self._track]
        self.card = card(Text("Set-up", theme.HEADING), *rows, gap=dp(2))

    def refresh(self) -> None:
        demo, metric = self.demo, self.demo.field.metric
        grid: Any = metric.domain
        size = words.count(len(demo.store.plan.metrics), "metric")
        self._plan.value.say(f"{'Your own' if demo.own_plan else 'Built in'}, {size}")
        self._metric.value.say(f"{metric.name}, {grid.columns:,} × {grid.rows:,} cells")
        self._collector.value.say(demo.settings.collector)
        self._token.value.say("Set, until the app closes" if demo.uploads.token else "None")
        replaying = demo.pretend is not None and demo.pretend.replaying
        self._track.value.say(
            "Replaying a track" if replaying else "Tap the grid, or replay a track"
        )

    def _ask_token(self) -> None:
        def use(token: str, answer: Answer) -> None:
            self.demo.uploads.token = token.strip()
            answer("")

        body = "Only if the collector asks for one. It is not saved."
        sheets.ask("Upload token", body, "Token", "Use", use, secret=True)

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

"""`hushcount init`: write a first plan, and the lines that embed it."""

import argparse
import math
import re
from pathlib import Path

from hushcount import keys
from hushcount.delivery.address import check_url
from hushcount.errors import InputError
from hushcount.plans.plan import Plan

_KM_PER_DEGREE = 111.195
_DEGREES = r"([+-]?\d{1,3}(?:\.\d+)?)"

HEAD = """\
# What this app measures. Keep the questions that you need, and delete the rest: each one
# tells a little about the user. `hushcount plan` says what yours cost, and what they can show.

# The most epsilon that one device may spend in its first year. A plan over it does not compile.
first_year_budget = {budget:g}
"""

METRICS = """
[defaults]
epsilon_report = 2.0  # The cost of one report. A lower one needs more devices.
epsilon_value = 2.5   # The cost of one value, however often it is reported.
period = "1d"         # A device sends one report of each metric in this time.

# Public facts, sent without noise. Anything that is not listed is sent as "other".
[labels]
app_version = ["1.0"]

# Yes or no: stats.set("dark_mode", True)
[metrics.dark_mode]
domain = { kind = "boolean" }
group = "settings"  # A device answers only one metric of a group.

# One of a list: stats.set("text_size", "large")
[metrics.text_size]
domain = { kind = "categories", values = ["small", "medium", "large"] }
group = "settings"

# How long: stats.timed("minutes").start()
[metrics.minutes]  # Keep totals daily. A number costs no more for being sent often.
domain = { kind = "number", low = 0, high = 240 }
take = "total"
unit = "minutes"
by = ["app_version"]

# How often: stats.add("exports")
[metrics.exports]
domain = { kind = "number", low = 0, high = 20, step = 1 }
take = "total"

# Which words are common, with no list of them: stats.note("search", "tide times")
[metrics.search]
domain = { kind = "strings", discover = 24 }
take = "event"  # One of the period's searches is reported.
# Most searches are new to the device, and each new value costs epsilon_value, so ask rarely.
period = "30d"
# Strings need a cap. This one is never reached, so no search is lost as "overflow".
max_values = 2
renew = "30d"
"""

MAP = """
# Where, on a map {km:g} km wide that zooms: stats.set("place", ({latitude}, {longitude}))
[metrics.place]
period = "30d"  # Each new cell costs epsilon_value, so ask rarely, under a cap that is not reached.
max_values = 2
renew = "30d"

[metrics.place.domain]
kind = "grid"
south = {south:.5f}
west = {west:.5f}
north = {north:.5f}
east = {east:.5f}
cell_metres = {cells}
"""

APP = '''\
"""Private statistics. Import `stats` wherever the app has something to count."""

from pathlib import Path

import hushcount

stats = hushcount.start(
    {app_id!r},  # This names the store and its key, so never change it.
    Path(__file__).with_name("plan.json"),
    url={url!r},
)
stats.label("app_version", "1.0")
stats.timed("minutes").start()  # Time on the screen, until stats.timed("minutes").stop().

# If stats.should_ask is true, show stats.privacy() to the user and pass on their choice, True or
# False. It lasts across launches, and nothing is kept or sent until they agree:
#     stats.set_consent(True)
# Set each state at launch, and again when it changes:
#     stats.set("dark_mode", False)
#     stats.set("text_size", "medium")
# Count things as they happen:
#     stats.add("exports")
#     stats.note("search", "tide times")
# Call stats.pause() when the app leaves the screen, and stats.resume() when it comes back.
# Work that goes on meanwhile, such as playback or a download, belongs in `with stats.background():`
'''

NEXT = """\
Wrote {plan} and {app}. In that folder:

1. Edit plan.toml, and compile it:    hushcount plan plan.toml --devices 100k --out plan.json
2. In the app:                        from reporting import stats
3. To watch reports arrive:           hushcount collect plan.json --database reports.db"""


def configure(parser: argparse.ArgumentParser) -> None:
    # Or argparse takes -33.9,151.2 for an option.
    parser._negative_number_matcher = re.compile(r"-\d")
    add = parser.add_argument
    add("folder", nargs="?", type=Path, default=Path(), metavar="FOLDER", help="default: this one")
    add("--app-id", default="org.example.app", metavar="ID", help="default: %(default)s")
    add("--url", default="http://127.0.0.1:8000/v1/reports", help="default: %(default)s")
    add("--centre", "--center", nargs="+", metavar="LAT,LON", help="add a map around this place")
    add("--km", type=float, help="the map's width (default: 64)")


def run(arguments: argparse.Namespace) -> int:
    keys._check_name(arguments.app_id, "--app-id", "org.example.walks")
    check_url(arguments.url)
    if arguments.km is not None and not arguments.centre:
        raise InputError("--km is the width of a map; give its --centre too")
    km = 64 if arguments.km is None else arguments.km
    metrics = METRICS + (_map(" ".join(arguments.centre), km) if arguments.centre else "")
    text = HEAD.format(budget=Plan.from_toml(metrics).first_year) + metrics
    plan, app = arguments.folder / "plan.toml", arguments.folder / "reporting.py"
    for path in (plan, app):
        if path.exists() or path.is_symlink():
            raise InputError(f"{path} exists, so nothing was written; name another folder")
    arguments.folder.mkdir(parents=True, exist_ok=True)
    lines = APP.format(app_id=arguments.app_id, url=arguments.url.strip())
    for path, contents in ((plan, text), (app, lines)):
        with path.open("x", encoding="utf-8") as file:
            file.write(contents)
    print(NEXT.format(plan=plan, app=app))
    return 0


def _map(centre: str, km: float) -> str:
    plain = centre.replace("−", "-").strip("() ")
    match = re.fullmatch(rf"{_DEGREES}(?: *, *| +){_DEGREES}", plain, re.ASCII)
    if not match or abs(float(match[1])) > 90 or abs(float(match[2])) > 180:
        raise InputError("--centre is a latitude and then a longitude, such as 40.71,-74.01")
    if not 1 <= km <= 5000:
        raise InputError("--km must be from 1 to 5000")
    latitude, longitude = float(match[1]), float(match[2])
    tall = 0.999 * km / 2 / _KM_PER_DEGREE  # A little short, or rounding could add a sliver.
    if abs(latitude) + tall > 89:
        raise InputError("that map would reach a pole; lower --km, or write its edges in the plan")
    wide = tall / math.cos(math.radians(latitude))
    west, east = ((longitude + side + 180) % 360 - 180 for side in (-wide, wide))
    cells = [math.ceil(km * 1000 / 64) * side for side in (16, 4, 1)]
    edges = {"south": latitude - tall, "west": west, "north": latitude + tall, "east": east}
    return MAP.format(km=km, latitude=latitude, longitude=longitude, cells=cells, **edges)

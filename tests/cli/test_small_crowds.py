"""What `hushcount estimate` holds back from a file, and when it says not to share one."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from hushcount import Plan
from tests.analysis.movers import Movers
from tests.analysis.studies import seeded  # noqa: F401
from tests.cli.test_analyst_commands import run  # noqa: F401

SOURCE = """
[defaults]
epsilon_report = 4.0
epsilon_value = 5.0
[labels]
app = ["old", "new"]
[metrics]
mode = { domain = { kind = "categories", values = ["walk", "bike", "bus"] }, by = ["app"] }
minutes = { domain = { kind = "number", low = 0, high = 100, step = 1 } }
[metrics.place]
domain = { kind = "grid", south = 0, west = 0, north = 0.1, east = 0.1, cell_metres = 1e3 }
max_values = 4
"""
PLAN = Plan.from_toml(SOURCE)
CELLS = PLAN.metrics["place"].domain.size


@pytest.fixture
def estimate(run):  # noqa: F811
    """Of a day for each crowd, from 5 December 2026. Each day's first device has the new app."""

    def ask(name, crowds, line):
        Path("p.toml").write_text(SOURCE)
        metric, rng = PLAN.metrics[name], np.random.default_rng(0)
        with open("r.bin", "wb") as file:
            for day, crowd in enumerate(crowds, -30):
                for app, devices in ("new", 1), ("old", crowd - 1):
                    labels = metric.labelled({"app": app})
                    if devices:
                        reports = Movers(PLAN, [0] * devices, rng, name).reports(day, labels)
                        file.writelines(report.to_bytes() for report in reports)
        return run(f"estimate p.toml r.bin --metric {name} {line}")

    return ask


def test_a_period_has_no_figures_under_20_reports_and_every_row_from_there(estimate):
    crowds = 1, 19, 20, CELLS
    assert "To hide single reports" in estimate("place", crowds, "--z 6 --out e.csv")
    rows = pd.read_csv("e.csv")
    assert rows[rows.kind == "withheld"].reports.tolist() == [1, 19]
    assert rows[rows.reports < 20]["count"].isna().all()
    assert rows[rows.kind == "value"].reports.value_counts().to_dict() == {CELLS: CELLS, 20: CELLS}
    estimate("place", crowds, "--z 6 --out e.geojson")
    written = json.loads(Path("e.geojson").read_text())
    assert len(written["features"]) == 2 * CELLS
    assert ["withheld" in each for each in written["periods"]] == [True, True, False, False]
    assert "so do not share it" in estimate("place", crowds, "--out e.csv --rows all")
    assert (pd.read_csv("e.csv").kind == "value").sum() == 4 * CELLS


@pytest.mark.parametrize("name", ["place", "minutes"])
@pytest.mark.parametrize(
    "line", ["", "--pool", "--per month", "--rows published", "--compare 2026-12-05 2026-12-12"]
)
def test_one_device_is_no_crowd_however_long_it_reports(estimate, name, line):
    assert "what single devices sent" in estimate(name, [1] * 25, f"{line} --out e.csv")
    assert pd.read_csv("e.csv").filter(["count", "share", "value", "after"]).isna().all(axis=None)


def test_only_a_file_of_published_rows_is_offered_for_sharing(estimate):
    assert "do not share" in estimate("place", [200], "--out e.csv")
    assert "do not share" not in estimate("place", [200], "--out e.csv --rows published")
    assert (pd.read_csv("e.csv").kind == "value").sum() < 3


def test_a_rare_label_is_withheld_too(estimate):
    assert "new: Fewer than 20 reports" in estimate("mode", [21], "--by app --out e.csv")
    assert pd.read_csv("e.csv").groupby("by_app")["count"].count().to_dict() == {"new": 0, "old": 3}


@pytest.mark.parametrize("file", ["e.html", "e.svg"])
@pytest.mark.parametrize("crowd", [19, 20])
def test_a_page_and_a_picture_say_when_the_crowd_is_too_small(estimate, file, crowd):
    estimate("mode", [crowd], f"--out {file}")
    assert ("Fewer than 20 reports" in Path(file).read_text()) == (crowd < 20)


@pytest.mark.parametrize(("line", "whose"), [("", "Warning: "), ("--by app", "old: ")])
def test_a_trend_says_when_only_some_of_its_periods_are_too_small(estimate, line, whose):
    assert f"{whose}For part of the trend: Fewer" in estimate("mode", [60, 15, 60], line)
    assert "part of the trend" not in estimate("mode", [60, 21, 60], line)

"""`hushcount plan`, as a user calls it."""

import re
import shutil
from pathlib import Path

import pytest

from hushcount import Plan
from hushcount.cli import main
from tests.support import ROOT, integers, plan_of

EXAMPLE, CITIES = ROOT / "examples/plan.toml", ROOT / "examples/cities.csv"
APP = """
[defaults]
epsilon_report = 2.0
epsilon_value = 2.5
[labels]
app_version = ["5.0", "5.1", "5.2", "5.3"]
[metrics]
minutes = { domain = { kind = "number", low = 0, high = 240 }, by = ["app_version"] }
theme = { domain = { kind = "categories", values = ["a", "b", "c"] }, max_values = 3 }
error = { domain = { kind = "strings" }, max_values = 8 }
search = { domain = { kind = "strings", discover = 24 }, take = "event", max_values = 8 }
font = { domain = { kind = "integers", size = 100 }, max_values = 4, group = "odd" }
beta = { domain = { kind = "boolean" }, group = "odd" }
"""
APP += "".join(f's{n} = {{ domain.kind = "boolean", group = "settings" }}\n' for n in range(12))
APP += """[metrics.the_place_where_the_app_was_last_opened]
domain = { kind = "grid", south = 0, west = 0, north = 1, east = 1, cell_metres = [16000, 1000] }
max_values = 16
"""
PLACE = "the_place_where_the_app_was_last_opened"


@pytest.fixture
def plan(tmp_path, monkeypatch, capsys):
    """Runs the command beside app.toml and a released plan, and gives what it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    Path("app.toml").write_text(APP)
    shutil.copytree(Path(__file__).parent / "released", tmp_path, dirs_exist_ok=True)

    def command(line, *more, status=0, lines=False):
        assert main(["plan", *map(str, more), *line.split()]) == status
        printed = capsys.readouterr()
        text = printed.err if status else printed.out
        return text.splitlines() if lines else " ".join(text.split())

    return command


def edit(old, new):
    text = Path("plan.toml").read_text()
    assert old in text
    Path("plan.toml").write_text(text.replace(old, new, 1))


def test_a_whole_plan_is_one_table(plan):
    lines = plan("app.toml --devices 30k", lines=True)
    assert len(lines) < 40
    said = " ".join(" ".join(lines).split())
    for row in (
        "minutes mean +/- 1.4 of 240 2.5 5 50% -> 92% by app_version mean +/- 2.8 of 240",
        "odd (1 of 2) 2.5 10 font values over 2.9% 19% -> 30% beta shares +/- 0.89 points",
        "settings (1 of 12) shares +/- 2.5 points 2.5 5 67% -> 92%",
        "whole plan 17.5 107.5",
        "Leave out max_values, and any renew, in theme:",
        "Assume that a whole upload identifies its device.",
        "sends without noise: 100% in error, 87% in search, 20% in the_place",
        "max_values for good: error in 8d, search in 8d, font in 4d, ",
    ):
        assert row in said
    assert re.search(r"16 km cells over \S+ 2.5 40 22% -> 35% 1 km cells over \S+ 10% -> 15%", said)
    assert "too noisy" not in said
    assert "does not lower" not in said


@pytest.mark.parametrize(("cap", "first_year", "idle"), [(4, "135", True), (3, "105", False)])
def test_a_cap_that_does_nothing_is_named(plan, cap, first_year, idle):
    weekly = plan_of(
        None, integers(99), epsilon_value=2.5, period="7d", max_values=cap, renew="28d"
    )
    Path("p.json").write_text(weekly.to_json())
    said = plan("p.json")
    assert f"whole plan 2.5 {first_year} " in said
    assert ("max_values does not lower" in said) == idle


def test_a_crowd_that_is_too_small_is_told_what_it_needs(plan):
    said = plan("app.toml --devices 3000")
    needs = dict(re.findall(r"[:;] ([^:;]+) needs ([\d,]+)", said))
    assert {"search", "settings (1 of 12)", f"{PLACE} in 1 km cells"} <= needs.keys()
    assert not {"theme", "minutes", "beta"} & needs.keys()
    assert "search needs" not in plan(f"app.toml --devices {needs['search']}")
    assert "no strings *" in plan("app.toml --devices 1")


@pytest.mark.parametrize("devices", [300, 1000, 3000])
def test_every_star_has_its_crowd_or_is_counted(plan, devices):
    table, _, needs = plan(f"app.toml --devices {devices}").partition("* With")
    more = re.search(r"; and (\d+) more", needs)
    assert table.count(" *") == len(re.findall(r" needs \d", needs)) + int(more[1] if more else 0)


@pytest.mark.parametrize(
    ("metric", "columns"),
    [("minutes", 80), ("theme", 100), ("error", 80), ("search", 80), ("font", 100), (PLACE, 80)],
)
def test_every_line_fits(plan, monkeypatch, metric, columns):
    monkeypatch.setenv("COLUMNS", str(columns))
    lines = plan(f"app.toml --devices {columns * 10} --metric {metric}", lines=True)
    assert max(map(len, lines)) <= columns
    assert sum(line.startswith("  epsilon_report") for line in lines) == 1


def test_the_details_show_the_trade_for_a_real_crowd(plan):
    said = plan("--devices 200,000 --share 2% --out new.json", EXAMPLE, "--data", CITIES)
    for words in (
        "place 40 km cells over 0.89% 2.5 30 9% -> 20%",
        "first year 30 from at most 12 values",
        "epsilon_value 2 [2.5] 3 4",
        "guessed from all reports 16% 20% 23% 28%",
        "after 30 periods 100% 77% 65% 53%",
        "standard error of 380. To detect a share of 2% you need 41,000 devices",
    ):
        assert words in said
    assert "Prefer" not in said
    assert Plan.load("new.json") == Plan.load(EXAMPLE)


def test_the_manual_shows_what_is_printed(plan):
    page = (ROOT / "docs/commands.md").read_text(encoding="utf-8")
    for name, text in re.findall(r'title="(.*?)"\n(.*?)```', page, re.DOTALL):
        Path(f"manual-{name}").write_text(text)
    printed = "\n".join(
        plan("manual-plan.toml --devices 200k --data manual-places.csv", lines=True)
    )
    assert re.search(r"```text\n(  question.*?)```", page, re.DOTALL)[1] in printed


def test_data_is_for_one_metric(plan):
    Path("d.csv").write_text("s3,users\nyes,9\nno,1\n")
    assert "--metric must be" in plan("app.toml --data d.csv", status=2)
    assert re.search(r" s3 [^%]* 90% -> 92% s4 ", plan("app.toml --data d.csv --metric s3"))


def test_colliding_candidates_are_listed(plan):
    rappor = plan_of("rappor", {"kind": "strings"}, rappor={"bits": 8, "hashes": 1, "cohorts": 1})
    Path("p.json").write_text(rappor.to_json())
    Path("c.txt").write_text("\n".join("abcdefghi"))
    said = plan("p.json --candidates c.txt")
    assert re.search(r"of the 9 candidates share their Bloom bits .*: '\w', '\w'", said)
    assert 'mechanism = "olh"' in said


def test_a_released_lock_keeps_its_mechanisms_and_fingerprints(plan):
    before = Plan.load("plan.json").metrics
    assert Plan.load("plan.toml").metrics["place"].mechanism.name == "olh-pooled"
    assert "keeps olh for place (not olh-pooled)" in plan("plan.toml --out plan.json")
    for name, metric in Plan.load("plan.json").metrics.items():
        assert (before[name].format, metric.format) == (1, 2)
        assert metric.mechanism.name == before[name].mechanism.name
        assert metric.fingerprint == before[name].fingerprint
        assert metric.send == "after_period"


@pytest.mark.parametrize(
    ("old", "new", "why"),
    [
        ("epsilon_value = 4.0", "epsilon_value = 2.5", "other epsilons"),
        ("5000", "4000", "another domain"),
        ('"light", "dark"', '"dark", "light"', "another domain"),
        ("max_values = 3", "", "having max_values"),
        ("renew", 'mechanism = "oue"\nrenew', "another mechanism"),
        ("max_values = 3", "max_values = 3\nversion = 2", "changes nothing"),
    ],
)
def test_a_refused_compile_leaves_the_lock_as_it_was(plan, old, new, why):
    before = {path: path.read_bytes() for path in Path().iterdir() if path.name != "plan.toml"}
    edit(old, new)
    assert why in plan("plan.toml --out plan.json", status=2)
    assert {p: p.read_bytes() for p in Path().iterdir() if p.name != "plan.toml"} == before
    assert re.search(f"ignores plan.json, over which .* {why}", plan("plan.toml"))


@pytest.mark.parametrize(
    "content", [b"", b'{"name": "app"}', b"[1]", b"\xff\xfe", b'{"format": 9}']
)
def test_what_is_not_a_plan_is_never_overwritten(plan, content):
    Path("plan.json").write_bytes(content)
    assert "left as it is" in plan("plan.toml --out plan.json", status=2)
    assert Path("plan.json").read_bytes() == content
    assert "plan.json" not in plan("plan.toml")


def test_without_out_the_figures_are_those_of_the_lock_beside_it(plan):
    before = Path("plan.json").read_bytes()
    said = plan("plan.toml --metric place")
    assert "using olh, " in said
    assert "follows plan.json, which keeps olh for place" in said
    assert Path("plan.json").read_bytes() == before


def test_compiling_elsewhere_follows_the_lock_beside_it(plan):
    assert "follows plan.json, which keeps olh for place" in plan("plan.toml --out other.json")
    shipped, other = (Plan.load(name).metrics["place"] for name in ("plan.json", "other.json"))
    assert other.fingerprint == shipped.fingerprint


@pytest.mark.parametrize("out", ["", "--out plan.json"])
def test_a_new_version_says_what_asking_again_costs(plan, out):
    edit("epsilon_value = 4.0", "epsilon_value = 2.5\nversion = 2")
    said = plan(f"plan.toml {out}")
    assert "Version 2 of place asks devices again" in said
    assert "rises from 4 to 6.5, and the chance of guessing the cell from 37" in said
    assert ("asks devices again" in plan("plan.toml")) == (not out)

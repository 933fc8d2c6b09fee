"""plan, simulate and estimate, as a user calls them."""

import csv
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from hushcount.analysis.dataset import read_candidates
from hushcount.cli import main
from tests.analysis.studies import GRID, STRINGS, reports_of, seeded  # noqa: F401
from tests.support import NOW, ROOT, integers, plan_of

EXAMPLE = f"{ROOT / 'examples' / 'plan.toml'}", f"{ROOT / 'examples' / 'cities.csv'}"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, seeded):  # noqa: F811
    """Runs a command in an empty folder, and gives what it printed with single spaces."""
    monkeypatch.chdir(tmp_path)

    def command(line, *more, status=0):
        words = line.split()
        try:
            assert main([words[0], *more, *words[1:]]) == status
        except SystemExit as refusal:
            assert refusal.code == status  # noqa: PT017
        printed = capsys.readouterr()
        return " ".join((printed.err if status else printed.out).split())

    return command


def save(name, plan):
    Path(name).write_text(plan.to_json())
    return plan


def send(name, plan, counts, hour=0):
    with open(name, "a") as file:
        reports = reports_of(plan, counts, NOW + 3600 * hour, f"{name} {hour}")
        file.writelines(report.to_json() + "\n" for report in reports)


def rows(name):
    with open(name, encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_the_example_is_simulated_and_its_reports_give_the_same_estimates(run):
    said = run("simulate --metric place --devices 5k --out out --seed 1", *EXAMPLE)
    assert "weight from 'population'" in said
    assert "5,000 simulated devices drawn by weight" in said
    assert re.search(r"Outside the map: .*; true 0%\) Held back for privacy: .*; true 0%\)", said)
    assert re.search(r" Rome 41.88, 12.43 ", said)
    assert Path("out/simulation.png").read_bytes().startswith(b"\x89PNG")
    simulated = rows("out/estimates.csv")
    assert sum(int(row.pop("true")) for row in simulated) == 5000
    run("estimate out/reports.jsonl --out again.csv", EXAMPLE[0])
    assert rows("again.csv") == simulated


def test_simulate_replaces_only_its_own_unchanged_files(run):
    save("p.json", plan_of("olh", STRINGS))
    Path("d.csv").write_text("host,visits\na,3\nb,1\n")
    line = "simulate p.json d.csv --devices 50 --out ."
    for name in ("reports.jsonl", "simulation.json"):
        Path(name).write_text("mine")
        assert f"{name}: exists" in run(line, status=2)
        assert Path(name).read_text() == "mine"
        Path(name).unlink()
    run(line)
    before = Path("reports.jsonl").read_text()
    run(line)
    assert Path("reports.jsonl").read_text() != before
    Path("estimates.csv").write_text("edited")
    assert "estimates.csv: exists" in run(line, status=2)
    assert Path("estimates.csv").read_text() == "edited"
    assert len(list(Path().iterdir())) == 7


def test_the_written_candidates_read_back_as_themselves(run):
    save("p.json", plan_of("olh", STRINGS))
    hosts = ["=1+1", "'=1+1", "@a;-b", "sep=", "two\nlines", "\x1b[2J", "é"]
    with open("d.csv", "w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("host", "visits"), *((host, 1) for host in hosts)])
    run("simulate p.json d.csv --devices 50 --out out")
    assert read_candidates("out/candidates.json")[0] == hosts
    run("estimate p.json out/reports.jsonl --candidates out/candidates.json --out e.csv")
    assert [r["count"] for r in rows("e.csv")] == [r["count"] for r in rows("out/estimates.csv")]


def test_simulate_shows_what_the_cap_costs(run):
    save("p.json", plan_of(max_values=2, period="1h"))
    Path("d.csv").write_text(
        "user,time,value\n" + "".join(f"u,2027-01-15 0{n}:00,{n}\n" for n in range(4))
    )
    said = run("simulate p.json d.csv --devices 100")
    assert re.search(r"Held back for privacy: .*; true 50.0%\)", said)
    assert "2 (this plan) 8 50.0% 100.0% 100.0%" in said


@pytest.fixture
def hours(run):
    plan = save("p.json", plan_of("grr", integers(4), period="1h", epsilon_report=4.0))
    for hour in range(5):
        send("r.jsonl", plan, {1: 100 + hour}, hour)
    return plan


@pytest.mark.parametrize(
    ("options", "reports"),
    [
        ("", [100, 101, 102, 103, 104]),
        ("--period latest", [104]),
        ("--period 2027-01-15T09:30", [101]),
        ("--period 2027-01-15T09:30+01:00", [100]),
        ("--pool", [510]),
    ],
)
def test_estimate_is_per_period_unless_told(run, hours, options, reports):
    run(f"estimate p.json r.jsonl --out e.csv {options}")
    assert [int(row["reports"]) for row in rows("e.csv") if row["value"] == "1"] == reports


def test_latest_says_when_it_leaves_out_newer_periods(run, hours):
    assert "Left out" not in run("estimate p.json r.jsonl --period latest")
    send("r.jsonl", hours, {1: 2}, 5)
    send("r.jsonl", hours, {1: 1}, 6)
    said = run("estimate p.json r.jsonl --period latest --out e.html")
    assert "104 reports, period starting 2027-01-15 12:00" in said
    note = "Left out 3 reports of m in 2 newer periods with too few so far"
    assert note in said
    assert note in Path("e.html").read_text(encoding="utf-8")
    [option] = re.findall(r"--period \S+Z", said)
    assert "2 reports, period starting 2027-01-15 13:00" in run(f"estimate p.json r.jsonl {option}")


def test_a_comparison_says_when_a_domain_has_reports_on_one_side(run, hours):
    plan = save("q.json", plan_of("olh", integers(9), version=2, period="1h"))
    send("r.jsonl", plan, {8: 30}, 3)
    line = "estimate p.json r.jsonl --compare 2027-01-15T08:00 2027-01-15T10:00"
    assert "only one side" not in run(line)
    assert "Left out 30 reports of m whose domain" in run(f"{line} --plan q.json")


def test_estimate_takes_either_rule(run, hours):
    assert "(allowing 1% false finds)" in run("estimate p.json r.jsonl --fdr 1%")
    assert "None of the 4 values can be told from zero (needing 99 standard errors)" in run(
        "estimate p.json r.jsonl --z 99"
    )


def test_a_fleet_in_mid_rollout_and_bad_lines(run, hours):
    send("new.jsonl", save("q.json", plan_of("olh", integers(4), version=2, period="1h")), {2: 300})
    with open("new.jsonl", "a") as file:
        file.write("\x1b[2J\n")
    said = run("estimate p.json r.jsonl new.jsonl --out e.html")
    assert "300 left out (new.jsonl:1, " in said
    assert "1 left out (new.jsonl:301)" in said
    assert "with --plan" in said
    assert "new.jsonl:301" in Path("e.html").read_text(encoding="utf-8")
    said = run("estimate p.json r.jsonl new.jsonl --plan q.json --period 2027-01-15T08:00")
    assert "510 of version 1, 300 of version 2" in said
    assert "400 reports, period starting 2027-01-15 08:00 UTC; versions 1, 2 combined" in said


def test_versions_with_different_domains_stay_apart(run, hours):
    send("new.jsonl", save("q.json", plan_of("olh", integers(9), version=2, period="1h")), {8: 300})
    line = "estimate p.json r.jsonl new.jsonl --plan q.json"
    assert re.findall(r"of (\d) values", run(f"{line} --pool")) == ["4", "9"]
    assert re.findall(r"of (\d) values", run(f"{line} --period latest")) == ["4"]
    assert "different domains" in run(f"{line} --out e.csv", status=2)


def test_a_day_of_one_version_is_not_added_to_an_hour_of_another(run, hours):
    plan = save("q.json", plan_of("olh", integers(4), version=2, period="1d"))
    send("new.jsonl", plan, {2: 300})
    send("r.jsonl", hours, {1: 50}, -8)
    line = "estimate p.json r.jsonl new.jsonl --plan q.json"
    assert "combined" not in run(f"{line} --period 2027-01-15T00:00")
    said = run(f"{line} --period 2027-01-15T09:30")
    assert "101 reports, period starting 2027-01-15 09:00 UTC; privacy" in said
    assert "300 reports, period starting 2027-01-15 00:00 UTC; version 2, priv" in said
    assert "combined" not in run(f"{line} --pool")


def test_health_warnings_are_printed(run):
    plan = save("p.json", plan_of(period="1h", epsilon_report=4.0))
    send("r.jsonl", plan, {1: 300})
    send("r.jsonl", plan, {2: 300}, 1)
    assert "Warning: " in run("estimate p.json r.jsonl")


def test_a_large_grid_lists_only_published_cells_and_says_so(run):
    plan = save(
        "p.json", plan_of("olh", GRID | {"cell_metres": 400}, period="1h", epsilon_report=4.0)
    )
    for hour in range(2):
        send("r.jsonl", plan, {(41.0, -74.0): 200}, hour)
    assert "only the published" in run("estimate p.json r.jsonl --z 9 --out e.geojson")
    cells = [
        each["properties"]["cell"] for each in json.loads(Path("e.geojson").read_text())["features"]
    ]
    assert cells == [plan.metrics["m"].domain.index((41.0, -74.0))] * 2
    run("estimate p.json r.jsonl --out e.PNG")
    assert Path("e.PNG").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("estimate p.json r.jsonl --metric x", "one of the plan's metrics: m"),
        ("estimate p.json r.jsonl --out e.xlsx", "must end in one of"),
        ("estimate p.json r.jsonl --out e.geojson", "only for a grid"),
        ("estimate p.json r.jsonl --out no/e.csv", "cannot be written"),
        ("estimate p.json r.jsonl old.csv --out old.csv", "is one of the inputs"),
        ("estimate p.json r.jsonl --period 2020-01-01 --out old.csv", "no period holds"),
        ("estimate p.json r.jsonl --period soon", "--period must be"),
        ("estimate p.json r.jsonl --z nan --out old.csv", "z must be"),
        ("estimate p.json absent --fdr 90%", "fdr must be"),
        ("plan p.json --candidates p.json", "p.json: must be an array"),
        ("estimate p.json r.jsonl --candidates old.csv", "only for a strings metric"),
        ("estimate p.json old.csv", "no usable report"),
        ("estimate p.json absent", "cannot be read"),
        ("plan p.json --out p.json", "is one of the inputs"),
        ("plan p.json --out old.csv", "must end in .json"),
        ("plan p.json --devices 200.000", "whole number"),
        ("plan p.json --devices 1e99", "devices must be"),
        ("plan p.json --share 5", "between 0 and 1"),
        ("simulate p.json old.csv --devices 9 --out old.csv", "is a file"),
        ("simulate p.json old.csv --devices 9 --latitude a", "use --value"),
        ("simulate p.json absent --devices 9", "cannot be read"),
    ],
)
def test_bad_input_is_named_and_nothing_is_lost(run, hours, line, message):
    Path("old.csv").write_text("value\n1\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in run(line, status=2)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.heavy
def test_tables_and_pages_load_neither_matplotlib_nor_scipy(hours):
    Path("d.csv").write_text("value\n1\n")
    lines = [
        "plan p.json",
        "estimate p.json r.jsonl --pool --out e.html",
        "simulate p.json d.csv --devices 9",
    ]
    script = (
        f"import sys; from hushcount.cli import main; codes = [main(l.split()) for l in {lines}];"
        "print(codes, {'matplotlib', 'scipy'} & set(sys.modules))"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert done.stdout.endswith("[0, 0, 0] set()\n")

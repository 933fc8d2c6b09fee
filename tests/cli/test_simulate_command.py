"""`hushcount simulate` on each kind of question. The devices' coins are seeded."""

import re
from pathlib import Path

import pytest

from tests.cli.test_analyst_commands import rows, run, seeded  # noqa: F401
from tests.support import ROOT

PLAN = str(ROOT / "examples" / "cookbook" / "plan.toml")


@pytest.fixture
def simulate(run):  # noqa: F811
    def command(metric, data, more="--devices 2000", **options):
        Path("d.csv").write_text(data, encoding="utf-8")
        return run(f"simulate d.csv --metric {metric} --seed 0 {more}", PLAN, **options)

    return command


def test_a_number_is_broken_down_by_its_label(simulate):
    data = "minutes,app_version,users\n10,5.1,40\n30,5.2,40\n500,4.0,20\n"
    said = simulate("minutes", data, "--devices 3000 --out out")
    assert "minutes by app_version" in said
    for version, true in {"5.1": 10, "5.2": 30, "other": 90}.items():
        assert re.search(rf" mean {version} \S+ \S+ to \S+ {true} ", said)
    assert [row["true"] for row in rows("out/estimates.csv") if row["kind"] == "median"] == ["30"]


def test_a_group_takes_a_column_for_each_of_its_metrics(simulate):
    names = re.findall(r"^(\w+) = { group", Path(PLAN).read_text(), re.MULTILINE)
    data = ",".join(names) + "\n" + ",".join(["on"] * 5 + ["off"] * 7) + "\n"
    said = simulate("settings", data, "--devices 600 --out out")
    truths = [
        re.search(rf" {name} (?:may be zero )?\S+ \S+ to \S+ (\S+) ", said)[1] for name in names
    ]
    assert truths == ["100.0%"] * 5 + ["0%"] * 7
    assert len(Path("out/reports.jsonl").read_text().splitlines()) == 600
    assert "'keep_awake'" in simulate("settings", data.replace("keep_awake", "x"), status=2)
    assert "--value is for one" in simulate("settings", data, "--devices 9 --value 1", status=2)


def test_a_crowd_in_which_nobody_was_asked(simulate):
    names = re.findall(r"^(\w+) = { group", Path(PLAN).read_text(), re.MULTILINE)
    data = ",".join(names) + "\n" + ",".join(["on"] * 12) + "\n"
    assert "no reports" in simulate("settings", data, "--devices 1 --out out")


def test_strings_are_found_and_those_missed_are_named(simulate):
    said = simulate("search", "search,users\ncaffè,70\n,29\nbaccalà,1\n", "--devices 3000 --out o")
    assert "Found 1 string" in said
    assert re.search(r"the commonest are 'baccalà' \(\d+\)", said)
    assert [row["value"] for row in rows("o/estimates.csv") if row["kind"] == "value"] == ["caffè"]
    assert not Path("o/candidates.json").exists()


def test_levels_show_the_finest_cell_that_stands_out(simulate):
    said = simulate("place", "lat,lon\n41.89,12.49\n")
    assert re.search(r" Rome \S+ \S+ \S+ \S+ to \S+ 100.0% ", said)

"""No output leaves a figure out in silence, or words it so that a newcomer would misread it."""

import codecs
import re
from dataclasses import replace

import numpy as np
import pandas
import pytest

from hushcount import cli
from hushcount.analysis import compare, history
from hushcount.analysis.render import html, text
from hushcount.analysis.render.answers import present, together
from hushcount.analysis.render.answers.changes import Changes
from hushcount.analysis.render.parts import Series, Trend
from hushcount.analysis.render.summary import side_by_side, summarise
from hushcount.analysis.render.words import percent
from tests.analysis.fleet import Fleet, holding
from tests.analysis.render.shown import Page, crowd, drawn, read_by_people
from tests.analysis.studies import categories
from tests.analysis.viewed import number_plan, number_tally
from tests.support import integers, plan_of

JARGON = r"(?i)\b(grr|olh|p\d\d|cap|overflow|suppressed|published|denoised|false discovery)\b"


def two_days(counts):
    plan = plan_of("grr", integers(len(counts)), epsilon_report=4.0)
    return history(Fleet(plan, holding(counts), np.random.default_rng(0)).tally([0, 86400]))


def test_a_trend_has_every_part_or_names_those_that_it_lacks():
    names = [f"setting_{letter}" for letter in "abcdefghijkl"]
    parts = dict.fromkeys(names, two_days([300, 100])) | {"rare": two_days([1] * 50)}
    answer = side_by_side("Settings", parts, "metric")
    page = Page(html.section(answer))
    terminal = text.answer(answer)
    for words in terminal, page.text, page.drawings[0].text, drawn(answer, kind="svg").text:
        assert [name for name in names if f"{name}: 0" not in words] == []
    assert "The trend has no line for rare." in page.text
    assert max(map(len, terminal.splitlines())) <= text.width()


def test_a_trend_of_the_leading_values_says_so():
    assert "follows only 4 values" in text.answer(summarise(two_days([300] * 5)))
    assert "follows only" not in text.answer(summarise(two_days([300] * 4)))
    parts = dict.fromkeys(["android", "ios"], two_days([300] * 4))
    assert (
        "follows only 1 value for each os."
        in Page(html.section(side_by_side("A", parts, "os"))).text
    )


def test_a_trend_counts_the_reports_that_it_leaves_out():
    plan, rng = plan_of("grr", integers(2)), np.random.default_rng(0)
    tally = Fleet(plan, holding([300, 300]), rng).tally([86400, 2 * 86400])
    answer = summarise(history(Fleet(plan, holding([1]), rng).tally([0], tally)))
    assert answer.remarks[-1].endswith("nearly empty and future periods: 1 report in all.")


def test_a_cut_table_of_changes_keeps_a_numbers_headlines():
    plan, rng = number_plan(), np.random.default_rng(0)
    same = number_tally(plan, rng.uniform(0, 240, 500), rng, periods=2)
    change = Changes(compare(*(same.estimate(period=period) for period in same.periods)))
    rows = together("A", dict.fromkeys("abcdef", change), by="v").table(20).rows
    assert [row.name for row in rows[::6]] == ["mean", "median", "9 in 10 are at most"]
    assert [row.name[:6] for row in change.table(20).rows[:4]] == [
        "mean",
        "1 in 1",
        "1 in 4",
        "median",
    ]


def test_a_table_of_changes_says_which_values_it_has():
    before, same, after = (crowd(integers(40), {0: 2000, n: 2000}, "grr") for n in (1, 1, 2))
    assert "The table shows only the commonest." in Changes(compare(before, same)).notes()
    assert Changes(compare(before, after)).notes()[1] == "The table shows only those."


def test_a_table_that_is_cut_short_says_so():
    before, after = (
        crowd(integers(60), dict.fromkeys(range(first, first + 30), 300), "grr")
        for first in (0, 30)
    )
    parts = {"old": present(before), "new": present(after)}
    for answer in present(before), Changes(compare(before, after)), together("A", parts, by="v"):
        terminal, page, picture = read_by_people(answer)
        assert re.search(rf"Listed: (the largest )?{len(answer.table(20).rows)}\b", terminal)
        assert re.search(rf"Listed: (the largest )?{len(answer.table(25).rows)}\b", picture)
        assert "Listed" not in page
        assert f"Show more ({len(answer.table(1000).rows)} rows)" in page


def test_a_change_in_a_share_is_in_points_with_before_and_after():
    drinks = categories("tea", "coffee")
    before, after = (crowd(drinks, {"tea": n, "coffee": 9000 - n}, "grr") for n in (130, 630))
    change = Changes(compare(before, after))
    rise = f"+{100 * (after.share[0] - before.share[0]):.1f} points"
    for answer in change, together("A", {"5.0": change}, by="version"):
        for words in read_by_people(answer):
            ends = rf"{percent(before.share[0])} (to )?{percent(after.share[0])}"
            assert re.search(rf"{re.escape(rise)}[^%]*{ends}", words)
            assert not re.search(r"[-+−][\d.]+%", words)


@pytest.fixture(scope="module")
def minutes():
    rng = np.random.default_rng(0)
    estimate = number_tally(number_plan(step=10), rng.lognormal(3, 0.8, 4000), rng).estimate()
    return replace(estimate, metric=replace(estimate.metric, name="minutes", unit="minutes"))


def test_no_output_needs_a_glossary(minutes):
    drinks = crowd(categories("tea", "coffee", "unused"), {"tea": 900, "coffee": 99}, "grr", 500)
    for estimate in minutes, drinks:
        one = present(estimate)
        for answer in one, together("A", {"5.0": one}, by="v"), Changes(compare(*[estimate] * 2)):
            for words in read_by_people(answer):
                assert re.findall(JARGON, words) == []
                assert "minutes (minutes)" not in words
                assert ("9 in 10 are at most" in words) == (estimate is minutes)


def test_a_picture_has_the_rows_that_have_no_bar(minutes):
    parts = {"use": present(minutes), "drink": present(crowd(categories("tea"), {"tea": 500}))}
    assert "use (median (minutes))" in drawn(together("All", parts), kind="svg").text


def test_the_commands_mark_a_csv_as_utf_8_for_excel(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = ["caffè", "東京"]
    (tmp_path / "p.json").write_text(plan_of("grr", categories(*names)).to_json(), "utf-8")
    (tmp_path / "d.csv").write_text("\n".join(["value", *names]), "utf-8")
    assert cli.main(["simulate", "p.json", "d.csv", "--devices", "100", "--out", "out"]) == 0
    assert cli.main(["estimate", "p.json", "out/reports.jsonl", "--out", "E.CSV"]) == 0
    for path in tmp_path / "out/estimates.csv", tmp_path / "E.CSV":
        assert path.read_bytes().startswith(codecs.BOM_UTF8 + b"period,")
        assert pandas.read_csv(path).dropna(subset=["period", "value"]).value.tolist() == names


def test_the_plots_of_one_trend_share_a_scale():
    lines = [Series(f"n{n}", *[[n / 20] * 2] * 3) for n in range(12)]
    words = Page(html.figure(Trend([0, 86400], lines))).drawings[0].text
    marks = re.findall(r"\d+%(?! intervals)", words)
    assert marks[: len(marks) // 2] * 2 == marks

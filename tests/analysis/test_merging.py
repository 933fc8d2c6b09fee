"""Later saves replace earlier ones and true shards add, in any order and under any name."""

from functools import cache, reduce
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest

from hushcount import Plan
from hushcount.analysis import Tally, read_tallies
from hushcount.analysis.tallying import merging
from hushcount.cli import main
from hushcount.database import Database
from hushcount.errors import InputError, ReportError
from tests.analysis.fleet import MECHANISMS, Fleet
from tests.analysis.latecomers import DAY, START, Latecomers
from tests.support import integers, source

METRICS = {name: source(name, integers(5), by=["app"]) for name in MECHANISMS}
PLAN = Plan.from_dict({"labels": {"app": ["a", "b"]}, "metrics": METRICS})
NIGHTS = range(5, 10)


@cache
def uploads(collector, name):
    """Each report of a fleet that comes, skips days, uploads late and leaves, with its arrival."""
    people = Latecomers(installs=12 if collector else 5, seed=collector)
    rng = people.rng
    reports = Fleet(PLAN, people.who % 5, rng, metric=name).reports()
    rows = zip(reports, people.start.tolist(), people.who, people.arrival, strict=True)
    return [
        (at, report._replace(period=start, id=rng.bytes(16).hex(), labels=(("app", "ab"[n % 2]),)))
        for report, start, n, at in rows
        if at < START + 12 * DAY
    ]


def heard(night, collector=0, name="grr"):
    return [report for at, report in uploads(collector, name) if at < START + night * DAY]


def counted(reports, name="grr"):
    tally = Tally(PLAN, name)
    tally.add(reports)
    return tally


def saved(path, tally):
    tally.save(path)
    return path


def read(*paths, name="grr"):
    return read_tallies(PLAN, name, paths).tallies[0]


def write_lines(path, reports):
    path.write_text("".join(report.to_json() + "\n" for report in reports))
    return path


def unmarked(tally):
    """As a tally of format 1 or 2 is, once loaded."""
    for sums in tally._sums.values():
        sums.hashes.clear()
    return tally


def merged(tallies):
    return reduce(Tally.merge, tallies, Tally(PLAN, "grr"))


@pytest.mark.parametrize("name", MECHANISMS)
def test_nightly_saves_of_two_collectors_count_each_report_once(name, tmp_path):
    saves = [counted(heard(night, n, name), name) for night in NIGHTS for n in (0, 1)]
    paths = [saved(tmp_path / str(n), tally) for n, tally in enumerate(saves)]
    whole, rng = counted(heard(9, 0, name) + heard(9, 1, name), name), np.random.default_rng(0)
    for order in (paths, paths[::-1], rng.permutation(paths).tolist()):
        reading = read_tallies(PLAN, name, order)
        assert reading.tallies == (whole,)
        assert [p.count for p in reading.problems] == [sum(t.reports for t in saves[:-2])]
        assert reduce(Tally.merge, map(Tally.load, order)) == whole


def test_a_database_its_export_and_their_saves_are_one_source(tmp_path, capsys):
    (folder := tmp_path / "all").mkdir()
    database = Database(folder / "reports.db", [PLAN])
    for night in NIGHTS:
        database.add(heard(night))
        export = write_lines(tmp_path / "export", sorted(heard(night), key=lambda r: r.id))
        read(folder / "reports.db" if night % 2 else export).save(folder / f"{night}.tally")
    database.add(heard(11))
    database.close()
    assert read(folder) == counted(heard(11))
    assert read(write_lines(tmp_path / "old", heard(6)), folder / "9.tally") == counted(heard(9))
    (plan := tmp_path / "plan.json").write_text(PLAN.to_json())
    assert main(["estimate", str(plan), str(folder), "--metric", "grr"]) == 0
    assert f"Read {len(heard(11)):,} reports." in "".join(capsys.readouterr())


def test_a_later_save_replaces_its_share_of_a_merged_one(tmp_path):
    total = saved(tmp_path / "total", merged([counted(heard(5)), counted(heard(6, 1))]))
    later = saved(tmp_path / "later", counted(heard(8)))
    earlier = saved(tmp_path / "earlier", counted(heard(5, 1)))
    for order in permutations([total, later, earlier]):
        assert read(*order) == counted(heard(8) + heard(6, 1))
    for night in (8, 9):
        for collector in (0, 1):
            Tally.load(total).merge(counted(heard(night, collector))).save(total)
    assert Tally.load(total) == counted(heard(9) + heard(9, 1))


def test_sources_that_were_counted_together_are_replaced_together_or_refused(tmp_path):
    both = saved(tmp_path / "both", counted(heard(5) + heard(5, 1)))
    later = [saved(tmp_path / str(n), counted(heard(9, n))) for n in (0, 1)]
    for order in permutations([both, *later]):
        assert read(*order) == counted(heard(9) + heard(9, 1))
    tally = Tally.load(both)
    with pytest.raises(InputError, match=r"both and .*0 have some reports of .* but not all"):
        tally.merge(Tally.load(later[0]))
    assert tally == Tally.load(both)
    assert tally.merge(counted(heard(5))) == Tally.load(both)


def test_cuts_of_a_tally_are_known_as_its_own():
    whole = counted(heard(9))
    cuts = [*whole.by("app").values(), *counted(heard(7)).per("day").values()]
    assert merged(cuts[:2]) == merged([whole, *cuts]) == merged([*cuts[2:], whole]) == whole


def test_a_running_tally_of_reports_without_ids_replaces_its_earlier_saves(tmp_path):
    plain = [report._replace(id=None) for report in heard(9)]
    tally = unmarked(counted(plain[:100]))
    for n, some in enumerate((plain[100:300], plain[300:])):
        tally.add(each._replace(period=each.period + n % 2 * DAY) for each in some)
        tally.add([plain[0]._replace(period=START + 20 * DAY)])
        tally = Tally.load(saved(tmp_path / str(n), tally))
    assert read(tmp_path) == tally
    assert counted(plain).merge(counted(plain[:50])).reports == len(plain) + 50


def test_periods_too_large_for_their_sample():
    """The ids are seeded. Other ids would fail less than once in a million times."""
    model, rng = heard(5)[0], np.random.default_rng(0)
    days = [
        [model._replace(period=START + day * DAY, id=rng.bytes(16).hex()) for _ in range(30_000)]
        for day in (0, 1)
    ]
    early, late = counted(days[0][:29_000] + days[1][:1]), counted(days[0] + days[1])
    assert merged([early, late]) == merged([late, early]) == late
    assert merged([counted(days[0][:3]), counted(days[0][3:])]).reports == 30_000
    with pytest.raises(InputError, match="in common, but not all"):
        merged([counted(days[0][:15_300]), counted(days[0][15_000:])])


def test_many_shards_add_up_and_are_not_all_kept_apart():
    reports, count = heard(9), merging.MAX_SHARDS + 8
    total = merged(counted(reports[n::count]) for n in range(count))
    assert total == counted(reports)
    assert len(total._shards) < merging.MAX_SHARDS
    assert total.merge(counted(heard(11))) == counted(heard(11))


@pytest.mark.parametrize("name", MECHANISMS)
def test_saves_without_marks_are_refused_if_one_may_hold_the_other(name, tmp_path):
    paths = [saved(tmp_path / str(n), unmarked(counted(heard(n, 0, name), name))) for n in (5, 9)]
    lines = write_lines(tmp_path / "lines", heard(9, 0, name))
    for order in (paths, paths[::-1], [paths[0], lines]):
        with pytest.raises(InputError, match=r"may hold the reports of \S+5 too.*disjoint=True"):
            read(*order, name=name)
    with pytest.raises(InputError, match="earlier release"):
        Tally.load(paths[0]).merge(Tally.load(paths[1]))
    assert read(paths[1], lines, name=name) == Tally.load(paths[1])


def test_saves_without_marks_add_if_neither_can_hold_the_other():
    reports = heard(9, 1)
    assert merged(unmarked(counted(reports[n::2])) for n in (0, 1)) == counted(reports)


def test_a_merged_save_without_marks_is_refused_beside_a_much_later_one():
    with pytest.raises(InputError, match="may hold the reports"):
        unmarked(counted(heard(3) + heard(3, 1))).merge(counted(heard(12)))


def test_saves_of_a_growing_file_without_ids_are_refused(tmp_path):
    for night in (5, 9):
        write_lines(tmp_path / ".log", [report._replace(id=None) for report in heard(night)])
        read(tmp_path / ".log").save(tmp_path / str(night))
    with pytest.raises(InputError, match="without ids"):
        read(tmp_path)


@pytest.mark.parametrize("number", [1, 2])
def test_a_frozen_tally_beside_its_later_save_is_refused(number):
    old = Tally.load(Path(__file__).with_name(f"format-{number}.tally"))
    later = Tally.load(Path(__file__).with_name(f"format-{number}.tally")).merge(old, disjoint=True)
    assert later.reports == 2 * old.reports
    with pytest.raises(InputError, match=f"reports of .*format-{number}.tally too"):
        later.merge(old)


@pytest.mark.parametrize("bad", ["x" * 32, "ab", 7])
def test_a_bad_id_is_named(bad):
    with pytest.raises(ReportError, match="report 2: id must"):
        counted([heard(5)[0], heard(5)[1]._replace(id=bad)])

"""Strings found without a list. Every run is seeded; each test names its false-alarm rate."""

import csv

import numpy as np
import pytest

from hushcount import OUTSIDE, Plan
from hushcount.analysis import Tally, combine, read_tallies, read_tallies_with_dask
from hushcount.analysis.estimating.discovery import finder, paths
from hushcount.analysis.estimating.discovery.signal import Signal
from hushcount.analysis.estimating.discovery.text_model import learn
from hushcount.analysis.planning import forecast
from hushcount.cli import main
from hushcount.errors import InputError
from tests.analysis.fleet import HOUR, covers
from tests.analysis.typists import Typists, discovering, drawn
from tests.support import NOW, seeded_client, seeded_coins, source

PLAN = discovering()
SCRIPTS = ["tide times", "", "Ошибка 42", "東京の天気", "🌊🌊", "\0\t\x7f", "مرحبا", "x" * 24]


@pytest.fixture(autouse=True)
def narrow_beam(monkeypatch):
    """The wide beam finds a few more strings, and would take most of the time."""
    monkeypatch.setattr(finder, "WIDE", finder.NARROW)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def gibberish(count, rng, size=8):
    letters = rng.integers(97, 123, (count, size), np.uint8)
    return [row.tobytes().decode() for row in letters]


def with_tail(held, rng, devices=20_000):
    return held | dict.fromkeys(gibberish(devices // 10, rng), 10)


def truth(estimate, held):
    return np.array([held.get(text, 0) for text in estimate.candidates])


def near(estimate, expected):
    """False alarms: 1 in 15,000 for each count."""
    return np.all(np.abs(estimate.count - expected) < 4 * estimate.standard_error)


@pytest.mark.parametrize("discover", [1, 24, 100])
def test_the_server_hashes_as_the_device_does(discover):
    domain = discovering(discover).metrics["m"].domain
    keys = [domain.key(text) for text in (*SCRIPTS, "long " * 30)]
    ours = paths.paths(paths.schedule(domain), [key.encode() for key in keys])
    views = [domain.view(view) for view in range(domain.views)]
    assert ours.tolist() == [[view.index_of(key) for view in views] for key in keys]


def test_real_clients_are_heard():
    plan, coins = discovering(6, 5.0, take="event", max_values=1), seeded_coins(0)
    tally = Tally(plan, "m")
    for number in range(1200):
        client = seeded_client(plan, coins)
        if number % 4 == 3:
            client.encode("m", "takes the only slot")
        tally.add([client.encode("m", ["cafe\u0301 au lait", "tea", OUTSIDE, "late"][number % 4])])
    estimate = tally.estimate()
    assert set(estimate.candidates) == {"caf\u00e9 ", "tea"}
    assert estimate.published.all()
    assert near(estimate, 300)
    assert abs(estimate.outside - 300) < 4 * estimate.outside_error
    assert abs(estimate.overflow - 300) < 4 * estimate.overflow_error


def test_any_utf_8_is_found_commonest_first(rng, monkeypatch):
    monkeypatch.undo()
    held = with_tail({text: 30_000 - 2500 * at for at, text in enumerate(SCRIPTS)}, rng)
    estimate = Typists(PLAN, held, rng).tally().estimate()
    assert list(estimate.candidates) == SCRIPTS
    assert near(estimate, truth(estimate, held))
    assert not estimate.warnings


@pytest.mark.parametrize(("discover", "text"), [(1, "a"), (100, "No such file or folder. " * 4)])
def test_the_least_and_the_greatest_limit(discover, text, rng):
    tally = Typists(discovering(discover), {text: 5000, "b": 5000}, rng).tally()
    assert set(tally.estimate().candidates) == {text, "b"}


def test_intervals_cover_and_few_are_false(rng):
    """Strings crowd the threshold and share a beginning. False alarms: below 1 in 1,000."""
    plan, covered, false = discovering(12, 4.0), [], 0
    for _ in range(5):
        strings = [f"code {n}" for n in rng.permutation(90_000)[:3000] + 10_000]
        held = drawn(strings, 1 / np.arange(20, 3020), 300_000, rng)
        estimate = Typists(plan, held, rng).tally().estimate()
        covered += covers(estimate, truth(estimate, held)).tolist()
        false += np.sum(truth(estimate, held) == 0)
    assert len(covered) > 100
    assert false <= 0.02 * len(covered)
    assert np.mean(covered) > 0.88


def test_the_bias_of_being_found_is_allowed_for(rng):
    """Each string is found a third of the time. False alarms: below 1 in 100."""
    plan, covered, errors, raw = discovering(4, 4.0), [], [], []
    for _ in range(5):
        held = dict.fromkeys(gibberish(40, rng, 4), 440) | {4094: 22_400}
        tally = Typists(plan, held, rng).tally()
        estimate = tally.estimate()
        covered += covers(estimate, 440).tolist()
        errors += (estimate.count - 440).tolist()
        raw += (tally.estimate(candidates=estimate.candidates).count - 440).tolist()
    assert 30 < len(covered) < 110
    assert 0 < np.mean(errors) < 0.75 * np.mean(raw)
    assert np.mean(covered) > 0.82


def test_two_strings_with_one_tag_and_one_beginning_are_told_apart(rng):
    first = "error 1000"
    tag = paths.tag(first.encode())
    second = next(s for n in range(1001, 9999) if paths.tag((s := f"error {n}").encode()) == tag)
    held = {first: 40_000, second: 15_000}
    estimate = Typists(PLAN, held, rng).tally().estimate()
    assert estimate.candidates == (first, second)
    assert near(estimate, truth(estimate, held))


@pytest.mark.parametrize("epsilon", [0.5, 2.0, 12.0])
@pytest.mark.parametrize("devices", [1, 40, 3000])
def test_nothing_that_one_device_holds_is_published(epsilon, devices, rng):
    """Even if it is short, or listed, or reported for a month. False alarms: 1 in 10,000."""
    strings = list(dict.fromkeys(["a", *gibberish(devices, rng, 3)]))[:devices]
    crowd = Typists(discovering(3, epsilon, period="1h"), dict.fromkeys(strings, 1), rng)
    tally = crowd.tally(range(NOW, NOW + 30 * HOUR, HOUR))
    assert tally.estimate(period=NOW).candidates == ()
    assert tally.estimate(pool=True).candidates == ()
    assert not tally.estimate(pool=True, candidates=strings, z=0).published.any()


def test_no_one_view_can_carry_a_string(monkeypatch):
    """However high one view's cell stands, the others must give the odds by themselves."""
    domain = discovering(3).metrics["m"].domain
    (path,) = paths.paths(paths.schedule(domain), [b"a"])
    monkeypatch.setattr(finder, "ODDS", 100)  # One view can give up to 4,094 to 1.

    def found(*heights):
        supports = np.zeros((domain.views, 4094))
        supports[-2:] = np.random.default_rng(0).normal(size=(2, 4094))
        supports[[-2, -1], path[-2:]] = heights
        judge = finder.Finder(domain, supports, 0.5)
        judge.confirm([b"a"])
        return b"a" in judge.found

    assert not found(2.5, 10**6)
    assert found(4.5, 4.5)


@pytest.mark.parametrize("noise", ["normal", "sparse", "wild"])
def test_the_odds_of_a_random_cell_average_one_whatever_the_noise(noise, rng):
    supports = {
        "normal": rng.normal(size=(2, 4094)),
        "sparse": 365.0 * (rng.random((2, 4094)) < 0.004),
        "wild": rng.standard_cauchy((2, 4094)),
    }[noise]
    signal = Signal(supports, rng.random(supports.shape) < 0.9)
    assert np.exp(signal.table(1)).reshape(-1, 4094).mean(axis=1) == pytest.approx(1, rel=1e-3)


def test_a_small_crowd_at_a_high_epsilon_finds_what_it_shares(rng):
    held = {"tide": 150} | dict.fromkeys(gibberish(100, rng), 1)
    assert Typists(discovering(8, 10.0), held, rng).tally().estimate().candidates == ("tide",)


def test_spellings_are_chances_and_are_learnt():
    lesson = [text.encode() for text in (*SCRIPTS, "www.a.gov", "www.b.gov")]
    before, after = learn([]), learn(lesson)
    for spelling in (before, after):
        assert np.exp(-spelling.cost).sum(axis=1) == pytest.approx(1)
        every = "".join(map(chr, [*range(0x900), 0xFFFF, 0x10000, 0x10FFFF])).encode()
        assert np.isfinite(spelling.costs(every)).all()
    for text in (b"www.c.gov", "東京".encode()):
        assert after.costs(text).sum() < before.costs(text).sum() / 1.5


def test_listed_strings_are_counted_with_honest_intervals(rng):
    """False alarms: below 1 in 1,000."""
    strings = gibberish(2000, rng, 20)
    held = drawn(strings[:1000], 1 / np.arange(1, 1001), 200_000, rng)
    tally = Typists(PLAN, held, rng).tally()
    estimate = tally.estimate(candidates=strings[1:])  # The commonest is not on the list.
    counts = truth(estimate, held)
    assert 0.935 < covers(estimate, counts).mean() < 0.975
    assert counts[estimate.published].min() > 0
    assert estimate.published.sum() >= len(tally.estimate().candidates)
    assert np.median(estimate.standard_error) < 1.1 * (0.73 * 200_000) ** 0.5


def test_candidates_are_cut_as_devices_cut_them(rng):
    tally = Typists(discovering(4), {"tide": 9000, "moon": 9000}, rng).tally()
    estimate = tally.estimate(candidates=["tides", "tide times", "moonrise", "sun"])
    assert near(estimate, [9000, 9000, 9000, 0])
    assert estimate.published.tolist() == [False, False, True, False]
    assert "share their first 4 bytes" in estimate.warnings[0]
    for bad in ([], [7], "tide"):
        with pytest.raises(InputError, match="candidate"):
            tally.estimate(candidates=bad)


def test_no_reports_give_no_strings():
    estimate = Tally(PLAN, "m").estimate()
    assert (estimate.candidates, estimate.count.size, estimate.published.size) == ((), 0, 0)
    assert not Tally(PLAN, "m").estimate(candidates=["a"]).published.any()


def test_pooled_periods_find_what_one_cannot_and_a_jump_is_noticed(rng):
    plan, hours = discovering(8, period="1h"), range(NOW, NOW + 12 * HOUR, HOUR)
    held = with_tail({"tide": 750}, rng)
    tally = Typists(plan, held, rng).tally(hours)
    assert tally.estimate(period=NOW).candidates == ()
    pooled = tally.estimate(pool=True)
    assert (pooled.candidates, pooled.warnings) == (("tide",), ())
    assert near(pooled, 12 * 750)
    Typists(plan, held | {"buy now": 30_000}, rng).tally([hours.stop], into=tally)
    for estimate in (tally.estimate(period=hours.stop), tally.estimate(pool=True)):
        assert any("shifted suddenly" in w and "'buy now'" in w for w in estimate.warnings)


def test_copied_reports_are_noticed_and_widen_the_bars(rng):
    crowd = Typists(discovering(8), with_tail({"tide": 9000}, rng), rng)
    once = crowd.tally()
    copies = Tally(crowd.plan, "m").merge(once).merge(once, disjoint=True)
    thrice = copies.merge(once, disjoint=True).estimate()
    assert thrice.candidates == ("tide",)
    assert len(thrice.warnings) >= 1
    assert thrice.standard_error[0] > 2.7 * once.estimate().standard_error[0]


def test_a_rare_twin_of_a_common_string_does_not_ride_on_it(rng):
    """They share all cells but the last views'. False alarms: below 1 in 10,000."""
    strings = [f"id {n}" for n in range(10_000, 20_000)]
    twins = [s for s in strings if paths.tag(s.encode()) == paths.tag(b"id 10000")]
    held = dict.fromkeys(twins, 1) | {"id 10000": 1000}
    plan = discovering(8, 8.0, period="1h")
    tally = Typists(plan, held, rng).tally(range(NOW, NOW + 3 * HOUR, HOUR))
    assert len(twins) > 20
    assert tally.estimate(pool=True).candidates == ("id 10000",)
    assert tally.estimate(pool=True, candidates=twins).published.sum() == 1


def test_versions_combine_over_all_that_any_found(rng):
    old, new = {"tide": 9000, "moon": 300}, {"moon": 12_000}
    tallies = [
        Typists(discovering(8, version=version), held, rng).tally()
        for version, held in enumerate((old, new), 1)
    ]
    estimate = combine([tally.estimate() for tally in tallies])
    assert estimate.candidates == ("moon", "tide")
    assert estimate.published.all()
    assert near(estimate, [12_300, 9000])


def test_labels_files_dask_and_the_command(rng, tmp_path, capsys):
    metric = source(None, {"kind": "strings", "discover": 8}, by=["os"], period="1h")
    plan = Plan.from_dict({"labels": {"os": ["a", "b"]}, "metrics": {"m": metric}})
    reports = [
        report._replace(labels=(("os", label),))
        for label, held in (("a", {"=tide": 6000}), ("b", {"луна": 4000}))
        for report in Typists(plan, held, rng).reports()
    ]
    (tmp_path / "plan.json").write_text(plan.to_json())
    (file := tmp_path / "reports").write_bytes(b"".join(r.to_bytes() for r in reports))
    (tally,) = read_tallies(plan, "m", file).tallies
    found = {label: part.estimate().candidates for label, part in tally.by("os").items()}
    assert (found["a"], found["b"]) == (("=tide",), ("луна",))
    tally.save(tmp_path / "saved")
    assert Tally.load(tmp_path / "saved").estimate().candidates == ("=tide", "луна")
    assert read_tallies_with_dask(plan, "m", [file]).tallies[0] == tally
    out = tmp_path / "out.csv"
    assert main(["estimate", str(tmp_path / "plan.json"), str(file), "--out", str(out)]) == 0
    printed = capsys.readouterr().out
    assert "=tide" in printed
    assert "луна" in printed
    rows = list(csv.reader(out.read_text("utf-8-sig").splitlines()))
    assert any("луна" in row for row in rows)


@pytest.mark.parametrize(("epsilon", "devices"), [(2.0, 100_000), (8.0, 3000)])
def test_the_forecast_is_about_right(epsilon, devices, rng):
    """Found at 1.5 times the forecast, and not at a third. False alarms: 1 in 100."""
    plan = discovering(epsilon=epsilon)
    holders = forecast(plan.metrics["m"], devices).detectable
    held = {"weather maps": round(1.5 * holders), "train delays": round(holders / 3)}
    held = with_tail(held, rng, devices - sum(held.values()))
    assert Typists(plan, held, rng).tally().estimate().candidates == ("weather maps",)


def test_the_forecast_says_when_nothing_can_be_found():
    assert forecast(PLAN.metrics["m"], 50).detectable is None

"""The figures that docs/privacy.md gives for what the promises do not cover. Both are seeded."""

import numpy as np

from hushcount import testing
from hushcount.analysis import Tally
from tests.support import NOW, ROOT, plan_of, seeded_client, seeded_coins

PAGE = " ".join((ROOT / "docs/privacy.md").read_text(encoding="utf-8").split())


def test_a_daily_total_shows_a_weekly_habit():
    number = {"kind": "number", "low": 0, "high": 90, "step": 1}
    plan = plan_of(None, number, epsilon_value=2.5, max_values=None)
    coins, clock = seeded_coins("habit"), testing.Clock(NOW)  # a Friday

    def fridays_look_longer(minutes):
        device, above = seeded_client(plan, coins, clock), []
        for day in range(28):
            clock.set(NOW + day * 86400)
            above.append(device.encode("m", 10 if day % 7 else minutes).response[-1])
        return sum(above[::7]) >= 3 and sum(above) - sum(above[::7]) < 12

    shown, false = (sum(fridays_look_longer(m) for _ in range(1000)) for m in (90, 10))
    assert f"picked out {shown} of 1,000 devices" in PAGE
    assert f"and {false} of 1,000 that" in PAGE


def test_forged_reports_make_a_chosen_name_the_top_search():
    plan = plan_of(None, {"kind": "strings", "discover": 12}, epsilon_value=2.5)
    metric, coins, rng = plan.metrics["m"], seeded_coins("forged"), np.random.default_rng(0)
    weights = 1 / np.arange(1, 101)
    words = [f"word {rank}" for rank in rng.choice(100, 2000, p=weights / weights.sum())]
    reports = [seeded_client(plan, coins).encode("m", word) for word in words]
    for number in range(250):
        view = metric.view(number % metric.views)
        seed = view.mechanism.seed(coins)
        response = view.mechanism.encoding(seed, "buy my book")
        reports.append(reports[0]._replace(seed=seed, response=response, view=view.view_number))
    tally = Tally(plan, "m")
    tally.add(reports)
    estimate = tally.estimate()
    top = estimate.share.argmax()
    assert (estimate.candidates[top], estimate.published[top]) == ("buy my book", True)

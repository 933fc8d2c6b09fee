"""The numpy fleet that the statistical tests use behaves like the real client."""

import numpy as np
import pytest

from tests.analysis.fleet import Fleet
from tests.support import MECHANISMS, integers, plan_of, seeded_client, seeded_coins


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_pairs_of_reports_have_the_clients_distribution(mechanism):
    """False alarm: 8 comparisons at 4.5 standard errors, 6e-5."""
    options = {"rappor": {"bits": 8, "cohorts": 2}} if mechanism == "rappor" else {}
    plan, coins, devices = plan_of(mechanism, integers(6), **options), seeded_coins(0), 3000
    stages = plan.metrics["m"].mechanism
    fleet = Fleet(plan, np.full(devices, 2), np.random.default_rng(0))
    clients = [seeded_client(plan, coins) for _ in range(devices)]
    real = [[client.encode("m", 2) for client in clients] for _ in range(2)]

    def outcomes(rounds, key):
        first, second = (
            np.array([stages.supports(r.response, stages.encoding(r.seed, key)) for r in reports])
            for reports in rounds
        )
        return np.bincount(2 * first + second, minlength=4)

    for key in (2, 3):
        ours, theirs = outcomes([fleet.reports(), fleet.reports()], key), outcomes(real, key)
        assert (np.abs(ours - theirs) < 4.5 * np.sqrt(ours + theirs)).all()

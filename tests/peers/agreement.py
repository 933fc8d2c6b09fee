"""Other people's code agrees with ours.

Run this file by name, in an environment that has tests/benchmarks/requirements.txt. Its name keeps
it out of the ordinary run. It is seeded; unseeded, it would fail less than once in a million runs.
"""

from math import exp, sqrt

import numpy as np
import opendp.prelude as dp
import pytest
from multi_freq_ldpy.long_freq_est.L_OSUE import L_OSUE_Aggregator_MI
from multi_freq_ldpy.pure_frequency_oracles.UE import UE_Aggregator_MI

from hushcount.analysis import Tally
from tests.support import integers, plan_of, seeded_client, seeded_coins

dp.enable_features("contrib")

COUNTS = np.array([12_000, 8000, 5000, 3000, 2000, 0, 0, 0, 0, 0])


def crowd(plan):
    coins = seeded_coins(1)
    values = np.repeat(np.arange(len(COUNTS)), COUNTS).tolist()
    return [seeded_client(plan, coins).encode("m", value) for value in values]


def bits(response, count):
    return np.unpackbits(np.frombuffer(response, np.uint8), count=count).astype(float)


@pytest.mark.parametrize(
    ("epsilon_value", "aggregate"),
    [
        (2.0, lambda vectors: UE_Aggregator_MI(vectors, 2.0, optimal=True)),
        (4.0, lambda vectors: L_OSUE_Aggregator_MI(vectors, 4.0, 2.0)),
    ],
    ids=["one stage", "two stages"],
)
def test_multi_freq_ldpy_recovers_the_counts_from_our_oue_reports(epsilon_value, aggregate):
    plan = plan_of("oue", integers(len(COUNTS)), epsilon_value=epsilon_value)
    reports, devices = crowd(plan), COUNTS.sum()
    theirs = aggregate([bits(report.response, len(COUNTS)) for report in reports])

    # It clips at zero and then divides by the sum, which a second count of errors allows for.
    error = np.sqrt(devices * 4 * exp(2) / (exp(2) - 1) ** 2 + COUNTS)
    slack = 6 * error + 6 * sqrt((error**2).sum()) * COUNTS / devices
    assert (abs(theirs * devices - COUNTS) < slack).all()

    tally = Tally(plan, "m")
    tally.add(reports)
    ours = tally.estimate().count
    assert (abs(ours - COUNTS) < 6 * error).all()
    assert theirs == pytest.approx(ours.clip(0) / ours.clip(0).sum(), abs=1e-6)


def opendp_epsilon(f, hashes):
    domain = dp.bitvector_domain(max_weight=hashes)
    return dp.m.make_randomized_response_bitvec(domain, dp.discrete_distance(), f=f).map(1)


@pytest.mark.parametrize("hashes", [1, 2, 3, 8])
@pytest.mark.parametrize("epsilon", [0.1, 1.0, 2.0, 4.0, 12.5])
def test_opendp_gives_our_epsilon_for_the_f_that_we_solve(hashes, epsilon):
    plan = plan_of("rappor", epsilon_report=0.1, epsilon_value=epsilon, rappor={"hashes": hashes})
    metric = plan.to_dict()["metrics"]["m"]
    theirs = opendp_epsilon(2 * int(metric["parameters"]["permanent"], 16) / 2**32, hashes)
    assert metric["epsilon_value"] - 2e-6 < theirs <= metric["epsilon_value"] <= epsilon


@pytest.mark.parametrize("hashes", [1, 2, 4])
@pytest.mark.parametrize("f", [0.25, 0.5, 0.75, 0.9375])
def test_opendp_gives_the_epsilon_that_we_derive_from_a_classic_f(hashes, f):
    options = {"hashes": hashes, "f": f, "p": 0.5, "q": 0.75}
    plan = plan_of("rappor", epsilon_report=None, epsilon_value=None, rappor=options)
    ours = plan.metrics["m"].epsilon_value
    assert ours - 2e-6 < opendp_epsilon(f, hashes) <= ours


def test_opendp_recovers_the_bloom_filter_from_our_permanent_responses():
    options = {"bits": 16, "hashes": 2, "cohorts": 1, "f": 0.5, "p": 0, "q": 1}
    plan = plan_of("rappor", epsilon_report=None, epsilon_value=None, rappor=options)
    coins, devices = seeded_coins(2), 10_000
    responses = [seeded_client(plan, coins).encode("m", 7).response for _ in range(devices)]
    # OpenDP numbers a byte's bits from the lowest, and we from the highest.
    packed = [np.packbits(bits(each, 16) > 0, bitorder="little").tobytes() for each in responses]
    theirs = np.array(dp.m.debias_randomized_response_bitvec(packed, f=0.5))
    bloom = bits(plan.metrics["m"].mechanism.encoding(bytes(2), 7), 16)
    assert abs(theirs - devices * bloom).max() < 6 * sqrt(devices * 0.25 * 0.75) / 0.5

"""Stated epsilons against the exact distributions of the sampling code."""

import math
from decimal import Context, Decimal, Inexact, localcontext
from functools import cache, partial

import pytest

from tests.mechanisms.exact import compose, distribution, responses, worst_odds
from tests.support import MECHANISMS, integers, plan_of, seeded_coins


def bounds(stated, odds):
    """The stated epsilon is never below the true one, and within a millionth of it."""
    if odds is None or stated is None:
        return stated is None and odds is None
    exact = Context(prec=80)
    true = exact.ln(exact.divide(odds.numerator, odds.denominator))
    return true <= Decimal(repr(stated)) <= true + Decimal("1e-6")


def measure(metric, encodings):
    mechanism = metric.mechanism
    second = cache(partial(distribution, mechanism, "instantaneous"))
    firsts = [distribution(mechanism, "permanent", encoding) for encoding in encodings]
    assert all(sum(first.values()) == 1 for first in firsts)
    assert bounds(metric.epsilon_value, worst_odds(firsts))
    assert bounds(metric.epsilon_report, worst_odds([compose(first, second) for first in firsts]))
    assert bounds(metric.epsilon_moment, worst_odds(list(map(second, responses(mechanism)))))


@pytest.mark.parametrize(("report", "value"), [(2, 4), (0.5, 2), (1, 1), (0.1, 8), (3, 3.001)])
@pytest.mark.parametrize("name", ["grr", "oue", "olh"])
def test_all_three_epsilons_are_those_of_the_sampling_code(name, report, value):
    metric = plan_of(name, integers(2), epsilon_report=report, epsilon_value=value).metrics["m"]
    mechanism = metric.mechanism
    # Some seed sends two values to any two buckets.
    indices = [mechanism.encoding(b"", index) for index in range(metric.domain.symbols)]
    measure(metric, responses(mechanism) if name == "olh" else indices)
    assert report * 0.99 <= metric.epsilon_report <= report
    assert value * 0.99 <= metric.epsilon_value <= value


@pytest.mark.heavy
@pytest.mark.parametrize(
    "changes",
    [
        {"rappor": {"bits": 8, "hashes": 2}},
        {
            "rappor": {"bits": 8, "hashes": 3, "f": 0.5, "p": 0.5, "q": 0.75},
            "epsilon_report": None,
            "epsilon_value": None,
        },
    ],
)
def test_rappor_on_the_worst_pair_of_bloom_filters(changes):
    metric = plan_of("rappor", {"kind": "strings"}, **changes).metrics["m"]
    filters = {metric.mechanism.encoding(bytes(2), str(n))[0] for n in range(300)}
    full = sorted(f for f in filters if f.bit_count() == metric.mechanism.hashes)
    disjoint = next(f for f in full if not f & full[0])
    collided = min(filters, key=int.bit_count)
    measure(metric, [bytes([f]) for f in (full[0], disjoint, full[1], collided)])


@pytest.mark.parametrize("name", MECHANISMS)
def test_the_channel_that_estimators_use_is_that_of_the_sampling_code(name):
    options = {"rappor": {"bits": 8, "hashes": 1}} if name == "rappor" else {}
    mechanism = plan_of(name, integers(2), **options).metrics["m"].mechanism
    own = b"\x80" if hasattr(mechanism, "bits") else b"\x00"
    other = b"\x40" if hasattr(mechanism, "bits") else b"\x01"

    def support(stage, before, encodings):
        chances = distribution(mechanism, stage, before).items()
        hits = sum(c for after, c in chances for e in encodings if mechanism.supports(after, e))
        return hits / len(encodings)

    others = responses(mechanism) if name == "olh" else [other]  # whose bucket is uniform
    assert mechanism.channel() == (
        support("permanent", own, [own]),
        support("permanent", own, others),
        support("instantaneous", own, [own]),
        support("instantaneous", own, [other]),
    )


@pytest.mark.parametrize("epsilon", [0.01, 0.3, math.log(3), 7, 20])
@pytest.mark.parametrize(
    ("name", "size"), [("grr", 2**24), ("grr", 1), ("olh", 2**24), ("oue", 2**16), ("rappor", 9)]
)
def test_extreme_plans_never_exceed_what_was_asked(name, size, epsilon):
    plan = plan_of(name, integers(size), epsilon_report=epsilon, epsilon_value=20)
    metric = plan.metrics["m"]
    assert 0.99 * epsilon <= metric.epsilon_report <= epsilon
    assert 19.8 <= metric.epsilon_value <= 20
    assert type(plan).from_json(plan.to_json()) == plan


@pytest.mark.parametrize("name", MECHANISMS)
def test_equal_epsilons_mean_no_second_stage(name):
    metric = plan_of(name, epsilon_value=2).metrics["m"]
    seed = metric.mechanism.seed(seeded_coins(0))
    response = metric.mechanism.encoding(seed, 5)
    assert metric.mechanism.instantaneous(response, None) == response
    assert metric.epsilon_moment is None


def test_the_documented_moments():
    assert round(plan_of("olh").metrics["m"].epsilon_moment, 2) == 2.23
    assert round(plan_of("grr", integers(4096)).metrics["m"].epsilon_moment, 1) == 6.3


def test_an_apps_decimal_context_changes_nothing():
    with localcontext(Context(prec=3, traps=[Inexact])):
        strange = plan_of()
    assert strange == plan_of()


def test_two_reports_can_cost_more_than_twice_epsilon_report():
    """At g = 8 and epsilons 0.5 and 2, two reports of one value cost 1.05."""
    plan = plan_of("grr", integers(7), epsilon_report=0.5, epsilon_value=2)
    mechanism = plan.metrics["m"].mechanism

    def twice(memo):
        once = distribution(mechanism, "instantaneous", memo)
        return {(a, b): once[a] * once[b] for a in once for b in once}

    pairs = [compose(distribution(mechanism, "permanent", bytes([v])), twice) for v in (0, 1)]
    assert round(math.log(worst_odds(pairs)), 2) == 1.05

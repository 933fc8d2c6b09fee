from collections import Counter
from itertools import product

import pytest
from scipy import stats

from hushcount.conformance.statistics import (
    linear_complexity,
    lower_confidence_bound,
    two_sided,
    upper_tail,
)


@pytest.mark.parametrize("trials", [1, 7, 100, 4500, 10**6, 10**9])
@pytest.mark.parametrize("chance", [1e-9, 0.003, 0.5, 0.9])
@pytest.mark.parametrize("tail", [0.1, 1e-6, 1e-13])
def test_a_tail_is_scipys_and_never_below_it(trials, chance, tail):
    count = min(trials, int(stats.binom.isf(tail, trials, chance)) + 1)
    exact = stats.binom.sf(count - 1, trials, chance)
    assert exact <= upper_tail(count, trials, chance) <= exact * 1.001


def test_both_tails_count():
    exact = 2 * stats.binom.cdf(20, 100, 0.5)
    assert two_sided(20, 100, 0.5) == two_sided(80, 100, 0.5) == pytest.approx(exact, rel=1e-3)
    assert two_sided(50, 100, 0.5) == 1


def test_certain_and_impossible_events():
    assert (
        two_sided(0, 0, 0.3)
        == two_sided(0, 9, 0)
        == two_sided(9, 9, 1)
        == upper_tail(9, 9, 1.5)
        == 1
    )
    assert two_sided(1, 9, 0) == two_sided(8, 9, 1) == 0


@pytest.mark.parametrize(("count", "trials"), [(1, 1), (3, 50), (50, 50), (880_000, 10**6)])
def test_the_lower_bound_is_clopper_and_pearsons(count, trials):
    exact = stats.beta.ppf(1e-7, count, trials - count + 1)
    assert exact * 0.999 <= lower_confidence_bound(count, trials, 1e-7) <= exact


def test_linear_complexity_is_the_shortest_recurrence():
    """Of the sequences of 10 bits, 2**min(2 L - 1, 20 - 2 L) have complexity L (Rueppel)."""
    found = Counter(linear_complexity(bits) for bits in product((0, 1), repeat=10))
    assert found == {0: 1} | {n: 2 ** min(2 * n - 1, 20 - 2 * n) for n in range(1, 11)}


def test_no_success_proves_nothing():
    assert lower_confidence_bound(0, 0, 1e-6) == lower_confidence_bound(0, 99, 1e-6) == 0

"""The hashes, and published claims about them."""

from collections import Counter
from itertools import combinations, product
from math import comb, exp

import pytest

from hushcount.core.mechanisms.bits import _below
from tests.mechanisms.exact import feed
from tests.support import integers, plan_of, seeded_coins


def mechanism_of(*arguments, **changes):
    return plan_of(*arguments, **changes).metrics["m"].mechanism


def variance(mechanism):
    channel = mechanism.channel()
    return float(channel.q * (1 - channel.q) / (channel.p - channel.q) ** 2)


def test_the_olh_hash_is_three_wise_independent():
    olh = mechanism_of("olh", integers(7), epsilon_report=1)
    seeds = {olh.seed(feed(bytes(pair))) for pair in product(range(0xF0, 0x100), repeat=2)}
    assert len(seeds) == 256
    buckets = [[olh.encoding(seed, index) for seed in seeds] for index in range(8)]
    for three in combinations(buckets, 3):
        assert list(Counter(zip(*three, strict=True)).values()) == [4] * 64


def test_the_best_power_of_two_costs_at_most_7_2_percent():
    def loss(epsilon):
        best = min((exp(epsilon) + g - 1) ** 2 / (g - 1) for g in range(2, 300))
        ours = variance(mechanism_of(epsilon_report=epsilon, epsilon_value=8))
        return ours / (best / (exp(epsilon) - 1) ** 2) - 1

    assert [mechanism_of(epsilon_report=e).symbols for e in (1, 2)] == [4, 8]
    assert max(loss(1), loss(2)) < 1e-9
    assert 0.05 < max(loss(tenths / 10) for tenths in range(1, 56)) < 0.072
    assert mechanism_of(epsilon_report=12, epsilon_value=12).symbols == 256


def test_the_variances_of_oue_and_olh():
    oue = [variance(mechanism_of("oue", epsilon_report=e)) for e in (0.5, 1, 2, 4)]
    assert oue == pytest.approx([15.7, 3.7, 0.72, 0.076], rel=0.006)
    assert round(variance(mechanism_of("olh")) / oue[2] - 1, 3) == 0.001  # not 8%


def test_more_hashes_raise_f():
    def f(hashes):
        rappor = mechanism_of("rappor", epsilon_value=2, rappor={"hashes": hashes})
        return float(2 * rappor.channel().memo_other)

    assert [round(f(hashes), 3) for hashes in (1, 2, 3)] == [0.538, 0.755, 0.835]
    assert round(f(2), 4) == 0.7551
    per_bit = variance(mechanism_of("rappor"))
    assert round(per_bit, 2) == 3.92
    assert round((500_000 * per_bit) ** 0.5) == 1400


def test_4096_values_in_512_bits_have_64_colliding_pairs_not_128():
    """The mean of 8 cohorts has a standard error of 2.9; the hashes are fixed, so no flakes."""
    rappor = mechanism_of("rappor", integers(4096))
    pairs = 0
    for cohort in range(8):
        filters = Counter(rappor.encoding(cohort.to_bytes(2), value) for value in range(4096))
        pairs += sum(comb(count, 2) for count in filters.values())
    assert pairs / 8 == pytest.approx(64, abs=12)


def test_cohorts_are_uniform():
    """Five standard errors on three counts: a false alarm in under 2 of a million seeds."""
    rappor, coins = mechanism_of("rappor", rappor={"cohorts": 3}), seeded_coins(1)
    counts = Counter(rappor.seed(coins) for _ in range(9000))
    assert sorted(counts) == [b"\0\0", b"\0\1", b"\0\2"]
    assert all(abs(count - 3000) < 5 * 2000**0.5 for count in counts.values())


@pytest.mark.parametrize("threshold", [1, 255, 1 << 24, 0x1B00_FF00, 0x3F3F_3F3F, 2**32 - 1])
def test_bit_flips_compare_all_four_bytes_of_each_coin(threshold):
    steps = [sign << shift for shift in (0, 8, 16, 24) for sign in (-1, 0, 1)]
    drawn = [0, 2**32 - 1, *[(threshold + step) % 2**32 for step in steps]]
    wanted = "".join(str(int(coin < threshold)) for coin in drawn)
    assert _below(b"".join(coin.to_bytes(4) for coin in drawn), threshold) == int(wanted, 2)

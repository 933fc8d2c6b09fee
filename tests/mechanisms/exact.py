"""The exact distribution of a stage, measured on the real sampling code.

Nothing here reads a threshold. Bisection finds the coin values at which the output changes, and
each run of coin values between them is weighed by its length.
"""

import random
from collections import Counter
from fractions import Fraction
from functools import cache
from itertools import pairwise, product
from math import prod


def feed(data):
    """Coins that must be taken in one piece, or not at all."""

    def coins(count):
        assert count == len(data)
        return data

    return coins


def runs(outcome, size):
    """Split range(size) where `outcome` changes, and probe that it is constant in between."""

    def cuts(low, high):
        if outcome(low) == outcome(high):
            return []
        middle = (low + high) // 2
        return [high] if middle == low else cuts(low, middle) + cuts(middle, high)

    outcome = cache(outcome)
    found = list(pairwise([0, *cuts(0, size - 1), size]))
    probe = random.Random(0)
    for low, high in found:
        assert {outcome(probe.randrange(low, high)) for _ in range(8)} == {outcome(low)}
    return found


def distribution(mechanism, stage, before):
    """Each output of a stage, with its exact chance."""
    step = getattr(mechanism, stage)
    width, count = (4, mechanism.bits) if hasattr(mechanism, "bits") else (8, 1)
    size = 256**width

    def output(draws):
        return step(before, feed(b"".join(draw.to_bytes(width) for draw in draws)))

    each = [
        runs(lambda draw, i=i: output([draw if j == i else 0 for j in range(count)]), size)
        for i in range(count)
    ]
    weights = Counter()
    for choice in product(*each):
        weights[output([high - 1 for _, high in choice])] += prod(b - a for a, b in choice)
    return {after: Fraction(weight, size**count) for after, weight in weights.items()}


def responses(mechanism):
    """Every response that a small mechanism can give."""
    if hasattr(mechanism, "bits"):
        return [(n << 8 - mechanism.bits).to_bytes(1) for n in range(2**mechanism.bits)]
    return [n.to_bytes(1) for n in range(mechanism.symbols)]


def worst_odds(distributions):
    """The most that an output's chance differs between inputs; None if without bound."""
    outputs = set().union(*distributions)
    if any(len(each) < len(outputs) for each in distributions):
        return None
    return max(max(d[o] for d in distributions) / min(d[o] for d in distributions) for o in outputs)


def compose(first, second):
    """The distribution after two stages. `second` maps a response to a distribution."""
    total = Counter()
    for middle, chance in first.items():
        for after, then in second(middle).items():
            total[after] += chance * then
    return total

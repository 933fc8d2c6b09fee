"""The chance that a collector's best guess at a device's value is right.

The collector knows each value's share of the crowd and has some *observations* of the device: a
report, or a permanent response that many reports have revealed. Its best guess is right with chance

    the sum, over all that it may see, of the largest share(value) * chance(seen | value).

| observations           | method                            | the result is                       |
|------------------------|-----------------------------------|-------------------------------------|
| grr, oue               | every response                    | exact                               |
| hashing, small domains | every response, for fixed seeds   | exact, or a mean over sampled seeds |
| hashing, large domains | as if values hashed independently | close                               |
| rappor                 | as if no two values shared a bit  | close, and high for a small filter  |
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from hushcount.analysis.arrays import Floats, Ints
from hushcount.analysis.estimating.estimators import Estimator, estimator_for
from hushcount.core.mechanisms import Mechanism

_MAX_ELEMENTS = 1 << 21  # Array elements, for all the seeds of one figure.
_ALMOST_ONE = 1 - 2e-16
_FEWEST_SEEDS, _SAMPLED_SEEDS = 64, 256
_BANDS = 500  # of ranks that are given one share, where values are too many to list


@dataclass(frozen=True)
class Population:
    """How a crowd is spread: `repeats[i]` values each have the share `shares[i]`."""

    shares: Floats
    repeats: Ints
    indices: Ints | None = None
    """Each value's index in the domain, where the values are listed one by one."""

    @classmethod
    def of(cls, indices: Sequence[int] | Ints, weights: Sequence[float] | Floats) -> Self:
        """A crowd in which each of these distinct values has a weight."""
        shares = np.asarray(weights, float) / np.max(weights)
        held = shares > 0
        listed = np.asarray(indices, np.int64)[held]
        return cls(shares[held] / shares.sum(), np.ones_like(listed), listed)

    @classmethod
    def skewed(cls, values: int, indexed: bool = True) -> Self:
        """A crowd by Zipf's law over the first `values` indices or, if not `indexed`, any values.

        The second value is half as common as the first, the third a third as common, and so on.
        """
        if indexed and values <= _MAX_ELEMENTS // _FEWEST_SEEDS:
            return cls.of(np.arange(values), 1 / np.arange(1, values + 1))
        edges = np.unique(np.geomspace(1, values + 1, _BANDS).round()).astype(np.int64)
        weights, repeats = 2 / (edges[:-1] + edges[1:] - 1), np.diff(edges)
        return cls(weights / (weights @ repeats), repeats)

    @property
    def values(self) -> int:
        """How many values are held."""
        return int(self.repeats.sum())

    def grouped(self) -> "Population":
        """The same crowd with each share given once, in rising order."""
        shares, which = np.unique(self.shares, return_inverse=True)
        return Population(shares, np.bincount(which, self.repeats).astype(np.int64))


class Observation(NamedTuple):
    """A response that supports the device's own value with chance `own`, and another `other`."""

    estimator: Estimator
    own: float
    other: float

    @classmethod
    def report(cls, mechanism: Mechanism) -> Self:
        """One report."""
        channel = mechanism.channel()
        return cls(estimator_for(mechanism), float(channel.p), float(channel.q))

    @classmethod
    def memo(cls, mechanism: Mechanism) -> Self:
        """The permanent response, which is all that any number of reports can show."""
        channel = mechanism.channel()
        return cls(estimator_for(mechanism), float(channel.memo_own), float(channel.memo_other))

    @property
    def symbols(self) -> int:
        """How many responses there are; 0 for a vector of bits."""
        return self.estimator.responses

    @property
    def moved(self) -> float:
        """The chance of each symbol but the true one."""
        return (1 - self.own) / (self.symbols - 1)

    @property
    def direct(self) -> bool:
        """Whether a response is itself an index, as in grr."""
        return bool(self.symbols) and not self.estimator.mechanism.seed_bytes


def best_guess(population: Population, observations: list[Observation]) -> float:
    """The chance of naming the value of a device drawn from the population."""
    if not observations:
        return float(population.shares.max())
    sizes = [seen.symbols for seen in observations]
    if all(seen.direct for seen in observations) and len(set(sizes)) == 1:
        return _by_agreement(population.grouped(), observations)
    responses = math.prod(sizes)
    seeds = _MAX_ELEMENTS // (population.values + responses)
    if population.indices is not None and responses and seeds >= _FEWEST_SEEDS:
        return _by_table(population.indices, population.shares, observations, seeds)
    return _by_support(population.grouped(), observations)


def _by_table(indices: Ints, shares: Floats, observations: list[Observation], seeds: int) -> float:
    """For each draw of seeds, a table with an axis for each response."""
    generator = np.random.default_rng(0)
    first = observations[0].estimator
    if len(observations) == 1 and first.seeds_enumerable and first.seeds <= seeds:
        seeds = first.seeds
    else:
        seeds = min(seeds, _SAMPLED_SEEDS)
    shape = (seeds, *(seen.symbols for seen in observations))
    cells = np.arange(seeds)[:, None]
    for seen in observations:
        cells = cells * seen.symbols + seen.estimator.encodings(indices, seeds, generator)
    flat = np.zeros(math.prod(shape))
    np.maximum.at(flat, cells.ravel(), np.tile(shares, seeds))
    best = flat.reshape(shape)
    for axis, seen in enumerate(observations, 1):
        best = np.maximum(seen.own * best, seen.moved * best.max(axis, keepdims=True))
    return float(best.sum() / seeds)


def _by_agreement(population: Population, observations: list[Observation]) -> float:
    """For each way in which grr's responses can agree, count them by their best guess's score."""
    shares = np.append(0, population.shares)
    unheld = observations[0].symbols - population.values
    within = np.cumsum([0, unheld, *population.repeats.tolist()], dtype=float)
    total = 0.0
    for blocks in _partitions([seen.own / seen.moved for seen in observations]):
        odds = sorted(blocks, reverse=True)
        scores = np.unique(np.outer(odds, shares))
        responses = np.ones(scores.size)  # with no higher score; each block names another symbol
        for taken, factor in enumerate(odds):
            allowed = within[np.searchsorted(shares * factor, scores, "right")]
            responses *= np.maximum(allowed - taken, 0)
        total += float(np.diff(responses, prepend=0) @ np.maximum(scores, shares[-1]))
    return total * math.prod(seen.moved for seen in observations)


def _partitions(odds: list[float]) -> Iterator[list[float]]:
    """Each partition of the observations, as the product of each block's odds."""
    if not odds:
        yield []
        return
    for rest in _partitions(odds[1:]):
        yield [odds[0], *rest]
        for at, block in enumerate(rest):
            yield [*rest[:at], block * odds[0], *rest[at + 1 :]]


def _by_support(population: Population, observations: list[Observation]) -> float:
    """The mean of the largest share * likelihood ratio, where values are supported by chance alone.

    That is the integral, over all scores, of the chance that some value's is higher. One of the
    observations may be grr's, which multiplies the score of exactly one of its symbols.
    """
    ratios, chances = _ratios([seen for seen in observations if not seen.direct])
    symbols, own, moved = next(
        ((x.symbols, x.own, x.moved) for x in observations if x.direct), (1, 1, 1)
    )
    lifted = ratios * (own / moved)
    points = np.unique(np.append(ratios, lifted))[::-1]
    plain, named = (
        np.minimum((r >= points[:, None]) @ chances, _ALMOST_ONE) for r in (ratios, lifted)
    )
    scores = np.outer(population.shares, points).ravel()
    order = np.argsort(-scores, kind="stable")

    def summed(each: Floats) -> Floats:
        """Over all values, just below each score from the highest down."""
        return np.cumsum(np.outer(population.repeats, np.diff(each, prepend=0)).ravel()[order])

    by_grr = np.clip(summed((named - plain) / (1 - plain)) / symbols, 0, _ALMOST_ONE)
    higher = -np.expm1(summed(np.log1p(-plain)) + np.log1p(-by_grr))
    return float(-np.diff(scores[order], append=0) @ higher) * symbols * moved


def _ratios(observations: list[Observation]) -> tuple[Floats, Floats]:
    """The likelihood ratios that a value can have, and their chances if no device holds it."""
    logs: Floats = np.zeros(1)
    chances: Floats = np.ones(1)
    for estimator, own, other in observations:
        for _ in range(estimator.trials):
            both = np.add.outer(logs, np.log([own / other, (1 - own) / (1 - other)]))
            logs, which = np.unique(both.round(9).ravel(), return_inverse=True)
            weights = np.outer(chances, [other, 1 - other]).ravel()
            chances = np.bincount(which, weights).astype(float)
    return np.exp(logs), chances

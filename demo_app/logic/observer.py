"""Someone who sees all of one device's grr reports of one value, with and without the memo."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hushcount import Client, Plan, testing

REPORTS = 100


@dataclass(frozen=True)
class Belief:
    shares: tuple[float, ...]
    """The average of all the reports: how often they named each value."""
    certainty: tuple[float, ...]
    """The chance that the observer gives the true value, after 0, 1, 2... reports."""


@dataclass(frozen=True)
class Watch:
    values: tuple[str, ...]
    truth: str
    with_memo: Belief
    without_memo: Belief
    ceiling: float
    """The certainty that no number of memoised reports can pass."""


def observe(plan: Plan, name: str, values: Sequence[str], truth: str) -> Watch:
    metric, clock = plan.metrics[name], testing.Clock()
    device = testing.memory_client(plan, clock=clock)
    # A new client for each report draws its permanent response anew, as if it had no memo.
    forgetful = [testing.memory_client(plan, clock=clock) for _ in range(REPORTS)]
    channel, symbols, at = metric.mechanism.channel(), metric.domain.symbols, values.index(truth)

    def belief(clients: Sequence[Client], own: float, other: float, edge: float) -> Belief:
        """By Bayes' rule, where each report multiplies the odds of the symbol it names by `edge`.

        The symbol behind the reports is the value's with chance `own`, and another's with `other`.
        """
        named = np.zeros((REPORTS + 1, symbols))
        for n, client in enumerate(clients, 1):
            named[n, int.from_bytes(client.encode(name, truth).response)] = 1
        counts = named.cumsum(axis=0)
        behind = _normalised(np.exp((counts - counts.max(axis=1, keepdims=True)) * math.log(edge)))
        chances = _normalised((other + (own - other) * behind)[:, : len(values)])
        return Belief(tuple(counts[-1, : len(values)] / REPORTS), tuple(chances[:, at]))

    own, other = float(channel.memo_own), float(channel.memo_other)
    return Watch(
        tuple(values),
        truth,
        belief([device] * REPORTS, own, other, float(channel.kept / channel.gained)),
        belief(forgetful, 1, 0, float(channel.p / channel.q)),
        own / (own + (len(values) - 1) * other),
    )


def _normalised(rows: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(rows / rows.sum(axis=1, keepdims=True))

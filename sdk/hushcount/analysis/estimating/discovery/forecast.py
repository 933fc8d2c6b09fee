"""What a crowd can discover, before any report is collected."""

import math

from hushcount.analysis.stats.variance import chances
from hushcount.core.domains.discovery import CELLS, Discovery
from hushcount.core.metric import Metric
from hushcount.errors import InputError

TYPICAL_BYTES = 12
# The evidence that it takes, in nats. Both are fitted to simulations of the search.
_FOR_ANY, _FOR_A_BYTE = 26.0, 3.6


def smallest_share(metric: Metric, reports: float, length: int = TYPICAL_BYTES) -> float | None:
    """The share of one period's reports at which ordinary text is found about 4 times in 5.

    `length` is in bytes. None means that not even a string that every device holds would be found.
    """
    if not isinstance(metric.domain, Discovery):
        raise InputError("only strings with discover can be found without a list")
    channel = chances(metric.mechanism)
    needed = _FOR_ANY + _FOR_A_BYTE * min(length, metric.domain.discover)

    def enough(share: float) -> bool:
        # The relative entropy of a report's support for the string, against noise.
        q, p = channel.q, min(channel.q + share * channel.gap, 1 - 1e-12)
        return reports * (p * math.log(p / q) + (1 - p) * math.log((1 - p) / (1 - q))) >= needed

    low, high = 1 / CELLS, 1.0  # A string must stand out from the others in its cells too.
    if not enough(high):
        return None
    for _ in range(30):
        middle = math.sqrt(low * high)
        low, high = (low, middle) if enough(middle) else (middle, high)
    return high

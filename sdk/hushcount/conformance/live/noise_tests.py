"""Statistical tests of the noise in many devices' reports of the same sequence of values.

Each report is compared with its value's encoding, which leaves only the noise. A *unit* is what one
coin decides: a bit, or the whole symbol. Given the seeds, the units of different devices, memos or
positions are independent, so every count here is exactly binomial.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache
from itertools import combinations, product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hushcount.conformance.layout import layout_of
from hushcount.conformance.live.adapter import Adapter
from hushcount.conformance.live.probe import Test, byte_matrix, count_test, rate_test
from hushcount.core.metric import Metric

_SEED_PARTS: dict[str, Callable[[Any], tuple[int, range]]] = {
    "olh": lambda olh: (olh.bucket_bits, range(2 << olh.index_bits)),
    "olh-pooled": lambda pooled: (1, range(1, pooled.seeds + 1)),
    "rappor": lambda rappor: (1, range(rappor.cohorts)),
}
"""How many independent parts a mechanism's seed has, and the numbers that each may be."""


class Unit(NamedTuple):
    """One kind of unit: where it occurs in a sample, and its probabilities."""

    name: str
    mask: NDArray[np.bool_]
    changed: float  # that it differs from the encoding
    split: float  # that it does so in exactly one of two reports of the same memo


class Sample:
    """Reports that an adapter made. Arrays are indexed by device, step, and unit or byte."""

    def __init__(
        self, adapter: Adapter, metric: Metric, devices: int, values: list[Any], restart: bool
    ) -> None:
        mechanism, self.layout = metric.mechanism, layout_of(metric.mechanism)
        self.channel, parts = mechanism.channel(), _SEED_PARTS.get(mechanism.name)
        self.seed_parts = parts(mechanism) if parts else (1, range(1))
        keys = [metric.domain.key(value) for value in values]
        within_cap = list(dict.fromkeys(keys))[: metric.max_values]
        self.keys = [key if key in within_cap else metric.domain.size for key in keys]

        def array(rows: list[bytes]) -> NDArray[np.uint8]:
            return byte_matrix(rows).reshape(devices, len(keys), len(rows[0]))

        reports = [each for row in adapter.live(metric, devices, values, restart) for each in row]
        seeds = [report.seed for report in reports]
        self.seeds, self.responses = array(seeds), array([report.response for report in reports])
        self.encodings = array(list(map(cache(mechanism.encoding), seeds, self.keys * devices)))
        before, after = self.encodings, self.responses  # No live check has over 256 symbols.
        if self.layout.is_bits:
            before, after = (np.unpackbits(each, -1, self.layout.width) for each in (before, after))
            # The last kind of unit is the one that a plan without noise never changes.
            kinds = [("a set bit", before == 1, True), ("a clear bit", before == 0, False)]
        else:
            kinds = [("the symbol", np.ones(before.shape, bool), True)]
        self.units = [self._unit(*kind) for kind in kinds]
        self.changed = after != before
        # 0 if the unit is unchanged, or else which of the other states it became, from 1.
        self.noise = np.where(self.changed, after + (after < before), 0).astype(np.uint8)

    def _unit(self, name: str, mask: NDArray[np.bool_], supports_value: bool) -> Unit:
        own, other, kept, gained = channel = self.channel
        memo, changed = (own, 1 - channel.p) if supports_value else (other, channel.q)
        split = 2 * memo * kept * (1 - kept) + 2 * (1 - memo) * gained * (1 - gained)
        return Unit(name, mask, float(changed), float(split))

    def rounds(self) -> list[list[int]]:
        """The steps of each memo's first report, and those of its second, in the same order."""
        distinct = dict.fromkeys(self.keys)
        steps = [[i for i, k in enumerate(self.keys) if k == key] for key in distinct]
        return [list(column) for column in zip(*steps, strict=False)]


def _seed_tests(sample: Sample) -> Iterator[Test]:
    first, (parts, possible) = sample.seeds[:, 0], sample.seed_parts
    yield rate_test("a device's seed changed", (sample.seeds != first[:, None]).any(axis=(1, 2)), 0)
    split = first.reshape(len(first), parts, -1)
    numbers = split @ 256 ** np.arange(split.shape[2])[::-1]
    few = len(possible) < 1024
    for part, bit in product(range(parts), range(possible[-1].bit_length())):
        chance = float(np.mean(np.array(possible) >> bit & 1)) if few else 0.5
        what = f"bit {bit} of the seed's part {part} was set"
        yield rate_test(what, numbers[:, part] >> bit & 1, chance)
    ((seed, count),), kinds = Counter(map(bytes, first)).most_common(1), len(possible) ** parts
    common = count_test(f"the seed was {seed.hex()}", count, len(first), 1 / kinds, at_most=True)
    yield common._replace(p_value=common.p_value * kinds)  # Any seed could have been the commonest.
    for number in possible if few else ():
        yield rate_test(f"the seed began with {number}", numbers[:, 0] == number, 1 / len(possible))


def _chance_tests(sample: Sample) -> Iterator[Test]:
    width, others = sample.layout.width, sample.layout.states - 1
    for steps, unit in product(sample.rounds(), sample.units):
        noise, mask = sample.noise[:, steps], unit.mask[:, steps]
        yield rate_test(f"{unit.name} was changed", noise[mask], unit.changed)
        for i in range(1, others + 1) if others > 1 else ():
            what = f"{unit.name} became number {i} of the {others} other symbols, in rising order,"
            yield rate_test(what, noise[mask] == i, unit.changed / others)
        for i in range(width) if width > 1 else ():
            what = f"{unit.name} at position {i} was changed"
            yield rate_test(what, noise[..., i][mask[..., i]], unit.changed)


def _memo_tests(sample: Sample) -> Iterator[Test]:
    if sample.channel.kept - sample.channel.gained == 1:  # no second stage
        first = sample.responses[:, [sample.keys.index(key) for key in sample.keys]]
        yield rate_test("a memo's response changed", (sample.responses != first).any(axis=2), 0)
        return
    one, two = sample.rounds()
    for unit in sample.units:
        split = (sample.changed[:, one] != sample.changed[:, two])[unit.mask[:, one]]
        yield rate_test(f"{unit.name} was changed in just one of two reports", split, unit.split)


def _independence_tests(sample: Sample) -> Iterator[Test]:
    for i, j in combinations(range(len(sample.keys)), 2):
        if sample.keys[i] == sample.keys[j]:
            continue
        split = sample.changed[:, i] != sample.changed[:, j]
        alike = (sample.encodings[:, i] == sample.encodings[:, j]).all(axis=1, keepdims=True)
        for unit in sample.units:
            both, chance = unit.mask[:, i] & unit.mask[:, j], 2 * unit.changed * (1 - unit.changed)
            what = f"{unit.name} was changed in just one of reports {i + 1} and {j + 1}"
            yield rate_test(what, split[both & ~alike], chance)
            yield rate_test(f"with equal encodings, {what}", split[both & alike], chance)
        if not sample.layout.is_bits:
            changed, others = sample.units[0].changed, sample.layout.states - 1
            chance = 2 * (1 - changed) * changed / others + (others - 1) * (changed / others) ** 2
            equal = (sample.responses[:, i] == sample.responses[:, j])[~alike]
            yield rate_test(f"reports {i + 1} and {j + 1} had the same response", equal, chance)


def _device_tests(sample: Sample) -> Iterator[Test]:
    """A device repeats an earlier one's noise no more often than the likeliest noise occurs."""
    (count, steps, width), new = sample.noise.shape, len(set(sample.keys))
    p, q, (_, _, kept, gained) = sample.channel.p, sample.channel.q, sample.channel
    # The chance of a unit's likeliest state, in a memo's first report and in a later one.
    first, later = p, kept
    if sample.layout.is_bits:
        first, later = max(p, 1 - p, q, 1 - q), max(kept, 1 - gained)
    likeliest = (float(first) ** new * float(later) ** (steps - new)) ** width
    noise = [device.tobytes() for device in sample.noise]
    seeded = [each + seed.tobytes() for each, seed in zip(noise, sample.seeds[:, 0], strict=True)]
    parts, possible = sample.seed_parts
    for what, rows, n in ("noise", noise, 1), ("seed and noise", seeded, len(possible) ** parts):
        repeats, what = count - len(set(rows)), f"a device had the same {what} as another"
        yield count_test(what, repeats, count, count * likeliest / n, at_most=True)


CHECKS: dict[str, tuple[Callable[[Sample], Iterator[Test]], str]] = {
    "seeds": (_seed_tests, "each device must draw its own seed or cohort, uniformly and once"),
    "chances": (_chance_tests, "the noise does not have the plan's probabilities"),
    "memos": (_memo_tests, "reports of a value must share their memo, and no other coins"),
    "independence": (_independence_tests, "two values share a memo or coins"),
    "devices": (_device_tests, "devices share a secret or coins"),
}

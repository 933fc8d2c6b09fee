"""A probe gathers an implementation's real output, and its checks test that statistically."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hushcount.conformance import statistics
from hushcount.conformance.live.adapter import Adapter, NotChecked


class Test(NamedTuple):
    description: str
    p_value: float


Findings = Mapping[str, Iterable[Test] | NotChecked]
"""Each check's tests, or why it could not be made. Generators run only for chosen checks."""
Measure = Callable[[Adapter], Findings]


class Probe(NamedTuple):
    """Requests that are sent together, and the checks of their answers."""

    name: str
    requires: tuple[str, ...]
    measure: Measure
    checks: Mapping[str, str]
    """Each check's name, and what its failure means."""
    waits: bool = False
    """If true, the probe gets a new process, and runs while the others do."""

    @property
    def ids(self) -> list[str]:
        return [f"live/{self.name}/{check}" for check in self.checks]

    def only(self, prefixes: tuple[str, ...]) -> "Probe":
        """This probe, with only the checks whose ids start with one of the prefixes."""
        pairs = zip(self.ids, self.checks.items(), strict=True)
        return self._replace(checks=dict(each for name, each in pairs if name.startswith(prefixes)))


class Probes(list[Probe]):
    def add(self, name: str, *requires: str, **checks: str) -> Callable[[Measure], None]:
        """A decorator that turns a function into a probe in this list."""
        return lambda measure: self.append(Probe(name, requires, measure, checks))


def count_test(what: str, seen: int, trials: int, chance: float, *, at_most: bool = False) -> Test:
    """Something happened `seen` times in independent trials that each have this chance."""
    p_value = (statistics.upper_tail if at_most else statistics.two_sided)(seen, trials, chance)
    expected = f"{'at most ' * at_most}{trials * chance:,.1f}"
    return Test(f"{what} in {seen:,} of {trials:,} cases; expected {expected}", p_value)


def rate_test(what: str, outcomes: Any, chance: float, *, at_most: bool = False) -> Test:
    """`count_test`, for an array that says whether it happened in each trial."""
    seen, trials = int(np.count_nonzero(outcomes)), np.size(outcomes)
    return count_test(what, seen, trials, chance, at_most=at_most)


def never(what: str, happened: object) -> Test:
    return Test(what, 0.0 if happened else 1.0)


def byte_matrix(rows: Sequence[bytes]) -> NDArray[np.uint8]:
    return np.frombuffer(b"".join(rows), np.uint8).reshape(len(rows), len(rows[0]))


def uniformity_tests(what: str, parts: Sequence[bytes]) -> Iterator[Test]:
    """Byte strings of one length should be uniform and independent."""
    repeats, chance = len(parts) - len(set(parts)), len(parts) / 256 ** len(parts[0])
    yield count_test(f"{what} came twice", repeats, len(parts), chance, at_most=True)
    for i, bits in enumerate(np.unpackbits(byte_matrix(parts).T, axis=0)):
        same = bits[:-1:2] == bits[1::2]
        yield rate_test(f"bit {i} of {what} was set", bits, 0.5)
        yield rate_test(f"bit {i} of {what} was as in the one before", same, 0.5)


def similarity_test(what: str, one: bytes, other: bytes) -> Test:
    """Two strings of nearly uniform bytes should match no more than by chance."""
    both = byte_matrix([one, other]) >> 4  # A changed symbol's low bits depend on the true one.
    return rate_test(what, both[0] == both[1], 0.08, at_most=True)

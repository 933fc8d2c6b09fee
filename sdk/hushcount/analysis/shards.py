"""Merging tallies so that no report is counted twice.

A tally that was merged keeps its shards apart, so that a later save of one can still replace it.
Two shards are compared at each start that both have, by their samples of marks. The smaller is
dropped there if the larger holds it, and they add up if they have nothing in common. Anything
else is refused, since sums cannot be taken apart.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hushcount.analysis.arrays import Ints
from hushcount.analysis.counter import Counter
from hushcount.analysis.estimators.base import Sums
from hushcount.analysis.estimators.hashing import HashEstimator
from hushcount.analysis.marks import Marks, smallest
from hushcount.analysis.periods import Part
from hushcount.core.report import format_time
from hushcount.errors import InputError

MOST_SHARDS = 32
"""A tally of more than these becomes one shard, which bounds its size."""
_IF_DISJOINT = "merge them in Python with disjoint=True, and save the result"


@dataclass
class Period:
    """One shard's sums at one start. They never change."""

    parts: list[tuple[Part, Sums]]

    @cached_property
    def reports(self) -> int:
        return sum(sums.reports for _, sums in self.parts)

    @cached_property
    def sample(self) -> Marks:
        """Empty if some of the reports have no marks."""
        marks = [sums.marks for _, sums in self.parts]
        return smallest(b"".join(marks) if all(marks) else b"")


@dataclass(eq=False)
class Shard:
    """Reports that were counted together, by start. `name` stands for them in messages."""

    name: str
    periods: dict[int, Period]


def shard_of(counter: Counter, sums: Mapping[Part, Sums], name: str) -> Shard:
    """A copy of these sums."""
    parts = defaultdict(list)
    for part, each in sums.items():
        parts[part.start].append((part, counter.joined([each, Sums()])))
    return Shard(name, {start: Period(several) for start, several in parts.items()})


class Union:
    """The shards of several tallies, less their repeats. The tallies stay as they are."""

    def __init__(self, counter: Counter, shards: list[Shard]) -> None:
        self._counter = counter
        self._shards: dict[Shard, int] = {}  # with the number of periods that each came with
        self.starts: set[int] = set()
        self.add(shards)
        self.starts.clear()  # Only those at which more is added need another look.

    def add(self, shards: list[Shard]) -> None:
        earlier = [shard for shard in self._shards if shard.periods]
        for shard in shards:
            new = Shard(shard.name, dict(shard.periods))
            self._shards[new] = len(new.periods)
            self.starts.update(new.periods)
            for old in earlier:
                _drop_contained(self._counter, old, new)

    def finish(self) -> tuple[list[Shard], list[str]]:
        """The shards that remain, and the names of those that held repeats."""
        for start in sorted(self.starts):
            _drop_covered([shard for shard in self._shards if start in shard.periods], start)
        cut = [shard.name for shard, size in self._shards.items() if len(shard.periods) < size]
        return [shard for shard in self._shards if shard.periods], cut


def _holds(large: Period, small: Period) -> bool | None:
    """Whether one has all of the other's reports. None if their samples do not show it."""
    if not large.sample.size:
        return None
    marks = small.sample
    if large.sample.size < large.reports:
        marks = marks[: np.searchsorted(marks, large.sample[-1], "right")]
    if not marks.size:
        return None
    # The first mark alone settles nearly every pair of true shards.
    return marks[0] in large.sample and bool(np.isin(marks, large.sample).all())


def _drop_contained(counter: Counter, old: Shard, new: Shard) -> None:
    """At each start, drop the smaller if the larger holds it."""
    common = old.periods.keys() & new.periods.keys()
    if not common:
        return
    # Where the two are equal, the earlier save gives way, so that the later stays whole.
    both = sorted((new, old), key=lambda shard: sum(p.reports for p in shard.periods.values()))
    pairs = {at: sorted(both, key=lambda shard: shard.periods[at].reports) for at in common}
    held = {
        at: _holds(large.periods[at], small.periods[at]) for at, (small, large) in pairs.items()
    }
    # A period that has hardly begun may have no mark in the sample. The other periods speak for it.
    one_source = set(held.values()) - {None} == {True}
    if blind := [at for at in common if not all(each.periods[at].sample.size for each in both)]:
        held |= dict.fromkeys(blind, _judge_sums(counter, old, new, blind, one_source))
    for at, (small, _) in pairs.items():
        if held[at] or (held[at] is None and one_source):
            del small.periods[at]


def _drop_covered(shards: list[Shard], start: int) -> None:
    """Of shards that still overlap, drop one that the others hold between them, or else refuse."""
    while clashing := _overlapping(shards, start):
        for shard in clashing:
            rest = [other.periods[start] for other in clashing if other is not shard]
            if _holds(Period([part for each in rest for part in each.parts]), shard.periods[start]):
                del shard.periods[start]
                shards.remove(shard)
                break
        else:
            raise InputError(
                f"{' and '.join(shard.name for shard in clashing)} have some reports of "
                f"{format_time(start)} in common, but not all; read the reports themselves, or "
                f"give each source's own sums. To count those reports twice, {_IF_DISJOINT}"
            )


def _overlapping(shards: list[Shard], start: int) -> list[Shard]:
    """Those that have a sampled mark in common with another."""
    if len(shards) < 2:
        return []
    samples = [shard.periods[start].sample for shard in shards]
    # A tally that was given a report twice has its mark twice.
    marks = np.concatenate([np.append(s[:1], s[1:][s[1:] != s[:-1]]) for s in samples])
    marks.sort()
    repeated = marks[1:][marks[1:] == marks[:-1]]
    return [shard for shard in shards if np.isin(shard.periods[start].sample, repeated).any()]


def _judge_sums(
    counter: Counter, old: Shard, new: Shard, starts: Collection[int], one_source: bool
) -> bool:
    """Whether, at starts without marks, one shard holds the other. Refuses if that is open."""
    below: dict[Shard, list[int]] = {old: [], new: []}
    for at in starts:
        growth = _growing(counter, new.periods[at]) - _growing(counter, old.periods[at])
        below[old] += [at] * bool(growth.min() >= 0)
        below[new] += [at] * bool(growth.max() <= 0)
    nested = old.periods.keys() <= new.periods.keys() or new.periods.keys() <= old.periods.keys()
    copies = nested and len(below[old]) == len(below[new]) == len(starts)
    if copies or (one_source and len(starts) in map(len, below.values())):
        return True
    for early, late in (old, new), (new, old):
        # An earlier save is nowhere above a later one, but other reports may have been merged in.
        judged = sum(early.periods[at].reports for at in starts)
        if 2 * sum(early.periods[at].reports for at in below[early]) >= judged:
            raise InputError(
                f"{late.name} may hold the reports of {early.name} too. Sums from an earlier "
                "release, or from files of reports without ids, cannot show that. Give only the "
                f"newest of each source or, if no report is in both, {_IF_DISJOINT}"
            )
    return False


def _growing(counter: Counter, period: Period) -> Ints:
    """The counts that no further report can lower. A hash's table has signs, so it is not one."""
    folded = counter.folded([sums for _, sums in period.parts])
    for run in counter._runs:
        if isinstance(run.estimator, HashEstimator):
            counter._lines(run, folded)[:, : run.estimator.table_size] = 0
    return np.append(folded, period.reports)

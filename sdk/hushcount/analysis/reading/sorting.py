"""Sorting one file's records into tallies, reports of other metrics, and problems."""

import codecs
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from hushcount.analysis.arrays import Bools, Ints, Rows, groups
from hushcount.analysis.marks import Marks, marks_of
from hushcount.analysis.packing import Packed, id_marks, pack
from hushcount.analysis.reading.layouts import BinaryLayout, JsonLayout, Match
from hushcount.analysis.reading.repeats import Census, Repeats
from hushcount.analysis.reading.sources import Block, Damage, blocks_of
from hushcount.analysis.reading.upgrading import upgrade_steps
from hushcount.analysis.tally import Tally
from hushcount.core.report import MAX_JSON_LENGTH, Report
from hushcount.errors import ReportError

MOST_PLACES = 5
_FEWEST = 8  # Fewer records than this are read sooner one by one than through a layout.
_MOST_MISSES = 16  # layouts that may fit next to nothing before the rest is read one by one
_UNKNOWN_VERSION = "the report is of a version that is in none of the plans given"
_REPEAT = "a report with the same id was counted already"

Remedy = Literal["", "plan", "mechanism"]


@dataclass(frozen=True)
class Problem:
    """The records that were left out for one cause."""

    cause: str
    count: int
    places: tuple[str, ...]
    """The first few, as file:line. In a binary file or a database, the line is the record."""
    remedy: Remedy = ""
    """What would bring them in: another version's plan, or naming the mechanism in this one."""

    def __str__(self) -> str:
        more = ", ..." if self.count > len(self.places) else ""
        return f"{self.count:,} left out ({', '.join(self.places)}{more}): {self.cause}"


class Sorter:
    def __init__(self, tallies: Sequence[Tally], file_name: str, ids: Census | Repeats) -> None:
        self.others = 0
        self.damaged = False
        """Whether reports of unknown number were lost."""
        self._ids = ids
        self._names = {tally.metric.name for tally in tallies}
        self._tallies = {tally.metric.fingerprint: tally for tally in tallies}
        self._earlier: dict[str, dict[bytes, str]] = {}
        self._file_name = file_name
        self._records = 0
        self._refused: dict[str, tuple[int, list[int]]] = {}
        self._remedies: dict[str, Remedy] = {}

    def problems(self) -> list[Problem]:
        return [
            Problem(
                cause,
                count,
                tuple(f"{self._file_name}:{line}" for line in lines),
                self._remedies.get(cause, ""),
            )
            for cause, (count, lines) in sorted(self._refused.items(), key=lambda item: item[1][1])
        ]

    def take(self, block: Block | Damage) -> None:
        if isinstance(block, Damage):
            self._refuse(block.cause, [0])
            self._records, self.damaged = self._records + 1, True
            return
        left = np.ones(block.starts.size, np.bool_)
        for length, members in groups(block.lengths):
            at = np.arange(left.size, dtype=np.int64)[members]
            if at.size >= _FEWEST and length > 8:
                self._take_alike(block, length, at, left)
        self._take_each(block, np.flatnonzero(left & (block.binary | (block.lengths > 0))).tolist())
        self._records += left.size

    def _take_alike(self, block: Block, length: int, at: Ints, left: Bools) -> None:
        """Take what layouts can read of some equally long records, and strike it from `left`."""
        # Overlapping items, one at each byte: indexing them copies a whole record in one step.
        size = len(block.data)
        windows = np.ndarray(size - length + 1, f"V{length}", block.data, strides=(1,))
        words = np.ndarray(size - 7, np.uint64, block.data, strides=(1,))
        octets, misses = np.frombuffer(block.data, np.uint8), 0
        while at.size >= _FEWEST and misses < _MOST_MISSES:
            starts, middle = block.starts[at], at.size // 2
            try:
                model = windows[starts[middle]].tobytes()
                layout = BinaryLayout.of(model) if block.binary else JsonLayout.of(model)
            except ReportError:
                at, misses = np.delete(at, middle), misses + 1
                continue
            marks = words[starts + layout.mark_at]
            alike = marks == marks[middle]
            for closer in layout.closers:
                alike &= octets[starts + closer] == model[closer]
            near = np.flatnonzero(alike)
            records = windows[starts[near]].view(np.uint8).reshape(-1, length)
            match = layout.match(records)
            if not match.fits.all():
                near, records = near[match.fits], records[match.fits]
                match = _only(match, match.fits)
            left[at[near]] = False
            self._take_matched(layout, records, match, at[near], left)
            at = np.delete(at, near) if near.size < at.size else at[:0]
            misses += near.size < _FEWEST

    def _take_matched(
        self, layout: BinaryLayout | JsonLayout, records: Rows, match: Match, at: Ints, left: Bools
    ) -> None:
        model = layout.model
        tally = self._tallies.get(model.fingerprint)
        if model.metric not in self._names:
            self.others += at.size
        elif tally is None or tally.metric.name != model.metric:
            self._refuse(self._unknown(model), at.tolist())
        elif not _fits(tally, model):
            left[at] = True
        else:
            counter = tally._counter
            rows = counter.rows(match.views, layout.answers(records))
            seed_bytes = counter.seed_bytes[np.minimum(match.views, counter.views - 1)]
            kept = (match.views < counter.views) & (seed_bytes == len(model.seed))
            kept &= counter.valid(rows)
            if not kept.all():
                left[at[~kept]] = True  # The strict reader names the cause.
                match, rows, records, at = _only(match, kept), rows[kept], records[kept], at[kept]
            marks = marks_of(layout.ids(records), match.starts) if model.id else None
            if marks is not None and (again := self._again(marks, at)).any():
                match, rows, marks = _only(match, ~again), rows[~again], marks[~again]
            tally._add_packed(Packed(rows, match.starts, match.kinds, match.which, marks))

    def _take_each(self, block: Block, positions: list[int]) -> None:
        accepted: dict[int, Report] = {}
        starts, lengths = block.starts[positions].tolist(), block.lengths[positions].tolist()
        for at, start, length in zip(positions, starts, lengths, strict=True):
            record = block.data[start : start + length]
            try:
                report = Report.from_bytes(record) if block.binary else _parse_line(record)
                if report is None:
                    continue
                if report.metric not in self._names:
                    self.others += 1
                    continue
                if report.fingerprint not in self._tallies:
                    raise ReportError(self._unknown(report))
                self._tallies[report.fingerprint].metric.check(report)
                accepted[at] = report
            except ReportError as cause:
                # What follows a colon is a position, which would make each line its own cause.
                self._refuse(str(cause).partition(": ")[0], [at])
        if queued := [
            (at, report.id, report.period) for at, report in accepted.items() if report.id
        ]:
            lines, ids, periods = zip(*queued, strict=True)
            places = np.array(lines, np.int64)
            for at in places[self._again(id_marks(ids, periods), places)].tolist():
                del accepted[at]
        for fingerprint, tally in self._tallies.items():
            if own := [report for report in accepted.values() if report.fingerprint == fingerprint]:
                packed = pack(tally._counter, own, 0)
                # A random mark would make a record seem new each time that its file is read.
                known = all(report.id for report in own)
                tally._add_packed(packed if known else packed._replace(marks=None))

    def _unknown(self, report: Report) -> str:
        """Why none of the tallies takes a report."""
        if report.metric not in self._earlier:
            known = [t.metric for t in self._tallies.values() if t.metric.name == report.metric]
            self._earlier[report.metric] = upgrade_steps(known)
        step = self._earlier[report.metric].get(report.fingerprint)
        cause = step or _UNKNOWN_VERSION
        if len(self._names) > 1:
            cause += f" (metric {report.metric})"
        self._remedies[cause] = "mechanism" if step else "plan"
        return cause

    def _again(self, marks: Marks, at: Ints) -> Bools:
        """Which reports to leave out as repeats. A first reading only takes note of them."""
        if isinstance(self._ids, Census):
            self._ids.add(marks)
            return np.zeros(at.size, np.bool_)
        again = self._ids.among(marks)
        if again.any():
            self._refuse(_REPEAT, at[again].tolist())
        return again

    def _refuse(self, cause: str, positions: list[int]) -> None:
        count, lines = self._refused.get(cause, (0, []))
        lines += [self._records + 1 + at for at in sorted(positions)[:MOST_PLACES]]
        self._refused[cause] = count + len(positions), sorted(lines)[:MOST_PLACES]


def count_stored(tally: Tally, reports: Iterable[bytes]) -> None:
    """Add binary reports that a collector has checked, and so holds once each."""
    for block in blocks_of(reports):
        Sorter([tally], "", Census()).take(block)


def _fits(tally: Tally, model: Report) -> bool:
    """Whether some view has a seed and response of the model's lengths."""
    counter = tally._counter
    return len(model.response) == counter.response_bytes and len(model.seed) in counter.seed_bytes


def _only(match: Match, kept: Bools) -> Match:
    fits, starts, views, kinds, which = match
    return Match(fits[kept], starts[kept], views[kept], kinds, which[kept])


def _parse_line(line: bytes) -> Report | None:
    """None for a blank line. A byte-order mark may start any line, since files get joined."""
    line = line.removeprefix(codecs.BOM_UTF8).removesuffix(b"\r")
    return Report.from_json(line) if line.strip() or len(line) > MAX_JSON_LENGTH else None

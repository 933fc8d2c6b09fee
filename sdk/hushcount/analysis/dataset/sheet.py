"""Finding a CSV file's separator, header, rows and totals."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import chain, compress, islice
from statistics import median_low
from typing import NoReturn

import numpy as np

from hushcount.analysis.arrays import Bools
from hushcount.analysis.dataset.cells import Column, CsvError, Source, fold, is_figure
from hushcount.analysis.dataset.numbers import reading

MAX_ROWS = 5_000_000
LINES = "\n"
"""The separator of a file with one column."""

_SAMPLE = 200  # rows that decide the layout
_TITLE_ROWS = 50
_MARKUP = re.compile(r"(?i:sep=.?|```\w*)")  # Excel's hint, and a Markdown fence
_DECORATION = re.compile(rf"[-=_*+|:\s]{{3,}}|# [^\t]*|\0|{_MARKUP.pattern}")  # rule, comment, end
_TOTAL = re.compile(r"(grand |sub-?)?(totals?|sum):?", re.IGNORECASE)
Record = tuple[int, list[str]]
"""A row's line and cells."""


@dataclass(frozen=True)
class Sheet:
    """A file whose layout is known. Without a header, the headings are "1", "2" and so on."""

    source: Source
    separator: str
    headings: list[str]
    header_line: int | None
    sample: list[Record] = field(repr=False)
    """The first rows of data."""

    def fail(self, problem: str, option: str = "", line: int = 0) -> NoReturn:
        raise CsvError(self.source.path, line or self.header_line, problem, option)

    def columns(self, chosen: Collection[int], blanks: bool = False) -> dict[int, Column]:
        """Read these columns to the end. With `blanks`, a blank line is a row of empty cells."""
        if not self.sample:
            self.fail("has a header but no rows")
        width, (first, model) = len(self.headings), self.sample[0]
        lines: list[int] = []
        kept: list[str] = []
        above, last = 0, np.inf  # `last` is the latest row of data, which a title is not.
        for line, cells in _records(self.source, self.separator, width):
            again = cells == self.headings and self.header_line and width > 1
            apart = line > last + 1 and len(cells) > 1
            if apart and (again or any(map(is_figure, model)) > any(map(is_figure, cells))):
                self.fail("starts a second table or a note; delete all but one table", line=line)
            if line < first or again:
                above += line < first and line != self.header_line and len(cells) >= min(width, 2)
                continue
            if len(cells) > width and _TOTAL.fullmatch(cells[-1]):
                self.source.notes.append(f"Line {line} is left out as a total.")
                continue
            if len(cells) > width:
                problem = f"has {len(cells)} cells, but the table has {width} columns"
                self.fail(f"{problem}; put quotes around cells with {self.separator!r}", line=line)
            last = line if len(cells) > 1 else last
            cells += [""] * (width - len(cells))
            if blanks:
                gap = range((lines[-1] if lines else self.header_line or 0) + 1, line)[:MAX_ROWS]
                lines += gap
                kept += [""] * (len(gap) * len(chosen))
            lines.append(line)
            kept += map(cells.__getitem__, chosen)
            if len(lines) > MAX_ROWS:
                self.fail(f"has over {MAX_ROWS:,} rows; use a sample, or merge rows with a weight")
        if above:
            self.source.notes.append(f"Rows left out above line {first}: {above:,}.")
        path, k = self.source.path, len(chosen)
        return {i: Column(path, self.headings[i], kept[n::k], lines) for n, i in enumerate(chosen)}

    def leave_out(self, columns: Collection[Column], out: Bools, why: str) -> None:
        """Take these rows out of the columns, and note it."""
        if out.all():
            self.fail(f"every row would be left out {why}")
        if out.any():
            keep, lines = (~out).tolist(), next(iter(columns)).lines
            note = f"Rows left out {why}: {out.sum():,}, the first on line {lines[out.argmax()]}."
            self.source.notes.append(note)
            for c in set(columns):
                c.cells, c.lines = [*compress(c.cells, keep)], [*compress(lines, keep)]


def as_list(source: Source) -> Sheet:
    """A file taken as one value a line, with no header."""
    sample = list(islice(_records(source, LINES), _SAMPLE))
    if not sample:
        raise CsvError(source.path, None, "is empty")
    return Sheet(source, LINES, ["1"], None, sample)


def read_sheet(source: Source, known: Collection[str], header: bool = True) -> Sheet:
    """Find the separator, and the header of several columns, by `known` folded headings."""
    lines = as_list(source)
    top = lines.sample[0][1][0]
    # Under a lone usual heading, separators belong to the values unless more such headings follow.
    least = 2 if header and fold(top) in known and top.isalnum() else 0
    tables = [_table(lines, separator, known, header) for separator in "\t;,|"]
    found = [table for table in tables if table and table[0][0] >= least]
    return max(found, key=lambda table: table[0])[1] if found else lines


def totals(value: Column, first: Column, amounts: Column, unnamed: Bools) -> tuple[Bools, Bools]:
    """The rows that are totals, and those that may be. `unnamed` ones need not say "total"."""
    named = np.any([[*map(bool, map(_TOTAL.fullmatch, c.cells))] for c in {value, first}], axis=0)
    sure, possible = named & value.empty, np.zeros_like(named)
    marks = ".," if re.search("[.,]", "".join(amounts.cells)) else "."
    for numbers in (reading(amounts.cells, mark) for mark in marks if (named | unnamed).any()):
        if 2 * np.isnan(rest := numbers[~named]).sum() < rest.size:
            whole = np.nansum(rest)
            sure |= named & (abs(numbers) >= 0.98 * abs(whole))  # More, if small rows are cut.
            possible[1:] |= named[1:] & (numbers[1:] > numbers[:-1])  # a subtotal, or a mere word
            slack = np.where((numbers == 1) | (numbers == 100), 0.02, 1e-6)  # Shares are rounded.
            if (rest > 0).sum() > 2 and not sure.any():
                possible |= unnamed & ~named & (abs(whole - 2 * numbers) <= slack * numbers)
    return sure, possible & ~sure


def _records(source: Source, separator: str, width: int = 0) -> Iterator[Record]:
    """The rows that hold something, with their cells trimmed and no empty ones at the end.

    `width` is given once the separator is certain, and turns on the checks for stray quotes.
    """
    text = io.TextIOWrapper(io.BytesIO(source.data), source.encoding, newline="")
    if separator == LINES:
        for line, cell in enumerate(map(str.strip, text), 1):
            if cell[:1] == '"' and re.fullmatch('"(?:[^"]|"")*+"', cell):
                cell = cell[1:-1].replace('""', '"').strip()
            if cell and not _MARKUP.fullmatch(cell):
                yield line, [cell]
        return
    # The reader takes the extra line as a row of its own unless a quote is still open.
    reader = csv.reader(chain(text, ["\0"]), delimiter=separator, skipinitialspace=True)
    ended = 0
    try:
        for row in reader:
            line, ended = ended + 1, reader.line_num
            if ended > line and width and any(_spans_rows(c, separator, width) for c in row):
                raise CsvError(source.path, line, "a quote opens here and is not closed")
            cells = list(map(str.strip, row))
            while cells and not cells[-1]:
                cells.pop()
            if cells and not _DECORATION.fullmatch("\t".join(cells)):
                yield line, cells
    except csv.Error:
        if width:
            problem = f"has a cell of over {csv.field_size_limit():,} characters"
            raise CsvError(source.path, ended + 1, f"{problem}; is a quote left open?") from None


def _spans_rows(cell: str, separator: str, width: int) -> bool:
    """Whether a cell of several lines runs to the end of the file, or has whole rows inside it."""
    inner = cell.splitlines()[1:-1]
    rows = bool(inner) and all(line.count(separator) >= max(2, width - 1) for line in inner)
    return rows or cell.endswith("\0")


def _table(
    lines: Sheet, separator: str, known: Collection[str], header: bool
) -> tuple[tuple[int, int], Sheet] | None:
    """The file as a table with this separator, if it is one, and how well that fits."""
    rows = list(islice(_records(lines.source, separator), _SAMPLE))
    width = median_low([len(cells) for _, cells in rows[len(rows) // 2 :]] or [0])
    names = {line: sum(fold(c) in known for c in cells if not is_figure(c)) for line, cells in rows}
    top = [row for row in rows[:_TITLE_ROWS] if header and sum(map(bool, row[1])) >= 2]
    wide = [(n, cells) for n, cells in top if len(cells) >= width]
    heads = [(n, cells) for n, cells in wide if names[n] > 1 or not any(map(is_figure, cells))]
    heads = heads or [row for row in top if names[row[0]] > 1]  # Its wider rows get refused.
    if header and width == 1 and all(cells[0].endswith(separator) for _, cells in lines.sample):
        heads = heads or [row for row in rows[:10] if names[row[0]]]  # Beside empty columns.
    if heads:
        line, headings = max(heads, key=lambda row: names[row[0]])
        body = [(n, cells) for n, cells in rows if n > line and cells != headings]
        fit = sum(len(cells) == len(headings) for _, cells in body)
        if names[line] or (width >= 2 and (fit or not body)):
            return (1 + names[line], fit), Sheet(lines.source, separator, headings, line, body)
    # A narrow first row may head a column of decimal commas. If not, it starts a logger's preamble.
    if not header and rows and len(rows[0][1]) == 1 and not is_figure(rows[0][1][0]):
        full = (len(cells) == width and sum(map(is_figure, cells)) > 1 for _, cells in rows)
        rows = rows[next(compress(range(_TITLE_ROWS), full), 0) :]
    widths = [len(cells) for _, cells in rows]
    if width < 2 or min(widths) < 2:
        return None
    headings = [str(number + 1) for number in range(max(widths))]
    return (0, widths.count(width)), Sheet(lines.source, separator, headings, None, rows)

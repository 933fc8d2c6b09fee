"""The one reader of users' CSV files, as spreadsheets save them: separator, header and rows."""

import csv
import io
import os
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from statistics import median_low
from typing import NamedTuple, NoReturn, TextIO
from unicodedata import normalize

from hushcount.errors import InputError

MAX_BYTES = 256 << 20
MAX_ROWS = 5_000_000
LINES = "\n"
"""The separator of a file with one column."""

_SEPARATORS = "\t;,|"
_SAMPLE = 200  # rows that decide the layout
_TITLE_ROWS = 50
_FIGURE = re.compile(r"[-+−(]?[.,]?\d[\d\s.,:/'\u2019+\-TZeE%)]*")
_DECORATION = re.compile(r"[-=_*+|:\s]{3,}|# [^\t]*|\0")  # a rule, a comment, or the end
_MARKUP = re.compile(r"sep=.?|```\w*", re.IGNORECASE)  # Excel's hint, and a Markdown fence
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)


def words(heading: str) -> list[str]:
    """A heading's words in lower case, less any unit: "gpsLat (deg)" gives gps and lat."""
    bare = re.sub(r"\([^()]*\)|\[[^\[\]]*\]", " ", normalize("NFKC", heading[:200]))
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", bare).casefold())


def fold(heading: str) -> str:
    return "".join(words(heading))


def quote(cell: str) -> str:
    """A cell for a message: short, and without control characters."""
    return repr(cell if len(cell) <= 40 else cell[:37] + "...")


def is_figure(cell: str) -> bool:
    """Whether a cell looks like a number or a date, and so not like a heading."""
    return bool(_FIGURE.fullmatch(cell))


class Record(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Column:
    """The cells under one heading, and the line of each."""

    path: str
    heading: str
    cells: list[str]
    lines: Sequence[int]

    def fail(self, row: int, problem: str) -> NoReturn:
        cell = f"{quote(self.cells[row])} in column {quote(self.heading)}"
        raise InputError(f"{self.path}, line {self.lines[row]}: {cell} {problem}")


@dataclass(frozen=True)
class Sheet:
    """A file whose layout is known. Without a header, the headings are "1", "2" and so on."""

    path: str
    separator: str
    headings: list[str]
    header_line: int | None
    sample: list[Record] = field(repr=False)
    """The first rows."""
    data: bytes = field(repr=False)

    def fail(self, problem: str) -> NoReturn:
        where = f", line {self.header_line}" if self.header_line else ""
        raise InputError(f"{self.path}{where}: {problem}")

    def columns(self, chosen: Sequence[int], notes: list[str]) -> list[Column]:
        """Read these columns to the end. Says in `notes` if what may be data is left out."""
        width, start = len(self.headings), self.header_line or 0
        lines: list[int] = []
        kept: list[list[str]] = [[] for _ in chosen]
        before = last = self.headings
        above = 0
        for line, cells in _records(self.path, self.data, self.separator, width):
            above += line < start and 1 < width == len(cells)
            if line <= start or (start and width > 1 and cells == self.headings):
                continue
            if len(cells) > width:
                raise InputError(
                    f"{self.path}, line {line}: has {len(cells)} cells, but the table has {width} "
                    f"columns; put quotes around any cell that holds {self.separator!r}"
                )
            cells += [""] * (width - len(cells))
            before, last = last, cells
            lines.append(line)
            for column, index in zip(kept, chosen, strict=True):
                column.append(cells[index])
            if len(lines) > MAX_ROWS:
                self.fail(f"has over {MAX_ROWS:,} rows; use a sample, or merge rows with a weight")
        if above:
            notes.append(f"Full rows left out above the header on line {start}: {above:,}.")
        if len(lines) > 1 and _is_total(last, before):
            notes.append(f"Left out line {lines.pop()}, a row of totals.")
            kept = [column[:-1] for column in kept]
        if not lines:
            self.fail("has a header but no rows")
        return [
            Column(self.path, self.headings[index], cells, lines)
            for index, cells in zip(chosen, kept, strict=True)
        ]

    def as_list(self) -> "Sheet":
        """The same file, taken as one value a line with no header."""
        sample = list(islice(_records(self.path, self.data, LINES), _SAMPLE))
        return Sheet(self.path, LINES, ["1"], None, sample, self.data)


def read_bytes(name: str) -> bytes:
    try:
        with open(name, "rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as cause:
        raise InputError(f"{name}: cannot be read: {cause.strerror}") from None
    if len(data) > MAX_BYTES:
        raise InputError(f"{name}: is over {MAX_BYTES >> 20} MiB; use a sample, or fewer columns")
    return data


def read_sheet(path: str | os.PathLike[str], known: Collection[str], header: bool = True) -> Sheet:
    """Find a file's separator and header. `known` holds folded headings that mark the header."""
    name = os.fsdecode(path)
    data = read_bytes(name)
    if b"\0" in data:
        raise InputError(f"{name}: is not UTF-8 text (it has zero bytes); save it as CSV UTF-8")
    lines = list(islice(_records(name, data, LINES), _SAMPLE))
    if not lines:
        raise InputError(f"{name}: is empty")
    tables = [_table(name, data, separator, known, header) for separator in _SEPARATORS]
    # Under a lone usual heading, separators belong to the values unless more such headings follow.
    least = 2 if header and fold(lines[0].cells[0]) in known and lines[0].cells[0].isalnum() else 0
    if found := [table for table in tables if table and table[0][0] >= least]:
        return max(found, key=lambda table: table[0])[1]
    # In one column only a known name can mark a header, and only at the top or after a gap:
    # further down it may be one of the values.
    for at, (line, cells) in enumerate(lines[:10] if header else []):
        gap = not at or line > lines[at - 1].line + 1 or lines[at - 1].cells[0].startswith("#")
        rest = lines[at + 1 :]
        above_figures = bool(rest) and all(is_figure(row[0]) for _, row in rest)
        if fold(cells[0]) in known and (gap or above_figures):
            return Sheet(name, LINES, cells, line, rest, data)
    return Sheet(name, LINES, ["1"], None, lines, data)


def _records(path: str, data: bytes, separator: str, width: int = 0) -> Iterator[Record]:
    """The rows that hold something, with their cells trimmed and no empty ones at the end.

    `width` is given once the separator is certain, and turns on the checks for stray quotes.
    """
    text = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig", newline="")
    try:
        rows = _lines(text) if separator == LINES else _rows(path, text, separator, width)
        for row in rows:
            first = row.cells[0]
            if len(row.cells) > 1 or first[:1] not in "sS`" or not _MARKUP.fullmatch(first):
                yield row
    except UnicodeDecodeError:
        raise InputError(f"{path}: is not UTF-8 text; save it as CSV UTF-8") from None


def _lines(text: TextIO) -> Iterator[Record]:
    for line, cell in enumerate(map(str.strip, text), 1):
        if len(cell) > 1 and cell[0] == cell[-1] == '"' and '"' not in cell[1:-1].replace('""', ""):
            cell = cell[1:-1].replace('""', '"').strip()
        if cell:
            yield Record(line, [cell])


def _rows(path: str, text: TextIO, separator: str, width: int) -> Iterator[Record]:
    # The reader takes the extra line as a row of its own unless a quote is still open.
    reader = csv.reader(chain(text, ["\0"]), delimiter=separator, skipinitialspace=True)
    ended = 0
    try:
        for row in reader:
            line, ended = ended + 1, reader.line_num
            if width and ended > line and any(_swallows(c, separator, width) for c in row):
                raise InputError(f"{path}, line {line}: a quote opens here and is not closed")
            cells = list(map(str.strip, row))
            while cells and not cells[-1]:
                cells.pop()
            if cells and (cells[0][:1].isalnum() or not _DECORATION.fullmatch("\t".join(cells))):
                yield Record(line, cells)
    except csv.Error:
        if width:
            raise InputError(
                f"{path}, line {ended + 1}: has a cell of over {csv.field_size_limit():,} "
                "characters; is a quote left open?"
            ) from None


def _swallows(cell: str, separator: str, width: int) -> bool:
    """Whether a cell of several lines runs to the end of the file, or has whole rows inside it."""
    inner = cell.splitlines()[1:-1]
    rows = bool(inner) and all(line.count(separator) >= max(2, width - 1) for line in inner)
    return rows or cell.endswith("\0")


def _table(
    path: str, data: bytes, separator: str, known: Collection[str], header: bool
) -> tuple[tuple[int, int], Sheet] | None:
    """The file as a table with this separator, if it is one, and how well that fits."""
    rows = list(islice(_records(path, data, separator), _SAMPLE))
    widths = [len(cells) for _, cells in rows]
    width = median_low(widths[len(widths) // 2 :] or [0])

    def names(row: Record) -> int:
        return sum(fold(cell) in known for cell in row.cells if not is_figure(cell))

    top = [row for row in rows[:_TITLE_ROWS] if sum(map(bool, row.cells)) >= 2] if header else []
    heads = [
        row
        for row in top
        if len(row.cells) >= width and (names(row) > 1 or not any(map(is_figure, row.cells)))
    ] or [row for row in top if names(row) > 1]  # Rows that are too wide for it get refused.
    if heads:
        head = max(heads, key=names)
        body = [row for row in rows if row.line > head.line]
        if names(head) or width >= 2:
            fit = sum(len(row.cells) == len(head.cells) for row in body)
            if fit or not body or names(head):
                sheet = Sheet(path, separator, head.cells, head.line, body, data)
                return (1 + names(head), fit), sheet
    # With no header, a narrow first row is a title, or the heading of a column of decimal commas.
    if width >= 2 and min(widths) >= 2:
        headings = [str(number + 1) for number in range(max(widths))]
        return (0, widths.count(width)), Sheet(path, separator, headings, None, rows, data)
    named = [row for row in rows[:10] if header and names(row)]
    if named and width == 1 and _padded(path, data, separator):
        body = [row for row in rows if row.line > named[0].line]
        return (1, 0), Sheet(path, separator, named[0].cells, named[0].line, body, data)
    return None


def _padded(path: str, data: bytes, separator: str) -> bool:
    """Whether every line ends in this separator, as when one column has empty ones beside it."""
    lines = islice(_records(path, data, LINES), _SAMPLE)
    return all(cells[0].endswith(separator) for _, cells in lines)


def _is_total(last: list[str], before: list[str]) -> bool:
    """Whether the last row is called a total and looks like one: gaps, or a larger number."""

    def size(cell: str) -> tuple[int, str]:
        digits = re.sub(r"\D", "", cell) if is_figure(cell) else ""
        return len(digits), digits

    return bool(_TOTAL.fullmatch(next(filter(None, last)))) and any(
        (above and not cell) or size(cell) > size(above)
        for cell, above in zip(last, before, strict=True)
    )

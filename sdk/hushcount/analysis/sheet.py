"""The one reader of users' CSV files, as spreadsheets save them: separator, header and rows."""

import csv
import io
import os
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from statistics import median_low
from typing import NamedTuple, NoReturn
from unicodedata import normalize

from hushcount.errors import InputError

MAX_BYTES = 256 << 20
MAX_ROWS = 5_000_000

_SEPARATORS = "\t;,|"
_LINES = "\x1e"  # The separator of a file with one column: nobody types it.
_SAMPLE = 200  # rows that decide the layout
_TITLE_ROWS = 50
_FIGURE = re.compile(r"[-+−(]?[.,]?\d[\d\s.,:/'’+\-TZeE%)]*")
_RULE = re.compile(r"[-=_*+|:\s]*")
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
        """Read these columns to the end. Says in `notes` if a row of totals is left out."""
        width, start = len(self.headings), self.header_line or 0
        lines: list[int] = []
        kept: list[list[str]] = [[] for _ in chosen]
        before = last = self.headings
        for line, cells in _records(self.path, self.data, self.separator, strict=True):
            if line <= start or (start and cells == self.headings):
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
        sample = list(islice(_records(self.path, self.data, _LINES), _SAMPLE))
        return Sheet(self.path, _LINES, ["1"], None, sample, self.data)


def read_sheet(path: str | os.PathLike[str], known: Collection[str], header: bool = True) -> Sheet:
    """Find a file's separator and header. `known` holds folded headings that mark the header."""
    name = os.fsdecode(path)
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as cause:
        raise InputError(f"{name}: cannot be read: {cause.strerror}") from None
    if len(data) > MAX_BYTES:
        raise InputError(f"{name}: is over {MAX_BYTES >> 20} MiB; use a sample, or fewer columns")
    if b"\0" in data:
        raise InputError(f"{name}: is not UTF-8 text (it has zero bytes); save it as CSV UTF-8")
    lines = list(islice(_records(name, data, _LINES), _SAMPLE))
    if not lines:
        raise InputError(f"{name}: is empty")
    tables = [_table(name, data, separator, known, header) for separator in _SEPARATORS]
    if found := [table for table in tables if table]:
        return max(found, key=lambda table: table[0])[1]
    # In one column only a known name can mark a header, and only at the top or after a gap:
    # further down it may be one of the values.
    for at, (line, cells) in enumerate(lines[:10] if header else []):
        gap = not at or line > lines[at - 1].line + 1 or lines[at - 1].cells[0].startswith("#")
        rest = lines[at + 1 :]
        if fold(cells[0]) in known and (gap or all(is_figure(row[0]) for _, row in rest)):
            return Sheet(name, _LINES, cells, line, rest, data)
    return Sheet(name, _LINES, ["1"], None, lines, data)


def _records(path: str, data: bytes, separator: str, strict: bool = False) -> Iterator[Record]:
    """The rows that hold something, with their cells trimmed and no empty ones at the end."""
    text = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig", newline="")
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True)
    table, ended = separator != _LINES, 0
    try:
        for row in reader:
            line, ended = ended + 1, reader.line_num
            cells = list(map(str.strip, row))
            while cells and not cells[-1]:
                cells.pop()
            if not cells or (line == 1 and cells[0].lower().startswith("sep=")):
                continue
            if table and (
                (cells[0][:1] == "#" and len(cells) == 1)
                or (not cells[0][:1].isalnum() and _RULE.fullmatch("".join(cells)))
            ):
                continue
            if strict and ended > line:
                _check_quotes(path, line, ended, row, separator)
            yield Record(line, cells)
    except UnicodeDecodeError:
        raise InputError(f"{path}: is not UTF-8 text; save it as CSV UTF-8") from None
    except csv.Error:
        if strict or not ended:
            raise InputError(
                f"{path}, line {ended + 1}: has a cell of over {csv.field_size_limit():,} "
                "characters; is a quote left open?"
            ) from None


def _check_quotes(path: str, line: int, ended: int, row: list[str], separator: str) -> None:
    """A quote left open swallows the rows after it, up to the end of the file or the next quote."""
    for cell in row:
        parts = cell.splitlines()
        rows_inside = len(parts) > 2 and all(separator in part for part in parts[1:-1])
        if len(parts) > 1 and (separator == _LINES or rows_inside or cell[-1] in "\r\n"):
            raise InputError(
                f"{path}, line {line}: a quote opens here and runs on to line {ended}; "
                "close it, or put the cell on one line"
            )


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
    ]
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
    if width == 1 and separator.encode() in data and _padded(path, data, separator):
        head = next((row for row in rows[:10] if header and names(row)), None)
        if head:
            body = [row for row in rows if row.line > head.line]
            return (1, 0), Sheet(path, separator, head.cells, head.line, body, data)
    return None


def _padded(path: str, data: bytes, separator: str) -> bool:
    """Whether every line ends in this separator, as when one column has empty ones beside it."""
    lines = islice(_records(path, data, _LINES), _SAMPLE)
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

"""Numbers as people write them: either decimal mark, thousands separators, signs and units."""

import math
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple
from unicodedata import normalize

import numpy as np

from hushcount.analysis.arrays import Floats
from hushcount.analysis.dataset.sheet import LINES, Column

_GROUPS = {".": ",", ",": "."}
_EXPONENT = r"(?:[eE][-+]?\d{1,3})?"
_PLAIN = {mark: re.compile(rf"[-+]?\d+(?:[{mark}]\d*)?{_EXPONENT}", re.A) for mark in _GROUPS}
# Groups of two are Indian usage, as in 12,34,567.
_WRITTEN = {
    mark: re.compile(
        rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group} '\u2019_]\d\d)*(?:[{group} '\u2019_]\d{{3}})+)"
        rf"(?:[{mark}]\d*)?|[{mark}]\d+){_EXPONENT}",
        re.A,
    )
    for mark, group in _GROUPS.items()
}
_NEGATIVE = re.compile(r"\((.*)\)|(.*)-")


class Wanted(NamedTuple):
    """A column of numbers, and what is known of them."""

    column: Column
    likely: Callable[[Floats], bool] = lambda numbers: True
    """Settles 1,234 where only one reading suits the column."""
    sides: str = ""
    """The letters of a coordinate's positive and negative sides."""


def _number(cell: str, mark: str, sides: str) -> float:
    """NaN if the cell is no number with this decimal mark."""
    if _PLAIN[mark].fullmatch(cell):
        return float(cell.replace(",", "."))
    text, sign = normalize("NFKC", cell[:100]).replace("−", "-").replace("–", "-"), 1
    if sides:
        if match := re.fullmatch(rf"([\d.,]+) ?°? ?([{sides}])", text.upper()):
            text, sign = match[1], 1 if match[2] == sides[0] else -1
        text = text.removesuffix("°")
    if match := _NEGATIVE.fullmatch(text):
        text = "-" + (match[1] or match[2] or "")
    if len(cell) > 100 or not _WRITTEN[mark].fullmatch(text):
        return math.nan
    return sign * float(re.sub(f"[{_GROUPS[mark]} '\u2019_]", "", text).replace(",", "."))


def _reading(wanted: Wanted, mark: str) -> Floats | int:
    """The column's numbers with this decimal mark, or else the first row that has none."""
    cells = wanted.column.cells
    if all(cell.endswith("%") for cell in cells):
        cells = [cell[:-1].rstrip() for cell in cells]
    numbers = []
    for row, cell in enumerate(cells):
        numbers.append(_number(cell, mark, wanted.sides))
        if not math.isfinite(numbers[-1]):
            return row
    return np.array(numbers, np.float64)


def _readings(wanted: Wanted, marks: str) -> dict[str, Floats]:
    tried = {mark: _reading(wanted, mark) for mark in marks}
    good = {mark: numbers for mark, numbers in tried.items() if not isinstance(numbers, int)}
    if not good:
        row = max(row for row in tried.values() if isinstance(row, int))
        cell = wanted.column.cells[row].rstrip("%")
        if wanted.column.cells[row].endswith("%"):
            wanted.column.fail(row, "is a percentage among plain numbers; write them all one way")
        if any(math.isfinite(_number(cell, mark, wanted.sides)) for mark in _GROUPS):
            other = "--decimal names" if len(marks) == 1 else "the rows above it"
            wanted.column.fail(row, f"has another decimal mark than {other}; use one throughout")
        wanted.column.fail(row, "is not a number; correct it, or delete the row")
    return {mark: numbers for mark, numbers in good.items() if wanted.likely(numbers)} or good


def read_numbers(columns: Sequence[Wanted], separator: str, decimal: str | None) -> list[Floats]:
    """Each column's numbers. One whose decimal mark is in doubt follows the other columns."""
    readings = [_readings(wanted, decimal or ".,") for wanted in columns]
    settled = {mark for reading in readings if len(reading) == 1 for mark in reading}
    results = []
    for wanted, reading in zip(columns, readings, strict=True):
        mark = next(iter(settled if len(reading) == 2 and len(settled) == 1 else reading))
        if len(reading) == 2 and len(settled) != 1:
            differ = np.flatnonzero(reading["."] != reading[","])
            # Between commas, a point is a decimal point: that is plain CSV.
            if differ.size and (
                separator not in (",", LINES) or "," in "".join(wanted.column.cells)
            ):
                row = int(differ[0])
                wanted.column.fail(
                    row,
                    f"may be {reading['.'][row]:.15g} or {reading[','][row]:.15g}; "
                    "pass --decimal point or --decimal comma",
                )
        results.append(reading[mark])
    return results

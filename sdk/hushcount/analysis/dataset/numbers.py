"""Parsing numbers with either decimal mark, thousands separators, signs and units."""

import math
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import NamedTuple
from unicodedata import normalize

import numpy as np

from hushcount.analysis.arrays import Bools, Floats
from hushcount.analysis.dataset.cells import Column

_GROUPS = {".": ", '\u2019_", ",": ". '\u2019_"}
# Groups of two are Indian usage, as in 12,34,567.
_WRITTEN = {
    mark: re.compile(
        rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group}]\d\d)*(?:[{group}]\d{{3}})+)"
        rf"(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d{{1,3}})?",
        re.A,
    )
    for mark, group in _GROUPS.items()
}


class NumberRules(NamedTuple):
    likely: Callable[[Floats], Bools] = np.isfinite
    """Which numbers are plausible in a column. This can decide what 1,234 means."""
    sides: str = ""
    """The letters of a coordinate's positive and negative hemispheres."""


def _number(cell: str, mark: str, sides: str) -> float:
    text, sign = normalize("NFKC", cell[:100]).replace("−", "-").replace("–", "-"), 1
    if sides:
        if match := re.fullmatch(rf"([\d.,]+) ?°? ?([{sides}])", text.upper()):
            text, sign = match[1], 1 if match[2] == sides[0] else -1
        text = text.removesuffix("°")
    if match := re.fullmatch(r"\((.*)\)|(.*)-", text):
        text = "-" + (match[1] or match[2] or "")
    if len(cell) > 100 or not _WRITTEN[mark].fullmatch(text):
        return math.nan
    return sign * float(re.sub(f"[{_GROUPS[mark]}]", "", text).replace(",", "."))


def reading(cells: list[str], mark: str, sides: str = "") -> Floats:
    """The cells as numbers with this decimal mark, and NaN for each that is none."""
    if all(cell.endswith("%") for cell in cells if cell):
        cells = [cell[:-1].rstrip() for cell in cells]
    numbers = np.empty(len(cells))
    for at in range(0, len(cells), 256):  # In blocks, so that one odd cell slows few others.
        block = cells[at : at + 256]
        if re.fullmatch(f"[-+0-9eE{mark}]*", "".join(block)):
            with suppress(ValueError):
                numbers[at : at + 256] = [float(c.replace(",", ".") or "nan") for c in block]
                continue
        numbers[at : at + 256] = [_number(cell, mark, sides) for cell in block]
    return np.where(np.isfinite(numbers), numbers, np.nan)


def _readings(column: Column, rules: NumberRules, decimal: str | None) -> dict[str, Floats]:
    """The column's numbers by decimal mark. The first cell that only one mark can read decides."""
    likely, sides = rules
    for cells in (column.cells[:200], column.cells):
        found = {mark: reading(cells, mark, sides) for mark in decimal or ".,"}
        bad = [np.isnan(numbers) for numbers in found.values()]
        if (decisive := np.flatnonzero(bad[0] != bad[-1])).size:
            mark = "," if bad[0][decisive[0]] else "."
            found = {mark: reading(column.cells, mark, sides)}
            break
    mark, numbers = next(iter(found.items()))
    for row in np.flatnonzero(np.isnan(numbers)).tolist():
        cell = column.cells[row]
        if cell.endswith("%"):
            column.fail(row, "is a percentage among plain numbers; write them all one way")
        if cell and math.isfinite(_number(cell, _GROUPS[mark][0], sides)):
            other = "--decimal names" if decimal else "the rows above it"
            column.fail(row, f"has another decimal mark than {other}; use one throughout")
    column.reject(np.isnan(numbers), "is not a number")
    return {mark: n for mark, n in found.items() if likely(n[~np.isnan(n)]).all()} or found


def read_numbers(
    columns: Mapping[str, Column],
    rules: Mapping[str, NumberRules],
    separator: str,
    decimal: str | None,
) -> dict[str, Floats]:
    """Each column's numbers. One whose decimal mark is in doubt follows the other columns."""
    readings = {part: _readings(columns[part], rules[part], decimal) for part in rules}
    settled = {mark for found in readings.values() if len(found) == 1 for mark in found}
    for part, found in readings.items():
        column = columns[part]
        if len(found) == 2 and len(settled) == 1:
            readings[part] = {mark: found[mark] for mark in settled}
        # Between commas, a point is a decimal point: that is plain CSV.
        elif len(found) == 2 and (separator not in ",\n" or "," in "".join(column.cells)):
            for row in np.flatnonzero(abs(found["."] - found[","]) > 0)[:1].tolist():
                problem = f"may be {found['.'][row]:.15g} or {found[','][row]:.15g}"
                column.fail(row, problem, "pass --decimal point or --decimal comma")
    return {part: next(iter(found.values())) for part, found in readings.items()}

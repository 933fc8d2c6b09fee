"""Converting a CSV file's cells into values, for each kind of domain."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from hushcount.analysis.arrays import Floats
from hushcount.analysis.dataset.cells import Column, caseless, is_figure, words
from hushcount.analysis.dataset.numbers import NumberRules
from hushcount.core.domains import Categories, Integers
from hushcount.core.domains.text import MAX_CHARACTERS, normal
from hushcount.errors import BadValueError

Columns = Mapping[str, Column]
Reader = Callable[[Columns, Mapping[str, Floats]], list[Any]]
_TRUTHS = dict.fromkeys(["true", "yes", "on", "y", "t", "1", "1.0"], True)
_TRUTHS |= dict.fromkeys(["false", "no", "off", "n", "f", "0", "0.0"], False)
_UNITS = {"e6": 1e6, "e7": 1e7, "rad": np.pi / 180, "radians": np.pi / 180}
_AXES = {"latitude": (90, "N/S", "north", "south"), "longitude": (180, "E/W", "east", "west")}


class Kind(NamedTuple):
    values: Reader
    """Each row's value as an app would pass it, from the columns and their numbers."""
    fits: Callable[[str], bool] | None = None
    """Whether a cell could be a value. None if any could."""
    numeric: Mapping[str, NumberRules] = {}
    tabulated: bool = True
    """Whether a file is likely to list each value once, beside its count."""


def _each(convert: Callable[[str], object], problem: str) -> Reader:
    def values(columns: Columns, numbers: object) -> list[Any]:
        known = dict.fromkeys(columns["value"].cells)
        for cell in filter(None, known):
            with suppress(BadValueError):
                known[cell] = convert(cell)
        read = list(map(known.get, columns["value"].cells))
        columns["value"].reject(np.array([value is None for value in read]), problem)
        return read

    return values


def _categories(domain: Categories) -> Kind:
    """A cell may differ from its category in case and spacing, if only one category fits."""
    alike: dict[str, str] = {}
    for value in domain.values:
        alike[caseless(value)] = "" if caseless(value) in alike else value
    problem = "is not one of the plan's categories"
    values = _each(
        lambda cell: alike.get(caseless(cell)) or domain.values[domain.key(cell)], problem
    )
    return Kind(values, lambda cell: caseless(cell) in alike)


def _integers(domain: Integers) -> Kind:
    rules = NumberRules(lambda n: (n == n.round()) & (n >= 0) & (n < domain.size))

    def values(columns: Columns, numbers: Mapping[str, Floats]) -> list[Any]:
        right = rules.likely(numbers["value"])
        columns["value"].reject(~right, f"is not a whole number from 0 to {domain.size - 1:,}")
        return list(np.where(right, numbers["value"], 0).astype(np.int64).tolist())

    return Kind(values, is_figure, {"value": rules})


def _positions(columns: Columns, read: Mapping[str, Floats]) -> list[Any]:
    """Each coordinate has a unit and a hemisphere, which its heading or another column may give."""
    axes = []
    for part, (limit, side, plus, minus) in _AXES.items():
        column, signs = columns[part], {plus: 1, plus[0]: 1, minus: -1, minus[0]: -1}
        said = {*words(column.heading), *re.findall(r"[^\W_]+", column.heading.lower())}
        degrees = read[part] / next((_UNITS[word] for word in said & _UNITS.keys()), 1)
        if side in columns:
            sign = np.array([signs.get(cell.lower(), 0) for cell in columns[side].cells])
            columns[side].reject(sign == 0, f"is not {plus} or {minus}")
            column.reject((sign > 0) & (degrees < 0), f"is negative, but marked {plus}")
            degrees = sign * abs(degrees)
        elif {signs[word] for word in said & signs.keys()} == {-1} and not (degrees < 0).any():
            degrees = -degrees
        wrong, problem = abs(degrees) > limit, f"is not a {part} from -{limit} to {limit}"
        if 2 * wrong.sum() > wrong.size:
            swapped = np.nanmax(abs(degrees)) <= 180
            problem += "; are the columns swapped?" if swapped else "; the unit must be degrees"
        column.reject(wrong, problem)
        axes.append(degrees.tolist())
    return list(zip(*axes, strict=True))


TEXT = Kind(_each(normal, f"has over {MAX_CHARACTERS:,} characters"))
_truths = _each(lambda cell: _TRUTHS.get(caseless(cell)), "is not true or false, yes or no, 1 or 0")
REAL = Kind(
    lambda _, numbers: numbers["value"].tolist(), is_figure, {"value": NumberRules()}, False
)
_LATITUDE, _LONGITUDE = (
    NumberRules(lambda n: abs(n) <= 90, "NS"),
    NumberRules(lambda n: abs(n) <= 180, "EW"),
)
POSITION = Kind(_positions, is_figure, {"latitude": _LATITUDE, "longitude": _LONGITUDE}, False)
KINDS: dict[str, Callable[[Any], Kind]] = {
    "boolean": lambda domain: Kind(_truths, lambda cell: caseless(cell) in _TRUTHS),
    "categories": _categories,
    "grid": lambda domain: POSITION,
    "integers": _integers,
    "number": lambda domain: REAL,
    "ranges": lambda domain: REAL,
    "strings": lambda domain: TEXT,
}

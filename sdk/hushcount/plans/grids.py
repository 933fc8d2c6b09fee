"""Reading a grid: from degrees and metres, or from a compiled plan's whole steps."""

from dataclasses import replace
from fractions import Fraction
from itertools import pairwise
from math import floor

from hushcount.core.domains.base import MAX_SIZE
from hushcount.core.domains.grid import FIELDS, TURN, UNITS, Grid
from hushcount.core.tables import Table

MAX_LEVELS = 8
_POLE = 90 * UNITS
_HALF_TURN = 180 * UNITS
_PI = Fraction("3.14159265358979323846")
_METRES_PER_DEGREE = Fraction("6371008.8") * _PI / 180  # on the Earth's mean radius


def cell_metres(grid: Grid) -> float:
    """The height of the finest cells, which is also their width at the middle latitude."""
    return float(grid.latitude_step * _METRES_PER_DEGREE / UNITS)


def compile_grid(table: Table) -> Grid:
    table.allow("kind", *FIELDS[:4], "cell_metres")
    south, west, north, east = (
        floor(table.number(key, -limit, limit) * 1e7 + 0.5)
        for key, limit in zip(FIELDS[:4], (90, 180, 90, 180), strict=True)
    )
    metres = _cell_sizes(table)
    step = metres[-1] / _METRES_PER_DEGREE * UNITS
    # Cells are square at the middle latitude.
    wide = step / max(_cosine(Fraction(south + north, 2 * UNITS)), step / _HALF_TURN)
    grid = _build(table, "cell_metres", south, west, north, east, round(step), round(wide))
    return _with_levels(grid, table, "cell_metres", [size / metres[-1] for size in metres])


def load_grid(table: Table) -> Grid:
    table.allow("kind", *FIELDS, "levels")
    corners = [
        table.integer(key, -limit, limit)
        for key, limit in zip(FIELDS[:4], (_POLE, _HALF_TURN) * 2, strict=True)
    ]
    steps = [table.integer(key, 1, _HALF_TURN) for key in FIELDS[4:]]
    grid = _build(table, "latitude_step", *corners, *steps)
    if "levels" not in table:
        return grid
    levels = table.array("levels", 2, MAX_LEVELS)
    if any(type(side) is not int or side < 1 for side in levels) or levels[-1] != 1:
        table.fail("levels", "must be whole numbers that end with 1")
    return _with_levels(grid, table, "levels", levels)


def _build(table: Table, step_key: str, *numbers: int) -> Grid:
    south, west, north, east, tall, wide = numbers
    if north <= south:
        table.fail("north", "must be greater than south; are they swapped?")
    width = east - west if east >= west else east - west + TURN
    if not width:
        table.fail("east", "must differ from west; for the whole globe use -180 and 180")
    rows, columns = -((south - north) // tall), -(-width // wide)
    if rows * columns > MAX_SIZE:
        table.fail(
            step_key,
            f"gives {rows:,} x {columns:,} cells, and at most {MAX_SIZE:,} are allowed; "
            "make the cells larger or the area smaller"
            + (" (east is less than west: are they swapped?)" if east < west else ""),
        )
    return Grid(south, west, north, east, tall, wide, width, rows, columns, size=rows * columns)


def _with_levels(grid: Grid, table: Table, key: str, sides: list[Fraction]) -> Grid:
    if any(coarse <= fine or coarse % fine for coarse, fine in pairwise(sides)):
        table.fail(key, "must each divide the next larger, as in [16000, 4000, 1000]")
    if len(sides) > 1 and sides[0] >= max(grid.rows, grid.columns):
        table.fail(key, "has a cell as large as the whole map; leave that level out")
    return replace(grid, levels=tuple(map(int, sides)))


def _cosine(degrees: Fraction) -> Fraction:
    """Taylor's series, because the last bit of `math.cos` differs between platforms."""
    term = total = Fraction(1)
    for n in range(2, 26, 2):
        term *= -((degrees * _PI / 180) ** 2) / (n * (n - 1))
        total += term
    return total


def _cell_sizes(table: Table) -> list[Fraction]:
    """`cell_metres`, which is one size or a list of them, from the largest down."""
    if not isinstance(table.items.get("cell_metres"), list | tuple):
        return [Fraction(table.number("cell_metres", 1, 10**7))]
    sizes = table.array("cell_metres", 1, MAX_LEVELS)
    if not all(type(size) in (int, float) and 1 <= size <= 10**7 for size in sizes):
        table.fail("cell_metres", "must be numbers from 1 to 10,000,000")
    return sorted((Fraction(repr(size)) for size in sizes), reverse=True)

"""From values to indices."""

import enum
import math
from decimal import Decimal
from hashlib import sha256

import pytest

from hushcount import OUTSIDE
from hushcount.errors import BadValueError
from tests.support import integers, plan_of


def domain_of(**table):
    return plan_of("olh", table).metrics["m"].domain


def grid(south, west, north, east, cell_metres):
    corners = {"south": south, "west": west, "north": north, "east": east}
    return domain_of(kind="grid", **corners, cell_metres=cell_metres)


CITY = grid(40.5, -74.3, 41.0, -73.6, 1000)
NUMBERS = domain_of(**integers(10))
RANGES = domain_of(kind="ranges", edges=[0, 10, 60])
CATEGORIES = domain_of(kind="categories", values=["A", "e\u0301"])
STRINGS = domain_of(kind="strings")


class Letter(enum.StrEnum):
    A = "A"


@pytest.mark.parametrize(
    ("domain", "value", "index"),
    [
        (NUMBERS, 9, 9),
        (CATEGORIES, "\xe9", 1),
        (CATEGORIES, "e\u0301", 1),
        (CATEGORIES, Letter.A, 0),
        (RANGES, -0.0, 0),
        (RANGES, math.nextafter(10, 0), 0),
        (RANGES, Decimal("10.5"), 1),
        (RANGES, 60, RANGES.outside),
        (RANGES, -1, RANGES.outside),
        (RANGES, OUTSIDE, RANGES.outside),
        (CITY, (40.5, -74.3), 0),
        (CITY, [40.9999999, -73.6000001], CITY.size - 1),
        (CITY, (41, -74), CITY.outside),
        (CITY, (40.7, -73.6), CITY.outside),
        (CITY, (40.4999999, -74), CITY.outside),
        (CITY, (40.49999996, -74.3), 0),
        (STRINGS, "e\u0301", int.from_bytes(sha256(b"\xc3\xa9").digest()[:3]) >> 2),
    ],
)
def test_indices(domain, value, index):
    assert domain.index(value) == index
    assert type(domain.index(value)) is int


@pytest.mark.parametrize(
    ("domain", "values"),
    [
        (NUMBERS, [-1, 10, 10**5000, 1.0, "1", True, None, OUTSIDE]),
        (CATEGORIES, ["a", "", 0, b"A", ["A"], "\ud800", OUTSIDE]),
        (RANGES, [math.nan, math.inf, 10**400, True, "5", None, Decimal("sNaN"), 1j]),
        (STRINGS, ["\udc00", "a" * 4097, b"a", 1, None]),
        (CITY, [(math.nan, 0.0), (0.0, math.inf), (91, 0), (0, -181), ("1", "2"), (True, 1)]),
        (CITY, [(1,), (1, 2, 3), {1.0, 2.0}, b"ab", 5, None]),
    ],
    ids=lambda each: getattr(each, "kind", ""),
)
def test_programming_errors_raise(domain, values):
    for value in values:
        with pytest.raises(BadValueError):
            domain.index(value)


def test_reserved_values_lie_beyond_the_domain():
    assert (NUMBERS.overflow, NUMBERS.outside, NUMBERS.symbols) == (10, None, 11)
    assert (RANGES.overflow, RANGES.outside, RANGES.symbols) == (2, 3, 4)


@pytest.mark.parametrize("latitude", [0, 40, -75])
def test_cells_are_as_wide_and_tall_as_asked(latitude):
    south, west, north, east = grid(latitude - 0.1, 10, latitude + 0.1, 11, 250).bounds(0)
    assert (north - south) * 111_195 == pytest.approx(250, abs=0.02)
    assert (east - west) * 111_195 * math.cos(math.radians(latitude)) == pytest.approx(
        250, abs=0.02
    )


@pytest.mark.parametrize(
    "domain",
    [
        CITY,
        grid(-20, 177, -15, -178, 50_000),
        grid(-90, -180, 90, 180, 10**6),
        grid(89, 0, 90, 9, 1e7),
    ],
)
def test_each_cell_holds_its_centre_and_its_south_west_corner(domain):
    for index in range(domain.size):
        south, west, _, _ = domain.bounds(index)
        assert domain.index(domain.centre(index)) == index
        assert domain.index((south, west - 360 * (west > 180))) == index


def test_the_antimeridian_has_one_cell_under_both_names():
    fiji = grid(-20, 177, -15, -178, 50_000)
    assert fiji.index((-17, 180)) == fiji.index((-17, -180)) < fiji.size
    assert fiji.index((-17, 0)) == fiji.outside

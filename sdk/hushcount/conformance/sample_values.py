"""Sample values for each kind of domain, as an app would pass them."""

from collections.abc import Callable
from typing import Any

from hushcount.core.domains import Domain, Grid

_STRINGS = ("example.org", "caf\u00e9", "\U0001f642", "")


def position(y: int, x: int) -> tuple[float, float]:
    """A latitude and longitude, from units of 1e-7 degrees."""
    return y / 1e7, (x - 3_600_000_000 if x > 1_800_000_000 else x) / 1e7


def _corner(grid: Grid, index: int) -> tuple[float, float]:
    row, column = divmod(index, grid.columns)
    return position(grid.south + row * grid.latitude_step, grid.west + column * grid.longitude_step)


def _string(domain: Domain, index: int) -> str:
    return f"{_STRINGS[index % len(_STRINGS)]}{index or ''}"


_VALUE_AT: dict[str, Callable[[Any, int], Any]] = {
    "boolean": lambda domain, index: bool(index),
    "integers": lambda domain, index: index,
    "categories": lambda domain, index: domain.values[index],
    "ranges": lambda domain, index: domain.edges[index],
    "grid": _corner,
    "strings": _string,
    # Discovery may keep only one byte of a string, so the first byte must differ.
    "prefix": lambda domain, index: chr(ord("!") + index % 89) + _string(domain, index),
    "number": lambda domain, index: domain.low + (domain.high - domain.low) * index / domain.steps,
    "threshold": lambda domain, index: (domain.number.low, domain.number.high)[index],
}


def value_at(domain: Domain, index: int) -> Any:
    """The lowest value with this index. For strings, each index just gives a different one."""
    return _VALUE_AT[domain.kind](domain, index)


def spaced_indices(domain: Domain, most: int) -> list[int]:
    """Up to `most` evenly spaced indices, which include the first and the last."""
    taken = min(most, domain.size)
    return [i * (domain.size - 1) // max(taken - 1, 1) for i in range(taken)]


def sample_values(domain: Domain, most: int) -> list[Any]:
    """Up to `most` values with distinct keys."""
    found = [value_at(domain, index) for index in spaced_indices(domain, most)]
    return list({domain.key(value): value for value in found}.values())


def wrong_value(domain: Domain) -> object:
    """A value of the wrong type, which a client would accept only by coercing it."""
    return 1 if domain.kind == "boolean" else True

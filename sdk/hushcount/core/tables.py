"""One table of a plan, read with errors that say where the mistake is and what to do."""

from collections.abc import Iterable, Mapping
from typing import Any, NoReturn

from hushcount.core.strict_json import is_hex
from hushcount.errors import PlanError


def suggest(word: object, known: Iterable[str]) -> str:
    """The remedy for an unknown word."""
    import difflib  # Slow to import, and needed only on the way to an error.

    known = list(known)
    close = difflib.get_close_matches(word[:99].lower(), known, 1) if isinstance(word, str) else []
    return f"did you mean {close[0]!r}?" if close else f"use one of {', '.join(known)}"


class Table:
    """One table of a plan, and its position in the plan."""

    def __init__(self, items: object, where: str = "plan", path: str = "") -> None:
        if not isinstance(items, Mapping):
            raise PlanError(f"{where}: {path[:-1] or 'it'} must be a table of keys and values")
        self.items: Mapping[Any, Any] = items
        self._where = where
        self._path = path

    def __contains__(self, key: str) -> bool:
        return key in self.items

    def fail(self, key: object, remedy: str) -> NoReturn:
        label = key[:99] if isinstance(key, str) else f"a key of type {type(key).__name__}"
        raise PlanError(f"{self._where}: {self._path}{label} {remedy}")

    def allow(self, *keys: str) -> None:
        for key in self.items:
            if key not in keys:
                self.fail(key, f"is not a known key; {suggest(key, keys)}")

    def get(self, key: str, wanted: str, default: object = None) -> Any:
        if default is None and key not in self.items:
            self.fail(key, f"is missing; set it to {wanted}")
        return self.items.get(key, default)

    def table(self, key: str, wanted: str = "a table", default: object = None) -> "Table":
        return Table(self.get(key, wanted, default), self._where, f"{self._path}{key}.")

    def integer(self, key: str, low: int, high: int, default: int | None = None) -> int:
        wanted = f"a whole number from {low:,} to {high:,}"
        value = self.get(key, wanted, default)
        if type(value) is not int or not low <= value <= high:
            self.fail(key, f"must be {wanted}")
        return value

    def number(self, key: str, low: float, high: float) -> float:
        wanted = f"a number from {low:,} to {high:,}"
        value = self.get(key, wanted)
        if type(value) is bool or not isinstance(value, int | float) or not low <= value <= high:
            self.fail(key, f"must be {wanted}")
        return float(value)

    def flag(self, key: str) -> bool:
        value = self.get(key, "true or false")
        if type(value) is not bool:
            self.fail(key, "must be true or false")
        return value

    def word(self, key: str, known: Iterable[str], *, any_case: bool) -> str:
        known = list(known)
        value = self.get(key, f"one of {', '.join(known)}")
        word = value.lower() if any_case and isinstance(value, str) else value
        if not isinstance(word, str) or word not in known:
            self.fail(key, f"is not known; {suggest(word, known)}")
        return word

    def array(self, key: str, fewest: int, most: int) -> list[Any]:
        wanted = f"a list of {fewest} to {most:,} items"
        value = self.get(key, wanted)
        if not isinstance(value, list | tuple) or not fewest <= len(value) <= most:
            self.fail(key, f"must be {wanted}")
        return list(value)

    def threshold(self, key: str, digits: int, low: int, high: int) -> int:
        wanted = f"{digits} lower-case hex digits, from {low:0{digits}x} to {high:0{digits}x}"
        value = self.get(key, wanted)
        if not is_hex(value) or len(value) != digits or not low <= int(value, 16) <= high:
            self.fail(key, f"must be {wanted}")
        return int(value, 16)

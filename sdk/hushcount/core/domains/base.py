"""The base class of domains, which map an app's values to indices."""

import enum
import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any, ClassVar

from hushcount.errors import BadValueError

MAX_SIZE = 1 << 24
NOT_NUMBERS = ("bool", "timedelta64")  # Both are Integral, but a duration has no fixed unit.

Key = int | str
"""A value in canonical form: its index or, for strings, the whole normalised string."""


class _Reserved(enum.Enum):
    OUTSIDE = "outside"


OUTSIDE = _Reserved.OUTSIDE
"""Reported when there is no value, since a missing report would reveal that there was none."""


@dataclass(frozen=True, kw_only=True)
class Domain(ABC):
    """Maps an app's values to the indices 0 to `size` - 1. Reserved values follow them."""

    kind: ClassVar[str]
    noun: ClassVar[str] = "value"
    is_map: ClassVar[bool] = False
    may_be_capped: ClassVar[bool] = True
    takes_candidates: ClassVar[bool] = False  # Its keys are strings, which no index leads back to.
    needs_candidates: ClassVar[bool] = False  # Nor can a server find them by itself.
    size: int
    has_overflow: bool = True
    has_outside: bool = False

    def parameters(self) -> dict[str, Any]:
        """The compiled form, less `kind`, in the order in which it is fingerprinted."""
        return {}

    @abstractmethod
    def key(self, value: object) -> Key:
        """Check a value and put it in canonical form."""

    @property
    def mechanisms(self) -> tuple[str, ...]:
        """Those that can encode it."""
        return "grr", "olh-pooled", "olh", "oue", "rappor"

    @property
    def lowest(self) -> float | None:
        """Where the scale starts, if the values are amounts that can be added up."""
        return None

    @property
    def views(self) -> int:
        """How many ways there are to look at a value. A device uses one of them for life."""
        return 1

    def view(self, number: int) -> "Domain":
        """One of those ways, as a domain with a single view."""
        return self

    def label(self, index: int) -> str:
        """What a reader calls one value."""
        return str(index)

    def index_of(self, key: Key) -> int:
        return int(key)

    def index(self, value: object) -> int:
        """A value's index; `outside` if it lies off a grid or beyond the ranges."""
        return self.index_of(self.key(value))

    @property
    def overflow(self) -> int | None:
        """The index that stands in for new values past the cap, if there is a cap."""
        return self.size if self.has_overflow else None

    @property
    def outside(self) -> int | None:
        """The index that stands for no value, or one beyond the domain, if it has such."""
        return self.symbols - 1 if self.has_outside else None

    @property
    def symbols(self) -> int:
        """How many indices there are, the reserved ones included."""
        return self.size + int(self.has_overflow) + int(self.has_outside)

    def outside_key(self) -> int:
        """The key of `OUTSIDE`."""
        if not self.has_outside:
            raise BadValueError('OUTSIDE is for grids, ranges and metrics with take = "event"')
        return self.symbols - 1


def canonical(key: Key) -> bytes:
    """The bytes that a value's coins and memo tag are derived from."""
    return b"\x01" + key.encode() if isinstance(key, str) else b"\x00" + key.to_bytes(4)


def wrong_type(what: str, wanted: str, value: object) -> BadValueError:
    return BadValueError(f"{what} must be {wanted}, not {type(value).__name__}")


def finite(value: object, what: str) -> float:
    """A real number as a double."""
    if type(value) is not float:
        if not isinstance(value, Real | Decimal) or type(value).__name__ in NOT_NUMBERS:
            raise wrong_type(what, "a number", value)
        try:
            value = float(value)
        except (OverflowError, ValueError):
            value = math.inf
    if not math.isfinite(value):
        raise BadValueError(f"{what} must be finite")
    return value

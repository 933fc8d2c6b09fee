"""The draft of a case, and the reproducible bytes that cases use as secrets and coins."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from hashlib import shake_256
from itertools import count
from typing import Any, Self

from hushcount.conformance.protocol import Json

HOUR, DAY = 3600, 86400
NOW = 1_800_001_234  # 2027-01-15T08:20:34Z


@dataclass(frozen=True)
class Draft:
    """A case before the reference adapter has given its full answer."""

    id: str
    flag: str
    comment: str
    request: Json
    want: Json
    """The part of the answer that is known beforehand. With no `error`, it must not be refused."""
    intermediates: Json = field(default_factory=dict)
    features: tuple[str, ...] = ()
    """Those that it needs beyond what its plans and reports show."""
    mechanism: str | None = None
    """If given, the case needs this mechanism in place of those that its plans name."""

    def with_request(self, **changes: Any) -> Self:
        return replace(self, request=self.request | changes)

    def refused(self, error: str) -> Self:
        return replace(self, want={"error": error})


def requiring(feature: str, *drafts: Draft) -> Iterator[Draft]:
    return (replace(draft, features=(*draft.features, feature)) for draft in drafts)


def fixed_bytes(label: str, size: int = 32) -> bytes:
    return shake_256(label.encode()).digest(size)


def secrets_for(label: str) -> Iterator[bytes]:
    return (fixed_bytes(f"{label} secret {i}") for i in count())


def find_secret(label: str, wanted: Callable[[bytes], object]) -> bytes:
    return next(filter(wanted, secrets_for(label)))

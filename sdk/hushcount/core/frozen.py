"""Changed copies of the frozen dataclasses that make up a device's state."""

from typing import TypeVar

_T = TypeVar("_T")


def replace(instance: _T, **changes: object) -> _T:
    """As `dataclasses.replace`, in a fifth of the time, since it does not call `__init__`."""
    copy = object.__new__(type(instance))
    copy.__dict__.update(instance.__dict__, **changes)
    return copy

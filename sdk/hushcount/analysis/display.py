"""The base of every result: it converts to a DataFrame, and draws itself in a notebook."""

from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar, Protocol

if TYPE_CHECKING:
    from pandas import DataFrame


class Renderer(Protocol):
    def frame(self, result: object) -> "DataFrame": ...
    def display(self, result: object) -> str: ...


class Displayable:
    _load_renderer: ClassVar[Callable[[], Renderer]]
    """Supplied by `hushcount.analysis`, so that no result depends on the code that draws it."""

    def to_frame(self) -> "DataFrame":
        """A pandas DataFrame with a row for each value, or for each of a number's figures."""
        return Displayable._load_renderer().frame(self)

    def _repr_html_(self) -> str | None:
        try:
            return Displayable._load_renderer().display(self)
        except ImportError:  # Without the `analysis` extra, a notebook shows the plain repr.
            return None

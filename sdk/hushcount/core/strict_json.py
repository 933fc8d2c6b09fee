"""A strict JSON parser, which refuses input that languages would read differently."""

import json
import re
from typing import Any, NoReturn

from hushcount.errors import Error

_HEX = re.compile("[0-9a-f]*")


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table = dict(pairs)
    if len(table) != len(pairs):
        raise ValueError("a key stands twice in one object")
    return table


def _no_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON number")


_DECODER = json.JSONDecoder(object_pairs_hook=_unique, parse_constant=_no_constant)


def parse_json(text: str | bytes, error: type[Error]) -> Any:
    """Parse JSON that every language reads alike: no repeated key, no NaN."""
    if not isinstance(text, str | bytes):
        raise error("JSON must be given as str or bytes")
    try:
        return _DECODER.decode(text if isinstance(text, str) else text.decode())
    except RecursionError:
        raise error("not valid JSON: nested too deeply") from None
    except ValueError as cause:
        raise error(f"not valid JSON: {cause}") from None


def is_hex(text: object) -> bool:
    """Whether this is whole bytes in lower-case hex."""
    return isinstance(text, str) and not len(text) % 2 and bool(_HEX.fullmatch(text))

"""The shape of a response: one symbol (grr and hashing), or a vector of bits (oue and rappor)."""

from typing import Any, NamedTuple

from hushcount.core.mechanisms.symbols import SymbolMechanism


class Layout(NamedTuple):
    """A response has `width` units. One coin decides which of `states` values each unit takes."""

    is_bits: bool
    width: int
    states: int
    coin_bytes: int


def layout_of(mechanism: Any) -> Layout:
    if isinstance(mechanism, SymbolMechanism):
        return Layout(is_bits=False, width=1, states=mechanism.symbols, coin_bytes=8)
    return Layout(is_bits=True, width=mechanism.bits, states=2, coin_bytes=4)

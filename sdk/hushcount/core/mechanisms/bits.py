"""Independent flips of a bit vector, run twice: the stages of oue and rappor.

Bit 0 is the top bit of the first byte, and unused bits at the end are zero. Each bit has its own
32-bit coin, and flips if the coin is below the threshold for the bit's present state.
"""

from fractions import Fraction
from struct import Struct
from typing import NamedTuple

from hushcount.core.coins import Coins
from hushcount.core.domains import Domain
from hushcount.core.mechanisms.base import Channel, Mechanism
from hushcount.core.mechanisms.exact import epsilon
from hushcount.errors import ReportError

SCALE = 1 << 32
HALF = SCALE // 2
_coin_at = Struct(">I").unpack_from
_NO, _YES, _TIE = b"01?"
_DIGITS = bytes([_YES] * 255 + [_TIE] + [_NO] * 255)
_BY_FIRST_BYTE = [_DIGITS[255 - first : 511 - first] for first in range(256)]
"""For each first byte of a threshold, whether each first byte of a coin is below it."""


class Flips(NamedTuple):
    """One stage's thresholds, out of 2**32."""

    set: int  # 0 becomes 1
    clear: int  # 1 becomes 0


def _below(coins: bytes, threshold: int) -> int:
    """A number with one bit for each coin, which is set if the coin is below the threshold.

    The first byte decides 255 coins in 256, so only the rest are compared in a Python loop.
    """
    digits, at = bytearray(coins)[::4].translate(_BY_FIRST_BYTE[threshold >> 24]), 0
    while (at := digits.find(_TIE, at)) >= 0:
        digits[at] = _YES if _coin_at(coins, 4 * at)[0] < threshold else _NO
    return int(digits, 2)


class BitMechanism(Mechanism):
    def __init__(self, domain: Domain, bits: int, first: Flips, second: Flips) -> None:
        self.domain = domain
        self.bits = bits
        self.response_bytes = (bits + 7) // 8
        self._first = first
        self._second = second
        self._has_second = any(second)
        self._padding = -bits % 8

    def channel(self) -> Channel:
        first, second = self._first, self._second
        chances = SCALE - first.clear, first.set, SCALE - second.clear, second.set
        return Channel(*(Fraction(chance, SCALE) for chance in chances))

    def _epsilons(self, pairs: int) -> tuple[float, float, float | None]:
        """The epsilons, if two encodings differ in at most `pairs` bits each way."""
        stages = self.channel()
        report, value = (
            epsilon(p * (1 - q) / (q * (1 - p)), pairs)
            for p, q in ((stages.p, stages.q), (stages.memo_own, stages.memo_other))
        )
        if not all(self._second):
            return report, value, None
        # Two permanent responses can differ in every bit.
        odds = max(stages.kept / stages.gained, (1 - stages.gained) / (1 - stages.kept))
        return report, value, epsilon(odds, self.bits)

    def _vector(self, *indices: int) -> bytes:
        vector = bytearray(self.response_bytes)
        for index in indices:
            vector[index >> 3] |= 0x80 >> (index & 7)
        return bytes(vector)

    def _flip(self, vector: bytes, flips: Flips, coins: Coins) -> bytes:
        sets, clears = flips
        drawn, before = coins(4 * self.bits), int.from_bytes(vector)
        mask = _below(drawn, sets) << self._padding
        if clears != sets:
            mask = mask & ~before | (_below(drawn, clears) << self._padding) & before
        return (before ^ mask).to_bytes(self.response_bytes)

    def permanent(self, encoding: bytes, coins: Coins) -> bytes:
        return self._flip(encoding, self._first, coins)

    def instantaneous(self, permanent: bytes, coins: Coins) -> bytes:
        return self._flip(permanent, self._second, coins) if self._has_second else permanent

    def supports(self, response: bytes, encoding: bytes) -> bool:
        return not int.from_bytes(encoding) & ~int.from_bytes(response)

    def check(self, seed: bytes, response: bytes) -> None:
        super().check(seed, response)
        if response[-1] & ((1 << self._padding) - 1):
            raise ReportError("the response's padding bits are not zero")

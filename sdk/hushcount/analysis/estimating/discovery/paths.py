"""The device's hash, for many strings at once. A string's path is its cell in each view."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from hushcount.analysis.arrays import Ints
from hushcount.core.domains.discovery import CELLS, FNV_PRIME, FNV_START, MIXERS, Discovery, tag

Words = NDArray[np.uint32]
TAGS = 256


def schedule(domain: Discovery) -> Ints:
    """How many bytes are hashed, by the string's length and then by view."""
    views = range(domain.views)
    return np.array([[domain.shown(v, size) for v in views] for size in range(domain.discover + 1)])


def extend(state: Words, byte: NDArray[np.unsignedinteger] | np.uint32) -> Words:
    return (state ^ byte) * np.uint32(FNV_PRIME)


def start(tags: Words, lengths: Words) -> Words:
    return extend(extend(np.full(1, FNV_START, np.uint32), tags), lengths)


def cell(state: Words, view: int) -> Words:
    state = extend(state, np.uint32(view))
    for shift, mixer in zip((16, 13), MIXERS, strict=True):
        state ^= state >> np.uint32(shift)
        state *= np.uint32(mixer)
    state ^= state >> np.uint32(16)
    state -= state // np.uint32(CELLS) * np.uint32(CELLS)  # Several times as quick as numpy's %.
    return state


def walk(shown: Ints, strings: Sequence[bytes], tags: int = TAGS) -> Iterator[Words]:
    """Each view's cells, by string and tag: first the string's own tag, and then its decoys.

    A decoy is the same bytes under a wrong tag. No device holds it, but it meets the same noise.
    """
    size, room = len(strings), len(shown)
    lengths = np.array([len(each) for each in strings], np.uint32)
    padded = b"".join([each.ljust(room, b"\0") for each in strings])
    text = np.frombuffer(padded, np.uint8).reshape(size, room)
    own = np.array([tag(each) for each in strings], np.uint32)
    state = start(own[:, None] ^ np.arange(tags, dtype=np.uint32), lengths[:, None])
    done = np.zeros(size, np.int64)
    for view in range(shown.shape[1]):
        grown = np.flatnonzero(shown[lengths, view] > done)
        state[grown] = extend(state[grown], text[grown, done[grown], None])
        done[grown] += 1
        yield cell(state, view)


def paths(shown: Ints, strings: Sequence[bytes]) -> Ints:
    """The cells of these strings, by string and then by view."""
    return np.hstack(list(walk(shown, strings, 1))).astype(np.int64)

"""A byte-level model of text: the cost in nats of each byte, given the bytes before it.

Any UTF-8 has a finite cost. At first we expect only that text stays in one script and case, and
that some Latin letters are commoner than others. It is then trained on the strings found. A poor
model makes a string need more devices; it cannot make a false string pass.
"""

import string
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from hushcount.analysis.arrays import Floats, Ints

_LETTERS = "eaoinrstlcdumhpgbfwyvkxjzq"  # commonest first
_LEADS = range(0xC2, 0xF5)  # the first bytes of characters beyond ASCII
_CONTEXT = 4  # bytes
_TRAINING_BYTES = 4000  # bytes of found strings that are learnt from, which bounds the tables


class TextModel(NamedTuple):
    """An automaton that starts in state 0. Both tables are by state and then by byte."""

    cost: Floats
    next: Ints

    def costs(self, text: bytes) -> Floats:
        return self.cost[_states(self.next, text)[:-1], list(text)]


def learn(found: Sequence[bytes]) -> TextModel:
    """Each context of a few characters gets a state, which falls back on the next shorter one."""
    chance, moves = _base_model()
    counts, plain = np.zeros(chance.shape), {}
    follows: dict[bytes, list[int]] = defaultdict(list)
    for each in _training_set(found):
        text, states = b"\0" + each, _states(moves, each)
        for end in range(1, len(text)):
            counts[states[end - 1], text[end]] += 1
            for begin in range(max(end - _CONTEXT, 0), end - 1):
                if text[begin] >> 6 != 2:  # It begins with a whole character.
                    follows[text[begin:end]].append(text[end])
                    plain[text[begin:end]] = states[end - 1]
    chance = _blend(counts, _blend(counts.sum(axis=0) * (chance > 0), chance, 60), 6)
    state = {bytes([byte]): int(moves[0, byte]) for byte in range(256)}
    for size in range(2, _CONTEXT + 1):
        contexts = [context for context in follows if len(context) == size]
        counts, shorter, moves = np.zeros((len(contexts), 256)), [], moves.copy()
        for row, context in enumerate(contexts):
            state[context] = moves[state[context[:-1]], context[-1]] = len(moves) + row
            np.add.at(counts[row], follows[context], 1)
            shorter.append(state.get(context[_width(context[0]) :], plain[context]))
        chance = np.vstack([chance, _blend(counts, chance[shorter], 3)])
        moves = np.vstack([moves, moves[shorter]])
    with np.errstate(divide="ignore"):
        return TextModel(-np.log(chance), moves)


def _training_set(found: Sequence[bytes]) -> Sequence[bytes]:
    """The latest strings, which are most like those still to be found."""
    sizes = np.cumsum([len(each) for each in reversed(found)])
    return found[len(found) - int(np.searchsorted(sizes, _TRAINING_BYTES)) :]


def _blend(counts: Floats, before: Floats, trust: float) -> Floats:
    """Witten and Bell's rule: the more kinds of byte were seen, the likelier a new kind is."""
    weight = trust + 2 * np.count_nonzero(counts, axis=1, keepdims=True)
    blend: Floats = (counts + weight * before) / (counts.sum(axis=1, keepdims=True) + weight)
    return blend


def _states(moves: Ints, text: bytes) -> list[int]:
    states = [0]
    for byte in text:
        states.append(int(moves[states[-1], byte]))
    return states


def _width(lead: int) -> int:
    return 1 + (lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0)


def _among(members: Sequence[int], fall: float = 1.0) -> Floats:
    chance = np.zeros(256)
    chance[list(members)] = fall ** np.arange(len(members))
    return chance / float(chance.sum())


@cache
def _base_model() -> tuple[Floats, Ints]:
    """A state is the last character's first byte, and how many of its bytes are still to come."""
    names = [(byte, 0) for byte in range(128)]
    names += [(lead, owed) for lead in _LEADS for owed in range(_width(lead))]
    state = {name: number for number, name in enumerate(names)}
    lower, upper = (_among(case.encode(), 0.9) for case in (_LETTERS, _LETTERS.upper()))
    digits, gaps = _among(string.digits.encode()), _among(b" .-_/:", 0.6)
    rest = 0.8 * _among(string.punctuation.encode()) + 0.2 * _among(range(128))
    anything = 0.4 * lower + 0.15 * (upper + digits + gaps) + 0.05 * rest + 0.1 * _among(_LEADS)
    chance, moves = np.zeros((len(names), 256)), np.zeros((len(names), 256), np.int64)
    for first in (*range(128), *_LEADS):
        moves[:, first] = state[first, _width(first) - 1]
    for (first, owed), number in state.items():
        if owed:
            chance[number], moves[number, 0x80:0xC0] = _among(range(0x80, 0xC0)), number - 1
            continue
        near = [lead for lead in _LEADS if abs(lead - first) <= 2]
        if first in _LEADS:
            alike = (_among([first]) + _among(near)) / 2
        elif upper[first]:
            alike = (lower + upper) / 2
        else:
            alike = lower if lower[first] else digits if digits[first] else anything
        chance[number] = 0.6 * alike + 0.4 * anything
    return chance, moves

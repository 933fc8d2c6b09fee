"""A beam search along the views for strings that many devices hold.

A guess is a tag, a length and some first bytes. Its score is the evidence in its cells so far, less
its cost in the text model: the logarithm of the odds that it begins a common string.
"""

import math
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from hushcount.analysis.arrays import Ints
from hushcount.analysis.estimating.discovery import paths
from hushcount.analysis.estimating.discovery.signal import STRENGTHS, Signal
from hushcount.analysis.estimating.discovery.text_model import TextModel
from hushcount.core.domains.discovery import CELLS, tag

Scores = NDArray[np.float32]

_STEPS_PER_NAT, _LEVELS = 4, 128  # Costs are ranked in quarters of a nat, up to 32 nats.
_FINALISTS = 1 << 14


class _NextBytes:
    """Each state's next bytes, cheapest first. One more state, `idle`, has one free choice."""

    def __init__(self, model: TextModel) -> None:
        self.idle = len(model.cost)
        cost = np.vstack([model.cost, [0] + [np.inf] * 255]).astype(np.float32)
        order = np.argsort(cost, axis=1, kind="stable")
        self.byte = order.astype(np.uint8).ravel()
        self.cost = np.take_along_axis(cost, order, axis=1).ravel()
        self.next = np.take_along_axis(model.next, order[:-1], axis=1).ravel()
        levels = np.minimum(np.ceil(cost * _STEPS_PER_NAT) + 1, _LEVELS).astype(np.int64)
        levels += np.arange(len(cost))[:, None] * (_LEVELS + 1)
        counts = np.bincount(levels.ravel(), minlength=len(cost) * (_LEVELS + 1))
        self._within = counts.reshape(len(cost), -1).cumsum(axis=1).ravel()

    def branching(self, states: Ints, scores: Scores, width: int) -> Ints:
        """How many next bytes each guess gets, if about the best `width` in all are kept."""
        stride, low, high = 1 + len(scores) // 2048, float(scores.min()) - 32, float(scores.max())
        for _ in range(12):
            cut = (low + high) / 2
            if self._above(states[::stride], scores[::stride], cut).sum() * stride > width:
                low = cut
            else:
                high = cut
        return self._above(states, scores, high)

    def _above(self, states: Ints, scores: Scores, cut: float) -> Ints:
        level = np.clip((scores - cut) * _STEPS_PER_NAT + 1, 0, _LEVELS - 1).astype(np.int64)
        within: Ints = self._within.take(states * (_LEVELS + 1) + level)
        return within


def search(shown: Ints, signal: Signal, model: TextModel, width: int) -> list[bytes]:
    """The best guesses that have the tag of their own bytes."""
    sizes, views = shown.shape
    grows = np.diff(shown, axis=1, prepend=0) > 0
    # Look for each length at the least strength that could outweigh its text's cost.
    least = np.sqrt(np.maximum(6 * np.arange(sizes) + 8, 48) / views)
    offsets = np.abs(np.log(STRENGTHS / least[:, None])).argmin(axis=1) * CELLS
    choices, history = _NextBytes(model), []
    length, tags = np.divmod(np.arange(sizes * paths.TAGS), paths.TAGS)
    hashed = paths.start(tags.astype(np.uint32), length.astype(np.uint32))
    score = np.full(length.size, -math.log(length.size), np.float32)
    state = np.zeros(length.size, np.int64)
    for view in range(views):
        growing = grows[:, view].take(length)
        row = np.where(growing, state, choices.idle)
        children = choices.branching(row, score, width)
        parent = np.repeat(np.arange(score.size), children)
        if not parent.size:
            return []
        choice = np.arange(parent.size) + (row * 256 + children - children.cumsum()).take(parent)
        growing, length, hashed = growing.take(parent), length.take(parent), hashed.take(parent)
        byte = choices.byte.take(choice)
        hashed = np.where(growing, paths.extend(hashed, byte), hashed)
        state = np.where(growing, choices.next.take(choice, mode="clip"), state.take(parent))
        score = score.take(parent) - choices.cost.take(choice)
        score += signal.table(view).take(offsets.take(length) + paths.cell(hashed, view))
        # Without a ceiling, the misspellings of the strongest string would fill the beam.
        np.minimum(score, 0, out=score)
        history.append((parent.astype(np.int32), byte))
    at = best = np.argsort(-score)[:_FINALISTS]
    spelt = np.empty((best.size, views), np.uint8)
    for view, (parents, byte) in reversed(list(enumerate(history))):
        spelt[:, view], at = byte[at], parents[at]
    joined, ends = spelt[grows[length[best]]].tobytes(), length[best].cumsum().tolist()
    texts = (joined[start:end] for start, end in pairwise([0, *ends]))
    return [text for text, own in zip(texts, tags[at].tolist(), strict=True) if tag(text) == own]

"""Scoring each cell by the evidence, in nats, that it holds a common string.

A string that nobody in a view holds lands on a cell of that view at random. So we scale each view's
odds to average exactly 1 over its cells, and the product along such a string's path averages 1 too.
By Markov's inequality it reaches k with chance at most 1 / k. This assumes nothing about the noise:
it holds for tiny crowds, any epsilon, and devices that report many times.
"""

import numpy as np
from numpy.typing import NDArray

from hushcount.analysis.arrays import Bools, Floats

STRENGTHS = 0.4 * 1.3 ** np.arange(9)
"""The heights, in one view's standard deviations, at which a string is looked for."""
_HIGHEST = 4.5


class Signal:
    """Scores from each view's supports. A cell is `clear` unless a found string is in it."""

    def __init__(self, supports: Floats, clear: Bools) -> None:
        self.height = np.zeros(supports.shape, np.float32)
        self._clear = clear
        self._scale = np.zeros((len(supports), STRENGTHS.size), np.float32)
        for view in np.flatnonzero(clear.any(axis=1)).tolist():
            height = _standardised(supports[view, clear[view]]).astype(np.float32)
            self.height[view, clear[view]] = height
            self._scale[view] = np.log(np.exp(_COLUMN * height).mean(axis=1))

    def table(self, view: int) -> NDArray[np.float32]:
        """One view's evidence, by strength and then by cell, in one row."""
        evidence = (_COLUMN * self.height[view] - self._scale[view, :, None]) * self._clear[view]
        return evidence.ravel()  # type: ignore[no-any-return]

    def along(self, heights: Floats, usable: Bools) -> Floats:
        """The evidence of one path's heights, by strength and then by view."""
        return (_COLUMN * heights - self._scale.T) * usable


_COLUMN = STRENGTHS[:, None].astype(np.float32)


def _standardised(supports: Floats) -> Floats:
    """Where many cells stand out, the scale widens so that the highest can be told apart."""
    top = float(np.quantile(supports, 0.995))
    usual = np.minimum(supports, top)
    centre = float(usual.mean())
    spread = max(float(usual.std()), max(top - centre, 1) / _HIGHEST)
    return np.minimum((supports - centre) / spread, _HIGHEST)

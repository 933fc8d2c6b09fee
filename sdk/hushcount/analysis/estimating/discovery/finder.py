"""Which strings pass. Each takes its cells out of play, so that weaker ones can be found.

Why nothing that one device alone holds can pass: a device keeps one view for life, however often it
reports. We leave out a string's best view, and the rest must still give odds of a billion to one.
That is no more than is given by the views that the device is not in, where the string is like any
that nobody holds. `signal` shows why noise gives such odds in at most one look in a billion.

Two strings with the same tag, length and first bytes share their early cells. So the strongest is
judged first, and the other only by the cells that are left.
"""

import math
from collections.abc import Iterator, Sequence
from os.path import commonprefix

import numpy as np

from hushcount.analysis.arrays import Floats, Ints
from hushcount.analysis.estimating.discovery import paths
from hushcount.analysis.estimating.discovery.search import search
from hushcount.analysis.estimating.discovery.signal import Signal
from hushcount.analysis.estimating.discovery.spelling import Spelling, learn
from hushcount.core.domains.discovery import Discovery, tag

ODDS = 10**9
NARROW, WIDE = 1 << 15, 1 << 18  # guesses in the beam; the narrow one holds every tag and length
_MOST_SEARCHES = 40
_BEST_VIEW = 3.0  # about the evidence in the best view of a string at the threshold


class Finder:
    """Works on the supports of each view's cells. `found` grows, the strongest strings first."""

    def __init__(self, domain: Discovery, supports: Floats, fdr: float) -> None:
        self.domain, self.supports = domain, supports
        self.shown = paths.schedule(domain)
        self.found: dict[bytes, float] = {}
        """With the evidence that each needed."""
        self.owners = np.zeros(supports.shape, np.int64)
        """How many found strings pass through each cell."""
        self._margin = -math.log(fdr)
        self._kin: dict[tuple[int, int], list[bytes]] = {}  # by tag and length
        self._views = np.arange(domain.views)

    def discover(self) -> None:
        """Search narrowly while that pays, and then widely."""
        width = NARROW
        for _ in range(_MOST_SEARCHES):
            before, spelling = len(self.found), learn(list(self.found))
            signal = Signal(self.supports, self.owners == 0)
            guesses = search(self.shown, signal, spelling, width)
            self._judge([each for each in guesses if self._is_key(each)], signal, spelling)
            if len(self.found) - before <= before // 20:
                if width == WIDE:
                    return
                width = WIDE

    def confirm(self, listed: Sequence[bytes]) -> None:
        """Judge strings that were named beforehand, and so have no spelling to pay for."""
        before = -1
        while before < len(self.found):
            before, signal = len(self.found), Signal(self.supports, self.owners == 0)
            self._judge(listed, signal, None)

    def _is_key(self, text: bytes) -> bool:
        """Whether a device could have kept it: whole characters, in NFC."""
        return self.domain.key(text.decode(errors="replace")) == text.decode(
            errors="surrogateescape"
        )

    def _judge(self, texts: Sequence[bytes], signal: Signal, spelling: Spelling | None) -> None:
        for text, path, heights in self._contenders(texts, signal):
            evidence = signal.along(heights, self.owners[self._views, path] == 0)
            costs = spelling.costs(text) if spelling else np.zeros(len(text))
            kin = self._kin.setdefault((tag(text), len(text)), [])
            # Bytes that it shares with a found string of its tag and length are already paid for.
            paid = max((len(commonprefix([text, other])) for other in kin), default=0)  # noqa: RUF071
            costs[:paid] = 0
            needed = float(costs.sum()) + math.log(len(self.shown)) + self._margin
            if _stands_out(evidence, needed) and self._ends_well(evidence, costs):
                self.found[text] = max(needed, math.log(ODDS) + _BEST_VIEW)
                self.owners[self._views, path] += 1
                kin.append(text)

    def _contenders(
        self, texts: Sequence[bytes], signal: Signal
    ) -> Iterator[tuple[bytes, Ints, Floats]]:
        """Those with a chance, highest first, with their paths and their heights in each view."""
        own = paths.paths(self.shown, texts)
        total = signal.height[self._views, own].sum(axis=1)
        order = np.argsort(-total)[: np.count_nonzero(total > 2 * math.sqrt(self.domain.views))]
        chosen = [texts[at] for at in order.tolist()]
        heights = signal.height[self._views, own[order]].astype(np.float64)
        for view, cells in enumerate(paths.walk(self.shown, chosen)):
            # Many rare strings that begin alike lift every tag. That is no credit to this one.
            lift = signal.height[view].take(cells[:, 1:]).mean(axis=1)
            heights[:, view] -= np.maximum(lift - 2 / math.sqrt(paths.TAGS), 0)
        return zip(chosen, own[order], heights, strict=True)

    def _ends_well(self, evidence: Floats, costs: Floats) -> bool:
        """Every ending must earn its own cost, or this may be a misspelling of a true string.

        Only one ending in 256 has the right tag, and a few endings are usually in doubt at once.
        """
        best, shown = evidence[evidence.sum(axis=1).argmax()], self.shown[costs.size]
        margin = self._margin + math.log(3 / paths.TAGS)
        return all(best[shown > at].sum() >= costs[at:].sum() + margin for at in range(costs.size))


def _stands_out(evidence: Floats, needed: float) -> bool:
    totals = evidence.sum(axis=1)
    return _mixed(totals) >= needed and _mixed(totals - evidence.max(axis=1)) >= math.log(ODDS)


def _mixed(evidence: Floats) -> float:
    """The evidence when each strength is as likely as another."""
    return float(np.logaddexp.reduce(evidence)) - math.log(evidence.size)

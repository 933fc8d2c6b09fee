"""Testing which strings are real. The cells of each are then excluded, to find weaker ones.

A string that only one device holds cannot pass, as a device keeps one view however often it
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
from hushcount.analysis.estimating.discovery.text_model import TextModel, learn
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
        """Each found string, with the evidence that it needed."""
        self.owners = np.zeros(supports.shape, np.int64)
        """How many found strings pass through each cell."""
        self._margin = -math.log(fdr)
        self._by_tag_and_length: dict[tuple[int, int], list[bytes]] = {}  # by tag and length
        self._views = np.arange(domain.views)

    def discover(self) -> None:
        """Search with a narrow beam until it finds little more, and then with a wide one."""
        width = NARROW
        for _ in range(_MOST_SEARCHES):
            before, model = len(self.found), learn(list(self.found))
            signal = Signal(self.supports, self.owners == 0)
            guesses = search(self.shown, signal, model, width)
            self._test([each for each in guesses if self._is_key(each)], signal, model)
            if len(self.found) - before <= before // 20:
                if width == WIDE:
                    return
                width = WIDE

    def confirm(self, listed: Sequence[bytes]) -> None:
        """Test listed strings. They were not searched for, so they need less evidence."""
        before = -1
        while before < len(self.found):
            before, signal = len(self.found), Signal(self.supports, self.owners == 0)
            self._test(listed, signal, None)

    def _is_key(self, text: bytes) -> bool:
        """Whether a device could have kept it: whole characters, in NFC."""
        kept = self.domain.key(text.decode(errors="replace"))
        return kept == text.decode(errors="surrogateescape")

    def _test(self, texts: Sequence[bytes], signal: Signal, model: TextModel | None) -> None:
        for text, path, heights in self._shortlist(texts, signal):
            evidence = signal.along(heights, self.owners[self._views, path] == 0)
            costs = model.costs(text) if model else np.zeros(len(text))
            similar = self._by_tag_and_length.setdefault((tag(text), len(text)), [])
            # Bytes shared with a found string of its tag and length need no new evidence.
            paid = max((len(commonprefix([text, other])) for other in similar), default=0)  # noqa: RUF071
            costs[:paid] = 0
            needed = float(costs.sum()) + math.log(len(self.shown)) + self._margin
            if _passes(evidence, needed) and self._endings_pass(evidence, costs):
                self.found[text] = max(needed, math.log(ODDS) + _BEST_VIEW)
                self.owners[self._views, path] += 1
                similar.append(text)

    def _shortlist(
        self, texts: Sequence[bytes], signal: Signal
    ) -> Iterator[tuple[bytes, Ints, Floats]]:
        """The strings that could pass, highest first, with their paths and heights by view."""
        own = paths.paths(self.shown, texts)
        total = signal.height[self._views, own].sum(axis=1)
        order = np.argsort(-total)[: np.count_nonzero(total > 2 * math.sqrt(self.domain.views))]
        chosen = [texts[at] for at in order.tolist()]
        heights = signal.height[self._views, own[order]].astype(np.float64)
        for view, cells in enumerate(paths.walk(self.shown, chosen)):
            # Many rare strings that begin alike raise every tag, so subtract that.
            lift = signal.height[view].take(cells[:, 1:]).mean(axis=1)
            heights[:, view] -= np.maximum(lift - 2 / math.sqrt(paths.TAGS), 0)
        return zip(chosen, own[order], heights, strict=True)

    def _endings_pass(self, evidence: Floats, costs: Floats) -> bool:
        """Each suffix needs evidence above its cost, or this may be a misspelt true string.

        Only one ending in 256 has the right tag, and a few endings are usually in doubt at once.
        """
        best, shown = evidence[evidence.sum(axis=1).argmax()], self.shown[costs.size]
        margin = self._margin + math.log(3 / paths.TAGS)
        return all(best[shown > at].sum() >= costs[at:].sum() + margin for at in range(costs.size))


def _passes(evidence: Floats, needed: float) -> bool:
    totals = evidence.sum(axis=1)
    return _mixed(totals) >= needed and _mixed(totals - evidence.max(axis=1)) >= math.log(ODDS)


def _mixed(evidence: Floats) -> float:
    """The evidence when each strength is as likely as another."""
    return float(np.logaddexp.reduce(evidence)) - math.log(evidence.size)

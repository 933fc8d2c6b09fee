"""Tables for a terminal, in ASCII but for users' own text, and without control characters."""

import textwrap
from collections.abc import Sequence
from unicodedata import category, east_asian_width

from hushcount.analysis import Estimate
from hushcount.analysis.arrays import Floats
from hushcount.analysis.render import view
from hushcount.analysis.render.view import Digest, percent, printable, whole

_WIDTH = 100
_IN_FULL = 3
_PERIOD_ROWS = 48


def paragraph(words: str) -> str:
    return textwrap.fill(printable(words), _WIDTH, break_long_words=False, break_on_hyphens=False)


def _columns(text: str) -> int:
    """How many columns of a terminal the text fills."""
    return sum(1 + (east_asian_width(c) in "WF") for c in text if category(c) not in ("Mn", "Cf"))


def table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """The first column flush left, and the others flush right."""
    cells = [[printable(cell, 44) for cell in row] for row in (headings, *rows)]
    widths = [max(map(_columns, column)) for column in zip(*cells, strict=True)]
    lines = []
    for row in cells:
        gaps = [" " * (width - _columns(cell)) for cell, width in zip(row, widths, strict=True)]
        rest = (gap + cell for gap, cell in zip(gaps[1:], row[1:], strict=True))
        lines.append("  ".join(["", row[0] + gaps[0], *rest]).rstrip())
    return "\n".join(lines)


def heading(estimate: Estimate) -> str:
    return paragraph(f"{estimate.metric.name}: {view.caption(estimate)}; {view.settings(estimate)}")


def warnings(sentences: Sequence[str]) -> list[str]:
    return [paragraph(f"Warning: {sentence}") for sentence in sentences]


def _interval(low: float, high: float) -> str:
    return f"{whole(low)} to {whole(high)}"


def _reserved(each: view.Reserved) -> list[str]:
    interval = _interval(each.estimate - each.reach, each.estimate + each.reach)
    return [f"({each.name})", whole(each.estimate), whole(each.error), interval]


def _figures(estimate: Estimate, index: int) -> list[str]:
    return [
        view.label(estimate, index),
        whole(estimate.count[index]),
        whole(estimate.standard_error[index]),
        _interval(estimate.low[index], estimate.high[index]),
    ]


def estimate_table(estimate: Estimate, limit: int = view.ROWS) -> str:
    """One estimate: its largest values, the reserved ones, and its warnings."""
    indices = view.shown(estimate, limit)
    rows = [
        _figures(estimate, index)
        + (
            [percent(estimate.count[index] / estimate.reports), rank]
            if rank
            else ["", "suppressed"]
        )
        for index, rank in zip(indices.tolist(), view.ranks(estimate, indices), strict=True)
    ]
    rows += [[*_reserved(each), "", ""] for each in view.reserved(estimate)]
    headings = [view.noun(estimate), "estimate", "std error", "95% interval", "share", "rank"]
    ending = [paragraph(view.verdict(estimate, indices.size)), *warnings(estimate.warnings)]
    return "\n".join([heading(estimate), "", table(headings, rows), "", *ending])


def comparison(estimate: Estimate, truth: Floats, reserved: dict[str, int], limit: int) -> str:
    """True against estimated counts, for the largest true counts and the reserved values."""
    rows = []
    for index in view.shown(estimate, limit, truth).tolist():
        name, *figures = _figures(estimate, index)
        published = "yes" if estimate.published[index] else "no"
        rows.append([name, whole(truth[index]), *figures, published])
    for each in view.reserved(estimate):
        name, *figures = _reserved(each)
        rows.append([name, whole(reserved[each.name]), *figures, ""])
    headings = [view.noun(estimate), "true", "estimate", "std error", "95% interval", "published"]
    return table(headings, rows)


def periods(digest: Digest, limit: int = view.ROWS) -> str:
    """A few periods in full; of many, a line each and the latest in full."""
    if len(digest.lines) <= min(_IN_FULL, len(digest.latest)):
        return "\n\n".join(estimate_table(estimate, limit) for estimate in digest.latest)
    headings, rows = digest.table(_PERIOD_ROWS)
    some = "" if len(rows) == len(digest.lines) else f", of which the latest {len(rows)} follow"
    title = f"{view.plural(len(digest.lines), 'period')}{some}; +/- gives the 95% interval."
    parts = [title, table(headings, rows), *warnings(digest.warnings(5))]
    return "\n\n".join([*parts, estimate_table(digest.latest[-1], limit)])

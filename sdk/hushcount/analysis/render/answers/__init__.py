"""One presenter for each kind of answer. This is the only place that asks what kind it is."""

from collections.abc import Mapping

from hushcount.analysis.estimating.estimate import Estimate
from hushcount.analysis.render.answers.base import ROWS, Answer, Block, Single, Truth
from hushcount.analysis.render.answers.found import Found
from hushcount.analysis.render.answers.levels import Levels
from hushcount.analysis.render.answers.numbers import Amounts
from hushcount.analysis.render.answers.places import Cells
from hushcount.analysis.render.answers.together import Together
from hushcount.analysis.render.answers.values import (
    MOST_DENOISED,
    Counted,
    Ordered,
    Values,
    YesOrNo,
)
from hushcount.analysis.render.parts import Measure, Trend, Window
from hushcount.analysis.render.words import figure_name
from hushcount.core import domains
from hushcount.core.domains.discovery import Discovery

__all__ = ["MOST_DENOISED", "ROWS", "Answer", "Block", "Truth", "present", "together"]


class _PlainAmounts(Amounts):
    def measure(self, key: str) -> Measure | None:
        measure = super().measure(key)
        return measure and measure._replace(name=figure_name(key))


_PRESENTERS: dict[type[domains.Domain], type[Single]] = {
    domains.Boolean: YesOrNo,
    domains.Grid: Cells,
    domains.Integers: Counted,
    domains.Number: _PlainAmounts,
    domains.Ranges: Ordered,
    Discovery: Found,
}


def present(
    estimate: Estimate,
    truth: Truth | None = None,
    *,
    title: str | None = None,
    trend: Trend | None = None,
    window: tuple[float, float, float, float] | None = None,
) -> Answer:
    """What to show of an estimate. `window` zooms a map to a south, west, north and east."""
    domain = estimate.metric.domain
    presenter = _PRESENTERS.get(type(domain), Values)
    if presenter is Cells and domain.views > 1:
        presenter = Levels
    return presenter(estimate, truth, title, trend, Window(*window) if window else None)


def together(
    title: str, answers: Mapping[str, Answer], *, by: str = "metric", trend: Trend | None = None
) -> Answer:
    """Answers side by side: those of a group, of a label's values, or of a few periods.

    `by` says what their names are, such as "metric", "app_version" or "period".
    """
    return Together(title, answers, by, trend)

"""Choosing the decoder that turns a metric's sums into an estimate."""

from hushcount.analysis.estimating import diagnostics
from hushcount.analysis.estimating.discovery.decoder import decode_discovery
from hushcount.analysis.estimating.estimate import Estimate
from hushcount.analysis.estimating.levels.estimate import decode_levels
from hushcount.analysis.estimating.numbers.estimate import decode_number
from hushcount.analysis.estimating.request import Request
from hushcount.analysis.estimating.selection import Selection
from hushcount.core.domains import Discovery, Grid, Number


def decode(selection: Selection, request: Request) -> Estimate:
    domain = selection.metric.domain
    if isinstance(domain, Discovery):
        return decode_discovery(selection, request)
    keys = request.keys(domain)
    if isinstance(domain, Number):
        return decode_number(selection, request)
    if isinstance(domain, Grid) and domain.views > 1:
        return decode_levels(selection, request)
    estimate = Estimate.of(selection, request, selection.counts(0, keys))
    collisions = diagnostics.collisions(estimate, selection.estimator().twin_cause)
    return estimate._with_warnings([*collisions, *diagnostics.shifts(estimate, selection, keys)])

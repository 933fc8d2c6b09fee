"""Cases that check many devices' reports at once, through one digest."""

from collections.abc import Iterator

from hushcount import OUTSIDE, Metric
from hushcount.conformance.cases.drafts import Draft, fixed_bytes
from hushcount.conformance.cases.metrics import metric_v1, plan_and_name
from hushcount.conformance.layout import layout_of
from hushcount.conformance.protocol import tag
from hushcount.conformance.sample_values import sample_values

_DEVICES = 10_000
_MAX_COINS = 20_000_000  # in one stage of one case, so that a long bit vector stays quick


def accumulate_case(label: str, metric: Metric, count: int) -> Draft:
    chosen = sample_values(metric.domain, min(count, 100)) + [OUTSIDE] * metric.domain.has_outside
    request = {
        "op": "accumulate",
        **plan_and_name(metric),
        "seed": fixed_bytes(label).hex(),
        "count": count,
    }
    request["values"] = [tag(value) for value in chosen]
    return Draft(f"{label}/{count}", "accumulated", f"{count:,} devices", request, {})


def for_metric(label: str, metric: Metric) -> Iterator[Draft]:
    yield accumulate_case(label, metric, 50)


def large_case(label: str, metric: Metric) -> Draft:
    count = min(_DEVICES, _MAX_COINS // layout_of(metric.mechanism).width)
    members = len(metric.group.metrics) if metric.group else 1
    return accumulate_case(label, metric, count // members)


def targeted() -> Iterator[Draft]:
    yield large_case("grr", metric_v1("grr", domain={"size": 300}))
    yield large_case("oue", metric_v1("oue", "grid"))
    yield large_case("olh", metric_v1("olh", "grid", domain={"cell_metres": 2}))
    shape = {"bits": 100, "hashes": 3, "cohorts": 300}
    yield large_case("rappor", metric_v1("rappor", "strings", rappor=shape))

"""Live checks of the client's clock, and that it ignores the time zone and the locale."""

import time
from collections.abc import Iterator
from dataclasses import replace

from hushcount.conformance.live.adapter import Adapter, NotChecked
from hushcount.conformance.live.messages import read_report, steps_for
from hushcount.conformance.live.probe import Findings, Probe, Probes, Test, never, rate_test
from hushcount.conformance.protocol import DOMAINS
from hushcount.conformance.sample_values import sample_values
from hushcount.core.report import format_time

PROBES = Probes()
_MAX_SKEW = 300  # seconds between the adapter's clock and the runner's


def _period_tests(adapter: Adapter) -> Iterator[Test]:
    for period in 60, 3600, 86400:
        metric, before = replace(adapter.metric(), period=period), time.time()
        ((report,),) = adapter.live(metric, 1, sample_values(metric.domain, 1))
        what = f"at {format_time(int(before))}, a period of {period:,} s started at "
        near = before - _MAX_SKEW - period < report.period <= time.time() + _MAX_SKEW
        yield never(what + format_time(report.period), report.period % period or not near)


@PROBES.add("clock", period="a period must start at now - now mod period, by the real clock")
def _clock(adapter: Adapter) -> Findings:
    return {"period": _period_tests(adapter)}


@PROBES.add("zone", utc="periods follow the local time zone")
def _zone(adapter: Adapter) -> Findings:
    with adapter.spawn("zone") as other:
        offset, tests = other.greet().get("utc_offset"), list(_period_tests(other))
    if not offset and all(test.p_value for test in tests):
        raise NotChecked("hello gives no utc_offset that shows TZ to have taken effect")
    return {"utc": tests}


@PROBES.add("locale", dates="periods follow the locale", text="text follows the locale's charset")
def _locale(adapter: Adapter) -> Findings:
    with adapter.spawn("locale") as other:
        other.greet("the adapter does not start under LC_ALL=C")
        return {"dates": list(_period_tests(other)), "text": _text_tests(other)}


def _text_tests(adapter: Adapter) -> list[Test] | NotChecked:
    """Without noise, a report is its value's encoding."""
    only_strings = [name for name in adapter.declared if name == "strings" or name not in DOMAINS]
    try:
        metric = replace(adapter, declared=only_strings).metric()
    except NotChecked:
        return NotChecked("no mechanism is declared together with strings")
    texts = [f"caf\u00e9 \u5730 {i}" for i in range(8)]
    (reports,) = adapter.live(metric, 1, texts)
    wrong = [
        report.response != metric.mechanism.encoding(report.seed, text)
        for report, text in zip(reports, texts, strict=True)
    ]
    return [rate_test("a report was not of its string", wrong, 2**-23, at_most=True)]


def _next_minute(adapter: Adapter) -> Findings:
    adapter.greet()
    metric = replace(adapter.metric(), period=60)
    known, new = steps_for(metric, 2)
    ((first, _, *later),) = adapter.session([metric], 1, [known, {"do": "wait"}, known, new])
    start = read_report(metric, first).period
    stuck = any(read_report(metric, result).period <= start for result in later)
    return {"period": [never("a report of the next minute kept the period before", stuck)]}


_CHECKS = {"period": "the clock is read only once"}
PROBES.append(Probe("turning", ("session",), _next_minute, _CHECKS, waits=True))

"""Cases for plans of format 3: the key `send` is checked, and changes nothing else."""

from collections.abc import Iterator
from dataclasses import replace

from hushcount import Metric, Plan
from hushcount.conformance.cases.drafts import Draft, requiring
from hushcount.conformance.cases.metrics import dumps, metric_v1, metric_v2, plan_text
from hushcount.conformance.cases.plans import edited_fields, plan_case, valid_plan, whole_plan
from hushcount.conformance.cases.reports import report_case
from hushcount.conformance.cases.scenarios import Scenario
from hushcount.conformance.cases.servers import reports_of, tally_case
from hushcount.conformance.protocol import Json


def _plan(number: int, fields: Json) -> str:
    return dumps({"format": number, "metrics": {"m": fields}})


def _plans(metric: Metric) -> Iterator[Draft]:
    for send in "on_pause", "after_period":
        plan = _plan(3, edited_fields(metric, "send", send))
        yield valid_plan(f"format-3/plan/{send}", "fingerprint", "send is not hashed", metric, plan)
    mixed = Plan({"m": metric, "n": metric_v2("olh", name="n")})
    comment = "Each metric has its own send"
    yield replace(whole_plan(mixed), id="format-3/plan/mixed", comment=comment)
    for i, wrong in enumerate(["On_Pause", "on-pause", "", None, True, ["on_pause"]]):
        plan = _plan(3, edited_fields(metric, "send", wrong))
        yield plan_case(f"format-3/plan/send-{i}", "limit", f"send may not be {dumps(wrong)}", plan)
    sent = {"send": "after_period"}
    partly = dumps(mixed.to_dict()).replace(',"send":"after_period"', "")
    for name, flag, comment, plan in (
        ("missing", "keys", "Every metric needs send", partly),
        (
            "no-unit",
            "keys",
            "Format 2's keys stay",
            _plan(3, edited_fields(metric, "unit", ...) | sent),
        ),
        ("in-2", "keys", "send in format 2", _plan(2, metric.to_dict() | sent)),
        ("in-1", "keys", "send in format 1", _plan(1, metric_v1("olh").to_dict() | sent)),
        ("later", "limit", "A later format", plan_text(metric).replace(":3,", ":4,", 1)),
    ):
        yield plan_case(f"format-3/plan/{name}", flag, comment, plan)


def _reports(metric: Metric) -> Iterator[Draft]:
    comment = "The reports of a format-3 plan have format 2"
    yield report_case("format-3/report", "basic", comment, metric, 1)
    yield tally_case("format-3/tally", "tally", comment, metric, reports_of("format-3", metric, 3))
    s = Scenario("format-3/upgrade", metric_v2("olh")).sends(0, 1, 2)
    s.restart(metric).sends(0, 1, 2).sends(1, 2, 1)
    yield s.draft("upgrade", "A change of send keeps the memos and the slots")


def targeted() -> Iterator[Draft]:
    metric = metric_v2("olh", send="on_pause")
    return requiring("format-3", *_plans(metric), *_reports(metric))

"""Plans of format 3: the key `send` is checked, and changes nothing else."""

from collections.abc import Iterator
from dataclasses import replace

from hushcount import Metric, Plan
from hushcount.conformance.cases.drafts import Draft, compiled, current, edited, plan_text, text
from hushcount.conformance.cases.extensions import taking
from hushcount.conformance.cases.plans import same, verdict, whole
from hushcount.conformance.cases.reports import first_report
from hushcount.conformance.cases.scenarios import Story
from hushcount.conformance.cases.servers import crowd_of, tallied
from hushcount.conformance.protocol import Json


def _plan(number: int, fields: Json) -> str:
    return text({"format": number, "metrics": {"m": fields}})


def _plans(metric: Metric) -> Iterator[Draft]:
    for send in "on_pause", "after_period":
        plan = _plan(3, edited(metric, "send", send))
        yield same(f"format-3/plan/{send}", "fingerprint", "send is not hashed", metric, plan)
    mixed = Plan({"m": metric, "n": current("olh", name="n")})
    yield replace(whole(mixed), id="format-3/plan/mixed", comment="Each metric has its own send")
    for i, wrong in enumerate(["On_Pause", "on-pause", "", None, True, ["on_pause"]]):
        comment, plan = f"send may not be {text(wrong)}", _plan(3, edited(metric, "send", wrong))
        yield verdict(f"format-3/plan/send-{i}", "limit", comment, metric, plan, False)
    sent = {"send": "after_period"}
    partly = text(mixed.to_dict()).replace(',"send":"after_period"', "")
    for name, flag, comment, plan in (
        ("missing", "keys", "Every metric needs send", partly),
        ("no-unit", "keys", "Format 2's keys stay", _plan(3, edited(metric, "unit", ...) | sent)),
        ("in-2", "keys", "send in format 2", _plan(2, metric.to_dict() | sent)),
        ("in-1", "keys", "send in format 1", _plan(1, compiled("olh").to_dict() | sent)),
        ("later", "limit", "A later format", plan_text(metric).replace(":3,", ":4,", 1)),
    ):
        yield verdict(f"format-3/plan/{name}", flag, comment, metric, plan, False)


def _reports(metric: Metric) -> Iterator[Draft]:
    comment = "The reports of a format-3 plan have format 2"
    yield first_report("format-3/report", "basic", comment, metric, 1)
    yield tallied("format-3/tally", "tally", comment, metric, crowd_of("format-3", metric, 3))
    story = Story("format-3/upgrade", current("olh")).tells(0, 1, 2)
    story.restart(metric).tells(0, 1, 2).tells(1, 2, 1)
    yield story.draft("upgrade", "A change of send keeps the memos and the slots")


def aimed() -> Iterator[Draft]:
    metric = current("olh", send="on_pause")
    return taking("format-3", *_plans(metric), *_reports(metric))

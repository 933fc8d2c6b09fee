"""Live checks of format 2's features: each device's view, its metric of a group, and its labels."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from hushcount.conformance.live.adapter import Adapter, NotChecked
from hushcount.conformance.live.messages import read_report, steps_for
from hushcount.conformance.live.probe import Findings, Probe, Probes, never, rate_test
from hushcount.conformance.protocol import Json
from hushcount.conformance.sample_values import sample_values
from hushcount.core.domains import KINDS
from hushcount.core.metric import Group, Metric

_MAP = {"south": 0, "west": 0, "north": 0.1, "east": 0.1, "cell_metres": [4000, 2000, 1000]}
_DOMAINS: dict[str, tuple[Json, tuple[str, ...]]] = {
    "boolean": ({"kind": "boolean"}, ("grr",)),
    "number": ({"kind": "number", "low": 0, "high": 5, "step": 1}, ("grr",)),
    "levels": ({"kind": "grid", **_MAP}, ("olh-pooled", "olh")),
    "discovery": ({"kind": "strings", "discover": 2}, ("olh-pooled",)),
}
"""For each capability, a domain that needs it and the mechanisms that take that domain."""


def _metric_with(capability: str, adapter: Adapter) -> Metric:
    domain, mechanisms = _DOMAINS[capability]
    adapter.require(capability, domain["kind"])
    mechanism = next((name for name in mechanisms if name in adapter.declared), mechanisms[0])
    adapter.require(mechanism)
    cap = 2 if KINDS[domain["kind"]].may_be_capped else None
    return adapter.compile({"domain": domain, "mechanism": mechanism, "max_values": cap})


def _views(capability: str, adapter: Adapter) -> Findings:
    metric = _metric_with(capability, adapter)
    pair = sample_values(metric.domain, 2)  # Every view tells the first value from the last.
    devices = adapter.live(metric, 600, pair * 2, restart=True)
    views = np.array([[report.view for report in device] for device in devices])
    changed = np.zeros((len(devices), 2), bool)
    for device, i in np.ndindex(changed.shape):
        report = devices[device][i]
        view = metric.view(report.view)
        encoding = view.mechanism.encoding(report.seed, view.domain.key(pair[i]))
        changed[device, i] = report.response != encoding
    chance, share = float(1 - metric.mechanism.channel().p), 1 / metric.views
    answers = [[(report.seed, report.response) for report in device] for device in devices]
    return {
        "views": [
            rate_test("a device's view changed", (views != views[:, :1]).any(axis=1), 0),
            *(rate_test(f"the view was {i}", views[:, 0] == i, share) for i in range(metric.views)),
        ],
        "chances": [
            rate_test("the symbol was changed", changed, chance),
            rate_test("both values were changed", changed.all(axis=1), chance**2),
        ],
        "memos": [rate_test("a memo's response changed", [a[:2] != a[2:] for a in answers], 0)],
    }


_CHECKS = {
    "views": "each device must draw its view uniformly, and once",
    "chances": "the noise within a view does not have the plan's probabilities",
    "memos": "reports of a value must share one permanent response",
}
PROBES = Probes(Probe(name, ("format-2",), partial(_views, name), _CHECKS) for name in _DOMAINS)
_GROUP_RULE = "each device must draw one metric of a group"


@PROBES.add("groups", "format-2", "groups", "session", one=_GROUP_RULE, shares=_GROUP_RULE)
def _groups(adapter: Adapter) -> Findings:
    group = Group("g", ("a", "b", "c"))
    metrics = [replace(adapter.metric(name=name), group=group) for name in group.metrics]
    steps = [step for metric in metrics for step in steps_for(metric, 1)]
    devices = adapter.session(metrics, 300, [*steps, {"do": "restart"}, *steps])
    asked = np.array([["json" in result for result in device] for device in devices])
    before, after = asked[:, :3], asked[:, 4:]
    return {
        "one": [
            rate_test("a device did not answer exactly one metric", before.sum(axis=1) != 1, 0),
            rate_test("a device changed its metric on reopening", (before != after).any(axis=1), 0),
        ],
        "shares": [rate_test(f"metric {i + 1} was asked", before[:, i], 1 / 3) for i in range(3)],
    }


@PROBES.add("labels", "format-2", "labels", "session", listed="a label must be listed and given")
def _labels(adapter: Adapter) -> Findings:
    metric = replace(adapter.metric(), labels={"app": ("1.0", "2.0")})
    given = [{"app": "1.0"}, {"app": "me at home"}, {"app": "2.0"}, {}, {"app": "2.0"}]
    (bare,) = steps_for(metric, 1)
    (results,) = adapter.session([metric], 1, [*(bare | {"labels": each} for each in given), bare])
    sent = [read_report(metric, result).labels for result in results]
    wrong = sent != [(("app", v),) for v in ("1.0", "other", "2.0", "other", "2.0", "other")]
    what = f"the labels {given}, and then none, were sent as {list(map(dict, sent))}"
    return {"listed": [never(what, wrong)]}


@PROBES.add("recorded", "format-2", "session", "ids", whole="recording may add only an id")
def _recorded(adapter: Adapter) -> Findings:
    """Without a second stage, a device's reports of one value are all the same."""
    metric, given = adapter.metric(first=0.5), {}
    for capability in _DOMAINS:
        with suppress(NotChecked):
            metric = max(metric, _metric_with(capability, adapter), key=lambda each: each.views)
    if "labels" in adapter.declared:
        metric, given = replace(metric, labels={"app": ("1.0",)}), {"labels": {"app": "1.0"}}
    steps = [steps_for(metric, 1, do)[0] | given for do in ("encode", "record")]
    differ = [
        len({read_report(metric, result)._replace(id=None, period=0) for result in device}) > 1
        for device in adapter.session([metric], 32, steps)
    ]
    return {"whole": [rate_test("a recorded report differed from the encoded one", differ, 0)]}

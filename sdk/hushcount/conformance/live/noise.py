"""Live checks of each mechanism's noise and cap, on many new devices."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from hushcount import OUTSIDE, Error, Metric
from hushcount.conformance.layout import layout_of
from hushcount.conformance.live.adapter import NEARLY_UNIFORM, Adapter, requirements_of
from hushcount.conformance.live.messages import read_report, steps_for
from hushcount.conformance.live.noise_tests import CHECKS, Sample
from hushcount.conformance.live.probe import Findings, Probe, Test, rate_test, similarity_test
from hushcount.conformance.protocol import MECHANISMS
from hushcount.conformance.sample_values import sample_values
from hushcount.core.report import MAX_DURATION

_CAP = 8


class _Experiment(NamedTuple):
    name: str
    devices: int
    restart: bool
    epsilons: tuple[float, float]
    rappor: tuple[float, float, float]  # f, p and q


_PERMANENT = (1.0, 1.0), (0.5, 0.0, 1.0)  # No second stage, so a report is the memo.
_INSTANTANEOUS = (1.0, 20.0), (1e-6, 0.25, 0.625)  # Almost no noise in the first stage.
_EXPERIMENTS = (
    _Experiment("permanent", 800, False, *_PERMANENT),
    _Experiment("instantaneous", 800, False, *_INSTANTANEOUS),
    _Experiment("both", 400, False, (1.0, 2.0), (0.5, 0.125, 0.75)),
    _Experiment("permanent-restart", 40, True, *_PERMANENT),
    _Experiment("instantaneous-restart", 100, True, *_INSTANTANEOUS),
)


def _history(metric: Metric) -> list[object]:
    """Fill the cap, outside first, and overflow once; repeat those values; overflow again."""
    values = [OUTSIDE] * metric.domain.has_outside + sample_values(metric.domain, _CAP + 2)
    *new, extra = values[: _CAP + 2]
    return [*new, *reversed(new), extra]


def _experiment(experiment: _Experiment, mechanism: str, adapter: Adapter) -> Findings:
    # With few symbols each wrong one is common, and 11 bits leave the last byte partly filled.
    source = adapter.source(mechanism, _CAP + 2)
    source["epsilon_report"], source["epsilon_value"] = experiment.epsilons
    if mechanism == "rappor":
        shape = {"bits": 11, "hashes": 2, "cohorts": 5}
        source[mechanism] = shape | dict(zip("fpq", experiment.rappor, strict=True))
        source["epsilon_report"] = source["epsilon_value"] = None
    metric = adapter.compile(source | {"max_values": _CAP})
    sample = Sample(adapter, metric, experiment.devices, _history(metric), experiment.restart)
    return {name: tests(sample) for name, (tests, _) in CHECKS.items()}


def _cap(mechanism: str, adapter: Adapter) -> Findings:
    """Without noise, a report shows whether its value got a slot."""
    metric = replace(adapter.metric(0, 0, mechanism), max_values=_CAP, renew=MAX_DURATION)

    def tests(restart: bool) -> Iterator[Test]:
        sample = Sample(adapter, metric, 40, _history(metric), restart)
        wrong = (sample.changed & sample.units[-1].mask).any(axis=2)
        if wrong[:, 0].sum() > 2:
            raise Error("even without noise, a first report is not its value's encoding")
        for i, key in enumerate(sample.keys):
            what = f"report {i + 1}, within the cap of {_CAP}, was not of its value"
            if key == metric.domain.overflow:
                what = f"report {i + 1}, past the cap of {_CAP}, was not of overflow"
            yield rate_test(what, wrong[:, i], 2**-24, at_most=True)

    return {"open": tests(False), "restart": tests(True)}


def _rates(mechanism: str, adapter: Adapter) -> Findings:
    """Many reports at extreme thresholds, where a small bias makes a large difference."""

    def tests(first: float, second: float, symbol_reports: int) -> Iterator[Test]:
        metric = adapter.metric(first, second, mechanism)
        is_bits, values = layout_of(metric.mechanism).is_bits, sample_values(metric.domain, 64)
        history = values if first else values[:1] * 1024
        reports = 8192 if is_bits else symbol_reports  # Enough to show 1% too little noise.
        sample = Sample(adapter, metric, reports // len(history), history, restart=False)
        changed, unit = sample.changed, sample.units[-1]
        if is_bits and not first and second < 0.5:
            changed ^= changed.mean(axis=1, keepdims=True) > 0.5  # The memo may have a flipped bit.
        yield rate_test(f"{unit.name} was changed", changed[unit.mask], unit.changed)

    return {
        "permanent": tests(NEARLY_UNIFORM, 0, 12_288),
        "often": tests(0, NEARLY_UNIFORM, 20_480),
        "seldom": tests(0, 2**-12, 20_480),
    }


def _two_metrics(mechanism: str, adapter: Adapter) -> Findings:
    """Two metrics of one open client, which differ only in name, are given the same values."""
    findings = {}
    for check, first, second in ("memos", NEARLY_UNIFORM, 0.0), ("coins", 0.0, NEARLY_UNIFORM):
        pair = [adapter.metric(first, second, mechanism, name) for name in "ab"]
        steps = [step | {"metric": name} for step in steps_for(pair[0], 8) for name in "ab"]
        rows = adapter.session(pair, 16, steps)
        a, b = ([read_report(m, r) for row in rows for r in row[i::2]] for i, m in enumerate(pair))
        starts = (bytes(report.response[0] for report in reports) for reports in (a, b))
        findings[check] = [similarity_test("both metrics' responses were alike", *starts)]
    shared = np.array([one.seed == other.seed for one, other in zip(a, b, strict=True)])[::8]
    findings["seeds"] = [rate_test("both metrics had one seed", shared, 1 / 255, at_most=True)]
    return findings


_CAP_CHECKS = {
    "open": "the cap is at fault",
    "restart": "the cap is at fault, or its counts or windows are lost on reopening",
}
_EXPERIMENT_CHECKS = {name: meaning for name, (_, meaning) in CHECKS.items()}
_RATE_CHECKS = {
    "permanent": "the permanent stage keeps the true value too often or too seldom",
    "often": "the instantaneous coins are biased",
    "seldom": "the instantaneous coins are biased, or have too few random bits",
}
_METRIC_CHECKS = {
    "seeds": "two metrics share a seed or cohort",
    "memos": "two metrics share permanent coins or memos",
    "coins": "two metrics share instantaneous coins",
}


def _probes(mechanism: str) -> Iterator[Probe]:
    rows: list[tuple[str, Callable[[str, Adapter], Findings], dict[str, str]]] = [
        ("cap", _cap, _CAP_CHECKS),
        *[(each.name, partial(_experiment, each), _EXPERIMENT_CHECKS) for each in _EXPERIMENTS],
        ("rates", _rates, _RATE_CHECKS),
        ("metrics", _two_metrics, _METRIC_CHECKS),
    ]
    for name, measure, checks in rows:
        if mechanism in ("grr", "oue"):  # They have no seed.
            checks = {key: meaning for key, meaning in checks.items() if key != "seeds"}
        requires = requirements_of(mechanism) + (("session",) if name == "metrics" else ())
        yield Probe(f"{mechanism}/{name}", requires, partial(measure, mechanism), checks)


PROBES = [probe for mechanism in MECHANISMS for probe in _probes(mechanism)]

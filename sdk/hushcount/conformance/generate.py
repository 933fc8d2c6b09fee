"""From drafts to vector files: the production code answers, and each draft checks its answer."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from types import ModuleType

from hushcount import Error, Metric, Plan
from hushcount.conformance import reference, suite
from hushcount.conformance.cases import (
    accumulated,
    domains,
    extensions,
    features,
    format3,
    plans,
    reports,
    scenarios,
    servers,
    stores,
)
from hushcount.conformance.cases.drafts import Draft, standard_metrics
from hushcount.conformance.cases.flags import FLAGS
from hushcount.conformance.compare import difference, unseal
from hushcount.conformance.suite import Case
from hushcount.errors import InputError

_MODULES = plans, domains, reports, scenarios, stores, servers, accumulated
_INTERMEDIATES = {
    "value": {"size"},
    "stage": {"coins_used"},
    "report": {"view", "canonical", "seed", "encoding", "permanent_key", "tag", "permanent"}
    | {"coins_used", "response"},
    "accumulate": {"first"},
}


_SIGNS = {
    "format-2": r'^\{"format":2,|"kind":"(boolean|number)"|"levels":|"discover":|"send":"',
    "format-3": r'"send":"',
    "labels": r'"labels":\{"',
    "groups": r'"group":\{',
    "levels": r'"levels":',
    "discovery": r'"discover":',
}
"""How a plan's or a domain's text shows that it takes a feature."""


def _features(draft: Draft) -> list[str]:
    texts = suite.texts_of(draft.request)
    shown = {name for name, sign in _SIGNS.items() if any(re.search(sign, t) for t in texts)}
    if draft.request["op"] == "parse" and draft.want.get("binary", "").startswith("02"):
        shown.add("format-2")
    return sorted(shown.union(draft.features))


def _case(group: str, draft: Draft, base: bool) -> Case:
    """A case of the base is asked of every adapter, even one that holds a plan of format 2."""
    name = f"{group}/{draft.id}"
    answer = unseal(draft.request, reference.answer(draft.request))
    if problem := difference(draft.want, answer):
        raise Error(f"{name}: this SDK contradicts the reasoning behind the case: {problem}")
    if "file" in answer and "format" not in draft.want["file"]:
        del answer["file"]["format"]
    optional = _INTERMEDIATES.get(draft.request["op"], set())
    intermediates = {key: value for key, value in answer.items() if key in optional}
    expected = {key: value for key, value in answer.items() if key not in optional}
    about = name, draft.flag, draft.comment, draft.mechanisms, draft.request
    features = [] if base else _features(draft)
    return Case(*about, draft.intermediates | intermediates, expected, features)


def _for_metric(module: ModuleType, label: str, metric: Metric) -> Iterator[Draft]:
    """The group is outside the fingerprint, and has cases of its own."""
    yield from module.for_metric(label, metric if module is plans else replace(metric, group=None))
    if module is reports:
        yield from features.for_metric(label, metric)


def _extensions() -> Iterator[Draft]:
    yield from extensions.aimed()
    yield from features.aimed()
    for label, metric in features.standard_metrics().items():
        for group, module in zip(suite.GROUPS, _MODULES, strict=True):
            yield from _for_metric(module, f"{label}/{group}", metric)
    yield from format3.aimed()  # New cases go last, so that earlier texts keep their names.


def files(plan: Plan | None = None) -> Iterator[tuple[str, bytes]]:
    """The name and bytes of each file of the shipped suite, or of one for a plan's metrics."""
    metrics = standard_metrics() if plan is None else plan.metrics
    for group, module in zip(suite.GROUPS, _MODULES, strict=True):
        drafts = [d for pair in metrics.items() for d in _for_metric(module, *pair)]
        if plan is None:
            drafts += module.aimed()
        elif module is plans:
            drafts.append(plans.whole(plan))
        elif module is accumulated:
            drafts += [accumulated.at_length(*pair) for pair in metrics.items()]
        cases = [_case(group, draft, base=plan is None) for draft in drafts]
        yield f"{group}.json", suite.dump(group, FLAGS, cases)
    if plan is None:
        cases = [_case(suite.EXTENSIONS, draft, base=False) for draft in _extensions()]
        yield f"{suite.EXTENSIONS}.json", suite.dump(suite.EXTENSIONS, FLAGS, cases)


def generate(folder: suite.Folder, plan: Plan | None = None) -> int:
    """Write a suite, and return how many cases it has."""
    paths = [Path(folder, f"{group}.json") for group in (*suite.GROUPS, suite.EXTENSIONS)]
    for path in paths:
        if path.exists() and not suite.is_dump(path):
            raise InputError(f"{path} is not a file of vectors; move it, or give another folder")
    made = dict(files(plan))  # All first: a failure must not leave half of a new suite.
    Path(folder).mkdir(parents=True, exist_ok=True)
    paths[-1].unlink(missing_ok=True)  # A plan's suite has none.
    for name, data in made.items():
        Path(folder, name).write_bytes(data)
    return len(suite.load(folder))

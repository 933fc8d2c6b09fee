"""From drafts to vector files: the production code answers, and each draft checks its answer."""

from collections.abc import Iterator
from pathlib import Path

from hushcount import Error, Plan
from hushcount.conformance import reference, suite
from hushcount.conformance.cases import (
    accumulated,
    domains,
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
    "report": {"canonical", "seed", "encoding", "permanent_key", "tag", "permanent"}
    | {"coins_used", "response"},
    "accumulate": {"first"},
}


def _case(group: str, draft: Draft) -> Case:
    name = f"{group}/{draft.id}"
    answer = unseal(draft.request, reference.answer(draft.request))
    if problem := difference(draft.want, answer):
        raise Error(f"{name}: this SDK contradicts the reasoning behind the case: {problem}")
    optional = _INTERMEDIATES.get(draft.request["op"], set())
    intermediates = {key: value for key, value in answer.items() if key in optional}
    expected = {key: value for key, value in answer.items() if key not in optional}
    about = name, draft.flag, draft.comment, draft.mechanisms
    return Case(*about, draft.request, draft.intermediates | intermediates, expected)


def files(plan: Plan | None = None) -> Iterator[tuple[str, bytes]]:
    """The name and bytes of each file of the shipped suite, or of one for a plan's metrics."""
    metrics = standard_metrics() if plan is None else plan.metrics
    for group, module in zip(suite.GROUPS, _MODULES, strict=True):
        drafts = [d for label, metric in metrics.items() for d in module.for_metric(label, metric)]
        if plan is None:
            drafts += module.aimed()
        elif module is plans:
            drafts.append(plans.whole(plan))
        elif module is accumulated:
            drafts += [accumulated.at_length(*pair) for pair in metrics.items()]
        yield f"{group}.json", suite.dump(group, FLAGS, [_case(group, draft) for draft in drafts])


def generate(folder: suite.Folder, plan: Plan | None = None) -> int:
    """Write a suite, and return how many cases it has."""
    for path in (Path(folder, f"{group}.json") for group in suite.GROUPS):
        if path.exists() and not suite.is_dump(path):
            raise InputError(f"{path} is not a file of vectors; move it, or give another folder")
    made = dict(files(plan))  # All first: a failure must not leave half of a new suite.
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name, data in made.items():
        Path(folder, name).write_bytes(data)
    return len(suite.load(folder))

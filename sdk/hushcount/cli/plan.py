"""`hushcount plan`: check and compile a plan, size a study, and weigh what it gives away."""

import argparse
from collections.abc import Iterator
from pathlib import Path

from hushcount.analysis.planning import linking
from hushcount.analysis.planning.counts import check_devices
from hushcount.analysis.planning.questions import Held, question
from hushcount.analysis.render import details, output, overview
from hushcount.cli import _data, _shared
from hushcount.errors import InputError, PlanConflictError, PlanError
from hushcount.plans.plan import Plan

_DEVICES = 100_000


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("plan", metavar="PLAN", help="a plan, as TOML or compiled JSON")
    add("--devices", type=_shared.count, metavar="N", help="in each period (default: 100,000)")
    add("--metric", metavar="M", help="give the details of this metric")
    add("--data", metavar="DATA.csv", help="that metric's crowd, in place of a made-up one")
    add("--share", type=_shared.share, default=0.01, help="a share to detect (default: 1%%)")
    _shared.add_candidates(parser, "the strings that you will count")
    add("--out", type=Path, metavar="FILE.json", help="write the compiled plan, which apps ship")
    _data.add_options(parser)


def run(arguments: argparse.Namespace) -> int:
    out, devices = arguments.out, arguments.devices or _DEVICES
    check_devices(devices)
    plan, earlier, notes = _compile(Path(arguments.plan), out)
    chosen = None
    if arguments.metric or arguments.data or len(plan.metrics) == 1:
        chosen = _shared.metric_name([plan], arguments.metric)
    candidates = _shared.candidates(arguments, chosen or "") or []
    questions = {name: question(m, len(candidates)) for name, m in plan.metrics.items()}
    held: dict[str, Held] = {}
    if chosen and arguments.data:
        metric = plan.metrics[chosen]
        data = _data.read(arguments, metric, strict=True)
        held[chosen] = linking.held_in(data, metric)

    title = f"{arguments.plan}: {overview.heading(plan, devices)}"
    title += "." if arguments.devices else ". Give your own number with --devices."
    parts = [overview.overview(plan, questions, devices, held)]
    if chosen:
        asked = questions[chosen]
        parts.append(details.details(asked, devices, arguments.share, held.get(chosen), candidates))
    else:
        notes.insert(0, "For the details of one metric, add --metric NAME.")
    for name, before in earlier.metrics.items() if earlier else ():
        if name in questions and plan.metrics[name].version > before.version:
            notes.append(overview.second_look(before, questions[name], held.get(name)))
    if out:  # Before the text, which a closed pipe would cut short.
        inputs = arguments.plan, arguments.data, arguments.candidates
        with output.replacing(out, filter(None, inputs)) as file:
            file.write(plan.to_json().encode())
        notes.append(f"Wrote {out}.")
    _shared.say(title)
    _shared.show("".join(f"\n{part}\n" for part in parts).rstrip())
    for note in notes:
        _shared.say("", note)
    return 0


def _compile(source: Path, out: Path | None) -> tuple[Plan, Plan | None, list[str]]:
    """The plan as it would ship, the compiled plan that it follows, and sentences on the two."""
    if out and out.suffix.lower() != ".json":
        raise InputError("--out must end in .json, by which a compiled plan is known")
    alone, beside = _shared.load_plan(str(source)), source.with_suffix(".json")
    if out and out.is_file():
        try:
            earlier = Plan.load(out)
        except PlanError as cause:
            raise InputError(f"{cause}. It was left as it is; give another name to --out") from None
        plan = _shared.load_plan(str(source), earlier)
        return plan, earlier, [*_kept(plan, alone, out)]
    try:
        earlier = Plan.load(beside)
    except PlanError:  # There is none, or the file is something else.
        return alone, None, []
    try:
        plan = _shared.load_plan(str(source), earlier)
    except PlanConflictError as cause:
        ignored = f"All this ignores {beside}, over which the plan would not compile: {cause}"
        return alone, None, [ignored, *_differing(alone, earlier, beside)]
    if out:
        return alone, earlier, [*_differing(alone, earlier, beside)]
    return plan, earlier, [*_kept(plan, alone, beside)]


def _other_mechanisms(plan: Plan, other: Plan) -> str:
    """The mechanisms of `plan` that `other` lacks in the same version."""
    pairs = ((m, other.metrics.get(name, m)) for name, m in plan.metrics.items())
    return overview.some(
        [
            f"{own.mechanism.name} for {own.name} (not {their.mechanism.name})"
            for own, their in pairs
            if own.version == their.version and own.mechanism.name != their.mechanism.name
        ]
    )


def _kept(plan: Plan, alone: Plan, lock: Path) -> Iterator[str]:
    if kept := _other_mechanisms(plan, alone):
        yield (
            f"All this follows {lock}, which keeps {kept}. Ship that file and not the TOML. "
            "A new version would get the default mechanism."
        )


def _differing(plan: Plan, earlier: Plan, lock: Path) -> Iterator[str]:
    if differing := _other_mechanisms(earlier, plan):
        yield (
            f"Warning: {lock} has {differing}. If it has shipped, devices would refuse this plan; "
            f"compile with --out {lock}."
        )

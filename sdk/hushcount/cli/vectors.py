"""`hushcount vectors`: generate, verify and run the conformance vectors."""

import argparse
from pathlib import Path

from hushcount import Plan
from hushcount.conformance import Outcome, runner, suite, verify
from hushcount.conformance.generate import generate
from hushcount.conformance.junit import junit
from hushcount.conformance.process import Adapter
from hushcount.errors import InputError

_SHOWN = 20


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(metavar="ACTION", dest="action", required=True)
    write = actions.add_parser("generate", help="write the vectors, or a suite for your own plan")
    write.add_argument("--plan", help="a plan, as TOML or compiled JSON")
    write.add_argument("--out", metavar="DIR", required=True, help="the folder for the seven files")
    check = actions.add_parser("verify", help="check this SDK against the vectors")
    check.add_argument("vectors", metavar="DIR", nargs="?", help="default: those that ship")
    drive = actions.add_parser("run", help="check any implementation through its adapter")
    drive.add_argument("--vectors", metavar="DIR", help="default: those that ship")
    drive.add_argument(
        "--only", metavar="PREFIX", action="append", help="cases whose id starts so; or live"
    )
    drive.add_argument("--no-live", action="store_true", help="skip the tests of real randomness")
    drive.add_argument(
        "--timeout", metavar="SECONDS", type=float, default=120, help="for one answer; default 120"
    )
    drive.add_argument("command", metavar="COMMAND", nargs="+", help="starts it; put -- before")
    for action in check, drive:
        action.add_argument("--junit", metavar="FILE", help="also write JUnit XML")


def run(arguments: argparse.Namespace) -> int:
    if arguments.action == "generate":
        plan = None if arguments.plan is None else Plan.load(arguments.plan)
        print(f"Wrote {generate(arguments.out, plan):,} cases to {arguments.out}")
        return 0
    outcome = verify(arguments.vectors) if arguments.action == "verify" else _drive(arguments)
    _summarise(outcome)
    if arguments.junit:
        Path(arguments.junit).parent.mkdir(parents=True, exist_ok=True)
        Path(arguments.junit).write_bytes(junit(outcome))
    return 0 if outcome.ok else 1


def _drive(arguments: argparse.Namespace) -> Outcome:
    if not 0 < arguments.timeout <= 86400:
        raise InputError("--timeout must be above 0 and at most 86,400 seconds")
    everything, only = suite.load(arguments.vectors), tuple(arguments.only or [""])
    for prefix in only:
        if prefix != "live" and not any(case.id.startswith(prefix) for case in everything):
            groups = ", ".join(suite.GROUPS)
            raise InputError(f"no case's id starts with {prefix!r}; try {groups} or live")
    cases = [case for case in everything if case.id.startswith(only)]
    live = not arguments.no_live and (not arguments.only or "live" in only)
    with Adapter(arguments.command, arguments.timeout) as adapter:
        outcome = runner.run(cases, adapter.ask, live=live)
    unasked = [case.id for case in everything if not case.id.startswith(only)]
    unasked += [] if live else ["live"]
    outcome.results += [runner.Result(name, "omitted", "left out by an option") for name in unasked]
    return outcome


def _summarise(outcome: Outcome) -> None:
    failures = outcome.failures
    # The last is always shown: it is the one that says why a run was cut short.
    for failure in failures[:-1][: _SHOWN - 1] + failures[-1:]:
        print(f"FAIL {failure}")
    if len(failures) > _SHOWN:
        print(f"{len(failures) - _SHOWN:,} more failures are not shown; --junit lists them all")
    for reason, count in outcome.omitted.items():
        print(f"Omitted {count:,}: {reason}")
    if live := sum(r.id.startswith("live/") and r.status != "omitted" for r in outcome.results):
        from hushcount.conformance.live import FALSE_ALARM

        print(f"Live mode: {live} checks; a sound client fails a run with chance {FALSE_ALARM:g}")
    verdict = "OK" if outcome.ok else "FAILED" if failures else "FAILED, as nothing was asked"
    print(f"{verdict}: {outcome.passed:,} passed, {len(failures):,} failed")

"""The live checks, which test a client with its real randomness, clock and files.

A probe sends requests to the adapter, and makes one or more checks of the answers. A check is a
family of exact tests. `FALSE_ALARM` is split evenly between the checks, and within a check between
its tests, so the rate holds however the tests depend on each other.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace

from hushcount import Error
from hushcount.conformance.live import clock, format2, noise, randomness, store_files
from hushcount.conformance.live.adapter import Adapter, NotChecked
from hushcount.conformance.live.probe import Probe, Test
from hushcount.conformance.outcome import CUT_SHORT, Result
from hushcount.conformance.protocol import HELLO, AdapterError

FALSE_ALARM = 1e-6
"""A correct client fails a whole run with at most this chance."""

PROBES = [p for module in (noise, format2, randomness, clock, store_files) for p in module.PROBES]
IDS = [name for probe in PROBES for name in probe.ids]

REVIEW = (
    "Secrets, coins, nonces and ids come straight from the system's secure generator. "
    "A good cipher or hash with a seed that can be guessed, such as the time, passes every test. "
    "So does a well-mixed weak generator, such as Java's ThreadLocalRandom.",
    "The clock is the wall clock, in 64 bits. One that fails from 2038, or that misses sleep and "
    "corrections, passes every test.",
    "The adapter calls the code that ships, every other overload calls that same code, and no app "
    "can pass in a secret or coins.",
    "A save is synced before it returns, and fails if its sync or its rename does.",
    "A lock keeps out other threads and processes, the file is read again under it, and threads "
    "share no formatter or buffer.",
    "No log, error, crash report or backup holds a true value, the secret or the store's key.",
    "Whether and when a report is sent does not depend on its value, and nothing that identifies "
    "the device is sent with it.",
)
"""Requirements that no test from outside can check."""

_MAX_RESTARTS = 3


def run(adapter: Adapter, prefixes: tuple[str, ...] = ("",)) -> list[Result]:
    """Make the checks whose ids start with one of the prefixes."""
    probes = [chosen for probe in PROBES if (chosen := probe.only(prefixes)).checks]
    with ThreadPoolExecutor(1) as pool, ExitStack() as processes:
        waiting = [_in_background(p, adapter, processes, pool) for p in probes if p.waits]
        results = list(_in_sequence([p for p in probes if not p.waits], adapter, processes))
        results += [result for wait in waiting for result in wait()]
    return _with_cap_hint(results)


def check(probe: Probe, adapter: Adapter) -> list[Result]:
    """One probe's results. Raises only AdapterError, after which the process cannot be used."""
    try:
        adapter.require(*probe.requires)
        findings = probe.measure(adapter)
        checks = zip(probe.ids, probe.checks.items(), strict=True)
        return [_result(name, meaning, findings[key]) for name, (key, meaning) in checks]
    except NotChecked as reason:
        return _omitted(probe, str(reason))
    except AdapterError:
        raise
    except Error as error:
        return [Result(f"live/{probe.name}", "failed", str(error))]


def _result(name: str, meaning: str, finding: Iterable[Test] | NotChecked) -> Result:
    if isinstance(finding, NotChecked):
        return Result(name, "omitted", str(finding))
    tests = list(finding)
    worst = min(tests, key=lambda test: test.p_value)
    if worst.p_value > FALSE_ALARM / len(IDS) / len(tests):
        return Result(name, "passed", f"{len(tests):,} tests")
    return Result(name, "failed", f"{meaning}: {worst.description}")


def _omitted(probe: Probe, reason: str) -> list[Result]:
    return [Result(name, "omitted", reason) for name in probe.ids]


def _in_sequence(
    probes: Sequence[Probe], adapter: Adapter, processes: ExitStack
) -> Iterator[Result]:
    """If a probe crashes the adapter, start it again, so that the others still run."""
    restarts, crashed = _MAX_RESTARTS if adapter.start else 0, False
    for probe in probes:
        if crashed and not restarts:
            yield from _omitted(probe, CUT_SHORT)
            continue
        try:
            if crashed:
                restarts -= 1
                adapter = processes.enter_context(adapter.spawn())
                adapter.ask(HELLO)
            results, crashed = check(probe, adapter), False
        except AdapterError as error:
            results, crashed = [Result(f"live/{probe.name}", "failed", str(error))], True
        yield from results


def _in_background(
    probe: Probe, adapter: Adapter, processes: ExitStack, pool: ThreadPoolExecutor
) -> Callable[[], list[Result]]:
    """Start a probe on its own process, and return a function that waits for its results."""
    try:
        adapter.require(*probe.requires)
        other = processes.enter_context(adapter.spawn())
    except NotChecked as reason:
        return _omitted(probe, str(reason)).copy
    return pool.submit(lambda: list(_in_sequence([probe], other, processes))).result


def _with_cap_hint(results: list[Result]) -> list[Result]:
    """Other checks compare each report with its value, so a wrong cap looks like wrong noise."""
    caps = {r.id.split("/")[1] for r in results if r.status == "failed" and "/cap/" in r.id}
    for i, result in enumerate(results):
        mechanism = result.id.split("/")[1]
        if result.status == "failed" and mechanism in caps and "/cap/" not in result.id:
            hint = f"\n    Fix the cap first (live/{mechanism}/cap): a wrong cap fails this too."
            results[i] = replace(result, message=result.message + hint)
    return results

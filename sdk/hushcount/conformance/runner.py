"""Runs the vectors against an adapter, and then any live checks."""

from collections.abc import Callable

from hushcount.conformance.compare import mismatch
from hushcount.conformance.outcome import CUT_SHORT, Outcome, Result
from hushcount.conformance.protocol import AdapterError, Ask, Json, read_capabilities, skip_reason
from hushcount.conformance.scripted_device import store_nonce
from hushcount.conformance.suite import Case

Progress = Callable[[int, int], object]


def run(
    cases: list[Case],
    ask: Ask,
    *,
    live: Callable[[list[str]], list[Result]] = lambda declared: [],
    progress: Progress | None = None,
) -> Outcome:
    """Ask every case that the adapter's capabilities allow. `live` is then called with those."""
    results: list[Result] = []
    files: dict[bytes, bytes] = {}
    current, done = "hello", 0
    try:
        declared = read_capabilities(ask)
        for done, case in enumerate(cases, 1):
            current = case.id
            results.append(_run_case(case, ask, declared, files))
            if progress:
                progress(done, len(cases))
    except AdapterError as error:
        rest = [Result(case.id, "omitted", CUT_SHORT) for case in cases[done:]]
        return Outcome([*results, Result(current, "failed", str(error)), *rest])
    return Outcome(results + live(declared))


def _run_case(case: Case, ask: Ask, declared: list[str], files: dict[bytes, bytes]) -> Result:
    if reason := skip_reason(declared, case.requires):
        return Result(case.id, "omitted", reason)
    answer = ask(case.request)
    problem = mismatch(case, answer) or _reused_nonce(case.request, answer, files) or ""
    return Result(case.id, "failed" if problem else "passed", problem, case.flag, case.comment)


def _reused_nonce(request: Json, answer: Json, files: dict[bytes, bytes]) -> str | None:
    """GCM reveals both files if two share a nonce. `files` holds the earlier ones, by nonce."""
    if request["op"] != "continue" or "error" in answer:
        return None
    for file in (bytes.fromhex(text) for text in (request["file"], answer["file"]) if text):
        if files.setdefault(store_nonce(file), file) != file:
            return "file: its nonce was already used for another file; draw one for every write"
    return None

"""Tests this SDK, or any other implementation, against the vectors of vectors/SPEC.md."""

from hushcount.conformance import runner, suite
from hushcount.conformance.outcome import Outcome, Result
from hushcount.conformance.protocol import Json
from hushcount.conformance.runner import Progress

__all__ = ["Outcome", "Result", "verify"]


def verify(folder: suite.Folder | None = None, progress: Progress | None = None) -> Outcome:
    """Check this SDK, in this process, against a folder or else the vectors that ship with it.

    `progress(done, total)` is called after each case.
    """
    from hushcount.conformance import reference  # `python -m` warns if its package imports it.

    def ask(request: Json) -> Json:
        try:
            return reference.answer(request)
        except Exception as error:  # A crash fails one case, and the others still run.
            return {"error": f"crash: {error!r}"}

    return runner.run(suite.load(folder), ask, progress=progress)

"""What a reporter says of itself. None of it holds a value."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from hushcount.errors import Error

if TYPE_CHECKING:
    from hushcount.delivery.outbox import Dropped
    from hushcount.delivery.upload import FlushResult


@dataclass(frozen=True)
class Status:
    """The reporter as its thread last saw it. `str()` puts it in words."""

    open: bool
    """Whether the store is open."""
    consent: bool | None
    """As `Reporter.consent`."""
    paused: bool
    queued: int
    sent: int
    """Since `start`."""
    dropped: "Dropped | None"
    """Reports lost from the outbox, by cause. None until the store has been read."""
    upload: "FlushResult | None"
    """The last upload that was tried."""
    problem: Error | None
    """What is in the way now, such as a locked keyring or a full disk."""
    mistakes: Mapping[str, int]
    """Each mistake in the app's calls, and how often it was made."""
    lost: Mapping[str, int]
    """Each cause for which something that the app said could not be kept, and how often."""

    def __str__(self) -> str:
        consent = {None: "not known yet", True: "given", False: "not given"}[self.consent]
        lines = [f"Consent is {consent}. {self.queued:,} queued, {self.sent:,} sent."]
        lines += [f"Last upload: {self.upload}"] if self.upload else []
        lines += [f"Problem: {self.problem}"] if self.problem else []
        lines += [f"Mistake ({count:,}): {text}" for text, count in self.mistakes.items()]
        lines += [f"Lost ({count:,}): {text}" for text, count in self.lost.items()]
        return "\n".join(lines)


class Log:
    """Counts mistakes and losses, keeps each task's present problem, and logs each once."""

    def __init__(self, strict: bool) -> None:
        self.strict = strict
        self.mistakes: dict[str, int] = {}
        self.lost: dict[str, int] = {}
        self.problems: dict[str, Error] = {}
        self.unraised: list[Error] = []  # for `sync` to raise, if strict
        self._logged: set[str] = set()

    def mistake(self, where: str, cause: Exception) -> Error:
        error = _safe(cause, f"{where}: ")
        self.mistakes[str(error)] = self.mistakes.get(str(error), 0) + 1
        self._once(str(error))
        return error

    def late_mistake(self, where: str, cause: Exception) -> None:
        """One that shows only when a period closes."""
        error = self.mistake(where, cause)
        if self.strict:
            self.unraised.append(error)

    def call(self, name: str, callback: Callable[[Any], object] | None, news: object) -> None:
        """Give one of the app's callbacks its news, if there is any."""
        try:
            if callback and news:
                callback(news)
        except Exception as cause:
            self.late_mistake(name, cause)

    def loss(self, cause: str) -> None:
        self.lost[cause] = self.lost.get(cause, 0) + 1
        self._once(f"lost: {cause}")

    @contextmanager
    def attempt(self, task: str) -> Iterator[None]:
        """An error becomes the task's problem, until the task next succeeds."""
        try:
            yield
        except Exception as cause:
            self.problems[task] = error = _safe(cause, "")
            self._once(str(error))
        else:
            self.problems.pop(task, None)

    def _once(self, text: str) -> None:
        if text not in self._logged:
            import logging  # Slow to import, and seldom needed.

            self._logged.add(text)
            logging.getLogger("hushcount").warning("%s", text)


def _safe(cause: Exception, prefix: str) -> Error:
    """A copy with no traceback, whose frames hold values. Only our own messages are trusted."""
    if isinstance(cause, Error):
        return type(cause)(f"{prefix}{cause}")
    return Error(f"{prefix}unexpected {type(cause).__name__}")

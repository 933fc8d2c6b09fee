"""The results of a run."""

from collections import Counter
from dataclasses import asdict, dataclass, field
from typing import Literal

from hushcount.conformance.protocol import Json

CUT_SHORT = "the run was cut short"


@dataclass(frozen=True)
class Result:
    """One case or live check."""

    id: str
    status: Literal["passed", "failed", "omitted"]
    message: str = ""
    flag: str = ""
    comment: str = ""

    def __str__(self) -> str:
        about = f" [{self.flag}] {self.comment}" if self.flag else ""
        return f"{self.id}{about}\n    {self.message}"


@dataclass
class Outcome:
    """A whole run."""

    results: list[Result] = field(default_factory=list)

    @property
    def passed(self) -> int:
        """How many cases and checks passed."""
        return sum(result.status == "passed" for result in self.results)

    @property
    def failures(self) -> list[Result]:
        """The results of the cases and checks that failed."""
        return [result for result in self.results if result.status == "failed"]

    @property
    def omitted(self) -> dict[str, int]:
        """How many cases were not asked, by reason."""
        return dict(Counter(r.message for r in self.results if r.status == "omitted"))

    @property
    def ok(self) -> bool:
        """True if something passed and nothing failed."""
        return self.passed > 0 and not self.failures

    def to_dict(self) -> Json:
        """The run, as JSON's types."""
        failures = [asdict(failure) for failure in self.failures]
        return {"ok": self.ok, "passed": self.passed, "failures": failures, "omitted": self.omitted}

"""The base class of mechanisms. Each stage is a pure function of parameters, input and coins."""

from abc import ABC, abstractmethod
from fractions import Fraction
from typing import ClassVar, NamedTuple, Self

from hushcount.core.coins import Coins
from hushcount.core.domains import Domain, Key
from hushcount.core.tables import Table
from hushcount.errors import ReportError


class Epsilons(NamedTuple):
    """What the thresholds really give, rounded up. `moment` is None where it is infinite."""

    report: float
    value: float
    moment: float | None


class Channel(NamedTuple):
    """The exact chances that a response supports a value (for rappor: sets one Bloom bit)."""

    memo_own: Fraction  # the permanent response, for the device's own value
    memo_other: Fraction  # the permanent response, for any other
    kept: Fraction  # the report, if the permanent response does
    gained: Fraction  # the report, if the permanent response does not

    @property
    def p(self) -> Fraction:
        """The chance that a report supports its own value."""
        return self.gained + self.memo_own * (self.kept - self.gained)

    @property
    def q(self) -> Fraction:
        """The chance that a report supports another value."""
        return self.gained + self.memo_other * (self.kept - self.gained)

    def variance(self, values: int) -> Fraction:
        """What one report adds to the variance of a count, on average over so many values."""
        p, q = self.p, self.q
        return q * (1 - q) / (p - q) ** 2 + (1 - p - q) / (p - q) / values


class Mechanism(ABC):
    """Encodings, permanent responses and reported responses all have `response_bytes` bytes."""

    name: ClassVar[str]
    domain: Domain
    seed_bytes = 0
    response_bytes: int

    @classmethod
    @abstractmethod
    def compile(cls, domain: Domain, metric: Table) -> Self:
        """Solve for thresholds. A table of the metric named after the mechanism holds options."""

    @classmethod
    @abstractmethod
    def load(cls, domain: Domain, parameters: Table) -> Self:
        """Read the parameters of a compiled plan."""

    @classmethod
    def unsuited(cls, domain: Domain) -> str | None:
        """Why this mechanism cannot serve a domain, if it cannot."""
        if cls.name not in domain.mechanisms:
            return f'cannot encode {domain.kind}; use "{domain.mechanisms[0]}"'
        return None

    def on(self, domain: Domain) -> Self:
        """The same thresholds, and so the same epsilons, on another view."""
        return self.load(domain, Table(self.parameters()))

    @abstractmethod
    def parameters(self) -> dict[str, int | str]:
        """The compiled form, thresholds in hex, in the order in which it is fingerprinted."""

    @abstractmethod
    def epsilons(self) -> Epsilons: ...

    @abstractmethod
    def channel(self) -> Channel: ...

    def seed(self, coins: Coins) -> bytes:
        """The device's lasting, public part of the encoding."""
        return b""

    @abstractmethod
    def encoding(self, seed: bytes, key: Key) -> bytes: ...

    @abstractmethod
    def permanent(self, encoding: bytes, coins: Coins) -> bytes: ...

    @abstractmethod
    def instantaneous(self, permanent: bytes, coins: Coins) -> bytes: ...

    @abstractmethod
    def supports(self, response: bytes, encoding: bytes) -> bool:
        """Whether a response counts toward the value with this encoding."""

    def check(self, seed: bytes, response: bytes) -> None:
        """Refuse what no honest client could have sent."""
        if len(seed) != self.seed_bytes:
            raise ReportError("the seed has the wrong length for its metric")
        if len(response) != self.response_bytes:
            raise ReportError("the response has the wrong length for its metric")

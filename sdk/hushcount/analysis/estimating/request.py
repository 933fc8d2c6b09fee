"""The checked arguments of a call to `estimate`."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real
from typing import Self

from hushcount.core.domains import Domain, Key
from hushcount.errors import BadValueError, InputError

_UNLISTED = "a strings metric needs candidates: a list of the strings to count"


@dataclass(frozen=True)
class Request:
    """The strings to count, and the rule for `published`."""

    candidates: tuple[str, ...] | None = None
    fdr: float = 0.05
    z: float | None = None
    searched: bool = False
    """Whether the candidates came from a search of these reports, so that none is needed again."""

    @classmethod
    def of(
        cls, candidates: Iterable[str] | None, fdr: float = 0.05, z: float | None = None
    ) -> Self:
        """Check an analyst's arguments."""
        if not isinstance(fdr, Real) or not 0 < fdr <= 0.5:
            raise InputError("fdr must be above 0 and at most 0.5; the default is 0.05")
        if z is not None and (not isinstance(z, Real) or not 0 <= z < math.inf):
            raise InputError("z must be a number of standard errors, such as 1.96")
        if candidates is None:
            return cls(None, fdr, z)
        if not isinstance(candidates, Iterable) or isinstance(candidates, str | bytes):
            raise InputError(_UNLISTED)
        return cls(tuple(candidates), fdr, z)

    def keys(self, domain: Domain) -> tuple[Key, ...] | None:
        """The candidates' keys, and then the reserved ones. None where the domain is a list."""
        if not domain.takes_candidates:
            if self.candidates is not None:
                raise InputError(f"candidates are only for strings, not for {domain.kind}")
            return None
        if not self.candidates:
            raise InputError(_UNLISTED)
        keys: list[Key] = []
        try:
            keys.extend(map(domain.key, self.candidates))
        except BadValueError as cause:
            raise InputError(f"candidate {len(keys) + 1:,}: {cause}") from None
        return (*keys, *range(domain.size, domain.symbols))

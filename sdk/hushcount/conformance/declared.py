"""What an adapter says that it implements, and so which cases and checks it is asked."""

from dataclasses import dataclass
from typing import NamedTuple, Self

from hushcount.conformance.protocol import Json
from hushcount.errors import Error

PROTOCOL = 1
ROLES = ("client", "server", "store")
BASE_MECHANISMS = ("grr", "oue", "olh", "rappor")
MECHANISMS = (*BASE_MECHANISMS, "olh-pooled")
BASE_DOMAINS = ("ranges", "grid", "integers", "categories", "strings")
DOMAINS = (*BASE_DOMAINS, "boolean", "number")
FEATURES = (
    *("format-2", "format-3", "labels", "groups", "levels", "discovery"),
    *("full-nfc", "bad-clock", "failed-save", "random", "session", "ids", "files"),
)
_KNOWN = {"roles": ROLES, "mechanisms": MECHANISMS, "domains": DOMAINS, "features": FEATURES}


class AdapterError(Error):
    """An adapter has stopped following the protocol, so its process can be asked no more."""

    code = "bad_adapter"


class NotChecked(Exception):
    """The adapter or the system does not offer what a live check takes."""


class Demands(NamedTuple):
    """What a case or a check takes: one of the roles, and all of the rest."""

    roles: tuple[str, ...] = ("client",)
    mechanisms: tuple[str, ...] = ()
    domains: tuple[str, ...] = ()
    features: tuple[str, ...] = ()


@dataclass(frozen=True)
class Declared:
    """An adapter's answer to hello."""

    roles: list[str]
    mechanisms: list[str]
    domains: list[str]
    features: list[str]

    @classmethod
    def read(cls, hello: Json) -> Self:
        if hello.get("protocol") != PROTOCOL:
            raise AdapterError(f'the answer to hello needs "protocol": {PROTOCOL}')
        given = {"domains": list(BASE_DOMAINS), "features": []} | hello
        for key, known in _KNOWN.items():
            if not isinstance(given.get(key), list) or any(n not in known for n in given[key]):
                listed = ", ".join(f'"{name}"' for name in known)
                raise AdapterError(f'the answer to hello needs "{key}": a list from {listed}')
        return cls(*(given[key] for key in _KNOWN))

    def lacks(self, demands: Demands) -> str | None:
        """Why the adapter is not asked, if it is not."""
        if not set(demands.roles) & set(self.roles):
            return f"the role {' or '.join(demands.roles)} is not declared"
        for key in "features", "mechanisms", "domains":
            for name in getattr(demands, key):
                if name not in getattr(self, key):
                    return f"the {key[:-1]} {name} is not declared"
        if not self.mechanisms:
            return "no mechanism is declared"
        return None if self.domains else "no domain is declared"

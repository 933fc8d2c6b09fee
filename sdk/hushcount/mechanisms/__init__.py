"""The randomising stages. A module here named `x` that defines `MECHANISM` is the mechanism "x".

Modules are imported only when a plan names them, so grr and olh never load numpy.
"""

import importlib
import pkgutil

from hushcount.mechanisms._base import Channel, Epsilons, Mechanism

__all__ = ["Channel", "Epsilons", "Mechanism", "find", "names"]


def names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(__path__) if module.name[0] != "_"]


def find(name: str) -> type[Mechanism]:
    mechanism: type[Mechanism] = importlib.import_module(f"{__name__}.{name}").MECHANISM
    return mechanism


def _bundle() -> None:
    """Never called. PyInstaller and its like pack only the modules that an import names."""
    from hushcount.mechanisms import grr, olh, oue, rappor  # noqa: F401

"""What happens to a reporter when its process forks or ends, or only works for another."""

import atexit
import os
import sys
from functools import cache
from typing import Protocol

FORK_TIMEOUT_SECONDS = 2.0


class Live(Protocol):
    def before_fork(self, patience: float) -> None: ...
    def after_fork(self, in_child: bool) -> None: ...
    def at_exit(self) -> None: ...


live: set[Live] = set()


def in_worker() -> bool:
    """Whether `multiprocessing` started this process. It may end it at any moment, unannounced."""
    if not (processes := sys.modules.get("multiprocessing.process")):
        return False
    importing_main = getattr(processes.current_process(), "_inheriting", False)
    return bool(processes.parent_process() or importing_main)


@cache
def watch_forks() -> None:
    def before() -> None:
        for each in [*live]:
            each.before_fork(FORK_TIMEOUT_SECONDS)

    def after(in_child: bool) -> None:
        for each in [*live]:
            each.after_fork(in_child)

    if hasattr(os, "register_at_fork"):
        os.register_at_fork(
            before=before, after_in_parent=lambda: after(False), after_in_child=lambda: after(True)
        )


@atexit.register  # On import, so that it runs after as many of the app's own handlers as it can.
def _at_exit() -> None:
    for each in [*live]:
        each.at_exit()

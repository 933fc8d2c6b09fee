"""Handles forks, exit, and the workers of `multiprocessing`."""

import atexit
import os
import sys
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hushcount.reporter.driver import Driver


live: "set[Driver]" = set()


def works_for() -> int:
    """The process whose `multiprocessing` started this one, and may end it unannounced; or 0."""
    if not (processes := sys.modules.get("multiprocessing.process")):
        return 0
    if parent := processes.parent_process():
        return int(parent.pid)
    importing_main = getattr(processes.current_process(), "_inheriting", False)
    return os.getppid() if importing_main else 0


@cache
def watch_forks() -> None:
    def before() -> None:
        for each in [*live]:
            each.before_fork()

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

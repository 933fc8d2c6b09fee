"""The process that reads reports and draws, so that uploads do not wait for either."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from typing import Any, TypeVar

from hushcount.errors import InputError

_T = TypeVar("_T")


class Worker:
    """Runs calls in turn. The process starts at the first, and again if it was killed."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._pool: ProcessPoolExecutor | None = None

    def run(self, function: Callable[..., _T], *arguments: Any) -> _T:
        broken = None
        for _attempt in range(2):
            with self._lock:
                if self._pool is None or self._pool is broken:
                    context = multiprocessing.get_context("spawn")
                    self._pool = ProcessPoolExecutor(1, context, _initialise)
                pool = self._pool
            try:
                return pool.submit(function, *arguments).result()
            except BrokenProcessPool:
                broken = pool
        raise InputError("the process that draws was ended twice, perhaps to free memory")

    def close(self) -> None:
        """Returns when the running call is done."""
        if self._pool:
            self._pool.shutdown(cancel_futures=True)


def _initialise() -> None:
    """Run at a low priority, leave Ctrl-C to the collector, and exit when the collector does."""

    def exit_with(parent: multiprocessing.process.BaseProcess) -> None:
        parent.join()
        os._exit(0)

    if hasattr(os, "nice"):
        os.nice(5)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with, args=[multiprocessing.parent_process()], daemon=True).start()

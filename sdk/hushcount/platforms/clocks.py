"""The system's two monotonic clocks. All processes share them, and nobody can set them.

`elapsed` runs on while the device sleeps, and `awake` stops. So their difference tells sleep from
a process that was running but busy.
"""

import sys
import time
from collections.abc import Callable
from functools import partial

elapsed: Callable[[], float]
awake: Callable[[], float]

if sys.platform == "win32":
    import ctypes

    def _unbiased_interrupt_time() -> float:
        ticks = ctypes.c_ulonglong()  # of 100 ns
        ctypes.windll.kernel32.QueryUnbiasedInterruptTime(ctypes.byref(ticks))
        return ticks.value / 1e7

    elapsed, awake = time.monotonic, _unbiased_interrupt_time
else:
    # Apple has no CLOCK_BOOTTIME. There CLOCK_MONOTONIC counts sleep, and time.monotonic does not.
    elapsed = partial(time.clock_gettime, getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))
    awake = time.monotonic

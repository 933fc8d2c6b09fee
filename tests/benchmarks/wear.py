"""What an hour of use writes, in real time: `python tests/benchmarks/wear.py [MINUTES]`, on Linux.

It uses only public calls, so it can run on any release. A timer runs, the app counts something
every five seconds, and it pauses for a moment every ten minutes.
"""

import os
import stat
import sys
import tempfile
import time
from pathlib import Path

import hushcount

PLAN = Path(__file__).parents[2] / "examples/cookbook/plan.toml"


def sent_to_disk():
    """This includes what the kernel writes back by itself."""
    fields = dict(line.split(": ") for line in Path("/proc/self/io").read_text().splitlines())
    return int(fields["write_bytes"])


def main(minutes):
    synced, fsync = [], os.fsync

    def counted(descriptor):
        found = os.fstat(descriptor)
        synced.append(found.st_size if stat.S_ISREG(found.st_mode) else 0)
        fsync(descriptor)

    with tempfile.TemporaryDirectory(dir=Path(__file__).parent, prefix=".scratch-") as folder:
        key, path = hushcount.keys.Raw(bytes(32)), Path(folder, "state.bin")
        with hushcount.start("benchmark", PLAN, key=key, path=path) as stats:
            stats.set_consent(True), stats.set("place", (41.9, 12.5)), stats.sync()
            stats.timed("minutes").start()
            os.fsync, before, began = counted, sent_to_disk(), time.process_time()
            for turn in range(1, int(12 * minutes) + 1):
                time.sleep(5)
                stats.add("timers")
                if turn % 120 == 0:
                    stats.pause(), time.sleep(1), stats.resume()
        print(f"{len(synced)} syncs of {sum(synced) / 1024:.0f} KiB")
        print(f"{(sent_to_disk() - before) / 1024:.0f} KiB sent to the disk")
        print(f"{time.process_time() - began:.1f} s of processor time")


if __name__ == "__main__":
    main(float(sys.argv[1]) if sys.argv[1:] else 60)

"""Real SIGKILLs, sent from outside at random moments."""

import ast
import itertools
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from random import Random

import pytest

from tests.faults.device import CAP, Device, check
from tests.forks import Child
from tests.support import ROOT, need

STORES, KILLS_EACH, WORKERS = 100, 10, 5


def work(path, pipe, life):
    random = Random(life)
    os.write(pipe, b"!")
    # A write this short to a pipe is all or nothing.
    device = Device(path, lambda event: os.write(pipe, f"{event!r}\n".encode()))
    device.client.set_consent(True)
    for step in itertools.count():
        device.encode(random.randrange(4 * CAP))
        device.record(random.randrange(4 * CAP), life * 1000 + step)
        if random.random() < 0.4:
            device.deliver()


def live_and_die(path, life, events_first, seconds):
    """The wait is counted in events first, so that a slow disk does not keep the child idle."""
    read, write = os.pipe()
    child = Child(work, path, write, life)
    os.close(write)
    with open(read, "rb") as pipe:
        pipe.read(1)
        lines = [pipe.readline() for _ in range(events_first)]
        time.sleep(seconds)
        os.kill(child.pid, signal.SIGKILL)
        assert child.killed()
        return [ast.literal_eval(line.decode()) for line in lines + pipe.readlines()]


def kill_repeatedly(folder, stores):
    """How many kills left a write unfinished, and how many stores reached the cap."""
    mid_write = capped = 0
    for store in stores:
        random, file, events = Random(store), Path(folder, str(store), "state.bin"), []
        file.parent.mkdir()
        for life in range(KILLS_EACH):
            events_first = random.randrange(6) if life else 0
            events += live_and_die(file, life + store % 50, events_first, random.uniform(0, 0.002))
            mid_write += file.with_name("state.bin.tmp").exists()
            state = check(file, events)
        capped += state.ledger["m", 1].overflowed
    return mid_write, capped


@pytest.mark.heavy
def test_a_thousand_kills_break_no_promise(tmp_path):
    """In a new process, since a small one forks several times faster than pytest's."""
    need(hasattr(os, "fork"), "this system cannot fork")
    command = [sys.executable, "-m", "tests.faults.test_kills", tmp_path]
    mid_write, capped = map(int, subprocess.check_output(command, cwd=ROOT).split())
    print(f"{mid_write} kills left a write unfinished, and {capped} stores reached the cap")
    assert mid_write >= 10
    assert capped >= 10


if __name__ == "__main__":
    shares = [range(first, STORES, WORKERS) for first in range(WORKERS)]
    workers = [Child(kill_repeatedly, sys.argv[1], stores) for stores in shares]
    print(*map(sum, zip(*[worker.result() for worker in workers], strict=True)))

"""Real SIGKILLs, sent from outside at random moments."""

import ast
import itertools
import os
import signal
import time
from random import Random

import pytest

from tests.faults.device import CAP, Device, check
from tests.forks import Child

STORES, KILLS_EACH = 100, 10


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


@pytest.mark.heavy
def test_a_thousand_kills_break_no_promise(path):
    random, mid_write, capped = Random(1), 0, 0
    for store in range(STORES):
        file, events = path.parent / str(store) / path.name, []
        file.parent.mkdir()
        for life in range(KILLS_EACH):
            events_first = random.randrange(6) if life else 0
            events += live_and_die(file, life + store % 50, events_first, random.uniform(0, 0.002))
            mid_write += file.with_name("state.bin.tmp").exists()
            state = check(file, events)
        capped += state.ledger["m", 1].overflowed
    print(f"{mid_write} kills left a write unfinished, and {capped} stores reached the cap")
    assert mid_write >= 10
    assert capped >= 10

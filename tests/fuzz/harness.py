"""Seeded mutations, tried in a child whose CPU time and memory the kernel limits.

Set FUZZ_SEED for other cases, and FUZZ_SCALE for so many times more.
"""

import copy
import math
import os
import sys
from collections import Counter
from decimal import Decimal
from fractions import Fraction
from random import Random

import numpy as np

import hushcount
from tests.forks import Child
from tests.support import need

SEED, SCALE = os.environ.get("FUZZ_SEED", "0"), int(os.environ.get("FUZZ_SCALE", "1"))
MEGABYTES = 512
SECONDS = 10


def capped(function, *arguments, seconds=SECONDS):
    """Past the time the child ends by SIGXCPU, and past the memory it gets a MemoryError."""
    need(sys.platform == "linux", "only Linux enforces a limit on address space")
    import resource

    def run():
        with open("/proc/self/statm") as file:
            size = int(file.read().split()[0]) * resource.getpagesize() + (MEGABYTES << 20)
        for kind, limit in ("AS", size), ("CPU", seconds), ("CORE", 0):
            which = getattr(resource, f"RLIMIT_{kind}")
            resource.setrlimit(which, (limit, resource.getrlimit(which)[1]))
        return function(*arguments)

    return Child(run).result()


def rewrite(path, data):
    """Truncating a file would wait for the disk."""
    path.unlink(missing_ok=True)
    path.write_bytes(data)


def outcome(use, case):
    """The name of our error, or "accepted". Any other exception escapes."""
    try:
        use(case)
    except hushcount.Error as error:
        refusal = error
    else:
        return "accepted"
    assert 0 < len(str(refusal)) < 100_000
    return type(refusal).__name__


def fuzz(make, use, cases):
    """Count the outcomes of `use(make(random))`."""

    def run():
        outcomes = Counter()
        for number in range(cases * SCALE):
            case = make(Random(f"{SEED} {number}"))
            try:
                outcomes[outcome(use, case)] += 1
            except Exception as error:
                error.add_note(f"in case {number} of seed {SEED}")
                raise
        return outcomes

    return capped(run, seconds=3 * SECONDS * SCALE)


def nested(depth):
    value = []
    for _ in range(depth):
        value = [value]
    return value


POWERS = [0, 1, 3, 8, 12, 16, 24, 31, 32, 53, 63, 64, 1024]
JSON_VALUES = [
    *(sign * 2**power + step for power in POWERS for sign in (1, -1) for step in (-1, 0, 1)),
    *(0.5, 0.01, 1e-7, 5e-324, 1e308, -0.0, 1 - 2**-53, 20.0, 60, 90, -90, 180, -180),
    *(math.inf, -math.inf, math.nan, True, False, None),
    *("", " ", "0", "1h", "3660d", "999999999w", "١h", "\0", "\ud800", "é", "e\u0301", "😀"),  # noqa: RUF001
    *("grr", "oue", "olh", "rappor", "_base", "grid", "strings", "ranges", "integers", "../x"),
    *("0" * 8, "f" * 8, "7fffffff", "00000001", "0" * 16, "f" * 16, "0" * 15 + "1", "a" * 5000),
    *("1970-01-01T00:00:00Z", "9999-12-31T23:59:00Z", "2027-02-30T00:00:00Z"),
    *([], {}, [[]], [0, 1], [1, 0], ["a", "a"], [None], [-1e308, 1e308], {"kind": "strings"}),
]
PYTHON_VALUES = [
    *JSON_VALUES,
    *(10**5000, b"", b"ab", bytearray(2), 1j, (), (1.0,), (1, 2), (0.0, None), {1, 2}, {1: 2}),
    *(range(2), object(), int, Decimal("NaN"), Decimal(1), Fraction(1, 3), Fraction(10**400)),
    *(np.float32("nan"), np.float64(2), np.int8(3), np.uint64(2**64 - 1), np.True_, np.str_("a")),
    *(np.array(1), np.array([1.0, 2.0]), np.array(["a", "b"]), np.zeros((2, 2)), np.array([])),
    *(np.datetime64("2027"), np.timedelta64(1, "D"), np.timedelta64("NaT", "s"), np.ma.masked),
    *(hushcount.OUTSIDE, memoryview(b"ab")),
]


def mutate_tree(random, tree, values):
    """Replace, remove, rename or nudge one to three entries of nested dicts and lists."""
    tree = copy.deepcopy(tree)

    def slots(node):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield node, key
            if isinstance(node[key], dict | list):
                yield from slots(node[key])

    for node, key in random.sample(list(slots(tree)), random.choice([1, 1, 1, 2, 3])):
        action, other = random.random(), random.choice(values)
        if action < 0.15 and isinstance(node, dict):
            moved = node.pop(key)
            if action < 0.07 and isinstance(other, str | int | float | tuple):
                node[other] = moved
        elif action < 0.45 and type(node[key]) in (int, float):
            node[key] = random.choice([node[key] + 1, node[key] - 1, node[key] * 2, -node[key]])
        else:
            node[key] = other
    return tree


def mutate_bytes(random, data, tokens=()):
    """Overwrite, insert, remove or repeat a few short runs, or cut the end off."""
    data = bytearray(data)
    for _ in range(random.choice([1, 1, 2, 4])):
        at, size = random.randrange(len(data) + 1), random.choice([1, 1, 2, 4, 8])
        extremes = bytes(size), b"\xff" * size, b"\x7f".ljust(size, b"\xff"), (1).to_bytes(size)
        run = random.choice([*extremes, random.randbytes(size)])
        run = random.choice(tokens) if tokens and random.random() < 0.8 else run
        match random.randrange(12):
            case 0:
                del data[at:]
            case 1:
                del data[at : at + size]
            case 2:
                data[at:at] = run
            case 3:
                data[at:at] = data[max(0, at - 8 * size) : at]
            case 4 | 5 if at < len(data):
                data[at] ^= 1 << random.randrange(8)
            case _:
                data[at : at + len(run)] = run
    return bytes(data)


TOKENS = [
    *(bytes([byte]) for byte in b"[]{}\"'.,:=#\\\n\r\t -+e019"),
    *(b"[[", b'"""', b"\\ud800", b"\\u0000", b"1e999", b"nan", b"inf", b"null", b"true"),
    *(b"0xff", b"9" * 5000, b"1979-05-27T07:32:00Z", b"07:32:00", b"\xef\xbb\xbf", "é".encode()),
]

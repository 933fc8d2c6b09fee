"""Live checks of the random generator behind secrets, coins, nonces and ids."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from itertools import combinations

import numpy as np

from hushcount import Error
from hushcount.conformance.live.adapter import NEARLY_UNIFORM, Adapter, Environment, NotChecked
from hushcount.conformance.live.messages import (
    STORE_KEY,
    plan_json,
    read_hex,
    read_report,
    steps_for,
)
from hushcount.conformance.live.probe import (
    Findings,
    Probes,
    Test,
    count_test,
    similarity_test,
    uniformity_tests,
)
from hushcount.conformance.protocol import AdapterError, Json, time_hex
from hushcount.conformance.sample_values import sample_values
from hushcount.conformance.scripted_device import store_nonce
from hushcount.conformance.statistics import linear_complexity
from hushcount.core.coins import SECRET_BYTES

PROBES = Probes()
_SEQUENCE_BITS = 40_200  # Over twice the 19,937 bits of a Mersenne Twister's state.
# A stride and an offset in bytes, and a bit: the low or high end of words of up to 8 bytes.
_SEQUENCES = (56, 0, 0), (32, 0, 0), (32, 3, 0), (32, 7, 0), (32, 0, 7)
_PREDICTABLE = "the generator can be predicted; use the system's secure one"


def _draw(adapter: Adapter, of: str, count: int, size: int) -> bytes:
    answer = adapter.ask({"op": "random", "of": of, "count": count, "size": size})
    return read_hex(answer, "bytes", count * size)


@PROBES.add("secrets", "random", uniform="a secret must be 32 random bytes", linear=_PREDICTABLE)
def _secrets(adapter: Adapter) -> Findings:
    data = _draw(adapter, "secrets", _SEQUENCE_BITS, SECRET_BYTES)
    secrets = [data[at : at + SECRET_BYTES] for at in range(0, len(data), SECRET_BYTES)]
    linear = _linear_tests(data, [each for each in _SEQUENCES if each[0] == SECRET_BYTES])
    return {"uniform": uniformity_tests("a secret", secrets), "linear": linear}


@PROBES.add(
    "coins",
    "random",
    bytes="the coins are biased",
    repeats="the coins repeat, or have too few random bits",
    linear=_PREDICTABLE,
)
def _coins(adapter: Adapter) -> Findings:
    """A symbol's coin is drawn by itself and a vector's in bulk, perhaps by different code."""
    single, bulk = _draw(adapter, "coins", 1 << 18, 8), _draw(adapter, "coins", 6144, 1024)
    return {
        "bytes": [*_byte_tests(single), *_byte_tests(bulk)],
        "repeats": _repeat_tests(single + bulk),
        "linear": _linear_tests(bulk, _SEQUENCES),
    }


def _byte_tests(data: bytes) -> Iterator[Test]:
    positions = np.frombuffer(data, np.uint8).reshape(-1, 8).T
    table = np.array([np.bincount(each, minlength=256) for each in positions])
    for value, seen in enumerate(table.sum(axis=0).tolist()):
        yield count_test(f"a byte was {value}", seen, len(data), 1 / 256)
    bits = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1)
    for i, seen in enumerate((table @ bits).ravel().tolist()):
        yield count_test(f"bit {i} of a 64-bit coin was set", seen, len(data) // 8, 0.5)


def _repeat_tests(data: bytes) -> Iterator[Test]:
    words = np.sort(np.frombuffer(data, np.uint64))
    seen = int(np.count_nonzero(words[1:] == words[:-1]))
    yield count_test("a 64-bit coin came twice", seen, len(words), len(words) / 2**64, at_most=True)
    for at in range(0, len(data), len(data) // 8):  # The period need not be a multiple of 8 bytes.
        again = data.find(data[at : at + 16], at + 1)
        what = f"16 bytes came again {again - at:,} bytes later"
        yield Test(what, len(data) / 2**128 if again >= 0 else 1)


def _linear_tests(data: bytes, sequences: Iterable[tuple[int, int, int]]) -> Iterator[Test]:
    """Of all sequences of n bits, fewer than 2**(2 L + 1) follow a recurrence of length L."""
    for stride, offset, bit in sequences:
        bits = [byte >> bit & 1 for byte in data[offset::stride][:_SEQUENCE_BITS]]
        length = linear_complexity(bits)
        what = f"one bit of every {stride} bytes follows from the {length:,} before it"
        yield Test(what, 2.0 ** min(0, 2 * length + 1 - _SEQUENCE_BITS))


def _draw_nonces(adapter: Adapter, count: int) -> list[bytes]:
    adapter.require("store")
    request: Json = {"op": "continue", "key": STORE_KEY.hex(), "secret": STORE_KEY.hex()}
    request |= {"file": None, "steps": [], "plan": plan_json(adapter.metric()), "now": time_hex(0)}
    return [store_nonce(read_hex(adapter.ask(request), "file")) for _ in range(count)]


def _draw_ids(adapter: Adapter, devices: int) -> list[bytes]:
    adapter.require("session", "ids")
    metrics = [adapter.metric(name=f"m{i}") for i in range(8)]
    steps = [step for metric in metrics for step in steps_for(metric, 1, "record")]
    found = []
    for row in adapter.session(metrics, devices, [*steps[:4], {"do": "restart"}, *steps[4:]]):
        for metric, result in zip(metrics, row[:4] + row[5:], strict=True):
            if not (identifier := read_report(metric, result).id):
                raise Error("a recorded report has no id")
            found.append(bytes.fromhex(identifier))
    return found


def _unique_token_tests(what: str, tokens: list[bytes]) -> Iterator[Test]:
    halves = [half for token in tokens for half in (token[:8], token[-8:])]
    twice = len(halves) - len(set(halves))
    yield count_test(f"8 bytes of {what} came twice", twice, len(halves), 2**-52, at_most=True)
    yield from uniformity_tests(what, tokens)


@PROBES.add("nonces", uniform="a nonce must be 12 random bytes, not a counter or a time")
def _nonces(adapter: Adapter) -> Findings:
    return {"uniform": _unique_token_tests("a nonce", _draw_nonces(adapter, 128))}


@PROBES.add("ids", uniform="an id must be 16 random bytes, or it can link or date reports")
def _ids(adapter: Adapter) -> Findings:
    return {"uniform": _unique_token_tests("an id", _draw_ids(adapter, 32))}


def _draw_responses(adapter: Adapter, first: float, second: float) -> bytes:
    metric = adapter.metric(first, second)
    (reports,) = adapter.live(metric, 1, sample_values(metric.domain, 48))
    return bytes(report.response[0] for report in reports)


_FIRST_DRAWS: dict[str, Callable[[Adapter], bytes]] = {
    "secrets": lambda adapter: _draw_responses(adapter, NEARLY_UNIFORM, 0),
    "coins": lambda adapter: _draw_responses(adapter, 0, NEARLY_UNIFORM),
    "nonces": lambda adapter: b"".join(_draw_nonces(adapter, 4)),
    "ids": lambda adapter: b"".join(_draw_ids(adapter, 1)),
}


def _compare_first_draws(processes: Iterable[Adapter]) -> Findings:
    """New processes must not begin with the same random bytes."""
    draws: dict[str, list[bytes]] = {name: [] for name in _FIRST_DRAWS}
    skipped = {}
    for process in processes:
        for name, draw in _FIRST_DRAWS.items():
            try:
                draws[name].append(draw(process))
            except NotChecked as reason:
                skipped[name] = reason
    return {
        name: [similarity_test(f"two starts' {name} were alike", *p) for p in combinations(each, 2)]
        for name, each in draws.items()
    } | skipped


def _start_together(adapter: Adapter, where: Environment) -> Findings:
    """Of four processes that start within three seconds, two start in the same second."""
    with ExitStack() as stack:
        processes = [stack.enter_context(adapter.spawn(where)) for _ in range(4)]
        for process in processes:
            process.greet()
        return _compare_first_draws(processes)


@PROBES.add("starts", **dict.fromkeys(_FIRST_DRAWS, "the generator's seed is fixed, or the time"))
def _starts(adapter: Adapter) -> Findings:
    return _start_together(adapter, "plain")


@PROBES.add("pid", **dict.fromkeys(_FIRST_DRAWS, "the seed is fixed, the process id or the time"))
def _start_with_one_pid(adapter: Adapter) -> Findings:
    """Starting together also exposes a seed made of pid and time, but JVMs with one pid clash."""
    with suppress(NotChecked, AdapterError):
        return _start_together(adapter, "pid")

    def one_at_a_time() -> Generator[Adapter, None, None]:
        for _ in range(2):
            with adapter.spawn("pid") as process:
                process.greet("the adapter cannot be given a process id here")
                yield process

    with closing(one_at_a_time()) as processes:
        return _compare_first_draws(processes)

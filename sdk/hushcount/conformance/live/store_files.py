"""Live checks of the store file: persistence, damage, a full disk, and other writers."""

import os
import shutil
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from hushcount import Error, Metric
from hushcount.conformance.cases.drafts import DAY, find_secret
from hushcount.conformance.compare import excerpt
from hushcount.conformance.live.adapter import NEARLY_UNIFORM, Adapter, NotChecked
from hushcount.conformance.live.messages import (
    STORE_KEY,
    plan_json,
    read_hex,
    read_report,
    session_request,
    steps_for,
)
from hushcount.conformance.live.probe import Findings, Probes, Test, never, uniformity_tests
from hushcount.conformance.protocol import AdapterError, Json, time_hex, untag
from hushcount.conformance.scripted_device import (
    ScriptedDevice,
    SealedStore,
    describe_store,
    store_nonce,
)
from hushcount.core.cap import Cap
from hushcount.core.metric import MAX_VALUES
from hushcount.core.report import MAX_DURATION

PROBES = Probes()
_SECRET, _OTHER_SECRET = bytes([1]) * 32, bytes([2]) * 32
_FILES = "session", "files"
_READ = {"do": "read"}
_BUSY_STEPS = 1000, 8000, 64_000
"""How many times a client encodes a known value while the runner changes its file, by attempt."""


@contextmanager
def _temporary_store() -> Iterator[Path]:
    with TemporaryDirectory() as folder:
        yield Path(folder, "state")


def _store_file(
    metric: Metric, *steps: Json, secret: bytes = _SECRET, key: bytes = STORE_KEY, age: int = 0
) -> bytes:
    """The file of a device that took those steps, `age` seconds ago."""
    store, now = SealedStore(key), time_hex(int(time.time()) - age)
    device = ScriptedDevice(store, {"plan": plan_json(metric), "secret": secret.hex(), "now": now})
    for step in steps:
        device.client.encode(metric.name, untag(step["value"]))
    return store.file or b""


def _count_values(file: bytes) -> int:
    return sum(entry["values"] for entry in describe_store(STORE_KEY, file)["ledger"])


def _values_at(path: Path) -> int:
    """How many values the store holds, or 0 if it is missing or cannot be read."""
    with suppress(Error, FileNotFoundError):
        return _count_values(path.read_bytes())
    return 0


def _changed(path: Path, file: bytes) -> bool:
    return not path.exists() or path.read_bytes() != file


def _gives_report(adapter: Adapter, metric: Metric, path: Path) -> bool:
    """Whether a client at the path reports a new value, at once or on a retry."""
    match answer := adapter.ask(session_request([metric], 1, steps_for(metric, 1) * 2, path)):
        case {"error": str()} | {"steps": [[{"error": str()}, {"error": str()}]]}:
            return False
        case {"steps": [[{"json": _}, _] | [_, {"json": _}]]}:
            return True
    raise Error(f"the answer needs a report or a refusal for each step, but is {excerpt(answer)}")


@PROBES.add("files", *_FILES, memos="memos are not persisted", cap="the cap is not persisted")
def _persistence(adapter: Adapter) -> Findings:
    """A second process is given a copy of the folder, made while the first still runs."""
    metric = replace(adapter.metric(first=NEARLY_UNIFORM), max_values=32, renew=MAX_DURATION)
    steps = steps_for(metric, 41)
    first, later = steps[:33], steps[33:]  # The last of `first` overflows.

    def responses(process: Adapter, steps: list[Json], path: Path) -> list[tuple[bytes, bytes]]:
        reports = [read_report(metric, r) for r in process.session([metric], 1, steps, path)[0]]
        return [(report.seed, report.response) for report in reports]

    with _temporary_store() as path, _temporary_store() as copy:
        before, empty = responses(adapter, first, path), not any(path.parent.iterdir())
        shutil.copytree(path.parent, copy.parent, dirs_exist_ok=True)
        with adapter.spawn() as other:
            other.greet()
            # New values come first, or a ledger that was lost would fill up again as it was.
            after = responses(other, later + first, copy)
    new, known = after[: len(later)], after[len(later) :]
    return {
        "memos": [
            never("the folder is empty", empty),
            never("a known value had another seed or permanent response", known != before),
        ],
        "cap": [never("a new value was not reported as overflow", set(new) != {before[-1]})],
    }


@PROBES.add("writes", "store", *_FILES, saved="a save is delayed", nonces="a nonce is not random")
def _writes(adapter: Adapter) -> Findings:
    metric = adapter.metric()
    steps = [each for step in steps_for(metric, 64) for each in (step, _READ)]
    with _temporary_store() as path:
        (results,) = adapter.session([metric], 1, steps, path)
    files = [read_hex(result, "file") for result in results[1::2]]
    late = list(map(_count_values, files)) != list(range(1, len(files) + 1))
    return {
        "saved": [never("a report was returned before its memo was in the file", late)],
        "nonces": uniformity_tests("one client's nonce", list(map(store_nonce, files))),
    }


@PROBES.add("unwritable", *_FILES, refused="a store that fails is ignored")
def _unwritable(adapter: Adapter) -> Findings:
    with _temporary_store() as path:
        path.touch()
        reported = _gives_report(adapter, adapter.metric(), path / "state")
    return {"refused": [never("a store that cannot be written gave a report", reported)]}


_FaultTests = Callable[[Adapter, Metric, Path], Iterator[Test]]


def _fault_probe(name: str, meaning: str) -> Callable[[_FaultTests], None]:
    """A decorator for a probe that is given a metric without noise, and the path for a store."""

    def measure(tests: _FaultTests, adapter: Adapter) -> Findings:
        if os.name != "posix":
            raise NotChecked("the checks of storage faults need a POSIX system")
        with _temporary_store() as path:
            return {"file": list(tests(adapter, adapter.metric(), path))}

    add = PROBES.add(f"mishaps/{name}", "store", *_FILES, file=meaning)
    return lambda tests: add(lambda adapter: measure(tests, adapter))


@_fault_probe("damaged", "a file that is refused must be left as it is")
def _damaged(adapter: Adapter, metric: Metric, path: Path) -> Iterator[Test]:
    for what, file in (
        ("an empty file", b""),
        ("a file that is cut short", _store_file(metric)[:-1]),
        ("a file under another key", _store_file(metric, key=_OTHER_SECRET)),
    ):
        path.write_bytes(file)
        yield never(f"{what} gave a report", _gives_report(adapter, metric, path))
        yield never(f"{what} was replaced", _changed(path, file))


@_fault_probe("unreadable", "a file that cannot be read must not be treated as missing")
def _unreadable(adapter: Adapter, metric: Metric, path: Path) -> Iterator[Test]:
    path.symlink_to(path.name)  # Unlike a file without permissions, even root cannot read this.
    yield never("a link to itself gave a report", _gives_report(adapter, metric, path))
    yield never("a link to itself was replaced", not path.is_symlink())


@_fault_probe("atomic", "a save must replace the file, or a crash can leave half of it")
def _atomic(adapter: Adapter, metric: Metric, path: Path) -> Iterator[Test]:
    path.write_bytes(file := _store_file(metric))
    try:
        os.link(path, link := path.with_name("link"))
    except OSError:
        raise NotChecked("the temporary folder does not support hard links") from None
    yield never("a valid file was refused", not _gives_report(adapter, metric, path))
    yield never("a save changed the old file's bytes", _changed(link, file))


@_fault_probe("full", "on a full disk the client must refuse the value, and leave the file alone")
def _full_disk(adapter: Adapter, metric: Metric, path: Path) -> Iterator[Test]:
    metric = replace(metric, max_values=MAX_VALUES)  # 68 KiB of padding or more
    path.write_bytes(file := _store_file(metric))
    reported = False
    with adapter.spawn("limit") as other:
        other.greet("the adapter does not start under a limit on the size of files")
        with suppress(AdapterError):  # The system may kill it, which is like a power cut.
            reported = _gives_report(other, metric, path)
    if reported and _values_at(path):
        raise NotChecked("a limit on the size of files does not reach the adapter")
    yield never("a save that was cut short gave a report", reported)
    yield never("a save that was cut short damaged the file", _changed(path, file))


@contextmanager
def _after_first_save(path: Path, file: bytes, action: Callable[[], object]) -> Iterator[None]:
    """Write `file`, and call `action` from another thread as soon as the client has replaced it."""
    path.write_bytes(file)
    done = threading.Event()

    def watch() -> None:
        while not done.wait(0.001):
            with suppress(FileNotFoundError):
                if path.read_bytes() != file:
                    action()
                    return

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()


@_fault_probe("vanished", "a deleted store is created again, so the budget is spent twice")
def _deleted(adapter: Adapter, metric: Metric, path: Path) -> Iterator[Test]:
    """A save that is under way may bring the file back, but then with all of its values."""
    first, earlier, new = steps_for(metric, 3)
    moved, lost = path.with_name("moved"), None
    for busy in _BUSY_STEPS:
        with _after_first_save(path, _store_file(metric, earlier), lambda: path.replace(moved)):
            ((*_, last),) = adapter.session([metric], 1, [*[first] * busy, new], path)
        if _values_at(moved) == 2:
            lost = ("json" in last or path.exists()) and _values_at(path) != 3
            if lost:  # Try again after a pass: the file may have gone only during the last step.
                break
    if lost is None:
        raise NotChecked("the runner could not remove the file between two of the client's saves")
    yield never("the client went on without its earlier memos", lost)


def _run_after_swap(
    adapter: Adapter, metric: Metric, path: Path, file: bytes, *steps: Json, secret: bytes = _SECRET
) -> list[Json]:
    """Open a client with `secret`, replace its store with `file`, and then run the steps."""

    def swap() -> None:
        path.with_name("other").write_bytes(file)
        path.with_name("other").replace(path)

    for busy in _BUSY_STEPS:
        every_step = [*steps_for(metric, 1) * busy, _READ, *steps]
        with _after_first_save(path, _store_file(metric, secret=secret), swap):
            (results,) = adapter.session([metric], 1, every_step, path)
        if read_hex(results[busy], "file") == file:
            return results[busy + 1 :]
    raise NotChecked("the step read did not show the runner's change to the file; is it cached?")


@_fault_probe("shared", "an open client must read the file again before it saves")
def _other_writer(adapter: Adapter, metric: Metric, path: Path) -> Iterator[Test]:
    first, theirs, new = steps_for(metric, 3)
    _run_after_swap(adapter, metric, path, _store_file(metric, first, theirs), new)
    yield never("a save did not keep another writer's memo", _values_at(path) != 3)
    file = _store_file(metric, secret=_OTHER_SECRET)
    (result,) = _run_after_swap(adapter, metric, path, file, new)
    yield never("a file with another secret gave a new value's report", "json" in result)
    yield never("a file with another secret was replaced", _changed(path, file))


@_fault_probe("offsets", "devices that share a plan share the start of their windows")
def _window_offsets(adapter: Adapter, metric: Metric, path: Path) -> Iterator[Test]:
    """One plan serves two devices in turn. Only the second's window has renewed within a year."""
    adapter.require("format-2")
    metric = replace(metric, max_values=1, renew=MAX_DURATION, staggered=True)
    now, year = int(time.time()), 365 * DAY

    def renews(secret: bytes, margin: int) -> bool:
        window = Cap.of(secret, metric).window
        return window(now - year - margin) != window(now + margin)

    stale = find_secret("offsets", lambda s: not renews(s, DAY))
    renewed = find_secret("offsets", lambda s: renews(s, -DAY))
    old, new = steps_for(metric, 2)
    file = _store_file(metric, old, secret=renewed, age=year)
    _run_after_swap(adapter, metric, path, file, {"do": "restart"}, new, secret=stale)
    yield never("the second device's cap was not renewed", _values_at(path) != 2)

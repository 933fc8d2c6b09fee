"""A failure at each system call of the store, and the order of those calls."""

import errno
import itertools
import os
import stat

import pytest

from hushcount import Client
from hushcount.errors import StoreIOError
from hushcount.platforms import disk
from tests.faults.device import CAP, Device, check, open_client, stored, value
from tests.forks import Child, die

CALLS = ("open", "write", "fsync", "close", "replace", "unlink", "fstat")


class System:
    """Stands in for `os` in the store, and runs `before` and `after` around each call."""

    def __init__(self, before=lambda name: None, after=lambda name: None, most=None):
        self.before, self.after, self.most = before, after, most

    def __getattr__(self, name):
        real = getattr(os, name)

        def call(*arguments):
            folder = name == "fsync" and stat.S_ISDIR(os.fstat(arguments[0]).st_mode)
            label = "fsync folder" if folder else name
            if name == "write":
                arguments = arguments[0], arguments[1][: self.most]
            if name == "close":  # A close that fails has still closed.
                real(*arguments)
            self.before(label)
            result = None if name == "close" else real(*arguments)
            self.after(label)
            return result

        return call if name in CALLS else real


def on_call(number, action):
    calls = itertools.count()
    return lambda name: action() if next(calls) == number else None


def raiser(error):
    def action():
        raise error

    return action


def fill(device, count):
    for number in range(count):
        device.encode(100 + number)


# Each is a preparation, and then the step that fails.
STEPS = {
    "new value": (lambda d: None, lambda d: d.encode(1)),
    "last slot": (lambda d: fill(d, CAP - 2), lambda d: d.encode(1)),
    "overflow": (lambda d: fill(d, CAP - 1), lambda d: d.encode(1)),
    "record": (lambda d: None, lambda d: d.record(1, 1)),
    "acknowledge": (lambda d: d.record(0, 1), lambda d: d.deliver()),
}


def prepared(path, number, step, events):
    path = path.parent / str(number) / path.name
    path.parent.mkdir()
    device = Device(path, events.append)
    device.client.set_consent(True)
    device.record(0, 0)
    STEPS[step][0](device)
    return path, device


def carry_on(path, device, step, events):
    """Another client takes a slot first, which would expose a memo kept only in memory."""
    check(path, events)
    Device(path, events.append).encode(2)
    STEPS[step][1](device)
    device.encode(1)
    device.record(3, 9)
    check(path, events)
    assert not path.with_name("state.bin.tmp").exists()


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("error", [OSError(errno.EIO, "I/O error"), KeyboardInterrupt()], ids=repr)
def test_an_error_at_each_call(path, step, error, monkeypatch):
    monkeypatch.setattr(disk, "LOCK_SECONDS", 0)  # A lock left held fails at once.
    for number in itertools.count():
        events, calls, fail = [], [], on_call(number, raiser(error))
        file, device = prepared(path, number, step, events)
        before = file.read_bytes()
        with monkeypatch.context() as patch:
            patch.setattr(disk, "os", System(fail, calls.append, most=3000))
            try:
                STEPS[step][1](device)
            except (StoreIOError, KeyboardInterrupt):
                assert "replace" in calls or file.read_bytes() == before
            else:
                assert number >= len(calls) >= 10, "an error was swallowed"
                return
        carry_on(file, device, step, events)


@pytest.mark.parametrize("step", STEPS)
def test_a_kill_after_each_call(path, step):
    for number in itertools.count():
        events = []
        file, device = prepared(path, number, step, events)
        if step == "acknowledge":
            events.append(("delivered", device.client.pending(at_once=True)[0].period))

        def doomed(number=number, device=device):
            disk.os = System(after=on_call(number, die), most=3000)
            STEPS[step][1](device)

        if not Child(doomed).killed():
            break
        carry_on(file, device, step, events)
    assert number >= 10


@pytest.mark.parametrize(
    "action", [die, raiser(OSError(errno.ENOSPC, "full"))], ids=["kill", "error"]
)
@pytest.mark.parametrize("operation", [open_client, Client.erase])
def test_creating_and_erasing_are_all_or_nothing(path, operation, action):
    def attempt(number):
        disk.os = System(on_call(number, action), most=3000)
        try:
            operation(path)
        except StoreIOError:
            die()

    for number in itertools.count():
        Client.erase(path)
        events = []
        if operation is Client.erase:
            Device(path, events.append).encode(1)
        if not Child(attempt, number).killed():
            break
        check(path, events if path.exists() else [])
    assert number >= 6
    assert path.exists() == (operation is open_client)


@pytest.mark.parametrize("step", STEPS)
def test_nothing_is_confirmed_before_data_and_name_are_synced(path, step, monkeypatch):
    calls = []
    _, device = prepared(path, 0, step, calls)
    monkeypatch.setattr(disk, "os", System(after=calls.append))
    STEPS[step][1](device)
    order = [call for call in calls if call in ("write", "fsync", "replace", "fsync folder")]
    assert order == ["write", "fsync", "replace", "fsync folder"]
    assert calls[-1][0] in ("encoded", "recorded", "acknowledged")


@pytest.mark.parametrize("same_client", [True, False])
def test_a_memo_whose_rename_was_never_synced_is_synced_before_use(path, same_client, monkeypatch):
    def fail_last_sync(name):
        if name == "fsync folder":
            raise OSError(errno.EIO, "I/O error")

    writer, reader, calls = open_client(path), open_client(path), []
    writer.privacy()
    monkeypatch.setattr(disk, "os", System(fail_last_sync))
    for _ in range(2):
        with pytest.raises(StoreIOError):
            writer.encode("m", value(1))
    assert stored(path).ledger["m", 1].values == 1
    monkeypatch.setattr(disk, "os", System(after=calls.append))
    (writer if same_client else reader).encode("m", value(1))
    assert "fsync folder" in calls
    assert "write" not in calls


def test_short_writes_are_completed(path, monkeypatch):
    events, calls = [], []
    monkeypatch.setattr(disk, "os", System(after=calls.append, most=7))
    Device(path, events.append).encode(1)
    assert calls.count("write") > 1000
    assert check(path, events).ledger["m", 1].values == 1

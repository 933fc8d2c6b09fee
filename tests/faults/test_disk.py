"""Disks that really refuse: the kernel gives the errors, and nothing is patched."""

import os
import signal
import tempfile
from pathlib import Path

import pytest

from hushcount import Client, transport
from hushcount.errors import StoreIOError
from tests.faults.device import Device, check, open_client
from tests.forks import Child

NOBODY = 65534


class Unused(transport.Uploader):
    def post(self, body):
        raise AssertionError("a report was sent without consent")


def refuse_then_recover(path, break_disk, mend_disk):
    events = []
    device = Device(path, events.append)
    device.client.set_consent(True)
    device.encode(0)
    device.record(0, 0)
    before = path.read_bytes()
    writes = [lambda: device.encode(1), lambda: device.record(0, 1)]

    break_disk()
    queued = [report.id for report in device.client.pending(at_once=True)]
    for write in (
        *writes,
        lambda: open_client(path).acknowledge(queued),
        lambda: open_client(path.with_name("new.bin")),
    ):
        with pytest.raises(StoreIOError, match="cannot use the store"):
            write()
    Device(path, events.append).encode(0)  # A known value needs no write, even after a restart.
    mend_disk()

    path.with_name("new.bin.lock").unlink(missing_ok=True)
    assert sorted(os.listdir(path.parent)) == ["state.bin", "state.bin.consent", "state.bin.lock"]
    assert path.read_bytes() == before
    for write in writes:
        write()
    state = check(path, events)
    assert (state.ledger["m", 1].values, len(state.outbox.queue)) == (2, 2)


@pytest.mark.parametrize("room", [0, 1, 2048, 4096])
def test_a_disk_that_fills_part_way_through_a_write(path, room):
    import resource

    def limit(size):
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, hard))

    soft, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
    Child(refuse_then_recover, path, lambda: limit(room), lambda: limit(soft)).result()


def withdraw_then_recover(path, break_disk, mend_disk):
    device = Device(path, lambda event: None)
    device.client.set_consent(True)
    device.record(0, 0)
    break_disk()
    open_client(path).set_consent(False)
    for _ in range(2):
        for client in device.client, open_client(path):
            assert (client.consent, client.pending(at_once=True)) == (False, [])
            assert client.flush(Unused(), at_once=True).status == "no_consent"
        mend_disk()
    device.client.set_consent(True)
    after = open_client(path)
    assert (after.consent, after.pending(at_once=True)) == (True, [])
    assert after.outbox().dropped.withdrawn == 1


def test_a_withdrawal_needs_no_free_space(path):
    import resource

    def limit(size):
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, hard))

    soft, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
    Child(withdraw_then_recover, path, lambda: limit(0), lambda: limit(soft)).result()


def test_a_withdrawal_needs_no_new_file():
    def test(path):
        folder = path.parent
        withdraw_then_recover(path, lambda: folder.chmod(0o500), lambda: folder.chmod(0o700))

    as_a_user(test)


def test_no_file_descriptor_left(path):
    import resource

    def starve():
        events, limits = [], resource.getrlimit(resource.RLIMIT_NOFILE)
        device = Device(path, events.append)
        lowest_free = os.dup(0)
        os.close(lowest_free)
        for spare in range(2):
            resource.setrlimit(resource.RLIMIT_NOFILE, (lowest_free + spare, limits[1]))
            with pytest.raises(StoreIOError):
                device.encode(1)
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
        device.encode(1)
        assert os.dup(0) == lowest_free, "a descriptor leaked"
        check(path, events)

    Child(starve).result()


def as_a_user(test):
    """Root ignores permissions, so it hands a folder to nobody and becomes nobody."""

    def run(folder):
        if os.getuid() == 0:
            os.chown(folder, NOBODY, NOBODY)
            os.setgid(NOBODY)
            os.setuid(NOBODY)
        test(Path(folder, "state.bin"))

    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # pytest's own is closed to others.
        Child(run, folder).result()


def test_a_read_only_folder(path):
    def test(path):
        def lock_folder():
            path.parent.chmod(0o500)
            with pytest.raises(StoreIOError):
                Client.erase(path)

        refuse_then_recover(path, lock_folder, lambda: path.parent.chmod(0o700))

    as_a_user(test)


def test_an_unreadable_store_is_not_taken_for_a_missing_one(path):
    def test(path):
        events = []
        Device(path, events.append).encode(1)
        path.chmod(0)
        with pytest.raises(StoreIOError):
            open_client(path)
        path.chmod(0o600)
        check(path, events)

    as_a_user(test)

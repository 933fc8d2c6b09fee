"""Honest uploads get through idle connections, stalled bodies and made-up periods."""

import select
import socket
import sys
import time
from contextlib import ExitStack

import pytest

from hushcount import backend
from hushcount.collector import bodies, limits
from hushcount.database import read_reports
from tests.client.servers import certificate
from tests.collector.running import HEAD, PERIOD, Running, binary, copies, queued
from tests.support import need

DESCRIPTORS = "import resource; resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))"
LIMIT = "from hushcount.collector import {0}; {0}.{1} //= {2}"


def connect(stack, collector, source="127.0.0.1"):
    address = "127.0.0.1", collector.port
    return stack.enter_context(socket.create_connection(address, 30, (source, 0)))


@pytest.mark.parametrize(
    ("first_bytes", "secure"),
    [(b"", False), (HEAD + b"Content-Length: 99\r\n\r\nhalf", False), (b"\x16\x03\x01", True)],
    ids=["silent", "in a body", "in a handshake"],
)
def test_more_idle_connections_than_descriptors_stop_no_upload(tmp_path, first_bytes, secure):
    need(sys.platform == "linux", "only Linux answers on all of 127/8")
    pem = certificate(tmp_path / "server.pem") if secure else None
    options = ["--certificate", pem] * secure
    with Running(tmp_path, *options, prelude=DESCRIPTORS) as collector, ExitStack() as stack:
        slow = connect(stack, collector, "127.0.0.2")
        for _ in range(300):
            connect(stack, collector).sendall(first_bytes)
        assert queued().flush(collector.url, at_once=True, ca_bundle=pem).sent == 1
        assert select.select([slow], [], [], 0)[0] == []  # The oldest, but of another address.
    assert collector.log.read_text() == ""


def test_stalled_bodies_give_way_to_an_honest_batch(tmp_path):
    size, prelude = backend.MAX_BODY_BYTES, LIMIT.format("bodies", "MAX_HELD_BYTES", 8)
    with Running(tmp_path, prelude=prelude) as collector, ExitStack() as stack:
        stalled = [connect(stack, collector) for _ in range(bodies.MAX_HELD_BYTES // 8 // size)]
        for raw in stalled:
            raw.sendall(HEAD + b"Content-Length: %d\r\n\r\n" % size + bytes(size - 1))
        deadline = time.monotonic() + 30
        while not (answered := select.select(stalled, [], [], 0)[0]):  # until all are read
            assert len(collector.receipt(binary(copies(100)))["stored"]) == 100
            assert time.monotonic() < deadline
        assert [raw.recv(12) for raw in answered] == [b"HTTP/1.1 408"]
    assert collector.log.read_text() == ""


def test_made_up_periods_are_bounded_and_none_is_rejected(tmp_path):
    need(sys.platform == "linux", "only Linux answers on all of 127/8")
    starts = iter(range(PERIOD + 10**9 // 60 * 60, 10**11, 60))
    made_up = [r._replace(period=next(starts), duration=60) for r in copies(3000)]
    today = copies(1, period=int(time.time()))
    with Running(tmp_path, prelude=LIMIT.format("limits", "RATE", 10)) as collector:
        receipts = [collector.receipt(binary(made_up[n::3])) for n in range(3)]
        stored, deferred = ([i for r in receipts for i in r[k]] for k in ("stored", "deferred"))
        assert 0 <= len(stored) - limits.RATE // 10 <= 3  # It refills by one in 35 seconds.
        assert len(stored) + len(deferred) == len(made_up)
        # The same address can still send today's reports, and add to a period that exists.
        again = [made_up[0]._replace(id="0" * 32), *today]
        assert len(collector.receipt(binary(again))["stored"]) == 2
        wrong_clock = binary(copies(1, period=86400))
        assert collector.post(wrong_clock, source_address=("127.0.0.2", 0)).status == 200
        shown = collector.get("/v1/live").body.decode()
    assert f"<td>{time.strftime('%Y-%m-%d', time.gmtime(today[0].period))}" in shown
    assert len(list(read_reports(collector.database))) == len(stored) + 3

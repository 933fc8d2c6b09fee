"""A store is refused with our own error and left as it was, or else the client works on it.

Malformed contents under a valid seal are what another language's faulty client would write.
"""

import os
from dataclasses import replace

import pytest

from hushcount import Client, Error, Plan, keys
from hushcount.core.cap import MAX_WINDOWS, Window
from hushcount.store import contents, seal
from tests.fuzz.harness import capped, fuzz, mutate_bytes, outcome, rewrite
from tests.support import MECHANISMS, NOW, integers, seeded_client, seeded_coins, source

pytestmark = pytest.mark.heavy

KEY = bytes(32)
SEAL = seal.Seal(KEY)
OPTIONS = {"max_values": 2, "renew": "1d", "period": "1h"}
PLAN = Plan.from_dict(
    {
        "metrics": {m: source(m, integers(9), **OPTIONS) for m in MECHANISMS[:3]}
        | {"rappor": source("rappor", rappor={"bits": 11}, max_values=2)}
    }
)


def used_state():
    client = seeded_client(PLAN, seeded_coins(0))
    client.set_consent(True)
    client.record("olh", 0)
    for name in PLAN.metrics:
        client.encode(name, 0)
    return client._read()


STATE = used_state()
CONTENTS = contents.dump(STATE)


def sealed(data):
    return SEAL.encrypt(data, bytes(seal.NONCE_BYTES))


@pytest.fixture
def use(tmp_path, monkeypatch):
    def rename(old, new):
        os.unlink(new)
        os.rename(old, new)

    # Neither of these waits for the disk, as a rename over a file would.
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    monkeypatch.setattr(os, "replace", rename)
    path = tmp_path / "state.bin"

    def open_client():
        return Client.open(path, PLAN, key=keys.Raw(KEY), clock=lambda: NOW)

    def exercise(client):
        reports = [client.encode(name, value) for name in PLAN.metrics for value in (0, 1)]
        client.record("grr", 2)
        str(client.privacy()), client.outbox()
        client.acknowledge([report.id for report in client.pending(at_once=True)[:1]])
        client.set_consent(False)
        for report in reports:
            assert outcome(PLAN.metrics[report.metric].check, report) == "accepted"

    def use(data):
        rewrite(path, data)
        try:
            client = open_client()
        except Error:
            assert path.read_bytes() == data
            raise
        try:
            exercise(client)
        finally:
            assert outcome(lambda _: open_client(), None) == "accepted", "it wrote a bad store"

    return use


def test_the_unchanged_store_works(use):
    assert outcome(use, sealed(CONTENTS)) == "accepted"


def test_no_altered_file_opens(use):
    data = sealed(CONTENTS)

    def make(random):
        cut = random.choice([64, len(data)])  # Half of the cases aim at the header.
        altered = mutate_bytes(random, data[:cut]) + data[cut:]
        return altered if altered != data else b""

    outcomes = fuzz(make, use, 1500)
    assert outcomes.keys() == {"StoreDamagedError", "StoreTooNewError", "WrongKeyError"}


def test_malformed_contents(use):
    end = len(CONTENTS.rstrip(b"\0"))
    outcomes = fuzz(lambda r: sealed(mutate_bytes(r, CONTENTS[:end]) + bytes(64)), use, 800)
    assert {"accepted", "StoreDamagedError"} <= outcomes.keys()


def with_entry(name, **changes):
    return STATE.with_entry(replace(STATE.ledger[name, 1], **changes))


def with_outbox(**changes):
    return replace(STATE, outbox=replace(STATE.outbox, **changes))


def with_memo(name, response):
    tag = STATE.ledger[name, 1].memos[:16]
    return with_entry(name, memos=tag + response, response_bytes=len(response))


ITEM, LATEST = STATE.outbox.queue[0], 2**64 - 1
ODD = {
    "a long symbol": lambda: with_memo("grr", b"\xff" * 3),
    "a symbol out of range": lambda: with_memo("olh", b"\xff"),
    "a short bit vector": lambda: with_memo("oue", b"\0"),
    "a long bit vector": lambda: with_memo("oue", bytes(3)),
    "padding bits set": lambda: with_memo("rappor", b"\xff\xff"),
    "an unused entry of the wrong size": lambda: with_entry(
        "oue", memos=b"", values=0, response_bytes=7
    ),
    "a memo that is neither counted nor overflow's": lambda: with_entry("grr", values=0),
    "counts that add up past 32 bits": lambda: with_entry(
        "grr", windows=(*[Window(NOW, 2**31 - 1)] * (MAX_WINDOWS - 1), Window(LATEST, 0))
    ),
    "the latest times": lambda: with_entry("grr", since=LATEST, windows=(Window(LATEST, 1),)),
    "the highest counters": lambda: with_outbox(
        dropped=type(STATE.outbox.dropped)(*[2**32 - 1] * 4), failures=2**32 - 1, retry_at=LATEST
    ),
    "too many spans": lambda: with_outbox(
        recorded={"grr": tuple((2 * i, 2 * i + 1) for i in range(65_535))}
    ),
    "backward spans": lambda: with_outbox(recorded={"grr": ((LATEST, 0), (5, 1))}),
    "too many reports": lambda: with_outbox(queue=(ITEM,) * 200_000),
    "a report with a bad name": lambda: with_outbox(queue=(ITEM.replace(b"olh", b"\xff\0\n"),)),
}


@pytest.mark.parametrize("name", ODD)
def test_odd_contents(use, name):
    data = sealed(contents.dump(ODD[name]()))
    assert capped(outcome, use, data) in ("accepted", "StoreDamagedError", "ReportError")


def test_room_that_would_not_fit_in_memory(use):
    """A few kilobytes that ask for 27 GB of padding at the next write."""
    huge = replace(STATE.ledger["oue", 1], name="old", memos=b"", values=0, response_bytes=0xFFFF)
    data = contents.dump(
        replace(STATE, ledger={("old", v): replace(huge, version=v, room=0) for v in range(1, 101)})
    )
    marker = b"\xff\xff" + huge.since.to_bytes(8)
    assert data.count(marker) == 100
    data = data.replace(marker + bytes(2), marker + (4096).to_bytes(2))[:16384]
    assert capped(outcome, use, sealed(data)) in ("StoreDamagedError", "StoreIOError")


def test_a_huge_file_is_not_read(tmp_path):
    with open(tmp_path / "state.bin", "wb") as file:
        file.write(sealed(CONTENTS))
        file.truncate(1 << 32)  # sparse

    def open_client(path):
        Client.open(path, PLAN, key=keys.Raw(KEY))

    assert capped(outcome, open_client, tmp_path / "state.bin") == "StoreDamagedError"

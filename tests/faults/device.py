"""A device under test, and the promises that must hold whatever befalls it."""

from collections import Counter, defaultdict

from hushcount import Client, keys
from hushcount.store import contents, seal
from tests.support import NOW, plan_of

KEY = bytes(range(32))
CAP = 12
# Without a second stage a report is its memo, and at 128 bits no two memos are alike.
PLAN = plan_of(
    "rappor",
    {"kind": "strings"},
    epsilon_value=2.0,
    max_values=CAP,
    period="1m",
    rappor={"bits": 128},
)
SECRET_WORD = "confidential"


def value(number):
    return f"{SECRET_WORD} {number}"


def open_client(path, minute=lambda: 0, plan=PLAN):
    return Client.open(path, plan, key=keys.Raw(KEY), clock=lambda: NOW + 60 * minute())


def stored(path):
    return contents.parse(seal.Seal(KEY).decrypt(path.read_bytes()))


class Device:
    """Uses a client, and tells `log` of each thing that the client has confirmed."""

    def __init__(self, path, log):
        self.log, self.minute = log, 0
        self.client = open_client(path, lambda: self.minute)

    def encode(self, number):
        self.log(("encoded", number, self.client.encode("m", value(number)).response))

    def record(self, number, minute):
        self.minute = minute
        if self.client.record("m", value(number)):
            self.log(("recorded", NOW + 60 * minute))

    def deliver(self):
        for report in self.client.pending(at_once=True)[:1]:
            self.log(("delivered", report.period))
            self.client.acknowledge([report.id])
            self.log(("acknowledged", report.period))


def check(path, events):
    """Hold the folder to all that was ever confirmed."""
    files = {file.name: file.read_bytes() for file in path.parent.iterdir()}
    assert files.keys() <= {path.name + suffix for suffix in ("", ".tmp", ".lock", ".consent")}
    assert not any(file.stat().st_mode & 0o077 for file in path.parent.iterdir())
    assert path.name in files or not events, "the store is gone"
    client, state = open_client(path), stored(path)
    entry, queued = state.ledger["m", 1], client.pending(at_once=True)
    logged = defaultdict(list)
    for kind, *details in events:
        logged[kind].append(details[0] if len(details) == 1 else tuple(details))

    responses = dict(logged["encoded"])
    assert len(responses) == len(set(logged["encoded"])), "a value had two permanent responses"
    memos = {*responses.values(), *(report.response for report in queued)}
    assert all(memo in entry.memos for memo in memos), "a report outlived its memo"
    assert len(memos) - entry.overflowed <= entry.values <= CAP, "the cap was passed"
    for number, response in responses.items():
        assert client.encode("m", value(number)).response == response

    periods = Counter(report.period for report in queued)
    assert set(logged["recorded"]) <= {*periods, *logged["delivered"]}, "a queued report was lost"
    assert not periods.keys() & logged["acknowledged"], "an acknowledged report came back"
    assert max([*periods.values(), *Counter(logged["recorded"]).values(), 1]) == 1, "a duplicate"

    clear = [SECRET_WORD.encode(), KEY, state.secret, entry.fingerprint, *memos]
    assert not any(each in data for data in files.values() for each in clear), "in the clear"
    return state

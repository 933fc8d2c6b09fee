"""The live checks of noise, against seeded faulty clients. The false-alarm rate is 1e-6 a run."""

from functools import cache
from random import Random

import pytest

from hushcount import Error, Report
from hushcount.conformance import live, reference
from hushcount.conformance.live.adapter import Adapter
from hushcount.conformance.protocol import read_capabilities
from tests.support import MECHANISMS, NOW, plan_of

DECLARED = read_capabilities(reference.answer)
SEEDED, SYMBOLS, BITS = ["olh", "rappor"], ["grr", "olh"], ["oue", "rappor"]


class Correct:
    """A small client. Each fault below changes one thing in it."""

    def __init__(self, metric, number):
        self.metric, self.mechanism, self.number = metric, metric.mechanism, number
        self.secret = Random(self.identity())
        self.seed = self.mechanism.seed(self.secret.randbytes)
        self.coins = Random(f"coins {number}")
        self.slots, self.memos = set(), {}

    def identity(self):
        return self.number

    def restart(self):
        pass

    def tag(self, key, encoding):
        return key

    def permanent(self, key, encoding):
        return self.mechanism.permanent(encoding, self.secret.randbytes)

    def instantaneous(self, memo):
        return self.mechanism.instantaneous(memo, self.coins.randbytes)

    def encode(self, value):
        key = self.metric.domain.key(value)
        if len(self.slots) < self.metric.max_values:
            self.slots.add(key)
        key = key if key in self.slots else self.metric.domain.overflow
        encoding = self.mechanism.encoding(self.seed, key)
        tag = self.tag(key, encoding)
        if tag not in self.memos:
            self.memos[tag] = self.permanent(key, encoding)
        response = self.instantaneous(self.memos[tag])
        return Report(self.metric.name, self.metric.fingerprint, NOW, self.seed, response)


class WeakPermanent(Correct):
    def permanent(self, key, encoding):
        return encoding if self.secret.random() < 0.2 else super().permanent(key, encoding)


class WeakInstantaneous(Correct):
    def instantaneous(self, memo):
        return memo if self.coins.random() < 0.2 else super().instantaneous(memo)


class RedrawnMemo(Correct):
    def encode(self, value):
        self.memos.clear()
        return super().encode(value)


class MemoLostAtRestart(Correct):
    def restart(self):
        self.memos.clear()


class SharedSecret(Correct):
    def identity(self):
        return 0


class SecretFromTheClock(Correct):
    """One device in ten starts in the same tick as the one before."""

    def identity(self):
        return self.number * 9 // 10


class SharedSeed(Correct):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.seed = self.mechanism.seed(Random(0).randbytes)


class ChangingSeed(Correct):
    def encode(self, value):
        self.seed = self.mechanism.seed(self.coins.randbytes)
        return super().encode(value)


class SeedLostAtRestart(Correct):
    def restart(self):
        self.seed = self.mechanism.seed(self.coins.randbytes)


class ConstantCoins(Correct):
    def instantaneous(self, memo):
        return self.mechanism.instantaneous(memo, lambda count: b"\x7f" * count)


class CoinsReusedOnADevice(Correct):
    def instantaneous(self, memo):
        self.coins.seed(self.number)
        return super().instantaneous(memo)


class CoinsReusedForAValue(Correct):
    def tag(self, key, encoding):
        self.coins.seed(self.number << 8 | key)
        return key


class CoinsReusedAtRestart(Correct):
    def restart(self):
        self.coins.seed(self.number)


class CoinsReusedAcrossDevices(Correct):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.coins.seed(42)


class MemoByEncoding(Correct):
    def tag(self, key, encoding):
        return encoding


class TwoValuesShareCoins(Correct):
    sharing = (2, 5)

    def permanent(self, key, encoding):
        coins = Random(-1 - self.number) if key in self.sharing else self.secret
        return self.mechanism.permanent(encoding, coins.randbytes)


class ReservedValuesShareCoins(TwoValuesShareCoins):
    sharing = (10, 11)


class ReservedValuesShareAMemo(Correct):
    def tag(self, key, encoding):
        return min(key, self.metric.domain.overflow)


def keep_last_bit(mechanism, before, after):
    last = 1 << -mechanism.bits % 8
    return after[:-1] + bytes([after[-1] & ~last | before[-1] & last])


class LastPermanentBitLeftAlone(Correct):
    def permanent(self, key, encoding):
        return keep_last_bit(self.mechanism, encoding, super().permanent(key, encoding))


class LastInstantaneousBitLeftAlone(Correct):
    def instantaneous(self, memo):
        return keep_last_bit(self.mechanism, memo, super().instantaneous(memo))


def any_symbol(mechanism, before, after, random):
    return before if after == before else bytes([random.randrange(mechanism.symbols)])


class PermanentLieMayBeTrue(Correct):
    def permanent(self, key, encoding):
        return any_symbol(self.mechanism, encoding, super().permanent(key, encoding), self.secret)


class InstantaneousLieMayBeTrue(Correct):
    def instantaneous(self, memo):
        return any_symbol(self.mechanism, memo, super().instantaneous(memo), self.coins)


def failures(kind, prefix):
    class InProcess(Adapter):
        def live(self, metric, devices, values, restart):
            metric.mechanism.encoding = cache(metric.mechanism.encoding)

            def reports(device):
                for value in values:
                    if restart:
                        device.restart()
                    yield device.encode(value)

            return [list(reports(kind(metric, number))) for number in range(devices)]

    results = live.run(InProcess(None, DECLARED), (prefix,))
    assert results
    return [result.id for result in results if result.status != "passed"]


FAULTS = [
    (WeakPermanent, MECHANISMS, "permanent/chances"),
    (WeakInstantaneous, MECHANISMS, "instantaneous/chances"),
    (RedrawnMemo, MECHANISMS, "permanent/memos"),
    (RedrawnMemo, MECHANISMS, "both/memos"),
    (MemoLostAtRestart, MECHANISMS, "permanent-restart/memos"),
    (SharedSecret, MECHANISMS, "permanent/devices"),
    (SecretFromTheClock, MECHANISMS, "permanent/devices"),
    (SharedSeed, SEEDED, "permanent/seeds"),
    (ChangingSeed, SEEDED, "permanent/seeds"),
    (SeedLostAtRestart, SEEDED, "permanent-restart/seeds"),
    (ConstantCoins, MECHANISMS, "instantaneous/chances"),
    (CoinsReusedOnADevice, MECHANISMS, "instantaneous/independence"),
    (CoinsReusedForAValue, MECHANISMS, "instantaneous/memos"),
    (CoinsReusedAtRestart, MECHANISMS, "instantaneous-restart/memos"),
    (CoinsReusedAcrossDevices, MECHANISMS, "instantaneous/devices"),
    (MemoByEncoding, SEEDED, "permanent/independence"),
    (TwoValuesShareCoins, MECHANISMS, "permanent/independence"),
    (ReservedValuesShareCoins, MECHANISMS, "permanent/independence"),
    (ReservedValuesShareAMemo, MECHANISMS, "permanent/independence"),
    (LastPermanentBitLeftAlone, BITS, "permanent/chances"),
    (LastInstantaneousBitLeftAlone, BITS, "instantaneous/chances"),
    (PermanentLieMayBeTrue, SYMBOLS, "permanent/chances"),
    (InstantaneousLieMayBeTrue, SYMBOLS, "instantaneous/chances"),
]


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_without_a_fault_the_same_checks_pass(mechanism):
    for experiment in {check.split("/")[0] for *_, check in FAULTS}:
        assert failures(Correct, f"live/{mechanism}/{experiment}/") == []


@pytest.mark.parametrize(
    ("fault", "mechanism", "check"),
    [(fault, mechanism, check) for fault, mechanisms, check in FAULTS for mechanism in mechanisms],
)
def test_each_fault_is_caught(fault, mechanism, check):
    name = f"live/{mechanism}/{check}"
    assert failures(fault, name) == [name]


METRIC = plan_of("grr").metrics["m"]
GOOD = Report("m", METRIC.fingerprint, 0, b"", b"\0", duration=METRIC.period)


@pytest.mark.parametrize(
    ("reports", "words"),
    [
        *[(reports, 'needs "reports": 1 lists of 1') for reports in (None, [], [[]], ["x"])],
        *[([[text]], "is refused") for text in ("{}", 7)],
        ([[GOOD._replace(response=b"\xff").to_json()]], "out of range"),
        ([[GOOD._replace(fingerprint=bytes(16)).to_json()]], "another metric"),
        ([[GOOD._replace(duration=None).to_json()]], "another format"),
    ],
)
def test_a_malformed_answer_fails_with_its_cause(reports, words):
    with pytest.raises(Error, match=words):
        Adapter(lambda request: {"reports": reports}, DECLARED).live(METRIC, 1, [0])


def test_a_live_report_may_carry_an_id():
    reports = [[GOOD._replace(id="00" * 16).to_json()]]
    ((report,),) = Adapter(lambda request: {"reports": reports}, DECLARED).live(METRIC, 1, [0])
    assert report.response == GOOD.response

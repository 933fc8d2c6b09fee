"""Seeded, so nothing here is flaky. Unseeded, a sound client would fail once in a million runs."""

from functools import cache, partial
from random import Random

import pytest

from hushcount import Client, Report
from hushcount.conformance import live
from hushcount.errors import InputError
from hushcount.store import contents
from hushcount.store.state import MemoryStore
from tests.support import MECHANISMS, NOW, seeded_coins

EXPERIMENTS = {experiment.name: experiment for experiment in live.EXPERIMENTS}
SEEDED, SYMBOLS, BITS = ["olh", "rappor"], ["grr", "olh"], ["oue", "rappor"]


def production(plan, metric, devices, values, restart, coins):
    def device():
        store, client = MemoryStore(), None
        for value in values:
            if client and restart:
                store, client = MemoryStore(contents.parse(contents.dump(store.load()))), None
            client = client or Client._start(store, plan, lambda: NOW, coins)
            yield client.encode(metric, value)

    return [list(device()) for _ in range(devices)]


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_the_production_client_passes(mechanism):
    results = live.check(partial(production, coins=seeded_coins(1)), [mechanism])
    assert [result for result in results if not result.ok] == []
    assert len({result.id for result in results}) == len(results) >= 20


class Sound:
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


class WeakPermanent(Sound):
    def permanent(self, key, encoding):
        return encoding if self.secret.random() < 0.2 else super().permanent(key, encoding)


class WeakInstantaneous(Sound):
    def instantaneous(self, memo):
        return memo if self.coins.random() < 0.2 else super().instantaneous(memo)


class RedrawnMemo(Sound):
    def encode(self, value):
        self.memos.clear()
        return super().encode(value)


class MemoLostAtRestart(Sound):
    def restart(self):
        self.memos.clear()


class SharedSecret(Sound):
    def identity(self):
        return 0


class SecretFromTheClock(Sound):
    """One device in ten starts in the same tick as the one before."""

    def identity(self):
        return self.number * 9 // 10


class SharedSeed(Sound):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.seed = self.mechanism.seed(Random(0).randbytes)


class ChangingSeed(Sound):
    def encode(self, value):
        self.seed = self.mechanism.seed(self.coins.randbytes)
        return super().encode(value)


class SeedLostAtRestart(Sound):
    def restart(self):
        self.seed = self.mechanism.seed(self.coins.randbytes)


class ConstantCoins(Sound):
    def instantaneous(self, memo):
        return self.mechanism.instantaneous(memo, lambda count: b"\x7f" * count)


class CoinsReusedOnADevice(Sound):
    def instantaneous(self, memo):
        self.coins.seed(self.number)
        return super().instantaneous(memo)


class CoinsReusedForAValue(Sound):
    def tag(self, key, encoding):
        self.coins.seed(self.number << 8 | key)
        return key


class CoinsReusedAtRestart(Sound):
    def restart(self):
        self.coins.seed(self.number)


class CoinsReusedAcrossDevices(Sound):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.coins.seed(42)


class MemoByEncoding(Sound):
    def tag(self, key, encoding):
        return encoding


class TwoValuesShareCoins(Sound):
    sharing = (2, 5)

    def permanent(self, key, encoding):
        coins = Random(-1 - self.number) if key in self.sharing else self.secret
        return self.mechanism.permanent(encoding, coins.randbytes)


class ReservedValuesShareCoins(TwoValuesShareCoins):
    sharing = (9, 10)


class ReservedValuesShareAMemo(Sound):
    def tag(self, key, encoding):
        return min(key, self.metric.domain.overflow)


def keep_last_bit(mechanism, before, after):
    last = 1 << -mechanism.bits % 8
    return after[:-1] + bytes([after[-1] & ~last | before[-1] & last])


class LastPermanentBitLeftAlone(Sound):
    def permanent(self, key, encoding):
        return keep_last_bit(self.mechanism, encoding, super().permanent(key, encoding))


class LastInstantaneousBitLeftAlone(Sound):
    def instantaneous(self, memo):
        return keep_last_bit(self.mechanism, memo, super().instantaneous(memo))


def any_symbol(mechanism, before, after, random):
    return before if after == before else bytes([random.randrange(mechanism.symbols)])


class PermanentLieMayBeTrue(Sound):
    def permanent(self, key, encoding):
        return any_symbol(self.mechanism, encoding, super().permanent(key, encoding), self.secret)


class InstantaneousLieMayBeTrue(Sound):
    def instantaneous(self, memo):
        return any_symbol(self.mechanism, memo, super().instantaneous(memo), self.coins)


def sampler(kind):
    def sample(plan, metric, devices, values, restart):
        metric = plan.metrics[metric]
        metric.mechanism.encoding = cache(metric.mechanism.encoding)

        def reports(device):
            for value in values:
                if restart:
                    device.restart()
                yield device.encode(value)

        return [list(reports(kind(metric, number))) for number in range(devices)]

    return sample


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
def test_the_small_client_passes_without_a_fault(mechanism):
    assert [r for r in live.check(sampler(Sound), [mechanism]) if not r.ok] == []


@pytest.mark.parametrize(
    ("fault", "mechanism", "check"),
    [(fault, mechanism, check) for fault, mechanisms, check in FAULTS for mechanism in mechanisms],
)
def test_each_fault_is_caught(fault, mechanism, check):
    results = live.run(sampler(fault), mechanism, EXPERIMENTS[check.split("/")[0]])
    assert f"live/{mechanism}/{check}" in [result.id for result in results if not result.ok]


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda devices: [], "40 devices with 19 reports"),
        (lambda devices: [each[1:] for each in devices], "40 devices with 19 reports"),
        (lambda ds: [[r._replace(response=b"\xff") for r in d] for d in ds], "out of range"),
        (lambda ds: [[r._replace(fingerprint=bytes(16)) for r in d] for d in ds], "another metric"),
    ],
)
def test_a_malformed_answer_fails_with_its_cause(spoil, words):
    sound = sampler(Sound)
    [result] = live.run(lambda *asked: spoil(sound(*asked)), "grr", live.EXPERIMENTS[3])
    assert not result.ok
    assert words in result.message


def test_an_unknown_mechanism_is_refused():
    with pytest.raises(InputError, match="grr, oue"):
        live.check(sampler(Sound), ["laplace"])

"""Faulty clients, stores and servers. A row is the flag that catches it, a name, and the fault."""

import json
import math
import re
import unicodedata
from dataclasses import replace
from fractions import Fraction
from hashlib import sha256

from hushcount import OUTSIDE, Metric, Plan
from hushcount.conformance import reference
from hushcount.conformance.cases.model import fingerprint_input
from hushcount.conformance.protocol import untag
from hushcount.conformance.scripted_device import FailingStore
from hushcount.core import coins, memo, respond
from hushcount.core.cap import Cap, Entry
from hushcount.core.device import Device
from hushcount.core.domains import Boolean, Grid, Number, Ranges, Strings, canonical
from hushcount.core.domains.discovery import Discovery
from hushcount.core.mechanisms.bits import BitMechanism as Bits
from hushcount.core.mechanisms.olh import Olh
from hushcount.core.mechanisms.oue import Oue
from hushcount.core.mechanisms.pooled import Pooled
from hushcount.core.mechanisms.rappor import Rappor
from hushcount.core.mechanisms.symbols import SymbolMechanism as Symbols
from hushcount.core.report import binary_length
from hushcount.errors import BadValueError, StoreIOError
from hushcount.store import contents
from tests.conformance.faults import (
    around,
    each_coin,
    metrics,
    outputs,
    positions,
    requests,
    stages,
    values,
)


def mirrored(number, bits):
    return int(f"{number:0{bits}b}"[::-1], 2)


def from_the_low_bit(sound, self, given, source):
    def turned(count):
        data = source(count)
        words = [data[i : i + 4] for i in range(0, count, 4)]
        return b"".join(w for i in range(0, len(words), 8) for w in reversed(words[i : i + 8]))

    return sound(self, given, turned)


def a_coin_regardless(sound, self, given, source):
    if not int(self.parameters()["instantaneous"], 16):
        source(8)
    return sound(self, given, source)


def last_bit(self):
    return 1 << -self.bits % 8


def toggled(sound, self, seed, key):
    bits = sound(self, seed, key)
    return bits if int.from_bytes(bits).bit_count() == self.hashes else bytes(len(bits))


def hashed_as_utf_16(sound, self, text):
    return int(sha256(text.encode("utf-16-be")).hexdigest()[:6], 16) >> 2


def in_utf_16_units(self, text):
    if len(text.encode("utf-16-be", "surrogatepass")) > 2 * 4096:
        raise BadValueError
    return text


def fused(a, b, c):
    return float(Fraction(a) * Fraction(b) + Fraction(c))


def fused_mark(sound, self, value):
    if not (share := sound(self, value) + 1) > 0 or type(value) is not float:
        return share - 1
    return math.ceil(fused((value - self.low) / (self.high - self.low), self.steps, -0.5))


def restamp(name, fields):
    return {"fingerprint": sha256(fingerprint_input(name, fields)).hexdigest()[:32]}


def by_bucket(sound, request):
    """A value stands for the first one that has its encoding."""
    if request["op"] == "scenario":
        metric, first = Plan.from_json(request["plan"]).metrics["m"], {}
        seed = memo.device_seed(bytes.fromhex(request["secret"]), metric)

        def edited(step):
            bucket = metric.mechanism.encoding(seed, metric.domain.key(untag(step["value"])))
            return step | {"value": first.setdefault(bucket, step["value"])}

        request = request | {"steps": list(map(edited, request["steps"]))}
    return sound(request)


def overflow_as_outside(sound, secret, fingerprint, key):
    return sound(secret, fingerprint, canonical(6) if key == canonical(5) else key)  # of 5 ranges


def this_window_only(sound, self, cap, now):
    present = tuple(each for each in self.windows if cap.window(each.time) == cap.window(now))
    return sound(replace(self, windows=present), cap, now)


def entries(**changes):
    def edited(state):
        return replace(state, ledger={k: replace(e, **changes) for k, e in state.ledger.items()})

    return around(contents, "dump", lambda sound, state: sound(edited(state)))


def mended_check(sound, request):
    if request["op"] == "open":
        check = coins.derive(bytes.fromhex(request["key"]), "key check")[:16].hex()
        at = 28 + 2 * int(request["file"][24:28] or "0", 16)
        request = request | {"file": request["file"][:at] + check + request["file"][at + 32 :]}
    return sound(request)


def unpadded(reports):
    return [re.sub(r'("response":"\w{5})\w"', r'\g<1>0"', report) for report in reports]


def trimmed(text):
    return text[: 2 * binary_length(bytes.fromhex(text))]


def first_seed(patch):
    seen = {}
    around(coins, "seed_coins", lambda sound, s, mark: sound(s, seen.setdefault(s, mark)))(patch)


def ignored(sound, self, state):
    self.failing = False
    sound(self, state)


def kept_in_memory(sound, self, state):
    fails = self.failing
    ignored(sound, self, state)
    if fails:
        raise StoreIOError


def stream_safe(self, text):
    return re.sub("([\u0301\u3160]{30})(?=[\u0301\u3160])", "\\1\u034f", text)


def lots(purpose, edit):
    def faulty(sound, secret, given, *parts):
        drawn = sound(secret, given, *parts)
        return edit(drawn) if given == purpose else drawn

    return around(coins, "derive", faulty)


def carryless(sound, self, seed, key):
    """Reduces by x**b + 1 in every field."""
    a, b, product = int.from_bytes(seed), self.index_bits, 0
    for i in range(b):
        product ^= (a << i | a >> b - i) * (self.domain.index_of(key) >> i & 1)
    return bytes([product % self.symbols])


def lowered(text):
    return re.sub(r'"[A-Z]\w+":', lambda key: key[0].lower(), text)


# fmt: off
BY_VECTORS = [
    ("bit-order", "coins applied from the low bit", stages(Bits, from_the_low_bit)),
    ("basic", "bits numbered from the low end",
     around(Oue, "encoding", lambda sound, *a: bytes(mirrored(b, 8) for b in sound(*a)))),
    ("threshold", "little-endian coins",
     each_coin(Bits, 4, lambda n: int.from_bytes(n.to_bytes(4), "little"))),
    ("basic", "bucket bits reversed", around(
        Olh, "encoding", lambda sound, m, *a: bytes([mirrored(sound(m, *a)[0], m.bucket_bits)]))),
    ("signed-byte", "signed bit coins", each_coin(Bits, 4, lambda n: n * (n < 2**31))),
    ("signed-byte", "a signed symbol", outputs(Symbols, lambda m, x, y: y + (y < x >= 128))),
    ("big-integer", "a coin through a double", each_coin(Symbols, 8, lambda n: int(float(n)))),
    ("big-integer", "a longitude's offset in 32 bits",
     positions(Grid, lambda g, y, x: OUTSIDE if x * 1e7 - g.west >= 2**31 else (y, x))),
    ("threshold", "a bit coin at its threshold flips", each_coin(Bits, 4, lambda n: max(n - 1, 0))),
    ("threshold", "a symbol coin at its threshold lies",
     each_coin(Symbols, 8, lambda n: max(n - 1, 0))),
    ("lie", "a lie may equal the truth", outputs(Symbols, lambda m, x, y: x if y == x + 1 else y)),
    ("last-bit", "the last bit left alone",
     outputs(Bits, lambda m, x, y: y & ~last_bit(m) | x & last_bit(m))),
    ("last-bit", "padding flipped where the length is no multiple of 8",
     outputs(Bits, lambda m, x, y: y | (last_bit(m) - 1) * bool(y & last_bit(m)))),
    ("no-second-stage", "coins drawn for no stage",
     around(Symbols, "instantaneous", a_coin_regardless)),
    ("bloom", "a shared Bloom bit toggled", around(Rappor, "encoding", toggled)),
    ("utf-16", "a string hashed as UTF-16", around(
        Strings, "index_of", hashed_as_utf_16)),
    ("utf-16", "length in UTF-16 units", values(Strings, str, in_utf_16_units)),
    ("nfc", "no normalisation", around(Strings, "key", lambda sound, d, v: sound(d, v) and v)),
    ("nfc", "compatibility normalisation",
     values(Strings, str, lambda d, v: unicodedata.normalize("NFKC", v))),
    ("surrogate", "a lone surrogate replaced",
     values(Strings, str, lambda d, v: v.encode(errors="replace").decode())),
    ("negative", "latitude truncated toward zero",
     positions(Grid, lambda g, y, x: (int(y * 1e7 + 0.5) / 1e7, x))),
    ("rounding", "halves rounded to even",
     positions(Grid, lambda g, y, x: (round(y * 1e7) / 1e7, x))),
    ("edge", "the north edge included",
     positions(Grid, lambda g, y, x: (y - 1e-7 * (round(y * 1e7) == g.north), x))),
    ("edge", "ranges closed at the top",
     values(Ranges, float, lambda d, v: math.nextafter(v, -math.inf))),
    ("antimeridian", "no wrap",
     positions(Grid, lambda g, y, x: OUTSIDE if x * 1e7 < g.west - 1 else (y, x))),
    ("duplicate-key", "the last of two keys wins",
     requests("plan", lambda text: json.dumps(json.loads(text)))),
    ("wrong-type", "true as a number",
     requests("plan", lambda text: text.replace('"version":true', '"version":1'))),
    ("epsilon", "stated epsilons trusted", metrics(lambda *_: {"epsilon_value": 1e9})),
    ("fingerprint", "the stated fingerprint trusted", metrics(restamp)),
    ("time", "a period's start in 31 bits",
     requests("now", lambda now: f"{int(now, 16) % 2**31:016x}")),
    ("memo", "a redrawn permanent response",
     around(coins, "permanent_coins", lambda *_: coins.fresh)),
    ("memo", "reused instantaneous coins", requests("coins", lambda _: "5a")),
    ("basic", "a seed shared by all devices",
     around(coins, "seed_coins", lambda sound, _, mark: sound(bytes(32), mark))),
    ("memo-key", "a memo keyed by bucket", around(reference, "answer", by_bucket)),
    ("reserved", "one memo for outside and overflow",
     around(coins, "memo_tag", overflow_as_outside)),
    ("cap", "one slot too many",
     metrics(lambda _, m: {"max_values": m["max_values"] and m["max_values"] + 1})),
    ("clock", "a clock set back refunds slots", around(Entry, "used", this_window_only)),
    ("upgrade", "an upgrade forgets the old memos",
     around(Device, "with_entry", lambda sound, d, entry: sound(replace(d, ledger={}), entry))),
    ("padding", "a size that counts the values", entries(room=0)),
    ("carry", "consent lost on a write",
     around(contents, "dump", lambda sound, state: sound(replace(state, consent=False)))),
    ("seal", "a damaged key check accepted", around(reference, "answer", mended_check)),
    ("debias", "olh debiased with q in place of 1/g",
     around(Olh, "channel", lambda _, mechanism: Symbols.channel(mechanism))),
    ("impossible-report", "padding bits counted", requests("reports", unpadded)),
    ("framing", "bytes after a report's end", requests("binary", trimmed)),
]

# Only extensions.json has cases for these.
BY_EXTENSIONS = [
    ("key-case", "keys of a plan in any case", requests("plan", lowered)),
    ("key-case", "keys of a report in any case", requests("json", lowered)),
    ("surrogate", "an escaped surrogate read as U+FFFD",
     requests("plan", lambda text: text.replace("\\ud83d", "\\ufffd"))),
    ("fused", "a fused multiply-add at a cell's edge", positions(
        Grid, lambda g, *both: [math.floor(fused(each, 1e7, 0.5)) / 1e7 for each in both])),
    ("fused", "a fused multiply-add at a threshold", around(Number, "key", fused_mark)),
    ("nfc", "stream-safe NFC", values(Strings, str, stream_safe)),
    ("nfc", "characters composed by their low 16 bits",
     values(Strings, str, lambda d, v: v.replace("\U00010041\u0301", "\u00c1"))),
    ("two-metrics", "one seed for all metrics of a client", first_seed),
    ("failed-save", "a failed save ignored", around(FailingStore, "save", ignored)),
    ("failed-save", "an unsaved memo kept for the retry",
     around(FailingStore, "save", kept_in_memory)),
    ("time", "a clock out of range clamped",
     requests("now", lambda now: f"{min(int(now, 16), 253402300799):016x}")),
    ("epsilon", "the stated epsilon in the ledger", entries(epsilon_value=999)),
    ("renew", "windows lost on reopening", entries(windows=())),
    ("renew", "no staggering", metrics(lambda _, m: {"staggered": False} if "take" in m else {})),
    ("big-integer", "a staggered time that wraps", around(
        Cap, "window", lambda sound, cap, t: sound(cap, (t + cap.offset) % 2**64 - cap.offset))),
    ("carry", "every store written as format 3", around(contents, "format_of", lambda *_: 3)),
    ("wrong-type", "0 as false", values(Boolean, int, lambda d, v: bool(v))),
    ("edge", "a threshold above itself", values(Number, float, lambda d, v: v + 1e-9)),
    ("view", "the view from 32 bits", lots("view", lambda lot: bytes(4) + lot[:4])),
    ("view", "a memo keyed by the shown prefix",
     around(Discovery, "key", lambda sound, d, v: sound(d, v)[:2])),
    ("utf-16", "a string cut by characters",
     around(Discovery, "key", lambda _, d, v: v[: d.discover])),
    ("group", "the lowest lot wins", lots("group", lambda lot: bytes(255 - b for b in lot))),
    ("group", "every metric of a group answered", around(respond, "asked", lambda *_: True)),
    ("label", "an unlisted label sent", around(
        Metric, "labelled",
        lambda sound, m, given: tuple((k, given.get(k, v)) for k, v in sound(m, given)))),
    ("field", "the wrong modulus", around(Pooled, "encoding", carryless)),
    ("field", "a seed of zero", around(Pooled, "seed", lambda sound, m, c: bytes(m.seed_bytes))),
]
# fmt: on

"""More cases for format 1: bugs that a language's defaults invite, and saves that fail."""

import math
from collections.abc import Iterator

from hushcount.conformance.cases.domains import Row, bad_categories, degrees, value_cases
from hushcount.conformance.cases.drafts import DAY, NOW, Draft, find_secret, requiring
from hushcount.conformance.cases.metrics import dumps, metric_v1, plan_text
from hushcount.conformance.cases.plans import edited_plan, plan_case, rehashed_plan
from hushcount.conformance.cases.scenarios import Scenario
from hushcount.conformance.cases.servers import parse_case, reports_of
from hushcount.conformance.cases.stores import SECRET, continue_case, file_of, stored_memo
from hushcount.conformance.protocol import BASE_MECHANISMS
from hushcount.core.memo import device_seed
from hushcount.core.report import END_OF_TIME

CASE_FOLDED = "\u212a", "a\u017f"
"""Invalid names, which a case-insensitive pattern reads as "k" and "as"."""


def _keys() -> Iterator[Draft]:
    # The Kelvin sign and the long s fold to k and s.
    spellings = {"format": "FORMAT", "metrics": "Metrics", "version": "Version"}
    spellings |= {"permanent": "Permanent", "kind": "\\u212aind", "size": "\\u017fize"}
    for mechanism in BASE_MECHANISMS:
        metric = metric_v1(mechanism)
        for key, other in spellings.items():
            plan = plan_text(metric).replace(f'"{key}"', f'"{other}"')
            name, comment = f"base/key-case/{mechanism}-{key}", f"{other} is not {key}"
            yield plan_case(name, "key-case", comment, plan)
    good = reports_of("keys", metric_v1("olh"), 1)[0]._replace(id="00" * 16).to_json()
    for key, other in ("format", "Format"), ("seed", "\\u017feed"), ("id", "ID"):
        given = good.replace(f'"{key}"', f'"{other}"')
        yield parse_case(f"base/key-case/{key}", "key-case", f"{other} is not {key}", given, None)


def _names() -> Iterator[Draft]:
    for i, name in enumerate(CASE_FOLDED):
        comment = "A name is ASCII, even where another letter folds to it"
        for mechanism in BASE_MECHANISMS:
            metric = metric_v1(mechanism)
            plan = rehashed_plan(metric, "version", 1, name)
            yield plan_case(f"base/folded/{mechanism}-{i}", "name", comment, plan)
        given = reports_of("names", metric_v1("olh"), 1)[0].to_json().replace('"m"', dumps(name))
        yield parse_case(f"base/folded/report-{i}", "name", comment, given, None)


def _surrogates() -> Iterator[Draft]:
    for mechanism in BASE_MECHANISMS:
        metric = metric_v1(mechanism, "categories", domain={"values": ["a", "\ufffd"]})
        for half in "d83d", "de42":
            plan = plan_text(metric).replace("\\ufffd", f"\\u{half}")
            name, comment = f"base/surrogate/{mechanism}-{half}", "The fingerprint is U+FFFD's"
            yield plan_case(name, "surrogate", comment, plan)
    comment = "A category that is half a pair"
    yield bad_categories("base/surrogate/value", "surrogate", comment, ["\ud83d"], "\ufffd")


def _fused() -> Iterator[Draft]:
    """Rounding once differs from rounding twice only within a few doubles of half a unit."""
    rows: list[Row] = []
    for start in 5e-8, -5e-8:
        for steps in range(-2, 3):
            near = start + steps * math.ulp(start)
            at = math.floor(near * 1e7 + 0.5) + 2
            rows.append(("fused", "A latitude by half a unit", (near, 0.0), at * 4 + 2))
            rows.append(("fused", "A longitude by half a unit", (0.0, near), 8 + at))
    return value_cases("base/fused", degrees(-2e-7, -2e-7, 2e-7, 2e-7, 1e-7, 1e-7), *rows)


def _ledgers(name: str) -> Iterator[Draft]:
    first, second = metric_v1(name), metric_v1(name, name="n")
    no_seed = not first.mechanism.seed_bytes
    secret = find_secret(name, lambda s: no_seed or device_seed(s, first) != device_seed(s, second))
    s = Scenario(f"base/two-metrics/{name}", first, second, secret=secret)
    for value in range(3):
        s.sends(value, value + 1, 2 - value).sends(value, value + 1, 2 - value, of=1)
    yield s.draft("two-metrics", "Each metric has its own seed, memos and slots")

    s = Scenario(f"base/realised/{name}", first).sends(0, 1, 2)
    s.start["plan"] = edited_plan(first, "epsilon_value", 999)
    ledger = [{"epsilon_millionths": 4_000_000}]
    yield continue_case(s, None, "epsilon", "The plan states 999", ledger=ledger)

    daily = metric_v1(name, max_values=2, renew="1d")
    memos = [stored_memo(daily, key) for key in range(3)]
    file = file_of(daily, memos, [(NOW - DAY, 2), (NOW, 1)], since=NOW - DAY, room=4)
    s = Scenario(f"base/windows/{name}", daily, secret=SECRET).sends(3, 4, 0)
    s.restart().sends(4, 4, 0, over=True).at(NOW + DAY).restart().sends(4, 5, 1)
    yield continue_case(s, file, "renew", "Windows outlast every opening")


def _failures(name: str) -> Iterator[Draft]:
    metric = metric_v1(name, max_values=2)
    s = Scenario(f"failed-save/{name}/value", metric).sends(0, 1, 1)
    s.refuses(1, "store_io").save_fails().refuses(1, "store_io").save_fails()
    s.sends(0, 1, 1).save_fails().sends(2, 2, 0).restart().sends(1, 2, 0, over=True)
    retried = Scenario(f"failed-save/{name}/retry", metric).refuses(0, "store_io").save_fails()
    retried.sends(0, 1, 1).restart().sends(1, 2, 0)
    full = Scenario(f"failed-save/{name}/overflow", metric).sends(0, 1, 1).sends(1, 2, 0)
    full.refuses(2, "store_io").save_fails().refuses(3, "store_io").save_fails()
    full.sends(2, 2, 0, over=True)
    yield from requiring(
        "failed-save",
        s.draft("failed-save", "A failed save leaves no memo and takes no slot"),
        retried.draft("failed-save", "A retry saves the memo"),
        full.draft("failed-save", "Overflow's memo is saved like any other"),
    )
    s = Scenario(f"bad-clock/{name}", metric).sends(0, 1, 1)
    for now in END_OF_TIME, 2**63, 2**64 - 1:
        s.at(now).refuses(0, "bad_clock").refuses(1, "bad_clock")
    s.at(END_OF_TIME - 1).sends(2, 2, 0)
    yield from requiring("bad-clock", s.draft("time", "A clock past 9999 spends nothing"))


def _normal_forms() -> Iterator[Draft]:
    acute = "\u0301" * 35
    rows: list[Row] = [
        ("nfc", "No joiner is put into a long run of vowels", "\u3160" * 31, "\u3160" * 31),
        ("nfc", "Nor into a long run of marks", "a" + acute, "\u00e1" + acute[1:]),
        ("nfc", "A long run is reordered whole", f"a{acute}\u0323", "\u1ea1" + acute),
        ("nfc", "U+10041 is not U+0041", "\U00010041\u0301", "\U00010041\u0301"),
    ]
    return requiring("full-nfc", *value_cases("full-nfc", {"kind": "strings"}, *rows))


def targeted() -> Iterator[Draft]:
    for part in _keys, _names, _surrogates, _fused, _normal_forms:
        yield from part()
    for name in BASE_MECHANISMS:
        yield from _ledgers(name)
        yield from _failures(name)

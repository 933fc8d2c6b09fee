"""What the client imports, offers and gives away."""

import inspect
import subprocess
import sys

import pytest

import hushcount
from hushcount import errors, testing
from tests.support import plan_of

APP = """
import sys, hushcount
plan = hushcount.Plan.from_json(sys.argv[2])
with hushcount.Client.open(sys.argv[1], plan, key=hushcount.keys.Raw(bytes(32))) as client:
    client.set_consent(True)
    client.record("m", 1), client.encode("m", 2).to_json(), str(client.privacy())
print(*sys.modules)
"""


@pytest.mark.heavy
@pytest.mark.parametrize("name", ["olh", "oue"])
def test_an_app_under_OO_loads_only_the_client(tmp_path, name):
    command = [sys.executable, "-OO", "-c", APP, tmp_path / "s", plan_of(name).to_json()]
    loaded = set(subprocess.run(command, capture_output=True, check=True, text=True).stdout.split())
    ours = {f"hushcount.{part}" for part in ("analysis", "cli", "collector", "conformance")}
    assert "hushcount.client" in loaded
    assert not loaded & {"numpy", "kivy", "keyring", "jnius", "ssl", "tomllib", *ours}


def test_no_public_call_takes_a_seed_or_a_generator():
    calls = [
        call for name, call in inspect.getmembers(hushcount.Client, callable) if name[0] != "_"
    ]
    calls += [hushcount.Client, testing.memory_client]
    taken = {name for call in calls for name in inspect.signature(call).parameters}
    assert "value" in taken
    assert not taken & {"seed", "rng", "random", "coins", "source", "secret", "generator"}


def test_every_error_derives_from_one():
    classes = [each for _, each in inspect.getmembers(errors, inspect.isclass)]
    assert all(issubclass(each, hushcount.Error) for each in classes)
    assert len({each.code for each in classes}) == len(classes)


@pytest.mark.parametrize(
    ("domain", "metric", "value"),
    [
        ({"kind": "integers", "size": 9}, "m", 31337),
        ({"kind": "integers", "size": 9}, "31337", "m"),
        ({"kind": "integers", "size": 9}, ["31337"], "m"),
        ({"kind": "categories", "values": ["a"]}, "m", "31337"),
        ({"kind": "strings"}, "m", "31337\ud800"),
        ({"kind": "ranges", "edges": [0, 1]}, "m", "31337"),
        (
            {"kind": "grid", "south": 0, "west": 0, "north": 1, "east": 1, "cell_metres": 9999},
            "m",
            (313.37, 0.31337),
        ),
    ],
    ids=range(7),
)
def test_an_error_and_its_causes_never_hold_the_value(domain, metric, value):
    client = testing.memory_client(plan_of("olh", domain))
    for call in (client.encode, client.record):
        with pytest.raises(hushcount.Error) as caught:
            call(metric, value)
        assert "337" not in repr(caught.value)
        assert caught.value.__context__ is None


def test_reprs_hold_no_secret(handset):
    client = handset.open(plan_of("rappor", {"kind": "strings"}))
    stages, state = testing.explain(client, "m", "clinic"), client._read()
    shown = repr([client, handset.key, client.privacy(), stages, state, state.ledger])
    for secret in (state.secret, stages.permanent, bytes(range(32))):
        assert secret.hex()[:16] not in shown
        assert repr(secret)[2:20] not in shown
    assert "clinic" not in shown

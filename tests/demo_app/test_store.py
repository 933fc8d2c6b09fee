"""Keys, consent and recovery, without the window."""

import shutil
from pathlib import Path

import pytest

from demo_app.logic.settings import Settings
from demo_app.logic.store import TRIES, Status
from hushcount import Client, errors


def files(rig):
    return {path.name: path.read_bytes() for path in rig.folder.glob("*.bin")}


def test_a_session_that_forgets_cannot_upload_and_leaves_no_store(rig):
    rig.keyring.fault = "absent"
    demo = rig.start()
    assert demo.store.status is Status.NO_KEYRING
    demo.open_store(forget=True)
    rig.opened()
    demo.answer_consent(True)
    rig.begin()
    rig.wait(3600)
    demo.store.sync()
    rig.settle()
    rig.wait(0)
    assert (len(rig.queue), demo.field.uploads.at) == (1, 0)
    demo.open_store()
    rig.settle()
    assert (demo.field.launcher.alive(), files(rig)) == (False, {})


def test_consent_given_in_a_session_that_forgets_is_asked_again_for_a_real_store(rig):
    rig.keyring.fault = "absent"
    demo = rig.start()
    demo.open_store(forget=True)
    rig.opened()
    demo.answer_consent(True)
    assert demo.asked
    rig.keyring.fault = None
    demo.open_store()
    rig.opened()
    assert (demo.asked, demo.store.consent) == (False, False)


@pytest.mark.parametrize("fault", ["locked", "absent"])
def test_a_store_whose_keyring_is_away_is_neither_erased_nor_replaced(rig, fault):
    rig.start(consent=True)
    rig.close()
    before, rig.keyring.fault = files(rig), fault
    demo = rig.start()
    demo.erase()
    demo.open_store(passphrase="another way in, surely")
    assert (rig.opened(), files(rig)) == (Status.LOCKED, before)
    rig.keyring.fault = None
    demo.open_store()
    assert (rig.opened(), demo.store.consent) == (Status.OPEN, True)


def test_a_passphrase_is_still_asked_for_once_a_keyring_appears(cheap_scrypt, rig):
    rig.keyring.fault = "absent"
    rig.start().open_store(passphrase="cre\u0300me bru\u0302le\u0301e for two")
    rig.opened()
    rig.keyring.fault = None
    store = rig.start().store
    assert store.status is Status.PASSPHRASE
    store.open(passphrase="crème brûlée for two")
    assert rig.opened() is Status.OPEN


def test_a_newer_store_is_not_erased(rig, monkeypatch):
    def refuse(*_, **__):
        raise errors.StoreTooNewError("the store has format 2")

    rig.start()
    rig.settle()
    before = files(rig)
    monkeypatch.setattr(Client, "open", refuse)
    rig.start().erase()
    assert (rig.opened(), files(rig)) == (Status.TOO_NEW, before)


def test_erasing_starts_both_stores_afresh_and_asks_again(rig):
    demo = rig.start(consent=True)
    rig.begin()
    rig.wait(3600)
    old = demo.store.client, demo.practice._opened[1]
    demo.erase()
    rig.opened()
    rig.wait(0)
    assert (demo.asked, demo.store.consent, demo.field.launcher.alive()) == (False, False, False)
    assert (demo.store.snapshot.privacy.epsilon_spent, demo.field.run.periods) == (0, 0)
    for client in old:
        with pytest.raises(errors.StoreClosedError):
            client.privacy()


@pytest.mark.parametrize("recovers", [False, True])
def test_a_key_that_stays_unavailable_may_be_given_up(rig, recovers):
    rig.start(consent=True)
    rig.close()
    rig.keyring.fault = "corrupt"
    demo = rig.start()
    for _ in range(TRIES):
        assert demo.store.status is Status.LOCKED
        demo.store.sync()
        rig.settle()
    assert demo.store.status is Status.STUCK
    if recovers:  # in the last moment
        rig.keyring.fault = None
    demo.erase()
    assert (rig.opened(), demo.store.consent) == (Status.OPEN, recovers)


def test_a_forgotten_passphrase_does_not_seal_the_next_store(cheap_scrypt, rig):
    rig.keyring.fault = "absent"
    rig.start().open_store(passphrase="four plain words here")
    rig.opened()
    rig.start().open_store(passphrase="a wrong guess at it")
    assert rig.opened() is Status.PASSPHRASE
    rig.demo.erase()
    assert (rig.opened(), files(rig)) == (Status.NO_KEYRING, {})


def test_what_the_first_release_kept_still_opens(rig):
    """Made by that release's demo, with a passphrase: consent, one report on "world", practice."""
    shutil.copytree(Path(__file__).with_name("kept-0.1.0"), rig.folder, dirs_exist_ok=True)
    rig.clock.set(1798880000)
    demo = rig.start()
    assert demo.settings.collector == "https://collector.example/v1/reports"
    assert not demo.asked  # That release's consent screen promised too much, so it is shown again.
    demo.store.url = None
    demo.open_store(passphrase="four plain words here")
    assert (rig.opened(), demo.store.consent) == (Status.OPEN, True)
    assert (demo.field.metric.name, [report.metric for report in rig.queue]) == ("world", ["world"])
    assert demo.store.snapshot.privacy.epsilon_spent == 4
    rig.until(lambda: demo.practice.shown)


def test_a_withdrawal_holds_at_once_and_outlives_a_full_disk(rig, monkeypatch):
    def full(*_):
        raise errors.StoreIOError("no space left on device")

    demo = rig.start(consent=True)
    with monkeypatch.context() as patch:
        patch.setattr(Client, "set_consent", full)
        demo.answer_consent(False)
        assert not demo.store.consent
        rig.close()
    assert not rig.start().store.consent


def test_a_damaged_practice_store_leaves_the_field_test_alone(rig):
    rig.start(consent=True)
    rig.close()
    (rig.folder / "practice.bin").write_bytes(b"")
    demo, field = rig.start(), files(rig)["field.bin"]
    rig.until(lambda: demo.practice.problem)
    assert "practice store" in demo.practice.problem
    demo.practice.start_afresh()
    rig.until(lambda: demo.practice.shown)
    assert (demo.store.consent, files(rig)["field.bin"]) == (True, field)


@pytest.mark.parametrize(
    "text", ["", "[]", '{"collector": 5}', '{"period": 7}', '{"other": 1}', "\xff"]
)
def test_unreadable_settings_give_the_defaults(rig, text):
    (rig.folder / "settings.json").write_text(text, "latin-1")
    assert Settings.load(rig.folder) == Settings()

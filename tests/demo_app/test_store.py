"""Keys, consent and recovery, without the window."""

import pytest

from demo_app.logic.store import Status
from hushcount import Client, errors


def files(rig):
    return {path.name: path.read_bytes() for path in rig.folder.glob("*.bin")}


def test_a_session_that_forgets_writes_no_store_and_cannot_upload(rig, monkeypatch):
    monkeypatch.setattr(Client, "flush", lambda *_, **__: pytest.fail("it uploaded"))
    rig.keyring.fault = "absent"
    demo = rig.start()
    assert demo.store.status is Status.NO_KEYRING
    demo.store.open(forget=True)
    rig.opened()
    demo.answer_consent(True)
    rig.settle()
    demo.field.start()
    rig.settle()
    rig.wait(60)
    demo.send_now()
    assert (len(rig.queue), demo.uploads.busy, demo.uploads.at, files(rig)) == (2, False, None, {})


def test_consent_given_in_a_session_that_forgets_is_asked_again_for_a_real_store(rig):
    rig.keyring.fault = "absent"
    demo = rig.start()
    demo.store.open(forget=True)
    rig.opened()
    demo.answer_consent(True)
    assert demo.asked
    rig.keyring.fault = None
    demo.store.open()
    rig.opened()
    assert (demo.asked, demo.store.consent) == (False, False)


@pytest.mark.parametrize("fault", ["locked", "absent"])
def test_a_store_whose_keyring_is_away_is_neither_erased_nor_replaced(rig, fault):
    rig.start(consent=True)
    rig.settle()
    before, rig.keyring.fault = files(rig), fault
    demo = rig.start()
    demo.erase()
    demo.store.open(passphrase="another way in, surely")
    assert (rig.opened(), files(rig)) == (Status.LOCKED, before)
    rig.keyring.fault = None
    demo.store.open()
    assert (rig.opened(), demo.store.consent) == (Status.OPEN, True)


def test_a_passphrase_is_still_asked_for_once_a_keyring_appears(rig):
    rig.keyring.fault = "absent"
    rig.start().store.open(passphrase="cre\u0300me bru\u0302le\u0301e for two")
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
    demo.field.start()
    rig.settle()
    old = demo.store.client, demo.practice._opened[1]
    demo.erase()
    rig.opened()
    rig.settle()
    assert (demo.asked, demo.store.consent, demo.field.running, rig.queue) == (0, 0, 0, ())
    assert demo.store.snapshot.privacy.epsilon_spent == 0
    for client in old:
        with pytest.raises(errors.StoreClosedError):
            client.privacy()


def test_a_withdrawal_holds_at_once_and_outlives_a_full_disk(rig, monkeypatch):
    def full(*_):
        raise errors.StoreIOError("no space left on device")

    demo = rig.start(consent=True)
    with monkeypatch.context() as patch:
        patch.setattr(Client, "set_consent", full)
        demo.answer_consent(False)
        assert not demo.store.consent
        rig.until(lambda: demo.store.status is Status.FAILED)
    demo.store.open()
    rig.opened()
    assert not rig.start().store.consent


def test_a_damaged_practice_store_leaves_the_field_test_alone(rig):
    rig.start(consent=True)
    rig.settle()
    (rig.folder / "practice.bin").write_bytes(b"")
    demo, field = rig.start(), files(rig)["field.bin"]
    rig.until(lambda: demo.practice.problem)
    assert "practice store" in demo.practice.problem
    demo.practice.start_afresh()
    rig.until(lambda: demo.practice.shown)
    assert (demo.store.consent, files(rig)["field.bin"]) == (True, field)


@pytest.mark.parametrize("text", ["", "[]", '{"collector": 5}', '{"other": 1}', "\xff"])
def test_unreadable_settings_give_the_defaults(rig, text):
    (rig.folder / "settings.json").write_text(text, "latin-1")
    assert rig.start().settings.collector.startswith("http://127.0.0.1:")

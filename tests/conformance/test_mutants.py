"""The suite catches every faulty implementation, by a case that is flagged for its kind of bug."""

import importlib
import inspect
from functools import cache, reduce
from types import CodeType

import pytest

from hushcount.conformance import reference, runner, suite
from tests.conformance.mutants import BY_LIVE_MODE, BY_VECTORS

cases = cache(suite.load)


def codes(code):
    yield code
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from codes(inner)


@pytest.fixture
def mutate(monkeypatch):
    def mutate(where, sound, faulty):
        path, name = where.split(":")
        module = importlib.import_module(f"hushcount.{path}")
        function = reduce(getattr, name.split("."), module)
        function = getattr(function, "__func__", function)
        text = inspect.getsource(function)
        assert text.count(sound) == 1
        source = inspect.getsource(module).replace(text, text.replace(sound, faulty))
        compiled = compile(source, module.__file__, "exec")
        (code,) = (each for each in codes(compiled) if each.co_qualname == name)
        monkeypatch.setattr(function, "__code__", code)
        reference.load_plan.cache_clear()

    yield mutate
    reference.load_plan.cache_clear()


def ask(request):
    try:
        return reference.answer(request)
    except Exception:  # A real adapter would die, which is a failure too.
        return {"error": "crashed"}


def named(rows):
    return pytest.mark.parametrize(
        ("catcher", "change"), [pytest.param(row[0], row[2:], id=row[1]) for row in rows]
    )


@named(BY_VECTORS)
def test_the_vectors_catch(mutate, catcher, change):
    flagged = [case for case in cases() if case.flag == catcher]
    assert runner.run(flagged, ask).ok
    mutate(*change)
    assert runner.run(flagged, ask).failures


@named(BY_LIVE_MODE)
def test_only_live_mode_catches(mutate, catcher, change):
    """Unseeded by nature, but these faults are hundreds of standard errors large."""

    def olh_only(request):
        return ask(request) | ({"mechanisms": ["olh"]} if request["op"] == "hello" else {})

    mutate(*change)
    fixed = [case for case in cases() if case.request["op"] in ("report", "scenario")]
    failed = [failure.id for failure in runner.run(fixed, olh_only, live=True).failures]
    assert all(each.startswith("live/") for each in failed)
    assert any(each.endswith(catcher) for each in failed)

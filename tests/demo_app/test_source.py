"""Rules that the app's source keeps."""

import ast
import os
import re
import subprocess
import sys
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

import pytest

from tests.support import ROOT, need, public_modules

APP = ROOT / "demo_app"
SOURCES = [*APP.glob("*.py"), *APP.glob("logic/**/*.py"), *APP.glob("ui/**/*.py")]
PUBLIC = public_modules()


def exported(module, name):
    listed = {*PUBLIC.get(module.__name__, ()), "__version__"}
    return name in listed or f"{module.__name__}.{name}" in PUBLIC


def private_uses(source):
    """Unlisted names of the SDK, and any underscored attribute of something other than `self`."""
    tree, modules, found = ast.parse(source), {}, []

    def take(module, name):
        if not exported(module, name):
            found.append(f"{module.__name__}.{name}")
        inner = f"{module.__name__}.{name}"
        value = getattr(module, name) if hasattr(module, name) else import_module(inner)
        return value if isinstance(value, ModuleType) else None

    def follow(node):
        if isinstance(node, ast.Attribute) and (module := follow(node.value)):
            return take(module, node.attr)
        return modules.get(getattr(node, "id", None))

    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                if alias.name == "hushcount":
                    modules[alias.asname or alias.name] = import_module("hushcount")
                elif alias.name.startswith("hushcount."):
                    found.append(alias.name)
        elif isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "hushcount":
            for alias in node.names:
                modules[alias.asname or alias.name] = take(import_module(node.module), alias.name)
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute):
            follow(node)
            hidden = node.attr.startswith("_") and not node.attr.endswith("__")
            own = getattr(node.value, "id", None) == "self"
            if hidden and not own and node.attr not in ("_asdict", "_replace"):
                found.append(node.attr)
    return sorted(set(found))


def test_the_app_uses_only_public_names():
    assert len(SOURCES) > 20
    assert [use for path in SOURCES for use in private_uses(path.read_text("utf-8"))] == []


def test_the_manual_shows_what_the_app_takes_from_the_objects_it_is_given():
    pages = "\n".join(page.read_text("utf-8") for page in (ROOT / "docs").glob("*.md"))
    shown = set(re.findall(r"\w+", " ".join(re.findall(r"(?s)```.*?```|`[^`]+`", pages))))
    source = "\n".join(path.read_text("utf-8") for path in SOURCES)
    objects = "metric|domain|grid|mechanism|channel|budget|outcome|report"
    used = set(re.findall(rf"\b(?:{objects})\.([a-z]\w*)", source))
    assert len(used) > 20
    assert used - shown == set()


@pytest.mark.parametrize("button", ["Start", "Stop", "Resume", "End this test"])
def test_the_manual_names_each_button_that_runs_a_test(button):
    assert f'"{button}"' in (APP / "ui/screens/field.py").read_text("utf-8")
    assert button in " ".join((ROOT / "docs/field-testing.md").read_text("utf-8").split())


def test_the_logic_knows_nothing_of_widgets():
    for path in APP.glob("logic/*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                assert not {"kivy", "ui"} & {*ast.unparse(node).replace(".", " ").split()}, path


@pytest.mark.parametrize(
    ("arguments", "words"), [([], "no display"), (["--size", "big"], "as in 360x640")]
)
def test_a_start_that_cannot_work_says_why(arguments, words):
    need(find_spec("kivy") and sys.platform == "linux", 'needs the "demo" extra, on Linux')
    env = {name: value for name, value in os.environ.items() if "DISPLAY" not in name}
    command = [sys.executable, "-m", "demo_app", *arguments]
    ended = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)
    assert (ended.returncode, words in ended.stderr, "Traceback" in ended.stderr) == (2, 1, 0)

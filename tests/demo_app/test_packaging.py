"""All of the APK that can be checked without Android's NDK."""

import json
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

import hushcount
from demo_app.logic.host import APP_ID
from tests.demo_app.driver import PROBE, Window
from tests.support import ROOT, need

APP = ROOT / "demo_app"
WORKFLOW = ROOT / ".github/workflows/apk.yml"
# What the requirements put in the APK, less what only a handset can import. Kivy needs filetype.
LIBRARIES = ["kivy", "filetype", "numpy", "cryptography", "_cffi_backend", "certifi"]


@pytest.fixture
def buildozer(monkeypatch):
    need(find_spec("buildozer"), 'needs the "android" extra')
    from buildozer import Buildozer

    monkeypatch.chdir(APP)
    return Buildozer()


def test_every_key_is_one_that_buildozer_knows(buildozer):
    template = Path(find_spec("buildozer").origin).with_name("default.spec").read_text("utf-8")
    known = set(re.findall(r"^#? ?([a-z0-9_.]+) ?=", template, re.M))
    used = {key for section in ("app", "buildozer") for key in buildozer.config.options(section)}
    assert used - known == set()
    assert buildozer.config.sections() == ["app", "buildozer"]


def test_the_values(buildozer):
    config = buildozer.config
    assert (buildozer.package_full_name, buildozer.get_version()) == (APP_ID, hushcount.__version__)
    assert config.getlist("app", "android.archs") == ["arm64-v8a", "armeabi-v7a"]
    assert config.getlist("app", "orientation") == ["portrait"]
    assert config.getbooldefault("app", "android.allow_backup", True) is False
    assert config.getlist("app", "android.permissions") == [
        f"android.permission.{name}"
        for name in ("INTERNET", "ACCESS_COARSE_LOCATION", "ACCESS_FINE_LOCATION")
    ]
    assert config.get("app", "p4a.branch") == "develop"
    assert re.fullmatch("[0-9a-f]{40}", config.get("app", "p4a.commit"))
    for key in ("icon.filename", "presplash.filename"):
        header = Path(config.get("app", key)).read_bytes()
        assert (header[1:4], header[16:24]) == (b"PNG", (512).to_bytes(4) * 2)


GRAPH = """
import json, sys
from pythonforandroid import recommendations
from pythonforandroid.bootstrap import Bootstrap
from pythonforandroid.build import Context
from pythonforandroid.graph import get_recipe_order_and_bootstrap
from pythonforandroid.recipe import Recipe
context = Context()
bootstrap = Bootstrap.get_bootstrap("sdl2", context)
recipes, modules, _ = get_recipe_order_and_bootstrap(context, sys.argv[1:], bootstrap)
floor = max(getattr(Recipe.get_recipe(r, context), "min_ndk_api_support", 0) for r in recipes)
print(json.dumps([recipes, modules, floor, recommendations.RECOMMENDED_NDK_VERSION]))
"""


def test_the_recipe_graph_resolves(buildozer, tmp_path):
    need(find_spec("pythonforandroid"), 'needs the "android" extra')
    config = buildozer.config
    names = [name.partition("==")[0] for name in config.getlist("app", "requirements")]
    # In a process apart, since python-for-android takes over logging and stdout.
    printed = subprocess.check_output([sys.executable, "-c", GRAPH, *names], cwd=tmp_path)
    recipes, modules, floor, ndk = json.loads(printed.splitlines()[-1])
    native = {"python3", "kivy", "pyjnius", "android", "numpy", "cryptography", "openssl", "sdl2"}
    assert native <= set(recipes)
    assert set(names) - native == {"certifi", "charset_normalizer"} <= set(modules)
    assert "charset_normalizer==2.1.1" in config.getlist("app", "requirements")
    assert (
        floor <= config.getint("app", "android.ndk_api") == config.getint("app", "android.minapi")
    )
    assert config.get("app", "android.ndk") == ndk


def test_the_packed_files_alone_run_the_app(buildozer, display, tmp_path):
    buildozer.config.set("buildozer", "build_dir", str(tmp_path / "build"))
    buildozer.targetname = "android"
    buildozer._copy_application_sources()
    packed = Path(buildozer.app_dir)
    assert packed.is_relative_to(tmp_path)
    subprocess.run([sys.executable, "-OO", "-m", "compileall", "-q", "-b", packed], check=True)
    for source in list(packed.rglob("*.py")):
        source.unlink()
    assert sum(file.stat().st_size for file in packed.rglob("*")) < 8 << 20

    site = tmp_path / "site"
    site.mkdir()
    for name in LIBRARIES:
        origin = Path(find_spec(name).origin)
        library = origin.parent if origin.stem == "__init__" else origin
        for path in (library, *library.parent.glob(f"[{name[0]}{name[0].upper()}]{name[1:]}.libs")):
            (site / path.name).symlink_to(path)

    # -S hides all that is installed.
    options = {"command": ["-OO", "-S", PROBE, "main.pyc"], "cwd": packed, "PYTHONPATH": str(site)}
    with Window(display, tmp_path, keyring=None, **options) as window:
        loaded = window.ask("__import__('hushcount').__file__")
        assert loaded == str(packed / "hushcount/__init__.pyc")
        window.tap("Go on without saving")
        window.tap("I agree")
        window.see("report 1")
        window.tap("Crowd")
        window.see("5,000 of 5,000")
        window.tap("Map")
        window.see("of 100 intervals")
        window.tap("Self-test")
        window.tap("Run")
        window.tap("Export JSON")
        window.see("Saved as")
    checks = json.loads((window.folder / "hushcount-self-test.json").read_text())["checks"]
    assert {name: check["status"] for name, check in checks.items()} == {
        **dict.fromkeys(["vectors", "store", "https", "speed"], "passed"),
        "key": "skipped",
    }
    assert checks["vectors"]["details"]["passed"] > 100


def test_the_workflow_passes_actionlint():
    need(shutil.which("actionlint"), "needs actionlint")
    subprocess.run(["actionlint", WORKFLOW], cwd=ROOT, check=True)


def test_only_the_workflow_accepts_the_sdk_licence_unasked(buildozer, monkeypatch):
    (name,) = re.findall(r"(APP_\w+): \"True\"", WORKFLOW.read_text())
    assert not buildozer.config.getbooldefault("app", "android.accept_sdk_license", False)
    monkeypatch.setenv(name, "True")
    assert type(buildozer)().config.getbooldefault("app", "android.accept_sdk_license", False)

"""The manual's lifecycle lines, in the real toolkits. Each hides its app, and shows it again."""

import os
import socket
import subprocess
import sys
from contextlib import contextmanager

import pytest

from tests.browsers import browser  # noqa: F401
from tests.demo_app.driver import xvfb
from tests.reporter.rig import PLAN, until
from tests.support import ROOT, need
from tests.test_docs import steps

pytestmark = pytest.mark.heavy

REPORTING = """
import hushcount
stats = hushcount.start("app", "plan.json", key=hushcount.keys.Raw(bytes(32)), path="state.bin",
                        strict=True)
switch = stats._accumulator.show

def logged(on):
    was = stats.status().paused
    switch(on)
    if stats.status().paused != was:
        with open("seen", "a") as file:
            file.write("resumed " if on else "paused ")

stats._accumulator.show = logged
"""
# SDL's own events, which it sends on Android and iOS when the app leaves and comes back.
KIVY = """
import ctypes
from kivy.clock import Clock
from kivy_app import app

def push(kind):
    library = next(line.split()[-1] for line in open("/proc/self/maps") if "libSDL2-2" in line)
    ctypes.CDLL(library).SDL_PushEvent((ctypes.c_uint32 * 14)(kind))

Clock.schedule_once(lambda _: (push(0x103), push(0x106), app.stop()))
app.run()
"""
TOGA = """
from toga_app import App

def running(app, **more):
    app.main_window.hide(), app.main_window.show(), app.exit()

App("Test", "org.example.test", on_running=running).main_loop()
"""
FLET = """
import sys, flet, flet_app

def main(page):
    flet_app.main(page)
    page.title = "ready"

flet.run(main, host="127.0.0.1", port=int(sys.argv[1]), view=None, no_cdn=True)
"""


@pytest.fixture(scope="module")
def display():
    with xvfb() as name:
        yield name


@pytest.fixture
def others():
    python = os.environ.get("HUSHCOUNT_TOOLKITS")
    need(python, "set HUSHCOUNT_TOOLKITS to a Python that has tests/reporter/toolkits.txt")
    return python


@contextmanager
def app(folder, python, code, *arguments, **variables):
    files = dict(step for kind, step in steps(ROOT / "docs/embedding.md") if kind == "file")
    files |= {"reporting.py": REPORTING, "plan.json": PLAN.to_json(), "main.py": code, "seen": ""}
    for name, text in files.items():
        (folder / name).write_text(text)
    variables |= {"HOME": str(folder), "PATH": os.environ["PATH"], "PYTHONPATH": str(ROOT / "sdk")}
    variables |= {"NO_AT_BRIDGE": "1", "DBUS_SESSION_BUS_ADDRESS": "disabled:"}
    with subprocess.Popen([python, "main.py", *arguments], cwd=folder, env=variables) as process:
        try:
            yield process
        finally:
            process.kill()
    assert (folder / "seen").read_text() == "paused resumed "


def test_kivy(tmp_path, display):
    with app(tmp_path, sys.executable, KIVY, DISPLAY=display, LIBGL_ALWAYS_SOFTWARE="1") as process:
        assert process.wait(120) == 0


def test_toga(tmp_path, display, others):
    with app(tmp_path, others, TOGA, DISPLAY=display) as process:
        assert process.wait(120) == 0


def test_flet(tmp_path, others, browser):  # noqa: F811
    def listening():
        with socket.socket() as probe:
            return process.poll() is not None or probe.connect_ex(("127.0.0.1", port)) == 0

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with app(tmp_path, others, FLET, str(port), FLET_FORCE_WEB_SERVER="true") as process:
        until(listening)
        browser.get(f"http://127.0.0.1:{port}/")
        until(lambda: browser.title == "ready")
        browser.minimize_window()
        until((tmp_path / "seen").read_text)
        browser.maximize_window()
        until(lambda: "resumed" in (tmp_path / "seen").read_text())

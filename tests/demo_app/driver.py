"""Drives the real window, on an X server of its own, as a user would."""

import json
import os
import select
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from tests.support import ROOT, need

PATIENCE = 60
PROBE = Path(__file__).with_name("probe.py")


@contextmanager
def xvfb():
    found = find_spec("kivy") and shutil.which("Xvfb") and shutil.which("xdotool")
    need(found, 'needs the "demo" extra, Xvfb and xdotool')
    read, write = os.pipe()
    command = ["Xvfb", "-displayfd", str(write), "-screen", "0", "1300x1400x24", "-noreset"]
    command += ["-nolisten", "tcp"]
    with subprocess.Popen(command, pass_fds=[write], stderr=subprocess.DEVNULL) as server:
        os.close(write)
        try:
            with os.fdopen(read) as pipe:
                yield f":{int(pipe.readline())}"
        finally:
            server.terminate()


class Window:
    """One run of the app. With `keyring=None` nothing in it is faked, and it has no keyring."""

    def __init__(self, display, home, *, keyring="", size="360x640", command=None, cwd=ROOT, **env):
        self.folder, self.log = home / "state", home / "log.txt"
        private = ("XDG_", "DBUS_", "WAYLAND_", "KIVY_", "SDL_")
        self.env = {name: v for name, v in os.environ.items() if not name.startswith(private)}
        self.env |= {"DISPLAY": display, "HOME": str(home), "LIBGL_ALWAYS_SOFTWARE": "1"}
        self.env |= {"PYTHON_KEYRING_BACKEND": "keyring.backends.null.Keyring", **env}
        if keyring is not None:
            self.env["PROBE_PRELUDE"] = (
                "from tests.demo_app import fakes\n"
                f"keyring, clock, offences = fakes.install({str(self.folder)!r}, {keyring!r})"
            )
        command = [sys.executable, *(command or [PROBE, "demo_app"])]
        command += ["--size", size, "--folder", self.folder]
        with self.log.open("a") as log:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log}
            self.process = subprocess.Popen(command, cwd=cwd, env=self.env, text=True, **pipes)

    def __enter__(self):
        return self

    def __exit__(self, kind, *rest):
        try:
            if kind is None and "PROBE_PRELUDE" in self.env:
                assert self.ask("offences") == [], "the UI thread did slow work"
            self.process.communicate(timeout=PATIENCE if kind is None else 5)
            assert kind or self.process.returncode == 0, self.log.read_text()
        finally:
            self.process.kill()
            self.process.wait()

    def ask(self, source):
        """Run Python on the app's UI thread."""
        print(json.dumps(source), file=self.process.stdin, flush=True)
        assert select.select([self.process.stdout], [], [], PATIENCE)[0], "the window is frozen"
        answer = json.loads(self.process.stdout.readline() or "{}")
        assert "value" in answer, answer.get("error") or self.log.read_text()
        return answer["value"]

    def until(self, condition, what="a condition"):
        deadline = time.monotonic() + PATIENCE
        while not (value := self.ask(condition) if isinstance(condition, str) else condition()):
            assert time.monotonic() < deadline, f"waited for {what}; the screen has {self.texts()}"
            time.sleep(0.01)
        return value

    def widgets(self):
        return self.ask("widgets()")

    def texts(self):
        return [widget["text"] for widget in self.widgets() if widget["text"]]

    def shows(self, words):
        return any(words in text for text in self.texts())

    def see(self, words):
        self.until(lambda: self.shows(words), repr(words))

    def find(self, name):
        """Wait for a control with this text or class, bring it into view, and give its box."""
        box = None
        while box != (box := self.until(f"reveal({name!r})", repr(name))):
            pass  # The page is still moving.
        return box

    def tap(self, name, across=0.5, down=0.5, times=1):
        self.click(self.find(name), across, down, times)

    def click(self, box, across=0.5, down=0.5, times=1):
        x, y, width, height = box
        # A test can be quicker than a finger, and a busy machine far slower.
        self.ask("app.last_tap = None; __import__('sys').modules[app.__module__]._DOUBLE_TAP = 60")
        left, top, taps = self.ask("Window.left, Window.top, len(taps)")
        point = round(left + x + across * width), round(top + y + down * height)
        self.xdotool(
            "mousemove", *point, "click", "--repeat", times, "--delay", 60 * (times - 1), 1
        )
        self.until(f"len(taps) >= {taps + times}", "the tap")
        self.ask("None")

    def drag(self, start, end):
        left, top, taps = self.ask("Window.left, Window.top, len(taps)")
        for step in range(7):
            x, y = (a + (b - a) * step / 6 for a, b in zip(start, end, strict=True))
            press = ["mousedown", 1] if step == 0 else []
            self.xdotool("mousemove", round(left + x), round(top + y), *press)
            self.ask("None")
        self.xdotool("mouseup", 1)
        self.until(f"len(taps) > {taps}", "the drag")

    def type(self, hint, text):
        """Replace what a box holds, and press Return."""
        self.tap(hint)
        entry = f"next(w for w in app.root.walk() if getattr(w, 'hint_text', 0) == {hint!r})"
        self.until(f"{entry}.focus", "the focus")
        self.ask(f"{entry}.text = ''")
        self.xdotool("type", "--delay", 1, "--", text)
        self.until(f"{entry}.text == {text!r}", "the typing")
        self.xdotool("key", "Return")

    def back(self):
        """Kivy turns Android's back button into Escape."""
        self.xdotool("key", "Escape")

    def xdotool(self, *arguments):
        subprocess.run(["xdotool", *map(str, arguments)], env=self.env, check=True)

    def picture(self):
        """The window's pixels, as (width, height, RGBA from the bottom row up)."""
        raw = self.log.with_name("pixels")
        size = self.ask("list(Window.size)")
        self.ask(
            "from kivy.graphics import opengl as gl\n"
            "Window.dispatch('on_draw')\n"
            f"with open({str(raw)!r}, 'wb') as file:\n"
            "    file.write(gl.glReadPixels(0, 0, *Window.size, gl.GL_RGBA, gl.GL_UNSIGNED_BYTE))"
        )
        return (*size, raw.read_bytes())

"""Starts the app, and lets a test look into it: python probe.py MODULE_OR_PYC [ARGUMENT...]

Each line on stdin is a JSON string of Python, which runs on the UI thread between frames; its value
goes to stdout. PROBE_PRELUDE runs before the app starts. Taps and keys do not come this way: they
are real events from the X server.
"""

import json
import os
import queue
import runpy
import sys
import threading
import time
import traceback

names = {}


def widgets():
    """All that is on the present page, or on the sheet that covers it."""
    from kivy.uix.behaviors import ButtonBehavior

    app = names["app"]
    found = []
    for widget in (app.sheet or app.root).walk(restrict=True):
        kind = type(widget).__name__
        text = widget.hint_text if kind == "TextField" else getattr(widget, "text", None)
        x, y = widget.to_window(*widget.pos)
        found.append(
            {
                "kind": kind,
                "text": text or "",
                "box": [x, app.root.height - y - widget.height, *widget.size],
                "touch": isinstance(widget, ButtonBehavior)
                or kind.endswith(("Slider", "TextField")),
                "disabled": widget.disabled,
                "markup": getattr(widget, "markup", False),
            }
        )
    return found


def reveal(name):
    """Scroll the control with this text or class into view, and say where it is."""
    app = names["app"]
    for index, seen in enumerate(widgets()):
        if name in (seen["text"], seen["kind"]) and seen["touch"] and not seen["disabled"]:
            return _reveal(app, index)
    return None


def _reveal(app, index):
    widget = parent = list((app.sheet or app.root).walk(restrict=True))[index]
    while parent is not app.root and type(parent).__name__ != "Scroll":
        parent = parent.parent
    if parent is not app.root and parent.content.height > parent.height:
        parent.scroll_to(widget, animate=False)
        parent.update_from_scroll()
    return widgets()[index]["box"]


def run(source):
    try:
        try:
            code = compile(source, "<test>", "eval")
        except SyntaxError:
            code = compile(source, "<test>", "exec")
        return json.dumps({"value": eval(code, names)}, default=str)
    except Exception:
        return json.dumps({"error": traceback.format_exc()})


def serve(out):
    while not getattr(sys.modules.get("kivy.base"), "runTouchApp", None) or (
        sys.modules["kivy.base"].EventLoop.status != "started"
    ):
        time.sleep(0.02)
    from kivy.app import App
    from kivy.clock import Clock
    from kivy.core.window import Window

    app = App.get_running_app()
    names.update(app=app, demo=app.demo, Window=Window, widgets=widgets, reveal=reveal, taps=[])
    Window.bind(on_touch_up=lambda *_: names["taps"].append(None))
    Clock._max_fps = float(os.environ.get("PROBE_FPS", Clock._max_fps))
    answers = queue.SimpleQueue()
    for line in sys.stdin:
        Clock.schedule_once(lambda _, line=line: answers.put(run(json.loads(line))))
        print(answers.get(), file=out, flush=True)
    Clock.schedule_once(lambda _: app.stop())


if __name__ == "__main__":
    threading.Thread(target=serve, args=[os.fdopen(os.dup(1), "w")], daemon=True).start()
    os.dup2(2, 1)
    del sys.argv[0]
    if sys.argv[0].endswith(".pyc"):
        sys.path[0] = os.getcwd()
        runpy.run_path(sys.argv[0], run_name="__main__")
    else:
        sys.path[0] = os.getcwd()
        exec(os.environ.get("PROBE_PRELUDE", ""), names)
        runpy.run_module(sys.argv[0], run_name="__main__")

"""How long a tap holds up the demo's window: python -m tests.benchmarks.taps

The figure is the longest gap between two frames in the half second after a real click. It includes
Kivy's own wait of up to 17 ms between frames, and drawing without a GPU under Xvfb.
"""

import statistics
import tempfile
import time
from pathlib import Path

from tests.demo_app.driver import Window, xvfb

LIMIT_MS = 100
ROUNDS = 3
WATCH = """
import time
from kivy.clock import Clock
frames = []
Clock.schedule_interval(lambda _: frames.append(time.perf_counter()), 0)
"""
TOUR = [
    *("GRR", "OLH", "RAPPOR", "Bus", "Encode again", "Type…", "Cancel"),
    *("Field test", "GridMap", "Start", "Stop", "Collector", "Save", "Position"),
    *("Replay the sample track", "Plan", "Use the built-in plan"),
    *("Privacy", "Withdraw", "Review", "I agree", "Erase everything", "Cancel"),
    *("Self-test", "Run", "Export JSON"),
    *("Crowd", "Map", "Observer", "Epsilon (ε)", "Categories"),
]
BUSY_TOUR = ["Map", "Try it", "Encode again", "Field test", "Privacy", "Crowd", "Cancel"]


def gap(window, name):
    box = window.find(name)
    window.ask("frames.clear()")
    window.click(box)
    time.sleep(0.5)
    return 1e3 * window.ask("max(b - a for a, b in zip(frames, frames[1:]))")


def tour(display):
    """On a fresh start, so that first uses count."""
    with tempfile.TemporaryDirectory() as home, Window(display, Path(home)) as window:
        window.ask(WATCH)
        gaps = [(name, gap(window, name)) for name in ["I agree", *TOUR]]
        window.tap("Devices", 0.99)
        for name in BUSY_TOUR:
            window.ask("demo.crowd.running or demo.crowd.run(); app.redraw()")
            gaps.append((f"{name}, during 100,000 devices", gap(window, name)))
    return gaps


def main():
    with xvfb() as display:
        rounds = [tour(display) for _ in range(ROUNDS)]
    taps = [(each[0][0], [ms for _, ms in each]) for each in zip(*rounds, strict=True)]
    taps.sort(key=lambda tap: -statistics.median(tap[1]))
    print(f"{'the slowest of ' + str(len(taps)) + ' taps':42} median ms  worst ms")
    for name, gaps in taps[:8]:
        print(f"{name:42} {statistics.median(gaps):9.0f} {max(gaps):9.0f}")
    every = [ms for _, gaps in taps for ms in gaps]
    print(f"{'all':42} {statistics.median(every):9.0f} {max(every):9.0f}   (limit {LIMIT_MS})")


if __name__ == "__main__":
    main()

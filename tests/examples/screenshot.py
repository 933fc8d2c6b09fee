"""Retake the README's picture: `python -m tests.examples.screenshot out/cookbook.html`."""

import io
import sys
from pathlib import Path

from PIL import Image

from tests.browsers import chromium, resize
from tests.support import ROOT

PARTS = "//section[h2='The answers in brief']", "//*[@id='question-6']/following::section[1]"
EVEN = """const [left, right] = arguments, rows = [...right.querySelectorAll("tbody tr")];
while (rows.length && right.offsetHeight > left.offsetHeight) rows.pop().remove();
right.style.cssText = `box-sizing: border-box; height: ${left.offsetHeight}px`;"""

if __name__ == "__main__":
    with chromium(ROOT / "out") as browser:
        browser.get(Path(sys.argv[1]).resolve().as_uri())
        resize(browser, 1000, 2000)
        parts = [browser.find_element("xpath", part) for part in PARTS]
        browser.execute_script(EVEN, *parts)
        shots = [part.screenshot_as_png for part in parts]
    left, right = (Image.open(io.BytesIO(shot)) for shot in shots)
    picture = Image.new("RGB", (left.width + right.width + 12, left.height), "white")
    picture.paste(left)
    picture.paste(right, (left.width + 12, 0))
    picture.quantize(dither=Image.Dither.NONE).save(
        ROOT / "docs/images/cookbook.png", optimize=True
    )

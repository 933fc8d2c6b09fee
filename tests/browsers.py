"""Headless browsers that look up no name, and so reach only this machine."""

import os
import shutil
from unittest import mock

import pytest
from selenium import webdriver

from tests.support import need

CUT_OFF = """return [...document.querySelectorAll("th, td, dd, img, p, pre, li, button, select")]
  .filter(part => {
    const box = part.getBoundingClientRect();
    const spills = !part.matches("select") && part.scrollWidth > box.width + 6;
    const scrolls = part.closest("tr")?.cells.length > 7;
    return part.checkVisibility() && ((box.right > innerWidth && !scrolls) || spills);
  }).map(part => part.outerHTML.slice(0, 80))"""
"""A script that lists what does not fit on the screen. Only very wide tables may scroll."""

MISPLACED = """const box = part => {
    const range = new Range();
    range.selectNodeContents(part);
    return range.getBoundingClientRect();
  };
  const figures = [...document.querySelectorAll("tbody td:not(.bar)")]
    .filter(cell => cell.textContent && cell.checkVisibility());
  if (!figures.length) return ["there are no figures"];
  return figures.filter(cell => {
    const row = cell.closest("table").tHead.rows[0], text = box(cell);
    const above = [...row.querySelectorAll("th:not(:first-child)")].filter(heading => {
      const words = box(heading);
      return words.left < text.right && text.left < words.right && words.top < text.top;
    });
    return above.length !== 1 || above[0] !== row.cells[cell.cellIndex];
  }).map(cell => cell.textContent)"""
"""A script that lists each figure that is not under the words of its own heading alone."""


class _Firefox(webdriver.Firefox):
    def quit(self):
        """Selenium would wait up to ten seconds for the thread that reads its closed websocket."""
        if connection := getattr(self, "_websocket_connection", None):
            connection.response_wait_timeout = 0
        super().quit()


def _installed(*names):
    paths = [shutil.which(name) for name in names]
    need(all(paths), f"needs {' and '.join(names)}")
    return paths


@mock.patch.dict(os.environ, SE_OFFLINE="true")
def chromium(downloads):
    options = webdriver.ChromeOptions()
    options.binary_location, driver = _installed("chromium", "chromedriver")
    for flag in "headless", "no-sandbox", "disable-dev-shm-usage", "disable-background-networking":
        options.add_argument(f"--{flag}")
    options.add_argument("--no-proxy-server")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    options.accept_insecure_certs = True  # The tests sign their own.
    return webdriver.Chrome(options, webdriver.ChromeService(driver))


@mock.patch.dict(os.environ, SE_OFFLINE="true")
def firefox(downloads):
    options = webdriver.FirefoxOptions()
    options.binary_location, driver = _installed("firefox-esr", "geckodriver")
    options.add_argument("-headless")
    options.preferences.update(
        {
            "network.dns.disabled": True,
            "network.proxy.type": 0,
            "network.trr.mode": 5,  # no DNS over HTTPS
            "browser.download.folderList": 2,
            "browser.download.dir": str(downloads),
            "browser.download.alwaysOpenPanel": False,
        }
    )
    options.accept_insecure_certs = options.enable_bidi = True
    return _Firefox(options, webdriver.FirefoxService(driver))


def resize(browser, width, height=900):
    """The page's own size, which may be less than a window can have."""
    if browser.execute_script("return [innerWidth, innerHeight]") == [width, height]:
        return
    if browser.name == "firefox":
        viewport = {"width": width, "height": height}
        browser.browsing_context.set_viewport(
            context=browser.current_window_handle, viewport=viewport
        )
    else:
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)


@pytest.fixture
def browser(tmp_path):
    with chromium(tmp_path) as browser:
        yield browser

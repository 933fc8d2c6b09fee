"""Someone at the live page."""

from selenium.common.exceptions import StaleElementReferenceException, TimeoutException
from selenium.webdriver.support.wait import WebDriverWait

# Firefox gives a test's script globals of its own, so the page's must be reached through `window`.
_POLL_QUICKLY = """const wait = window.setTimeout.bind(window);
window.setTimeout = (work, delay) => wait(work, delay === 1000 ? 100 : delay);
document.dispatchEvent(new Event("visibilitychange"));"""


def wait_until(condition):
    waiting = WebDriverWait(None, 40, 0.03, [StaleElementReferenceException])
    return waiting.until(lambda _: condition())


class Reader:
    def __init__(self, browser, downloads):
        self.browser, self.downloads, self.run = browser, downloads, browser.execute_script

    def open(self, link):
        """In a tab that has seen nothing, and that asks the collector ten times a second."""
        self.leave()
        self.browser.get(link)
        self.run(_POLL_QUICKLY)

    def leave(self):
        if self.browser.current_url.startswith("http"):
            self.run("sessionStorage.clear()")
            self.browser.get("about:blank")

    def until(self, condition):
        try:
            return wait_until(condition)
        except TimeoutException:
            raise AssertionError(f"waited in vain at:\n{self.text()}") from None

    def text(self, selector="body"):
        script = "const e = document.querySelector(arguments[0]); return e?.checkVisibility() "
        return self.run(script + "? e.innerText : ''", selector)

    def sees(self, words, selector="body"):
        self.until(lambda: words in self.text(selector))

    def refreshes(self):
        """Wait for the answer to a request that the page has yet to make."""
        now = self.run("return performance.now()")
        made = (
            "return performance.getEntriesByType('resource').some(e => e.startTime > arguments[0])"
        )
        self.until(lambda: self.run(made, now))

    def find(self, selector):
        return self.until(lambda: self.browser.find_element("css selector", selector))

    def all(self, selector):
        return self.browser.find_elements("css selector", selector)

    def press(self, words):
        path = f"//*[self::a or self::button or self::summary][starts-with(., '{words}')]"
        self.until(lambda: self.browser.find_element("xpath", path)).click()

    def choose(self, name, words):
        path = f"//select[@name='{name}']/option[.='{words}']"
        self.until(lambda: self.browser.find_element("xpath", path)).click()

    def download(self, words):
        for old in self.downloads.iterdir():
            old.unlink()
        self.press(words)
        self.sees("Saved", "#status")
        path = self.downloads / self.text("#status").removeprefix("Saved ").removesuffix(".")
        self.until(lambda: list(self.downloads.iterdir()) == [path] and path.stat().st_size)
        return path

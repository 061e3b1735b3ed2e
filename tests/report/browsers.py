"""Chromium and Firefox behind the same few calls. Playwright cannot drive a packaged Firefox, so Marionette does."""

import html
import shutil
import time
from contextlib import contextmanager

import pytest

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
FLAGS = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update "
    "--disable-sync"
).split()
HEIGHT, PATIENCE = 700, 120


class Browser:
    """Subclasses have ``load``, ``run``, ``click`` and ``search``."""

    def open(self, folder, width=1280, link=""):
        self.load(folder / "report.html", width, link)
        self.wait("() => !!document.querySelector('#labels .label')")
        return self

    def wait(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not self.run(condition):
            assert time.monotonic() < deadline, condition
            time.sleep(0.1)

    def texts(self, selector):
        text = "each.textContent.trim().replace(/\\s+/g, ' ')"
        return self.run(f"(selector) => [...document.querySelectorAll(selector)].map((each) => {text})", selector)

    def text(self, selector):
        return self.texts(selector)[0]

    def listed(self, name):
        """Every name in one of the card's lists."""
        more = "const more = document.querySelector(`#${name} + button`); while (more && !more.hidden) more.click();"
        self.run(f"(name) => {{ {more} }}", name)
        return self.texts(f"#{name} bdi")


class Chromium(Browser):
    def __init__(self, page):
        self.page = page

    def load(self, path, width, link):
        self.page.goto("about:blank")
        self.page.set_viewport_size({"width": width, "height": HEIGHT})
        self.page.goto(path.as_uri() + link)

    def run(self, function, argument=None):
        return self.page.evaluate(function, argument)

    def click(self, selector):
        self.page.locator(selector).first.click()

    def search(self, text, choose=False):
        self.page.fill("#search", text)
        if choose:
            self.page.keyboard.press("Enter")


class Firefox(Browser):
    def __init__(self, driver, enter):
        self.driver, self.enter = driver, enter

    def load(self, path, width, link):
        # Its window cannot be as narrow as a phone, but a frame can.
        frame = path.parent.parent / "frame.html"
        source = html.escape(path.as_uri() + link)
        frame.write_text(f'<body style="margin:0"><iframe src="{source}" width={width} height={HEIGHT} frameborder=0>')
        self.driver.navigate("about:blank")
        self.driver.navigate(frame.as_uri())
        self.driver.switch_to_frame(0)

    def run(self, function, argument=None):
        return self.driver.execute_script(f"return ({function})(arguments[0])", [argument], sandbox=None)

    def click(self, selector):
        self.driver.find_element("css selector", selector).click()

    def search(self, text, choose=False):
        box = self.driver.find_element("id", "search")
        box.clear()
        box.send_keys(text + self.enter * choose)


@contextmanager
def launched_chromium():
    playwright = pytest.importorskip("playwright.sync_api")
    if CHROMIUM is None:
        pytest.skip("needs Chromium")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM, args=FLAGS)


@contextmanager
def chromium(_):
    with launched_chromium() as browser:
        page, problems = browser.new_page(reduced_motion="reduce"), []
        page.set_default_timeout(1000 * PATIENCE)
        page.on("pageerror", problems.append)
        yield Chromium(page)
        assert not problems


@contextmanager
def firefox(folder):
    client = pytest.importorskip("marionette_driver")
    if FIREFOX is None:
        pytest.skip("needs Firefox")
    options = {"gecko_log": str(folder / "log"), "prefs": {"ui.prefersReducedMotion": 1}, "startup_timeout": 300}
    try:
        driver = client.marionette.Marionette(bin=FIREFOX, headless=True, port=0, **options)
    except (OSError, client.errors.MarionetteException) as error:
        pytest.skip(f"Firefox does not start here: {error}")
    try:
        driver.start_session()
        driver.set_window_rect(width=1340, height=HEIGHT + 200)
        yield Firefox(driver, client.keys.Keys.ENTER)
    finally:
        driver.cleanup()

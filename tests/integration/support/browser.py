"""A real Chromium, shared by the tests of one file, and the steps that they take in it."""
import os
import shutil

import pytest
from selenium import webdriver
from selenium.common.exceptions import WebDriverException
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select

from support.daemon import need, quote, wait_until

MARKUP = "<img src=x onerror=document.title=1><b>bold"
FLAGS = ("--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
         "--disable-component-update --disable-sync --disable-dev-shm-usage").split()


class Page:
    """The page redraws itself, so each step is tried until it works."""

    def __init__(self, driver):
        self.driver = driver

    def open(self, daemon, table=None):
        self.driver.get("about:blank")
        self.driver.get(daemon.url + (f"/#{quote(table)}" if table else "/"))

    def until(self, condition):
        def attempt():
            try:
                return condition()
            except WebDriverException:
                return False

        return wait_until(attempt, describe=lambda: self.find("body").text)

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def script(self, source, *arguments):
        return self.driver.execute_script(source, *arguments)

    def sees(self, selector, *texts):
        self.until(lambda: all(text in self.find(selector).text for text in texts))

    def lacks(self, selector, text):
        """Not even hidden."""
        self.until(lambda: text not in self.find(selector).get_attribute("textContent"))

    def rows(self, selector):
        """The texts of the cells, but for those that hold a button."""
        return self.script(
            "return [...document.querySelectorAll(arguments[0])].map((row) => [...row.cells]"
            ".filter((cell) => !cell.querySelector('button')).map((cell) => cell.textContent))",
            f"{selector} tbody tr")

    def sees_rows(self, selector, rows):
        self.until(lambda: self.rows(selector) == rows)

    def reach(self, control):
        """Whether it is shown. The driver would click at it even under the sticky header."""
        return self.script("arguments[0].scrollIntoView({block: 'nearest'});"
                           "return arguments[0].checkVisibility()", control)

    def press(self, label):
        path = f'//button[normalize-space()="{label}" or @aria-label="{label}"]'
        self.until(lambda: any(self.reach(button) and button.click() is None
                               for button in self.driver.find_elements(By.XPATH, path)))

    def click(self, selector):
        self.until(lambda: self.find(selector).click() is None)

    def fill(self, selector, *keys):
        self.until(lambda: self.find(selector).clear() is None)
        self.find(selector).send_keys(*keys)

    def paste(self, selector, text):
        self.click(selector)
        self.script("document.activeElement.select()")
        self.driver.execute_cdp_cmd("Input.insertText", {"text": text})

    def choose(self, label, value):
        self.until(lambda: Select(self.find(f'select[aria-label="{label}"]'))
                   .select_by_value(value) is None)

    def question(self):
        return self.until(lambda: self.driver.switch_to.alert)

    def try_keys(self, text):
        self.paste("#try textarea", text)
        self.press("Look up")

    def download(self, label, folder, name):
        self.driver.execute_cdp_cmd("Browser.setDownloadBehavior",
                                    {"behavior": "allow", "downloadPath": str(folder)})
        self.press(label)
        self.until((folder / name).exists)
        return (folder / name).read_bytes()

    def give_token(self, token, reason):
        self.sees("#token-dialog", reason)
        self.fill("#token-dialog input", token, Keys.ENTER)

    def emulate(self, width=1280, scheme="light"):
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False})
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {
            "features": [{"name": "prefers-color-scheme", "value": scheme}]})


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    advice = "install Debian's chromium and chromium-driver"
    options = webdriver.ChromeOptions()
    options.binary_location = need(shutil.which("chromium"), advice)
    for flag in [*FLAGS, f"--user-data-dir={tmp_path_factory.mktemp('chromium')}"]:
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    driver = webdriver.Chrome(service=Service(need(shutil.which("chromedriver"), advice)),
                              options=options)
    yield driver
    driver.quit()


@pytest.fixture
def page(browser):
    """Fails the test on any script error or breach of the content policy."""
    page = Page(browser)
    page.emulate()
    yield page
    page.script("if (location.host) sessionStorage.clear()")
    browser.get("about:blank")
    assert [entry for entry in browser.get_log("browser") if entry["source"] != "network"] == []

"""Chromium, driven by what a user sees: texts, labels and the names of buttons."""

import os
import shutil
from pathlib import Path

from selenium import webdriver
from selenium.common import ElementClickInterceptedException, StaleElementReferenceException

from harness.timing import wait_for

ZONE = "Asia/Tokyo"
DESKTOP, PHONE = (1280, 860), (320, 640)

# The first control that is shown with that text or label. An open dialog hides the page.
FIND = """
const [selector, name, row] = arguments;
const scope = document.querySelector("dialog") ?? document;
const nameOf = (each) =>
  (each.labels?.[0]?.querySelector("span") ?? each.labels?.[0] ?? each).textContent;
return [...scope.querySelectorAll(selector)].find((each) =>
  [nameOf(each).trim(), each.ariaLabel].includes(name) && each.checkVisibility() &&
  (!row || each.closest("tr")?.querySelector(".main")?.textContent.trim() === row));
"""


class Browser:
    def __init__(self, profile):
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
        flags += " disable-component-update disable-sync hide-scrollbars"
        for flag in flags.split() + ["no-sandbox"] * (os.geteuid() == 0):
            options.add_argument(f"--{flag}")
        options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
        options.add_argument(f"--user-data-dir={profile}")
        options.accept_insecure_certs = True  # those of the tests' own authority
        options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
        service = webdriver.ChromeService(
            shutil.which("chromedriver"), env={**os.environ, "TZ": ZONE}
        )
        self.driver = webdriver.Chrome(options, service)
        self.run = self.driver.execute_script
        self.resize(*DESKTOP)

    def open(self, broker, page="", scheme="http"):
        self.driver.get(f"{scheme}://{broker.host}:{broker.port + 1}/#{page}")

    def reset(self):
        """Leaves the page, and returns its errors, apart from requests that have failed."""
        self.run("try { sessionStorage.clear() } catch {}")
        self.driver.get("about:blank")
        self.resize(*DESKTOP)
        self.use_colours("light")
        self.use_zone("")
        return [
            each["message"]
            for each in self.driver.get_log("browser")
            if each["source"] != "network"
        ]

    def resize(self, width, height):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def use_colours(self, scheme):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})

    def use_zone(self, zone):
        """Before a page is opened. An empty one stands for ZONE."""
        self.driver.execute_cdp_cmd("Emulation.setTimezoneOverride", {"timezoneId": zone})

    def text(self, selector="body"):
        script = "return [...document.querySelectorAll(arguments[0])].map((e) => e.innerText)"
        return " ".join(" ".join(self.run(script, selector)).split())

    def wait(self, probe, what):
        try:
            return wait_for(probe, what)
        except TimeoutError as timeout:
            raise TimeoutError(f"{timeout}, in {self.text()!r}") from None

    def see(self, *texts, within="body"):
        self.wait(lambda: all(map(self.text(within).__contains__, texts)), repr(texts))

    def see_no(self, text, within="body"):
        self.wait(lambda: text not in self.text(within), f"{text!r} to go")

    def find(self, name, row=None, selector="button, a, input"):
        return self.wait(lambda: self.run(FIND, selector, name, row), f"a control {name!r}")

    def click(self, name, row=None):
        def attempt():
            control = self.run(FIND, ":is(button, input):enabled, a[href]", name, row)
            try:
                return control and not control.click()
            except (StaleElementReferenceException, ElementClickInterceptedException):
                return False

        self.wait(attempt, f"{name!r} to be usable")

    def confirm(self, name, *outcome):
        self.click(name)
        self.see(*outcome, within=".notice")
        assert not self.has_dialog()

    def has_dialog(self):
        return self.run("return Boolean(document.querySelector('dialog'))")

    def type(self, label, text):
        field = self.find(label, selector="input, textarea")
        field.send_keys(webdriver.Keys.CONTROL, "a")
        field.send_keys(webdriver.Keys.DELETE, text)

    def press(self, *keys):
        webdriver.ActionChains(self.driver).send_keys(*keys).perform()

    def pick(self, label, value):
        """For a date picker or a list, whose keys depend on the locale."""
        script = """arguments[0].value = arguments[1];
            for (const type of ["input", "change"])
              arguments[0].dispatchEvent(new Event(type, {bubbles: true}));"""
        self.run(script, self.find(label, selector="input, select"), value)

    def search(self, key):
        self.type("Find a timer by its key", f"{key}\n")

    def sign_in(self, user, password=None):
        self.type("User", user)
        self.type("Password", f"{password or user + '-password'}\n")

    def picture(self, name):
        """With DUEMQ_SCREENSHOTS set to a folder, keeps a picture of the whole page there."""
        if folder := os.environ.get("DUEMQ_SCREENSHOTS"):
            width, height = self.run("return [innerWidth, innerHeight]")
            self.resize(width, min(self.run("return document.documentElement.scrollHeight"), 1500))
            self.driver.save_screenshot(Path(folder) / f"{name}.png")
            self.resize(width, height)

"""This module starts Chromium for the tests of the page, and does there what a user often does."""

from contextlib import contextmanager

from tests.environment import find_program, skip_missing_peer
from tests.web.gateway import PASSWORD, USER

try:
    from playwright.sync_api import expect, sync_playwright
except ImportError:
    expect = sync_playwright = None

PATIENCE_MS = 60_000
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextmanager
def running_chromium():
    if sync_playwright is None:
        skip_missing_peer("playwright")
    chromium = find_program("chromium")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@contextmanager
def open_page(browser, **options):
    """Yield a page with cookies of its own, in another zone than the plant's. A script's error fails the test."""
    defaults = {"timezone_id": "Asia/Tokyo", "viewport": {"width": 768, "height": 1024}}
    with browser.new_context(**defaults | options) as context:
        page = context.new_page()
        faults = []
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        yield page
        assert faults == []


def fill(form, **fields):
    """Type into a form's fields, and press its main button."""
    for name, text in fields.items():
        form.locator(f"[name={name}]").fill(text)
    form.locator("button.first").click()


def log_in(page, password=PASSWORD, name=USER):
    fill(page.locator("#login-form"), name=name, password=password)


def open_logged_in(page, gateway, query=""):
    """Open the page of a gateway on loopback, and log in through its dialog."""
    page.goto(gateway.page.url + query)
    page.locator("#log-in").click()
    log_in(page)
    expect(page.locator("#user")).to_have_text(USER)

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.servers import PASSWORD

_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
# What htmx logs when a click takes the place of a refresh. A request that fails logs another event too.
_ABANDONED_REFRESH = ("htmx:sendAbort", "htmx:afterRequest")
_PATIENCE_MS = 60_000  # only keeps a broken test from hanging


# Not shared between tests: while Playwright's event loop runs, Django refuses to use its database.
@pytest.fixture
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    expect.set_options(timeout=_PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=_QUIET)


@pytest.fixture
def console(browser, installation):
    """Serves a folder, or the sample, and signs in. An error in the browser's console fails the test."""

    @contextmanager
    def signed_in(*folder, **options):
        page = browser.new_context(base_url=installation.up(*folder).address, **options).new_page()
        page.set_default_timeout(_PATIENCE_MS)
        errors = []
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.goto("/")
        page.get_by_label("Username").fill("admin")
        page.get_by_label("Password").fill(PASSWORD)
        page.keyboard.press("Enter")
        page.wait_for_url("**/pipelines/")
        yield page
        page.close()
        assert [error for error in errors if not error.startswith(_ABANDONED_REFRESH)] == []

    return signed_in

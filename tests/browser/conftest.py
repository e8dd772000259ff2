"""One `headrace up` and one Chromium for the whole folder. Each test keeps to pipelines of its own."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.projects import declare_depot, declare_shop
from tests.projects import Folder
from tests.servers import PASSWORD, Installation

_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
# What htmx logs when a click takes the place of a refresh. A request that fails logs another event too.
_ABANDONED_REFRESH = ("htmx:sendAbort", "htmx:afterRequest")
_PATIENCE_MS = 60_000  # only keeps a broken test from hanging


# Not for the session: while Playwright's event loop runs, Django refuses to use its database.
@pytest.fixture(scope="package")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    expect.set_options(timeout=_PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=_QUIET)


@pytest.fixture(scope="package")
def folder(tmp_path_factory):
    return declare_shop(Folder(tmp_path_factory.mktemp("projects") / "shop"))


@pytest.fixture(scope="package")
def installation(browser, folder, migrated_home):
    """Serves the sample, shop/dev and depot/prod."""
    with Installation(folder.path.with_name("installation")) as installation:
        shutil.copytree(migrated_home, installation.home)
        installation.address = installation.up().address
        depot = declare_depot(Folder(folder.path.with_name("depot")))
        installation.command("project", "add", folder.path)
        installation.command("project", "add", depot.path, "--environment", "prod")
        yield installation


@pytest.fixture(scope="package")
def session_cookies(browser, installation):
    page = browser.new_page(base_url=installation.address)
    page.set_default_timeout(_PATIENCE_MS)
    page.goto("/")
    page.get_by_label("Username").fill("admin")
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")
    page.wait_for_url("**/overview/")
    cookies = page.context.cookies()
    page.close()
    return cookies


@pytest.fixture
def console(browser, installation, session_cookies):
    """Opens an environment's overview, signed in. An error in the browser's console fails the test."""

    @contextmanager
    def signed_in(environment, **options):
        options.setdefault("viewport", {"width": 1440, "height": 900})
        # A spinner that turns costs the machine more than the rest of a test does.
        with browser.new_context(
            base_url=installation.address, reduced_motion="reduce", **options
        ) as context:
            context.add_cookies(session_cookies)
            context.set_default_timeout(_PATIENCE_MS)
            page, errors = context.new_page(), []
            page.on("pageerror", lambda error: errors.append(f"{error} at {page.url}"))
            page.on(
                "console", lambda said: said.type == "error" and errors.append(f"{said.text} at {page.url}")
            )
            page.goto(f"/projects/{environment}/", wait_until="commit")
            expect(page.locator("h1")).to_have_text("Overview")
            if zone := options.get("timezone_id"):
                expect(page.locator("body")).to_have_attribute("data-zone", zone)
            yield page
        assert [error for error in errors if not error.startswith(_ABANDONED_REFRESH)] == []

    return signed_in

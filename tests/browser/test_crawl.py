"""Every page that links lead to from the overview. A new page is found by itself."""

from urllib.parse import parse_qs, urlsplit

import pytest
from django.urls import resolve

from tests.browser.accessibility import faults_of
from tests.browser.gestures import press
from tests.browser.projects import MARKUP

pytestmark = pytest.mark.slow

LINKS = "links => links.map(link => [new URL(link.getAttribute('href'), location).href, link.textContent])"


def test_every_page_is_accessible_in_both_themes_and_shows_markup_as_text(console, folder, installation):
    installation.command("run", "marked", "-p", f"note=parameter {MARKUP}", cwd=folder.path, expect=1)
    with console("shop/dev") as page:
        overview = page.url
        page.goto("/projects/shop/dev/hold/?pipeline=marked")
        page.get_by_label("Reason").fill(f"reason {MARKUP}")
        page.get_by_role("radio", name="Pipeline").check()
        press(page, "Place hold")
        page.wait_for_url("/holds/*/")

        waiting, asked, texts, faults = {overview: 0}, set(), {}, {}
        while waiting:
            address = min(waiting, key=waiting.get)
            del waiting[address]
            parts = urlsplit(address)
            route, query = resolve(parts.path).route, parse_qs(parts.query)
            if (form := (route, *sorted(query), *query.get("tab", ()))) in asked:
                continue
            asked.add(form)
            response = page.request.get(address)
            assert response.ok, address
            landing = resolve(urlsplit(response.url).path)
            name = (landing.route, *query.get("tab", ()))
            if name in texts or "html" not in response.headers["content-type"]:
                continue
            page.goto(address)
            texts[name] = page.locator("main").inner_text()
            assert page.locator("img").count() == 0, address
            if found := faults_of(page):
                faults[address] = found
            for link, words in page.locator("a[href]").evaluate_all(LINKS):
                if link.startswith(installation.address):
                    # The pages about `marked` have the most on them, so they stand for their routes.
                    rank = 0 if "silver.marked" in link else 1 if "marked" in link + words else 2
                    waiting[link] = min(rank, waiting.get(link, rank))

    assert faults == {}
    assert len(texts) > 35
    for place in ("reason", "parameter", "design", "log", "file", "cell"):
        assert any(f"{place} {MARKUP}" in text for text in texts.values()), place

"""The console in real Chromium, against a real `headrace up`."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.gestures import expect_status, follow, press
from tests.projects import SLOW_SQL, asset
from tests.servers import PASSWORD

pytestmark = pytest.mark.slow


def test_an_engineer_reads_starts_holds_and_releases_a_pipeline(console, installation):
    with console() as page:
        installation.wait_for_the_samples_runs()
        follow(page, "revenue-report")
        page.get_by_role("link", name="Files").click()
        follow(page, "models/daily_revenue.sql")
        expect(page.locator(".code")).to_contain_text("getvariable('vat_rate')")
        follow(page, "Design")
        expect(page.locator(".prose table")).to_contain_text("BR-4")

        follow(page, "Start")
        page.get_by_label("district").select_option("Harbour")
        page.get_by_label("vat_rate").fill("0.05")
        press(page, "Start run")
        expect_status(page, "Succeeded")
        page.locator(".lane", has_text="gold.finance.daily_revenue").click()
        expect(page).to_have_url(re.compile(r"task=gold\.finance\.daily_revenue"))
        follow(page, "Open table")
        expect(page.locator(".data")).to_contain_text("Harbour")
        expect(page.locator(".data")).not_to_contain_text("Uplands")

        follow(page, "Hold")
        page.get_by_label("Reason").fill("The tariffs are wrong")
        press(page, "Place hold")
        follow(page, "Pipelines")
        follow(page, "Start revenue-report")
        follow(page, "As last time")
        expect(page.get_by_label("vat_rate")).to_have_value("0.05")
        press(page, "Start run")
        expect_status(page, "Held")
        expect(page.locator("#notices")).to_contain_text("1 run held")

        # Released in another tab, so that this one has to notice by itself.
        other = page.context.new_page()
        other.goto(page.get_by_role("link", name="See the hold").get_attribute("href"))
        other.get_by_label("Your password").fill(PASSWORD)
        press(other, "Release hold")
        expect_status(other, "Released")
        other.close()
        expect_status(page, "Succeeded")
        expect(page.locator("#notices")).not_to_contain_text("Hold on")


def test_a_browser_in_new_york_sends_its_own_time_and_the_same_date(console, folder, installation):
    parameters = [{"name": "moment", "type": "timestamp"}, {"name": "day", "type": "date"}]
    folder.pipeline("daily", asset("gold.n"), parameters=parameters)
    with console(folder.path, timezone_id="America/New_York") as page:
        follow(page, "Start daily")
        page.get_by_label("moment").fill("2026-07-01T09:00")
        page.get_by_label("day", exact=True).fill("2026-07-01")
        page.get_by_role("button", name="Start run").dblclick()
        expect_status(page, "Succeeded")
        expect(page.locator("#parameters .value")).to_have_text(["2026-07-01", "2026-07-01T13:00:00Z"])
        follow(page, "Run again")
        expect(page.get_by_label("moment")).to_have_value("2026-07-01T09:00")
    assert installation.records("SELECT count(*) FROM runs_run") == [(1,)]


def test_a_live_run_keeps_scroll_selection_and_focus_and_stops_asking_when_it_ends(console, folder):
    later = (asset(f"gold.t{count:02}", "FROM bronze.slow") for count in range(40))
    folder.pipeline("slow", asset("bronze.slow", SLOW_SQL), *later)
    with console(folder.path) as page:
        page.clock.install()
        follow(page, "Start slow")
        press(page, "Start run")
        expect_status(page, "Running")
        page.locator(".lane", has_text="gold.t39").click()
        expect(page.locator("#task h2")).to_have_text("gold.t39")
        page.evaluate("getSelection().selectAllChildren(document.querySelector('#task .code pre'))")
        state = (
            "[document.querySelector('.timeline').scrollTop, document.activeElement.id, `${getSelection()}`]"
        )
        before, facts = page.evaluate(state), page.locator("#run-facts").text_content()
        expect(page.locator("#run-facts")).not_to_have_text(facts)
        assert all(before)
        assert page.evaluate(state) == before
        expect(page.locator("#task h2")).to_have_text("gold.t39")

        address = page.url
        other = page.context.new_page()
        other.goto(address)
        press(other, "Cancel")
        expect_status(page, "Cancelled")
        asked = []
        page.on("request", lambda request: asked.append(request.url))
        with page.expect_response("**/notices/"):
            page.clock.run_for(10_000)
        assert address not in asked


def test_a_phone_without_javascript_starts_holds_cancels_and_releases(console, folder):
    folder.pipeline("daily", asset("gold.n"))
    with console(folder.path, java_script_enabled=False, viewport={"width": 390, "height": 844}) as page:
        follow(page, "Hold")
        page.get_by_label("Reason").fill("Bad feed")
        page.get_by_role("radio", name="Pipeline").check()
        page.get_by_label("Reason").press("Enter")
        expect(page.locator("h1")).to_contain_text("Hold on shop/dev/daily")
        follow(page, "Pipelines")
        follow(page, "Start daily")
        press(page, "Start run")
        follow(page, "Runs")
        page.get_by_label("Select daily #1").check()
        press(page, "Cancel runs")
        expect(page.locator("tbody .status")).to_have_text("Cancelled")
        follow(page, "Release…")
        page.get_by_label("Your password").fill(PASSWORD)
        press(page, "Release hold")
        expect_status(page, "Released")

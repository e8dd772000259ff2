"""The console in real Chromium, against a real `headrace up`."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.accessibility import PHONE, faults_of
from tests.browser.gestures import expect_status, follow, press
from tests.browser.projects import declare_nightly
from tests.servers import PASSWORD

pytestmark = pytest.mark.slow

RUNS_OF = """SELECT status FROM runs_run JOIN pipelines_pipeline ON pipelines_pipeline.id = pipeline_id
    WHERE name = ? ORDER BY number"""


def release(page):
    # Another test may have entered the password within the last five minutes.
    for password in page.get_by_label("Your password").all():
        password.fill(PASSWORD)
    press(page, "Release hold")
    expect_status(page, "Released")


def is_on_screen(control):
    box = control.bounding_box()
    return box["y"] >= 0 and box["y"] + box["height"] <= PHONE["height"]


def test_an_engineer_reads_starts_holds_and_releases_a_pipeline(console, installation):
    with console("towpath-cycles/dev") as page:
        installation.wait_for_the_samples_runs()
        page.keyboard.press("/")
        page.keyboard.type("revenue-rep")
        expect(page.locator(".palette .results")).to_have_attribute("data-search", "revenue-rep")
        assert faults_of(page) == []
        page.keyboard.press("Enter")
        expect(page.locator("h1")).to_contain_text("revenue-report")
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
        follow(page, "Overview")
        expect(page.locator("#attention-waiting")).to_contain_text("The tariffs are wrong")
        page.locator("#attention-waiting .row-link").click()
        expect(page.locator("#run-reasons")).to_contain_text("The tariffs are wrong")

        # Released in another tab, so that this one has to notice by itself.
        other = page.context.new_page()
        other.goto(page.get_by_role("link", name="See the hold").get_attribute("href"))
        release(other)
        other.close()
        expect_status(page, "Succeeded")
        expect(page.locator("#notices")).not_to_contain_text("The tariffs are wrong")


def test_a_browser_in_new_york_sends_its_own_time_and_the_same_date(console, installation):
    with console("shop/dev", timezone_id="America/New_York") as page:
        follow(page, "Pipelines")
        follow(page, "Start daily")
        page.get_by_label("moment").fill("2026-07-01T09:00")
        page.get_by_label("day", exact=True).fill("2026-07-01")
        page.get_by_role("button", name="Start run").dblclick()
        expect_status(page, "Succeeded")
        expect(page.locator("#parameters .value")).to_have_text(["2026-07-01", "2026-07-01T13:00:00Z"])
        follow(page, "Run again")
        expect(page.get_by_label("moment")).to_have_value("2026-07-01T09:00")
    assert installation.records(RUNS_OF, "daily") == [("succeeded",)]


def test_last_nights_failure_is_found_from_the_overview_and_repaired(console, folder, installation):
    with console("shop/dev") as page, console("shop/dev", viewport=PHONE) as phone:
        for name in ("weekly", "nightly"):
            page.goto(f"/projects/shop/dev/pipelines/{name}/start/")
            press(page, "Start run")
            expect_status(page, "Failed")
        declare_nightly(folder, amount="7")
        installation.command("sync", cwd=folder.path)

        # The phone has stayed on the overview, which has noticed by itself.
        expect(phone.locator("#failed-nightly-1")).to_contain_text("Could not convert string 'n/a'")
        follow(phone, "nightly #1")
        expect(phone.locator("#failure .blamed")).to_contain_text("'n/a'::int")
        follow(phone, "Repair")
        expect(phone.locator("#live")).to_contain_text("This runs the SQL as it was then")
        phone.get_by_text("Current, ").click()
        expect(phone.locator("#live form[action*='version=current']")).to_be_visible()
        expect(phone.locator("#live")).not_to_contain_text("This runs the SQL as it was then")
        press(phone, "Start repair")
        expect_status(phone, "Succeeded")

        follow(page, "Runs")
        for name in ("weekly", "nightly"):
            page.get_by_label(f"Select {name} #1").check()
        expect(page.get_by_role("button", name="Cancel runs")).to_be_hidden()
        press(page, "Repair runs")
        follow(page, "Current revision")
        expect(page).to_have_url(re.compile("version=current"))
        expect(page.locator("main")).to_contain_text("Left out. All of its tasks have succeeded, counting")
        assert faults_of(page) == []
        page.get_by_role("button", name="Start the ticked repairs").dblclick()
        expect(page.get_by_role("row", name="weekly #2")).to_contain_text("Succeeded")
        follow(page, "Overview")
        expect(page.locator("#attention")).not_to_contain_text(re.compile("(nightly|weekly) #"))
    assert installation.records(RUNS_OF, "weekly") == [("failed",), ("succeeded",)]


def test_a_live_run_keeps_scroll_selection_and_focus_and_stops_asking_when_it_ends(console):
    with console("shop/dev") as page:
        page.clock.install()
        follow(page, "Pipelines")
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


def test_a_phone_without_javascript_holds_production_in_two_taps_and_sees_why_a_run_waits(console):
    with console("depot/prod", java_script_enabled=False, viewport=PHONE, has_touch=True) as page:
        # Two taps and the reason, with nothing to scroll to and no field to choose.
        hold = page.get_by_role("link", name="Hold", exact=True)
        assert is_on_screen(hold)
        hold.tap()
        page.wait_for_url("**/hold/")
        page.locator("[name=reason]:focus").wait_for()
        page.keyboard.type("Bad feed")
        place = page.get_by_role("button", name="Place hold")
        assert is_on_screen(place)
        place.tap()
        expect(page.locator("h1")).to_contain_text("Hold on depot/prod")
        address = page.url

        follow(page, "Search")
        page.get_by_role("searchbox").fill("stock")
        page.keyboard.press("Enter")
        page.locator("main .result").first.click()
        follow(page, "Start")
        press(page, "Start run")
        follow(page, "Overview")
        expect(page.locator("#waiting-stock-1")).to_contain_text("Bad feed")
        page.get_by_text("More", exact=True).tap()
        follow(page, "Tables")
        follow(page, "Runs")
        page.get_by_label("Select stock #1").check()
        press(page, "Cancel runs")
        expect(page.locator("tbody .status")).to_have_text("Cancelled")
        page.goto(address)
        release(page)


def test_a_wrong_number_is_traced_back_to_its_source_column(console):
    for viewport in ({"width": 1440, "height": 900}, PHONE):
        with console("towpath-cycles/dev", viewport=viewport) as page:
            page.goto("/projects/towpath-cycles/dev/tables/gold.finance.daily_revenue/")
            follow(page, "Trace vat")
            steps = page.get_by_role("region", name="Lineage in words")
            expect(steps).to_contain_text("getvariable('vat_rate')", ignore_case=True)
            steps.get_by_role("link", name="bronze.docks.hires.taken_at", exact=True).click()
            expect(page.locator("h1")).to_contain_text("bronze.docks.hires.taken_at")
            expect(steps).to_contain_text("files/hires.csv")

import duckdb
import pytest
from playwright.sync_api import expect

from tests.browser.accessibility import faults_of
from tests.browser.gestures import expect_status, follow, press
from tests.browser.projects import TAKINGS, declare_takings
from tests.servers import wait_for

pytestmark = pytest.mark.slow

RUNS = "SELECT count(*) FROM runs_run WHERE backfill_id IS NOT NULL"


def test_thirty_days_are_backfilled_through_a_cancel_a_resume_and_a_repair(console, folder, installation):
    def declare(**faults):
        declare_takings(folder, **faults)
        installation.command("sync", cwd=folder.path)

    with console("shop/dev") as page:
        follow(page, "Pipelines")
        follow(page, "takings")
        follow(page, "Partitions")
        follow(page, "Backfill")
        page.get_by_label("From", exact=True).fill("2024-03-01")
        page.get_by_label("To", exact=True).fill("2024-03-30")
        press(page, "Check")
        expect(page.locator(".keys li")).to_have_count(30)
        press(page, "Start 30 runs")

        expect(page.locator("#partition-5 .status")).to_have_text("Running")
        backfill = page.url
        page.get_by_label("Stop its running runs too").check()
        press(page, "Cancel")
        expect_status(page, "Cancelled")
        expect(page.locator("#only-cancelled .count")).to_have_text("25")
        assert installation.records(RUNS) == [(6,)]

        declare(fails_on="2024-03-21")
        press(page, "Resume 25 partitions")
        expect_status(page, "Failed")
        expect(page.locator("#only-succeeded .count")).to_have_text("29")
        assert faults_of(page) == []

        declare()
        follow(page, "2024-03-21")
        expect(page.locator("main")).to_contain_text("no till roll")
        follow(page, "Repair")
        with page.expect_response(lambda response: "version=current" in response.url):
            page.get_by_text("Current, ").click()
        expect(page.locator("#live form[action*='version=current']")).to_be_visible()
        press(page, "Start repair")
        expect_status(page, "Succeeded")
        wait_for(lambda: installation.records("SELECT status FROM backfills_backfill") == [("succeeded",)])
        page.goto(backfill)
        expect(page.locator("#only-succeeded .count")).to_have_text("30")

    straight = duckdb.sql(TAKINGS.format("day <= '2024-03-30'") + " ORDER BY ALL").fetchall()
    assert len(straight) == 30 * 7
    assert installation.query("FROM gold.takings ORDER BY ALL", folder.path) == [
        {"day": str(day), "till": till, "pence": pence} for day, till, pence in straight
    ]

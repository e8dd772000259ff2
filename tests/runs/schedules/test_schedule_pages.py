import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from console.preferences import ZONE_COOKIE
from runs.schedules.wording import full_description
from tests.pages import SHOP, client_of, read, text_of
from tests.projects import asset
from tests.runs.schedules.clock import at, declare, tick

TAB = f"{SHOP}/pipelines/orders/schedule/"


@pytest.fixture(autouse=True)
def twenty_to_three(monkeypatch):
    monkeypatch.setattr(timezone, "now", lambda: at("02:40"))


@pytest.mark.parametrize(
    ("cron", "words"),
    [
        ("@daily", "Every day at 00:00"),
        ("*/5 * * * *", "Every 5 minutes"),
        ("0 0 * JUL WED", "At 00:00 on Wednesday in July"),
        ("0 12 1 * MON", "or on Monday. It fires when either the day of the month or the day of the week"),
        ("0 12 */2 * MON", "Both the day of the month and the day of the week must match"),
    ],
)
def test_a_cron_is_put_in_words(cron, words):
    assert words in full_description(cron)


def test_the_next_fires_are_in_the_schedules_zone_the_viewers_and_utc(shop, viewer):
    declare(shop, cron="30 2 * * *", timezone="America/Chicago")
    client = client_of(viewer)
    client.cookies[ZONE_COOKIE] = "Asia/Tokyo"
    page = text_of(client.get(TAB))
    for shown in (
        "Every day at 02:30",
        "Mon, Mar 2 02:30 CST",
        "Mon, Mar 2 17:30 JST",
        "Mon, Mar 2 08:30 UTC",
    ):
        assert shown in page
    assert "Pause" not in page


def test_a_tick_shows_its_run_or_links_to_its_cause(shop, viewer):
    orders = declare(shop)
    tick("01:00", "02:00")
    response = client_of(viewer).get(TAB)
    assert "#1 Admitted" in text_of(response)
    assert "Run #1 was still admitted, and overlap is skip." in text_of(response)
    assert response.content.decode().count(orders.runs.get().get_absolute_url()) == 2


def test_an_override_is_shown_beside_what_git_says(shop, engineer):
    declare(shop)
    client = client_of(engineer)
    page = text_of(client.post(f"{TAB}pause/", follow=True))
    assert "Paused by an-engineer, overriding git, where it is active." in page
    assert "Paused" in read(engineer, f"{SHOP}/pipelines/")
    assert "overriding" not in text_of(client.post(f"{TAB}resume/", follow=True))


def test_an_overdue_tick_is_pointed_out(shop, viewer):
    declare(shop)
    assert "A tick was due 2 h ago" in read(viewer, TAB)


def test_a_pipeline_without_a_schedule_says_how_to_add_one(shop, viewer):
    shop.pipeline("orders", asset("gold.orders")).apply()
    assert "No schedule" in read(viewer, TAB)


def test_the_pipelines_page_has_the_schedule_in_words_and_the_next_run(shop, viewer):
    declare(shop, "02:30")
    assert "Every hour Next in 20 min" in read(viewer, f"{SHOP}/pipelines/")


@pytest.mark.parametrize("address", [TAB, f"{SHOP}/pipelines/"])
def test_pages_cost_the_same_queries_at_any_size(shop, viewer, address):
    client = client_of(viewer)

    def cost():
        client.get(address)
        with CaptureQueriesContext(connection) as queries:
            client.get(address)
        return len(queries)

    declare(shop, catchup="all")
    tick("01:00")
    small = cost()
    for name in ("second", "third"):
        declare(shop, name=name)
    tick("09:00")
    assert cost() == small

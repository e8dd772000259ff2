from datetime import timedelta

from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from console.accounts.actors import CLI
from holds.actions import place_hold
from runs.alerts.models import Channel, Incident
from tests.pages import client_of, read, text_of
from tests.projects import asset
from tests.runs.alerts.outcomes import fail, succeed
from tests.runs.alerts.receivers import SECRET, look

MARKUP = "<img src=x onerror=alert(1)>"


def test_an_admin_adds_tests_and_changes_a_channel_and_never_sees_its_url_again(shop, inbox, admin):
    shop.pipeline("orders", asset("gold.orders")).apply()
    client, pages = client_of(admin), []

    def post(address, **form):
        pages.append(client.post(address, form, follow=True))
        return text_of(pages[-1])

    assert "Nobody is told of incidents" in read(admin, "/incidents/")
    form = {"name": "all", "url": inbox.url(), "scope": "shop/dev", "kinds": "run_failed"}
    new = "/admin/channels/new/"
    assert "The owners there: data@example.com." in post(new, **form, owner="dta@example.com")
    assert "no pipeline 'order'" in post(new, **form, pipeline="order")
    assert "Whereshop/dev/orders" in post(new, **form, pipeline="orders")
    assert "already a channel called all" in post(new, **form)

    address = Channel.objects.get().get_absolute_url()
    inbox.answer = lambda name, message: 401
    assert "401" in post(f"{address}test/")
    inbox.answer = lambda name, message: 200
    assert "KindsFailed check" in post(f"{address}change/", name="all", scope="*", kinds="check_failed")
    assert "accepted the test" in post(f"{address}test/")
    assert inbox.titles() == ["A test from Headrace"]
    pages += [client.get(each) for each in (f"{address}change/", "/admin/channels/", "/admin/audit/")]
    assert not any(SECRET in page.content.decode() for page in pages)


def test_incidents_show_as_text_to_those_who_see_their_project_at_a_flat_cost(
    shop, inbox, admin, viewer, outsider
):
    shop.pipeline("orders", asset("gold.orders")).apply()
    client, costs = client_of(admin), []
    for size in (1, 4):
        for number in range(size):
            inbox.channel(f"c{size}-{number}", scope=shop.get("orders"))
            fail(shop), succeed(shop)
        if size == 1:
            shop.pipeline("pay", asset("gold.pay")).apply()
            place_hold(
                shop.get("pay"), reason=MARKUP, duration=timedelta(hours=1), actor=CLI, now=timezone.now()
            )
        look()
        incident, channel = Incident.objects.filter(kind="run_failed").last(), Channel.objects.first()
        for address in (
            "/incidents/",
            incident.get_absolute_url(),
            "/admin/channels/",
            channel.get_absolute_url(),
        ):
            with CaptureQueriesContext(connection) as queries:
                assert client.get(address).status_code == 200
            costs.append(sum("alerts_" in query["sql"] for query in queries))
    assert costs == [4, 2, 2, 3] * 2

    page = read(viewer, "/incidents/")
    assert MARKUP in page
    assert page.count("shop/dev/orders failed") == 5
    assert MARKUP in read(viewer, Incident.objects.get(kind="hold_placed").get_absolute_url())
    assert "orders failed" not in read(viewer, "/incidents/?kind=hold_placed")
    assert "no such kind" in read(viewer, "/incidents/?kind=%00", 400)
    assert "shop" not in read(outsider, "/incidents/")

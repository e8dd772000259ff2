"""Managing endpoints, and reading about triggers, in the console and from the command line."""

import json
import re
from io import StringIO

import pytest
from django.core.management import call_command
from django.utils import timezone

from console.accounts.models import ServicePrincipal
from console.audit.models import AuditRecord
from console.errors import AlreadyExists, InvalidArgument, NotFound, PermissionDenied
from runs.triggers import actions
from runs.triggers.models import Endpoint
from tests.api.callers import Caller
from tests.pages import SHOP, client_of, read, text_of
from tests.projects import asset
from tests.runs.triggers.senders import Sender, declare_payouts, refusal
from tests.runs.triggers.watchers import declare_report

TAB = f"{SHOP}/pipelines/payouts/triggers/"


def secret_in(response):
    assert "no-store" in response["Cache-Control"]
    return re.search(r"whsec_\S{44}", text_of(response))[0]


def triggers(*arguments):
    printed = StringIO()
    call_command("triggers", *arguments, "--project", "shop", stdout=printed)
    return printed.getvalue()


def test_an_admin_sees_the_secret_once(shop, admin):
    declare_payouts(shop).apply()
    assert "Create endpoint" in read(admin, TAB)
    secret = secret_in(client_of(admin).post(f"{TAB}payout/new/"))
    assert Endpoint.objects.get().path in read(admin, TAB)
    again = client_of(admin).post(f"{TAB}payout/new/")
    assert "already has an endpoint" in text_of(again)
    assert secret not in text_of(again) + read(admin, TAB)
    assert not ServicePrincipal.objects.get().tokens.exists()


def test_a_rotation_sent_twice_rotates_once(sender, admin):
    form = {"overlap": 24, "replacing": 1}
    secret = secret_in(client_of(admin).post(f"{TAB}payout/rotate/", form))
    assert client_of(admin).post(f"{TAB}payout/rotate/", form).status_code == 400
    assert [sender.send().status_code, sender.send(secret=secret).status_code] == [202, 202]
    assert "Old secretWorks until" in read(admin, TAB)


def test_an_admin_disables_enables_and_deletes_an_endpoint_on_the_record(sender, admin):
    client = client_of(admin)
    client.post(f"{TAB}payout/disable/")
    assert refusal(sender.send()) == (403, "disabled")
    client.post(f"{TAB}payout/enable/")
    assert sender.send().status_code == 202
    assert "for good" in read(admin, f"{TAB}payout/delete/")
    client.post(f"{TAB}payout/delete/")
    assert (refusal(sender.send()), ServicePrincipal.objects.count()) == ((404, "not_found"), 0)
    recorded = AuditRecord.objects.filter(action__startswith="endpoint.").order_by("pk")
    assert [record.action[9:] for record in recorded] == ["create", "disable", "enable", "delete"]


def test_only_an_admin_of_the_project_manages_endpoints(shop, sender, engineer, outsider):
    endpoint, now = sender.endpoint, timezone.now()
    for actor, error in ((engineer, PermissionDenied), (outsider, NotFound)):
        with pytest.raises(error):
            actions.create_endpoint(shop.get("payouts"), "payout", actor=actor, now=now)
        with pytest.raises(error):
            actions.rotate_secret(endpoint, actor=actor, now=now)
        with pytest.raises(error):
            actions.set_enabled(endpoint, False, actor=actor)
        with pytest.raises(error):
            actions.delete_endpoint(endpoint, actor=actor)
        for page in ("new", "rotate", "delete"):
            read(actor, f"{TAB}payout/{page}/", error.http_status)
    assert "Rotate" not in read(engineer, TAB)


def test_an_endpoint_can_belong_to_a_principal_that_the_admin_manages_and_that_may_run(shop, person):
    pipeline, owner = declare_payouts(shop).apply().get("payouts"), person("ada", "admin", shop.project)
    Caller.service(shop.project, ["run.read"], name="reader")
    Caller.service(None, name="everywhere")
    Caller.service(shop.project, name="bank")
    for name in ("reader", "everywhere", "nobody\0"):
        with pytest.raises(InvalidArgument):
            actions.create_endpoint(pipeline, "payout", service_name=name, actor=owner, now=timezone.now())
    endpoint = Sender(shop, service_name="bank").endpoint
    with pytest.raises(AlreadyExists):
        Sender(shop)
    actions.delete_endpoint(endpoint, actor=owner)
    assert ServicePrincipal.objects.filter(pk=endpoint.service_id, name="bank").exists()


def test_the_tab_and_the_command_list_deliveries_with_why_each_was_refused(shop, sender, viewer):
    sender.send()
    sender.send({"data": {"amount": 1}})
    sender.post(b"{}", {})
    shop.pipeline("payouts", asset("bronze.payouts")).apply()
    for shown in (read(viewer, TAB), triggers("show", "payouts") + triggers("deliveries", "payouts")):
        for words in ("msg_1", "un #1", "nothing at /data/region", "is not signed", "no longer declared"):
            assert words in shown


def test_the_tab_and_the_command_say_what_is_watched_and_why_it_has_not_fired(shop, viewer):
    declare_report(shop, assets=["silver.orders", "silver.refunds"]).run("orders")
    for shown in (read(viewer, f"{SHOP}/pipelines/report/triggers/"), triggers("show", "report")):
        assert "Waiting for the writes to be quiet for 5m. Due " in shown
        assert re.search(r"silver.orders .*orders #1.* 1\s+silver.refunds .*[Nn]ever", shown)
    assert "No triggers" in read(viewer, f"{SHOP}/pipelines/orders/triggers/")


def test_the_command_rotates_and_deletes_an_endpoint(sender, capsys):
    rotated = json.loads(triggers("endpoint", "rotate", "payouts", "payout", "--overlap", "0s", "--json"))
    assert [sender.send().status_code, sender.send(secret=rotated["secret"]).status_code] == [401, 202]
    assert triggers("endpoint", "delete", "payouts", "payout") == "The endpoint of payout is deleted.\n"
    with pytest.raises(SystemExit):
        triggers("endpoint", "create", "payouts", "pay")
    assert "declares no webhook trigger 'pay'. It has payout." in capsys.readouterr().err

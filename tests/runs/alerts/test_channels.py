import io
import json
import logging
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.core.management import call_command
from django.db import connection
from django.utils import timezone

from console.accounts.actors import CLI
from console.audit.models import AuditRecord
from console.errors import InvalidArgument, Unavailable
from holds.actions import place_hold
from runs.alerts import actions, sending
from runs.alerts.models import Channel, Incident, Message
from runs.alerts.watching import look_for_incidents
from tests.projects import asset
from tests.runs.alerts.outcomes import fail, succeed
from tests.runs.alerts.receivers import SECRET, Inbox, look, mail_server, send, serving, turn
from tests.servers import wait_for

MARKUP = "<b>x</b> <!channel> @here [a](https://example.com) & me@example.com"


def add(name, url):
    return actions.add_channel(name, url=url, actor=CLI, now=timezone.now())


def hold(reason="Bad feed"):
    place_hold(None, reason=reason, duration=timedelta(hours=72), actor=CLI, now=timezone.now())


def why_a_test_fails(channel):
    with pytest.raises(Unavailable) as refusal:
        actions.send_test(channel, actor=CLI, now=timezone.now())
    return refusal.value.message


def test_a_failing_channel_backs_off_shows_why_and_catches_up_in_order(shop, inbox, caplog):
    caplog.set_level(logging.INFO)
    shop.pipeline("orders", asset("gold.orders")).apply()
    channel = add("all", f"{inbox.url()}?optional=yes&retry=3")
    inbox.answer = lambda name, message: 503
    for outcome in (fail, succeed, fail):
        outcome(shop)
    now, waits = look(), []
    for _ in range(8):
        send(now)
        channel.refresh_from_db()
        waits.append(int((channel.send_at - now).total_seconds()) // 10 * 10)
        send(channel.send_at - timedelta(seconds=1))
        now = channel.send_at
    assert (waits, Message.objects.earliest("pk").tries) == ([10, 20, 40, 80, 160, 320, 600, 600], 8)
    assert "503" in channel.error
    assert SECRET not in f"{caplog.text}{list(Channel.objects.values())}{list(AuditRecord.objects.values())}"

    # The service now refuses one message for good, which must not keep the others waiting for ever.
    inbox.answer = lambda name, message: 400 if "hold" in message["title"] else 200
    hold()
    look()
    for _ in range(10):
        send(Channel.objects.get().send_at)
    failed = "shop/dev/orders failed"
    assert inbox.titles() == [failed, f"Resolved: {failed}", failed]
    send(now + timedelta(days=1))
    assert Message.objects.latest("pk").status == "expired"


def test_a_hanging_channel_delays_nothing_and_a_crash_repeats_only_the_message_in_flight(inbox):
    slow = inbox.channel("slow")
    inbox.channel("quick")
    hold("First"), hold("Second"), hold("Third")
    calls, may_answer = [], threading.Event()

    def answer(name, message):
        if name == "slow":
            calls.append(message["message"])
            if len(calls) == 2:
                may_answer.wait(30)
        return 200

    inbox.answer = answer
    now = look()
    sending.send_messages(now)
    wait_for(lambda: len(calls) == 2 and Message.objects.filter(status="sent").count() == 4)

    stuck = sending.senders.pop(slow.pk)  # from here on we are another scheduler
    send(now + timedelta(minutes=1))
    assert len(calls) == 2
    send(now + timedelta(minutes=5))
    may_answer.set()
    stuck.join()
    assert [calls.count(call) for call in dict.fromkeys(calls)] == [1, 2, 1]
    assert (len(inbox.take("quick")), Channel.objects.exclude(send_at=None).count()) == (3, 0)


def test_schedulers_that_race_send_each_message_once(shop, inbox):
    shop.pipeline("orders", asset("gold.orders")).apply()
    inbox.channel()
    fail(shop), succeed(shop), hold()
    together = threading.Barrier(4)

    def scheduler(number):
        # Each finds that the turn of the one before has run out.
        now = timezone.now() + timedelta(seconds=61 * (number // 2))
        together.wait()
        look_for_incidents(now)
        sending.send_messages(now)
        connection.close()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(scheduler, range(4)))
    turn(seconds=62)
    wait_for(lambda: not Message.objects.filter(status="pending").exists())
    assert len(inbox.titles()) == 3
    assert list(Incident.objects.values_list("occurrences", flat=True)) == [1, 1]


def test_a_persons_text_stays_text_in_mail_slack_and_a_webhook(inbox, monkeypatch):
    from apprise.plugins.slack import NotifySlack

    monkeypatch.setattr(NotifySlack, "webhook_url", f"http://127.0.0.1:{inbox.server_port}/slack")
    with serving(mail_server()) as mail:
        smtp = f"mailto://127.0.0.1:{mail.server_address[1]}?from=headrace@example.com&to="
        add("mail", f"{smtp}data@example.com&format=html")
        add("slack", "slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ")
        inbox.channel()
        hold(MARKUP)
        turn()
        assert "refused the sender, a recipient" in why_a_test_fails(add("bad", f"{smtp}nobody@example.com"))

    assert MARKUP in inbox.take()[0]["message"]
    html = mail.received[0].get_body(["html"]).get_content()
    assert "&lt;b&gt;x&lt;/b&gt;" in html
    assert "<b>" not in html
    slack = inbox.take("slack")[0]["attachments"][0]["text"]
    assert [markup for markup in ("<", "@here", "](") if markup in slack] == []
    assert "&lt;b&gt;x" in slack
    assert "me@example.com" in slack


def test_a_url_that_is_wrong_or_acts_on_the_server_is_refused_without_being_repeated(home, tmp_path, caplog):
    (tmp_path / "template.json").write_text("{}")
    local = ("syslog", "SYSLOG", "rsyslog", "dbus", "kde", "gio", "gnome", "macosx", "windows", "cups")
    refusals = {
        **{f"{scheme}://{SECRET}": "the server's own machine" for scheme in local},
        f"slack://T1/A1/TIiajkdnlazkcOX?template={tmp_path}/template.json": "names a file",
        f"mailtos://me:{SECRET}@example.com?pgppub={tmp_path}/key": "names a file",
        f"https://example.com/{SECRET}": "jsons://host/path",
        f"slack://{SECRET}": "Apprise cannot use this URL",
        SECRET: "not a URL that Apprise knows",
    }
    for url, expected in refusals.items():
        with pytest.raises(InvalidArgument, match=expected) as refusal:
            add("any", url)
        assert SECRET not in refusal.value.message + caplog.text
    assert not Channel.objects.exists()


def test_the_command_manages_channels_and_lists_incidents(shop, inbox, monkeypatch, settings):
    def alerts(*arguments, url=""):
        monkeypatch.setattr("sys.stdin", io.StringIO(url))
        call_command("alerts", *arguments, stdout=(out := io.StringIO()))
        return out.getvalue()

    monkeypatch.setattr("console.home.prepare", lambda: None)
    shop.pipeline("orders", asset("gold.orders")).apply()
    with Inbox() as closed:
        closed_url = closed.url()
    alerts("channel", "add", "all", "--scope", "shop/dev/orders", "--kind", "run_failed", url=closed_url)
    fail(shop)
    turn()
    assert "failing: The connection was refused" in alerts("channel", "list")
    assert [each["scope"] for each in json.loads(alerts("list", "--json"))] == ["shop/dev/orders"]
    assert "shop/dev/orders failed" in alerts("list", "--all")

    alerts("channel", "change", "all", "--new-url", url=inbox.url())
    alerts("channel", "test", "all")
    assert inbox.news() == ["A test from Headrace", "shop/dev/orders failed"]
    channel = Channel.objects.get()
    assert (channel.path, channel.kinds, channel.error) == ("shop/dev/orders", ["run_failed"], "")

    settings.SECRET_KEY = "another"
    assert "another HEADRACE_SECRET_KEY" in why_a_test_fails(channel)
    alerts("channel", "delete", "all")
    recorded = AuditRecord.objects.filter(action__startswith="channel.").order_by("pk")
    assert [each.action[8:] for each in recorded] == ["create", "change", "test", "test", "delete"]

import re
from datetime import timedelta

import pytest
from django.utils import timezone

from console.accounts.actors import CLI
from holds.actions import place_hold
from runs.models import Run
from tests.pages import SHOP, client_of, read, text_of
from tests.projects import asset

START = f"{SHOP}/pipelines/daily/start/"
PARAMETERS = [
    {"name": "a", "type": "boolean", "default": True},
    {"name": "b", "type": "boolean"},
    {"name": "n", "type": "integer", "default": 5, "max": 10},
    {"name": "note", "type": "string", "default": "none"},
    {"name": "since", "type": "timestamp"},
]


@pytest.fixture
def send(shop, engineer):
    """Sends the form as a browser does, with every control that is not named left blank."""
    sql = "SELECT getvariable('a') AS a, getvariable('b') AS b, getvariable('n') AS n"
    shop.pipeline("daily", asset("gold.seen", sql), asset("gold.other"), parameters=PARAMETERS).apply()
    client = client_of(engineer)

    def send(extra=None, **values):
        fields = {f"parameters.{each['name']}": values.get(each["name"], "") for each in PARAMETERS}
        return client.post(START, fields | (extra or {}))

    return send


def value_of(name):
    return next(each["value"] for each in Run.objects.latest("number").parameters if each["name"] == name)


def test_untouched_controls_differ_from_false_and_zero(shop, send):
    send()
    shop.work()
    assert shop.rows("FROM gold.seen") == [(True, None, 5)]
    send(a="false", n="0")
    shop.work()
    assert shop.rows("FROM gold.seen") == [(False, None, 0)]


def test_an_untouched_string_differs_from_an_empty_one_and_keeps_its_spaces(send):
    send()
    assert value_of("note") == "none"
    send({"empty.note": "on"})
    assert value_of("note") == ""
    send(note=" x ")
    assert value_of("note") == " x "


def test_without_javascript_a_time_is_in_utc_and_the_form_says_so(send, engineer):
    assert '<option value="UTC" selected>' in client_of(engineer).get(START).content.decode()
    send({"zone": "UTC"}, since="2026-07-01T09:00")
    assert value_of("since") == "2026-07-01T09:00:00Z"


@pytest.mark.parametrize("moment", ["2026-03-08T02:30", "2026-11-01T01:30"])
def test_a_time_that_the_clocks_skip_or_repeat_is_refused(send, moment):
    assert "skip or repeat" in text_of(send({"zone": "America/New_York"}, since=moment))
    assert not Run.objects.exists()


def test_every_bad_value_is_explained_beside_its_own_control(send):
    response = send(n="11", since="soon")
    page = response.content.decode()
    assert response.status_code == 400
    assert re.search(r'id="id_parameters.n_error">.*Must be at most 10', page)
    assert re.search(r'id="id_parameters.since_error">.*Must be a time', page)
    assert 'value="11"' in page


def test_a_double_click_makes_one_run(send):
    assert send({"key": "k"}).url == send({"key": "k"}).url == Run.objects.get().get_absolute_url()


def test_a_form_that_was_sent_and_then_changed_can_be_sent_again(send):
    send({"key": "k"})
    refused = send({"key": "k"}, n="1")
    assert "already sent with other values" in text_of(refused)
    send({"key": re.search(r'name="key" value="([^"]+)"', refused.content.decode())[1]}, n="1")
    assert Run.objects.count() == 2


def test_only_the_ticked_assets_run(send):
    send({"assets": ["gold.other"]})
    assert [task.name for task in Run.objects.get().tasks.all()] == ["gold.other"]


def test_as_last_time_fills_in_what_was_given_and_loses_none_of_it(shop, send, engineer):
    run = shop.start(
        "daily", parameters={"n": "0", "since": "2026-07-01T09:00:00.000001Z"}, assets=["gold.other"]
    )
    assert "As last time" in read(engineer, START)
    page = client_of(engineer).get(f"{START}?like={run.pk}").content.decode()
    assert 'name="parameters.n" value="0"' in page
    assert 'type="text" name="parameters.since" value="2026-07-01T09:00:00.000001Z"' in page
    assert 'name="parameters.note" value=' not in page
    assert 'value="gold.other" checked' in page


def test_the_form_says_when_a_hold_would_hold_the_run(shop, send, engineer):
    assert "will be held" not in read(engineer, START)
    place_hold(None, reason="Incident", duration=timedelta(hours=1), actor=CLI, now=timezone.now())
    assert "This run will be held" in read(engineer, START)


def test_a_viewer_and_an_outsider_start_nothing(send, viewer, outsider):
    assert [client_of(actor).post(START).status_code for actor in (viewer, outsider)] == [403, 404]
    assert not Run.objects.exists()

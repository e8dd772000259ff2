import re
from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from console.accounts.actors import CLI
from console.templatetags.quantities import duration, size
from holds.actions import place_hold
from pipelines.actions import follow_folder
from runs.models import Process
from tests.pages import SHOP, client_of, read, text_of
from tests.projects import asset
from tests.servers import PASSWORD

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def pages(shop):
    """Every page of a project that has markup wherever a user can put text."""
    shop.write("pipelines/daily/DESIGN.md", f"# Notes\n\n{MARKUP}\n")
    shop.write("pipelines/daily/models/n.sql", f"SELECT '{MARKUP}' AS n, getvariable('note') AS note")
    shop.write(f"pipelines/daily/files/{MARKUP}.csv", "n\n")
    shop.pipeline(
        "daily",
        {"name": "gold.n", "sqlFile": "models/n.sql", "materialization": "snapshot"},
        asset("gold.bad", f"SELECT error('{MARKUP}') AS n"),
        description=MARKUP,
        designDoc="DESIGN.md",
        parameters=[{"name": "note", "type": "string", "description": MARKUP}],
    )
    run = shop.apply().run("daily", parameters={"note": MARKUP + "!"})
    hold = place_hold(
        shop.project, reason=MARKUP, duration=timedelta(hours=1), actor=CLI, now=timezone.now()
    ).hold
    everyone = ["pipelines/", "pipelines/daily/", "pipelines/daily/files/", "pipelines/daily/spec/", "runs/"]
    everyone += ["tables/", "tables/gold.n/", "revisions/", "notices/", "overview/", "logs/?q=img"]
    engineers = [
        "pipelines/daily/files/models/n.sql",
        "pipelines/daily/design/",
        "pipelines/daily/start/",
        "hold/",
    ]
    return {
        "everyone": [
            *(f"{SHOP}/{page}" for page in everyone),
            run.get_absolute_url(),
            hold.get_absolute_url(),
        ],
        "engineers": [f"{SHOP}/{page}" for page in engineers],
    }


def test_each_page_answers_each_role_as_its_permissions_say(pages, engineer, viewer, outsider):
    clients = [client_of(engineer), client_of(viewer), client_of(outsider), Client()]
    for audience, expected in (("everyone", [200, 200, 404, 302]), ("engineers", [200, 403, 404, 302])):
        for address in pages[audience]:
            assert [client.get(address).status_code for client in clients] == expected, address


def test_users_text_stays_text_and_no_page_needs_inline_script_or_style(pages, engineer):
    client = client_of(engineer)
    for address in pages["everyone"] + pages["engineers"]:
        response = client.get(address)
        page = response.content.decode()
        assert MARKUP in text_of(response), address
        assert not re.search(r"<img|<style| style=|<script(?! src=)", page), address
        assert (
            "default-src 'none'; script-src 'self'; style-src 'self'" in response["Content-Security-Policy"]
        )


def test_a_viewer_is_offered_nothing_that_would_be_refused(pages, shop, viewer):
    shop.start("daily")
    client = client_of(viewer)
    for address in [*pages["everyone"], "/holds/"]:
        page = client.get(address).content.decode()
        assert set(re.findall(r'<form[^>]*method="post"(?: action="([^"]*)")?', page)) <= {
            "/theme/",
            "/sign-out/",
        }
        for link in set(re.findall(r'<a [^>]*href="(/[^"]*)"', page)):
            assert client.get(link, follow=True).status_code == 200, (address, link)


def test_signing_in_leads_to_the_page_that_was_asked_for_and_signing_out_ends_it(client, engineer):
    form = client.get(f"{SHOP}/runs/").url
    wrong = client.post(form, {"username": engineer.name, "password": "not it"})
    assert "do not match" in text_of(wrong)
    assert client.post(form, {"username": engineer.name, "password": PASSWORD}).url == f"{SHOP}/runs/"
    client.post("/sign-out/")
    assert client.get(f"{SHOP}/runs/").status_code == 302


def test_a_live_part_reloads_its_page_once_the_session_has_ended(client, shop):
    assert client.get(f"{SHOP}/runs/", headers={"HX-Request": "true"})["HX-Refresh"] == "true"


def test_home_is_the_environment_seen_last(shop, admin, tmp_path):
    follow_folder(tmp_path / "annex", actor=CLI)
    client = client_of(admin)
    assert client.get("/").url == "/projects/annex/dev/overview/"
    client.get(f"{SHOP}/tables/")
    assert client.get("/").url == f"{SHOP}/overview/"


def test_home_with_no_project_says_how_to_add_one(admin):
    assert "headrace project add" in read(admin, "/")


def test_the_frame_warns_until_a_worker_and_a_scheduler_are_alive(viewer):
    assert "No worker or scheduler is alive" in read(viewer, f"{SHOP}/notices/")
    for role in Process.Role:
        Process.objects.create(role=role, started_at=timezone.now(), seen_at=timezone.now())
    assert "is alive" not in read(viewer, f"{SHOP}/notices/")


def test_the_theme_is_remembered_and_its_form_leads_only_to_this_console(viewer):
    client = client_of(viewer)
    assert client.post("/theme/", {"theme": "dark", "next": "//example.com/"}).url == "/"
    assert b'data-theme="dark"' in client.get("/holds/").content


@pytest.mark.parametrize(("cookie", "zone"), [("Asia/Tokyo", "Asia/Tokyo"), ("../nowhere", "UTC")])
def test_times_are_in_the_browsers_zone_if_it_is_one(viewer, cookie, zone):
    client = client_of(viewer)
    client.cookies["headrace_zone"] = cookie
    assert f"Times are in {zone}" in text_of(client.get("/holds/"))


def test_an_unknown_address_and_an_expired_form_get_pages_that_say_what_to_do(viewer):
    assert "Check the link" in read(viewer, "/nowhere/", 404)
    assert "Check the link" in text_of(Client().get("/nowhere/"))
    expired = Client(enforce_csrf_checks=True).post("/sign-in/", {})
    assert (expired.status_code, "This form has expired" in text_of(expired)) == (403, True)


def test_a_crash_gets_a_page_without_its_details(viewer, monkeypatch):
    def crash(actor):
        raise RuntimeError("an internal detail")

    monkeypatch.setattr("holds.views.visible_holds", crash)
    client = client_of(viewer)
    client.raise_request_exception = False
    response = client.get("/holds/")
    assert response.status_code == 500
    assert "Something went wrong" in text_of(response)
    assert "internal detail" not in text_of(response)


def test_durations_and_sizes_read_naturally_at_their_boundaries():
    seconds = (0, 0.9996, 9.96, 59.6, 61, 3600, 90000)
    assert [duration(each) for each in seconds] == [
        "0 ms",
        "1.0 s",
        "10 s",
        "1 min",
        "1 min 1 s",
        "1 h",
        "25 h",
    ]
    assert [size(each) for each in (0, 1023, 1536, 300 * 2**20)] == ["0 B", "1023 B", "1.5 KiB", "300 MiB"]

"""The account and Admin pages. Who may open each is in test_route_access."""

import re
from datetime import timedelta

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from console.accounts import actions, groups, tokens
from console.accounts.actors import CLI, Actor
from console.accounts.models import Group, ServicePrincipal, User
from console.accounts.roles import SUMMARIES, Permission
from console.errors import Unauthenticated
from console.projects.actions import follow
from console.projects.models import Environment
from runs.models import Attempt, Process
from tests.pages import client_of, read, text_of
from tests.projects import asset
from tests.repositories import Repository
from tests.servers import PASSWORD

NEW_PASSWORD = "another password for tests"


def secret_in(response):
    assert "no-store" in response["Cache-Control"]
    return re.search(r'id="secret">([^<]+)<', response.content.decode())[1]


def is_signed_in(client):
    return client.get("/account/").status_code == 200


def signs_in(name, password):
    client = Client()
    client.post("/sign-in/", {"username": name, "password": password})
    return is_signed_in(client)


def bearer(secret):
    return tokens.actor_for_bearer(secret, now=timezone.now())


def announce(name, role="worker", *, silent_for=timedelta(), **details):
    seen_at = timezone.now() - silent_for
    return Process.objects.create(role=role, name=name, started_at=seen_at, seen_at=seen_at, **details)


def test_changing_ones_password_signs_out_only_the_other_browsers(viewer):
    elsewhere, here = client_of(viewer), client_of(viewer)
    form = {"password": PASSWORD, "new_password": NEW_PASSWORD, "repeated_password": NEW_PASSWORD}
    here.post("/account/password/", form)
    assert (is_signed_in(here), is_signed_in(elsewhere)) == (True, False)
    assert signs_in(viewer.name, NEW_PASSWORD)


@pytest.mark.parametrize(
    ("typed", "blamed"),
    [
        (("wrong", NEW_PASSWORD, NEW_PASSWORD), "password"),
        ((PASSWORD, "short", "short"), "new_password"),
        ((PASSWORD, NEW_PASSWORD, "mistyped"), "repeated_password"),
    ],
)
def test_a_refused_password_change_blames_the_right_field(admin, typed, blamed):
    form = dict(zip(("password", "new_password", "repeated_password"), typed, strict=True))
    assert list(client_of(admin).post("/account/password/", form).context["form"].errors) == [blamed]
    assert signs_in(admin.name, PASSWORD)


def test_a_token_is_shown_once_and_works_until_it_is_revoked(viewer):
    client = client_of(viewer)
    secret = secret_in(client.post("/account/tokens/new/", {"name": "<b>x</b>", "lifetime": "7", "agent": 1}))
    token = viewer.user.tokens.get()
    assert bearer(secret).principal == f"agent:{token.pk}"
    assert token.expires_at - token.created_at == timedelta(days=7)
    page = read(viewer, "/account/")
    assert "<b>x</b>" in page
    assert secret not in page
    client.get(f"/tokens/{token.pk}/revoke/")
    assert bearer(secret)
    assert "Revoked" in text_of(client.post(f"/tokens/{token.pk}/revoke/", follow=True))
    with pytest.raises(Unauthenticated):
        bearer(secret)


def test_a_new_person_signs_in_with_the_password_shown(admin, shop):
    form = {"username": "newcomer", "role": "engineer", "project": "shop"}
    client = client_of(admin)
    assert signs_in("newcomer", secret_in(client.post("/admin/people/new/", form)))
    assert str(User.objects.get(username="newcomer").grants.get()) == "engineer of shop"
    assert "already exists" in text_of(client.post("/admin/people/new/", form))


def test_disabling_ends_a_session_and_enabling_does_not_bring_it_back(admin, viewer):
    watched, untouched, client = client_of(viewer), client_of(viewer), client_of(admin)
    client.post(f"/admin/people/{viewer.user.pk}/disable/")
    assert not is_signed_in(watched)
    assert not signs_in(viewer.name, PASSWORD)
    password = secret_in(client.post(f"/admin/people/{viewer.user.pk}/enable/"))
    assert not is_signed_in(untouched)
    assert signs_in(viewer.name, password)


def test_a_role_held_through_a_group_shows_where_it_comes_from(admin, viewer):
    client = client_of(admin)
    address = client.post("/admin/groups/new/", {"name": "finance"})["Location"]
    client.post(address, {"member": viewer.name})
    client.post(address, {"role": "engineer", "project": "shop"})
    assert "Engineer of shop through finance" in read(viewer, "/account/")
    assert "Nobody has that name" in text_of(client.post(address, {"member": "nobody"}))


def test_a_projects_admin_grants_a_role_to_a_group_and_sees_no_other_scope(shop, viewer, admin, outsider):
    group = groups.create_group("finance", actor=CLI)
    form = {"holder": "group:finance", "role": "viewer", "project": "elsewhere"}
    page = client_of(outsider).post("/admin/roles/", form, follow=True).content.decode()
    assert str(group.grants.get()) == "viewer of elsewhere"
    assert not any(name in page for name in (viewer.name, admin.name, "shop"))


def test_the_last_owner_is_told_why_their_role_stays(person):
    owner = person("an-owner", "owner")
    response = client_of(owner).post(f"/admin/roles/{owner.user.grants.get().pk}/revoke/", follow=True)
    assert "an-owner is the last owner" in text_of(response)
    assert Actor.of_user(owner.user).can(Permission.MANAGE_OWNERS, None)


def test_the_roles_page_explains_every_permission():
    assert set(SUMMARIES) == set(Permission)


def test_a_service_principals_secret_is_replaced_without_a_gap(admin, shop):
    client = client_of(admin)
    form = {"name": "ci", "project": "shop", "permissions": ["run.read"], "lifetime": "never"}
    old = secret_in(client.post("/admin/services/new/", form))
    service = ServicePrincipal.objects.get()
    new = secret_in(client.post(f"/admin/services/{service.pk}/secrets/new/", {"lifetime": "30"}))
    assert bearer(old) == bearer(new)
    client.post(f"/tokens/{service.tokens.earliest('pk').pk}/revoke/")
    assert "run.read 1 active" in read(admin, "/admin/services/")
    with pytest.raises(Unauthenticated):
        bearer(old)


def test_adding_a_repository_applies_it_at_once(admin, tmp_path):
    repository = Repository(tmp_path / "ledger").pipeline("totals", asset("gold.sales.totals"))
    commit = repository.commit()
    client_of(admin).post("/admin/projects/new/", {"source": repository.path})
    page = read(admin, "/admin/projects/")
    assert f"ledger prod trunk of {repository.path} 1 Applied {commit[:8]}" in page


def test_a_source_that_cannot_be_read_or_a_taken_name_adds_nothing(admin, shop, tmp_path):
    client = client_of(admin)
    missing = client.post("/admin/projects/new/", {"source": tmp_path / "missing"})
    assert "There is no folder" in text_of(missing)
    taken = client.post("/admin/projects/new/", {"source": tmp_path, "slug": "shop"})
    assert list(taken.context["form"].errors) == ["environment"]
    assert Environment.objects.get().source == str(shop.path)


def test_an_environment_moves_to_another_source(admin, shop, tmp_path):
    repository = Repository(tmp_path / "moved").pipeline("totals", asset("gold.sales.totals"))
    repository.commit()
    client_of(admin).post("/admin/projects/shop/dev/", {"source": repository.path})
    environment = Environment.objects.get()
    assert (environment.branch, environment.pipelines.get().name) == ("trunk", "totals")


def test_a_sources_credentials_are_never_shown_and_survive_a_change_of_branch(admin, monkeypatch):
    source = "https://reader:hidden-word@git.invalid/ledger.git"
    environment = follow("ledger", "prod", source=source, branch="main", actor=CLI)
    monkeypatch.setattr("pipelines.clones.branch_commit", lambda source, branch: None)
    monkeypatch.setattr("pipelines.actions.sync", lambda environment, **options: None)
    client = client_of(admin)
    client.post("/admin/projects/ledger/prod/", {"source": environment.shown_source, "branch": "release"})
    environment.refresh_from_db()
    assert (environment.source, environment.branch) == (source, "release")
    for address in ("/admin/projects/", "/admin/projects/ledger/prod/", "/admin/audit/"):
        assert b"hidden-word" not in client.get(address).content


def test_the_workers_page_counts_busy_slots_and_marks_the_silent(admin, shop):
    shop.pipeline("totals", asset("gold.sales.first"), asset("gold.sales.second")).apply().start("totals")
    announce(
        Attempt.objects.get(pk=shop.claim().pk).worker,
        slots=4,
        plane_id="north",
        engines=["duckdb"],
        train="2026.1",
    )
    announce("gone:1", "scheduler", silent_for=timedelta(minutes=5))
    page = read(admin, "/admin/workers/")
    assert "north duckdb 2026.1 1 of 4 Alive" in page
    assert "1 task waiting for a slot" in page
    assert "Lost5 min ago" in page


def test_the_menu_offers_admin_only_to_admins_and_only_their_tabs(viewer, outsider):
    assert b'href="/admin/"' not in client_of(viewer).get("/account/").content
    response = client_of(outsider).get("/admin/", follow=True)
    assert b'href="/admin/"' in response.content
    assert [tab.route for tab in response.context["tabs"]] == [
        "roles",
        "services",
        "projects",
        "processes",
        "channels",
        "audit",
    ]


def test_no_page_costs_more_queries_as_its_lists_grow(admin, person):
    now, client = timezone.now(), client_of(admin)
    group = groups.create_group("everyone", actor=CLI)
    service, _ = tokens.create_service_principal(
        "ci", project=None, permissions=["run.read"], actor=CLI, now=now
    )
    tabs = ("people", "groups", "roles", "services", "projects", "workers", "audit")
    addresses = ["/account/", *(f"/admin/{tab}/" for tab in tabs)]
    addresses += [thing.get_absolute_url() for thing in (admin.user, group, service)]

    def grow(name):
        project = follow(name, "dev", source=f"/{name}", branch="", actor=CLI).project
        team = Group.objects.create(name=name)
        team.members.add(admin.user)
        group.members.add(person(name, "viewer", project).user)
        for holder in (team, group, admin.user):
            actions.grant_role(holder, "viewer", project, actor=CLI)
        tokens.create_token(admin.user, name=name, actor=CLI, now=now)
        tokens.create_secret(service, actor=CLI, now=now)
        tokens.create_service_principal(name, project=project, permissions=["run.read"], actor=CLI, now=now)
        announce(name)

    def cost(address):
        with CaptureQueriesContext(connection) as queries:
            assert client.get(address).status_code == 200
        return len(queries)

    grow("first")
    small = {address: cost(address) for address in addresses}
    for number in range(5):
        grow(f"more-{number}")
    assert {address: cost(address) for address in addresses} == small

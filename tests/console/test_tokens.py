import base64
import io
from datetime import timedelta

import pytest
from django.core.management import call_command
from django.forms.models import model_to_dict
from django.utils import timezone

from console.accounts import actions, tokens
from console.accounts.actors import CLI
from console.accounts.models import ServicePrincipal, Token
from console.accounts.roles import SERVICE_PERMISSIONS, Permission
from console.audit.models import AuditRecord
from console.errors import AlreadyExists, InvalidArgument, NotFound, PermissionDenied, Unauthenticated
from console.projects.models import Project

NOW = timezone.now()
HOUR = timedelta(hours=1)


def own_token(actor, **options):
    return tokens.create_token(actor.user, name="laptop", actor=actor, now=NOW, **options)


def service(name="ci", project=None, permissions=SERVICE_PERMISSIONS, actor=CLI, **options):
    return tokens.create_service_principal(
        name, project=project, permissions=permissions, actor=actor, now=NOW, **options
    )


def bearer(secret, after=timedelta()):
    return tokens.actor_for_bearer(secret, now=NOW + after)


@pytest.mark.parametrize(("agent", "kind"), [(False, "token"), (True, "agent")])
def test_a_persons_token_has_their_present_roles_and_is_never_stepped_up(admin, agent, kind):
    token, secret = own_token(admin, agent=agent)
    actor = bearer(secret)
    assert (actor.principal, actor.user, actor.stepped_up) == (f"{kind}:{token.pk}", admin.user, False)
    assert actor.can(Permission.MANAGE, None)
    actions.grant_role(admin.user, "viewer", None, actor=CLI)
    assert not bearer(secret).can(Permission.RUN, None)


def test_no_secret_is_stored_or_audited(admin):
    secrets = [own_token(admin)[1], service()[1]]
    stored = str([model_to_dict(row) for row in (*Token.objects.all(), *AuditRecord.objects.all())])
    assert not any(secret[4:-4] in stored for secret in secrets)


@pytest.mark.parametrize("secret", ["", "hrp_" + "0" * 64, "\0", "\ud800", "x" * 100_000], ids=range(5))
def test_anything_but_a_token_is_unauthenticated(home, secret):
    with pytest.raises(Unauthenticated):
        bearer(secret)


def test_a_token_stops_at_its_expiry(admin):
    _, secret = own_token(admin, lifetime=HOUR)
    assert bearer(secret, HOUR - timedelta(seconds=1))
    with pytest.raises(Unauthenticated, match="expired"):
        bearer(secret, HOUR)


@pytest.mark.parametrize("lifetime", [timedelta(), -HOUR, timedelta.max])
def test_a_lifetime_must_be_positive_and_bounded(admin, lifetime):
    with pytest.raises(InvalidArgument):
        own_token(admin, lifetime=lifetime)


def test_a_revoked_token_stops_and_revoking_twice_is_recorded_once(admin):
    token, secret = own_token(admin)
    for _ in range(2):
        tokens.revoke_token(token, actor=admin, now=NOW)
    with pytest.raises(Unauthenticated, match="revoked"):
        bearer(secret)
    assert AuditRecord.objects.filter(action="token.revoke").count() == 1


def test_last_use_is_written_once_in_five_minutes(admin, django_assert_num_queries):
    token, secret = own_token(admin)
    bearer(secret)
    with django_assert_num_queries(2):  # the token, and its person's roles
        bearer(secret, timedelta(minutes=4))
    bearer(secret, timedelta(minutes=6))
    token.refresh_from_db()
    assert token.last_used_at == NOW + timedelta(minutes=6)


def test_neither_an_admin_nor_a_token_creates_a_token_for_a_person(admin, viewer):
    for actor in (admin, bearer(own_token(viewer)[1])):
        with pytest.raises(PermissionDenied):
            tokens.create_token(viewer.user, name="borrowed", actor=actor, now=NOW)


def test_only_an_admin_revokes_anothers_token_and_only_an_owner_an_owners(person, admin, viewer):
    owner = person("an-owner", "owner")
    for holder, actor in ((admin, viewer), (owner, admin)):
        with pytest.raises(PermissionDenied):
            tokens.revoke_token(own_token(holder)[0], actor=actor, now=NOW)
    tokens.revoke_token(own_token(viewer)[0], actor=admin, now=NOW)
    assert Token.objects.get(revoked_at=NOW).user == viewer.user


def test_a_disabled_persons_tokens_stay_dead_when_they_are_enabled_again(admin, viewer):
    _, secret = own_token(viewer)
    actions.disable_user(viewer.user, actor=admin, now=NOW)
    actions.enable_user(viewer.user, password=actions.random_password(), actor=admin)
    with pytest.raises(Unauthenticated):
        bearer(secret)


def test_a_service_principal_holds_only_what_it_was_granted_and_only_there(shop, outsider):
    principal, secret = service(project=shop.project, permissions=["run.read"])
    actor = bearer(secret)
    assert (actor.principal, actor.user) == (f"service:{principal.pk}", None)
    assert [held for held in Permission if actor.can(held, shop.project)] == [Permission.READ]
    assert not actor.can(Permission.READ, Project.objects.get(slug="elsewhere"))


@pytest.mark.parametrize("permissions", [[], ["run.hold"], ["run.read", "manage"], ["everything"]])
def test_a_service_principal_is_limited_to_three_permissions(home, permissions):
    with pytest.raises(InvalidArgument):
        service(permissions=permissions)


def test_a_projects_admin_manages_only_that_projects_service_principals(shop, outsider):
    assert service("theirs", Project.objects.get(slug="elsewhere"), actor=outsider)
    with pytest.raises(PermissionDenied):
        service("everywhere", actor=outsider)
    ours, _ = service("ours", shop.project)
    for attempt in (
        lambda: service("intruder", shop.project, actor=outsider),
        lambda: tokens.create_secret(ours, actor=outsider, now=NOW),
        lambda: tokens.revoke_token(ours.tokens.get(), actor=outsider, now=NOW),
        lambda: tokens.delete_service_principal(ours, actor=outsider),
    ):
        with pytest.raises(NotFound):
            attempt()


def test_two_service_principals_cannot_share_a_name(home):
    service()
    with pytest.raises(AlreadyExists):
        service()


def test_an_exchanged_token_lasts_an_hour_or_until_its_secret_expires(home):
    principal, secret = service(lifetime=HOUR * 1.5)
    _, first = tokens.exchange_secret("ci", secret, now=NOW)
    assert bearer(first).principal == f"service:{principal.pk}"
    with pytest.raises(Unauthenticated, match="expired"):
        bearer(first, HOUR)
    second, _ = tokens.exchange_secret("ci", secret, now=NOW + HOUR)
    assert second.expires_at == NOW + HOUR * 1.5
    assert Token.objects.get(kind="exchanged") == second  # the expired one has been removed


@pytest.mark.parametrize("ended", ["secret", "principal"])
def test_an_exchanged_token_dies_with_its_secret_or_principal(home, ended):
    principal, secret = service()
    _, exchanged = tokens.exchange_secret("ci", secret, now=NOW)
    if ended == "secret":
        tokens.revoke_token(principal.tokens.get(kind="secret"), actor=CLI, now=NOW)
    else:
        tokens.delete_service_principal(principal, actor=CLI)
    with pytest.raises(Unauthenticated):
        bearer(exchanged)


def test_only_a_principals_own_secret_is_exchanged(admin):
    _, secret = service()
    _, exchanged = tokens.exchange_secret("ci", secret, now=NOW)
    for name, presented in (("another", secret), ("ci", exchanged), (admin.name, own_token(admin)[1])):
        with pytest.raises(Unauthenticated):
            tokens.exchange_secret(name, presented, now=NOW)


@pytest.mark.parametrize("sent_in", ["header", "form"])
def test_the_oauth_endpoint_exchanges_a_secret(home, client, sent_in):
    _, secret = service(permissions=["run.read", "pipeline.run"])
    form, headers = {"grant_type": "client_credentials"}, {}
    if sent_in == "header":
        headers["Authorization"] = "Basic " + base64.b64encode(f"ci:{secret}".encode()).decode()
    else:
        form |= {"client_id": "ci", "client_secret": secret}
    client.handler.enforce_csrf_checks = True
    response = client.post("/oauth/token", form, headers=headers)
    answer = response.json()
    assert bearer(answer.pop("access_token")).name == "service:ci"
    assert answer == {"token_type": "Bearer", "expires_in": 3600, "scope": "pipeline.run run.read"}
    assert "no-store" in response["Cache-Control"]


@pytest.mark.parametrize(
    ("form", "authorization", "status", "error"),
    [
        ({}, "", 400, "invalid_request"),
        ({"grant_type": "password"}, "", 400, "unsupported_grant_type"),
        ({"grant_type": "client_credentials"}, "", 401, "invalid_client"),
        ({"grant_type": "client_credentials", "client_secret": "\0"}, "", 401, "invalid_client"),
        ({"grant_type": "client_credentials"}, "Basic é!", 401, "invalid_client"),
        ({"grant_type": "client_credentials"}, "Basic /w==", 401, "invalid_client"),
    ],
)
def test_the_oauth_endpoint_refuses_in_oauths_words(home, client, form, authorization, status, error):
    response = client.post("/oauth/token", form, headers={"Authorization": authorization})
    assert (response.status_code, response.json()["error"]) == (status, error)


def token_command(*arguments):
    output = io.StringIO()
    call_command("token", *arguments, stdout=output)
    return output.getvalue()


def test_the_command_prints_a_token_alone_then_lists_and_revokes_it(admin):
    secret = token_command("create", "--user", admin.name, "--agent", "--expires", "2h").removesuffix("\n")
    token = Token.objects.get()
    assert bearer(secret).principal == f"agent:{token.pk}"
    assert token.expires_at - token.created_at == 2 * HOUR
    token_command("revoke", str(token.pk))
    listed = token_command("list")
    assert listed.splitlines()[1].split()[:4] == [str(token.pk), admin.name, "agent", "revoked"]
    assert secret not in listed


def test_the_command_adds_a_secret_to_a_principal_but_never_widens_it(shop, capsys):
    token_command("create", "--service", "ci", "--project", "shop", "--permission", "run.read")
    second = token_command("create", "--service", "ci").strip()
    assert bearer(second).permissions == {shop.project.pk: {Permission.READ}}
    with pytest.raises(SystemExit):
        token_command("create", "--service", "ci", "--permission", "pipeline.run")
    assert "already holds run.read in shop" in capsys.readouterr().err
    assert ServicePrincipal.objects.get().tokens.count() == 2

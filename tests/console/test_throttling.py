"""Every client here has the same address, as behind a proxy."""

import io
from datetime import timedelta

import pytest
from axes.models import AccessAttempt
from django.core.management import call_command
from django.db.models import F
from django.test import Client

from console.audit.models import AuditRecord
from tests.pages import client_of, text_of
from tests.servers import PASSWORD

SIGNED_IN, WRONG, LOCKED_OUT = 302, 200, 429
NEW_PASSWORD = "another password for tests"


def sign_in(name, password=PASSWORD, browser=None):
    return (browser or Client()).post("/sign-in/", {"username": name, "password": password})


def guess(name, times=5, browser=None):
    return [sign_in(name, "a guess", browser).status_code for _ in range(times)]


def change_password(browser, password):
    form = {"password": password, "new_password": NEW_PASSWORD, "repeated_password": NEW_PASSWORD}
    return browser.post("/account/password/", form)


def let_pass(minutes):
    AccessAttempt.objects.update(attempt_time=F("attempt_time") - timedelta(minutes=minutes))


def known_browser(name):
    browser = Client()
    assert sign_in(name, browser=browser).status_code == SIGNED_IN
    browser.post("/sign-out/")
    return browser


@pytest.mark.parametrize("name", ["an-admin", "nobody"])
def test_five_wrong_passwords_lock_a_name_whether_or_not_it_exists(admin, name):
    assert guess(name) == [WRONG] * 4 + [LOCKED_OUT]
    response = sign_in(name)
    assert response.status_code == LOCKED_OUT
    assert "Try again in 5 minutes" in text_of(response)


def test_a_lock_out_ends_after_five_minutes_however_many_guesses_follow(admin):
    guess(admin.name)
    let_pass(4)
    assert guess(admin.name, 2) == [LOCKED_OUT] * 2
    let_pass(1)
    assert sign_in(admin.name).status_code == SIGNED_IN


def test_guessing_at_one_name_locks_nobody_else_at_that_address(admin, person):
    other = person("another-admin", "admin")
    guess(admin.name)
    assert sign_in(other.name).status_code == SIGNED_IN


def test_a_stranger_cannot_lock_out_a_browser_that_has_signed_in_before(admin):
    phone = known_browser(admin.name)
    guess(admin.name)
    assert sign_in(admin.name, browser=phone).status_code == SIGNED_IN
    assert sign_in(admin.name).status_code == LOCKED_OUT


def test_a_browser_known_for_one_person_is_a_stranger_to_another(admin, person):
    phone = known_browser(admin.name)
    guess(admin.name, browser=known_browser(person("another-admin", "admin").name))
    assert sign_in(admin.name, browser=phone).status_code == SIGNED_IN


def test_a_known_browser_is_throttled_too(admin):
    assert guess(admin.name, browser=known_browser(admin.name))[-1] == LOCKED_OUT


def test_a_stranger_cannot_block_a_step_up(admin):
    guess(admin.name)
    assert change_password(client_of(admin), PASSWORD).status_code == 302


def test_step_up_is_throttled(admin):
    browser = client_of(admin)
    for _ in range(5):
        change_password(browser, "a guess")
    assert "Too many wrong passwords" in text_of(change_password(browser, PASSWORD))
    admin.user.refresh_from_db()
    assert admin.user.check_password(PASSWORD)


def test_a_new_password_from_the_command_line_lifts_a_lock_out(admin):
    guess(admin.name)
    output = io.StringIO()
    call_command("user", "password", admin.name, stdout=output)
    assert sign_in(admin.name, output.getvalue().strip()).status_code == SIGNED_IN


def test_a_lock_out_is_recorded_once_and_later_guesses_not_at_all(admin):
    guess(admin.name, 8)
    recorded = AuditRecord.objects.filter(principal="system:sign-in").order_by("pk")
    assert [record.action for record in recorded] == ["user.wrong_password"] * 5 + ["user.lock_out"]


def test_nothing_typed_with_a_wrong_password_is_stored_or_logged(admin, caplog):
    sign_in("typed-in-the-wrong-box", "a guess")
    change_password(client_of(admin), "a guess")
    assert AccessAttempt.objects.count() == 2
    kept = f"{list(AccessAttempt.objects.values())} {list(AuditRecord.objects.values())} {caplog.text}"
    assert not any(typed in kept for typed in ("typed-in-the-wrong-box", "a guess", NEW_PASSWORD))

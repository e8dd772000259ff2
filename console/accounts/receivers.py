"""Signing in and out, in the audit log."""

from typing import Any

from django.contrib.auth.signals import user_logged_in, user_logged_out, user_login_failed
from django.dispatch import receiver
from django.http import HttpRequest

from console.accounts.actors import Actor
from console.accounts.models import User
from console.accounts.throttling import is_locked_out
from console.audit.actions import record


@receiver(user_logged_in)
def record_sign_in(user: User, **kwargs: Any) -> None:
    record(Actor.of_user(user), "user.sign_in", None, user.username)


@receiver(user_logged_out)
def record_sign_out(user: User | None, **kwargs: Any) -> None:
    if user:
        record(Actor.of_user(user), "user.sign_out", None, user.username)


@receiver(user_login_failed)
def record_wrong_password(credentials: dict[str, Any], request: HttpRequest, **kwargs: Any) -> None:
    # axes leaves the count unset when it refuses without looking. Recording those would flood the log.
    if is_locked_out(request) and not getattr(request, "axes_failures_since_start", None):
        return
    # An unknown name is left out: it is often a password typed in the wrong box.
    if user := User.objects.filter(username=credentials.get("username")).first():
        record(Actor.system("sign-in"), "user.wrong_password", None, user.username)
        if is_locked_out(request):
            record(Actor.system("sign-in"), "user.lock_out", None, user.username)

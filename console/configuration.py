"""The settings that come from the environment. docs/settings.md has a row for each variable."""

import os
import re
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured

Value = TypeVar("Value")


def _read(name: str, parse: Callable[[str], Value], default: Value, expected: str) -> Value:
    text = os.environ.get(name, "").strip()
    try:
        return parse(text) if text else default
    except ValueError:
        # Without the value, which may hold a password.
        raise ImproperlyConfigured(f"{name} must be {expected}.") from None


def _number(name: str, default: int, *, least: int, most: int) -> int:
    def parse(text: str) -> int:
        if not least <= int(text) <= most:
            raise ValueError
        return int(text)

    return _read(name, parse, default, f"a whole number from {least} to {most}")


def _url(name: str, *schemes: str) -> str:
    def parse(text: str) -> str:
        parts = urlsplit(text)
        if (
            parts.scheme not in schemes
            or parts.port == 0
            or (parts.scheme.startswith("http") and not parts.hostname)
        ):
            raise ValueError
        return text

    return _read(
        name,
        parse,
        "",
        f"a URL that starts with {' or '.join(f'{scheme}://' for scheme in schemes)}, "
        "with any / # ? or @ in its password percent-encoded",
    )


def _name(text: str) -> str:
    if not re.fullmatch(r"[\w.-]{1,63}", text) or text == "embedded":
        raise ValueError
    return text


def _lake(text: str) -> str:
    if text.startswith("s3://") and urlsplit(text).hostname:
        return text.rstrip("/")
    path = Path(text.removeprefix("file://")).expanduser()
    if not path.is_absolute():
        raise ValueError
    return f"file://{path}"


def postgresql_settings(url: str) -> dict[str, Any]:
    import dj_database_url

    database: dict[str, Any] = dict(dj_database_url.parse(url, conn_max_age=None, conn_health_checks=True))
    options = database.setdefault("OPTIONS", {})
    options.setdefault("connect_timeout", 5)
    # A frozen process must not keep a lock that a hold, a cancel or a rescue is waiting for.
    options["options"] = f"-c idle_in_transaction_session_timeout=10s {options.get('options', '')}"
    return database


HOME = Path(os.environ.get("HEADRACE_HOME") or "~/.headrace").expanduser().resolve()
DATABASE_URL = _url("HEADRACE_DATABASE_URL", "postgresql", "postgres")
BROKER_URL = _url("HEADRACE_BROKER_URL", "redis", "rediss")
if not re.fullmatch("/?[0-9]*", urlsplit(BROKER_URL).path):
    raise ImproperlyConfigured("HEADRACE_BROKER_URL must end in the number of a Redis database, such as /0.")
LAKE_URL = _read("HEADRACE_LAKE_URL", _lake, "", "an absolute path, or s3://bucket/prefix")
# Empty in an embedded home, where `home.prepare` reads it from a file.
SECRET_KEY = os.environ.get("HEADRACE_SECRET_KEY", "")
HAS_OWN_SECRET_KEY = bool(SECRET_KEY)
IS_EMBEDDED = not BROKER_URL

S3 = {
    "endpoint_url": _url("AWS_ENDPOINT_URL", "https", "http") if LAKE_URL.startswith("s3://") else "",
    "region": os.environ.get("AWS_REGION") or "us-east-1",
    "access_key_id": os.environ.get("AWS_ACCESS_KEY_ID", ""),
    "secret_access_key": os.environ.get("AWS_SECRET_ACCESS_KEY", ""),
    "session_token": os.environ.get("AWS_SESSION_TOKEN", ""),
}
if LAKE_URL.startswith("s3://") and not (S3["access_key_id"] and S3["secret_access_key"]):
    raise ImproperlyConfigured("A lake on s3:// needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.")

PLANE = (
    "embedded" if IS_EMBEDDED else _read("HEADRACE_PLANE", _name, "default", "a word of up to 63 characters")
)
TRAIN = os.environ.get("HEADRACE_TRAIN", "").strip()  # checked by `runs.compute`, which knows the trains
WORKER_SLOTS = _number("HEADRACE_WORKER_SLOTS", min(max(os.cpu_count() or 2, 2), 4), least=1, most=256)
LEASE = timedelta(seconds=_number("HEADRACE_LEASE_SECONDS", 15, least=2, most=3600))
DRAIN_SECONDS = _number("HEADRACE_DRAIN_SECONDS", 600, least=0, most=86400)
SYNC_SECONDS = _number("HEADRACE_SYNC_SECONDS", 30, least=1, most=86400)
TASK_MEMORY_MB = _number("HEADRACE_TASK_MEMORY_MB", 0, least=256, most=10_000_000)
SPARK_URL = _url("HEADRACE_SPARK_URL", "sc", "spark")
SPARK_JARS = os.environ.get("HEADRACE_SPARK_JARS", "").strip()
SPARK_ABOVE_MB = _number("HEADRACE_SPARK_ABOVE_MB", 100_000, least=0, most=10**12)
PROXIES = _number("HEADRACE_PROXIES", 0, least=0, most=10)

PARAMETER_VALUES_KEPT = timedelta(days=_number("HEADRACE_KEEP_PARAMETERS_DAYS", 30, least=1, most=36500))
# None is for ever.
LOGS_KEPT = timedelta(days=_number("HEADRACE_KEEP_LOGS_DAYS", 0, least=1, most=36500)) or None
RUNS_KEPT = timedelta(days=_number("HEADRACE_KEEP_RUNS_DAYS", 0, least=1, most=36500)) or None

DATABASES: dict[str, Any] = {
    "default": _read(
        "HEADRACE_DATABASE_URL", postgresql_settings, None, "postgresql://user:password@host/database"
    )
    or {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": HOME / "headrace.sqlite3",
        "CONN_MAX_AGE": None,
        # IMMEDIATE takes the write lock as a transaction begins, which stands in for row locks.
        "OPTIONS": {
            "transaction_mode": "IMMEDIATE",
            "timeout": 30,
            "init_command": "PRAGMA journal_mode=WAL",
        },
    }
}

PUBLIC_URL = _url("HEADRACE_PUBLIC_URL", "https", "http").rstrip("/")
_public = urlsplit(PUBLIC_URL)
ALLOWED_HOSTS = ["127.0.0.1", "localhost", *([_public.hostname] if _public.hostname else [])]
CSRF_TRUSTED_ORIGINS = [f"{_public.scheme}://{_public.netloc}"] if PUBLIC_URL else []

# HTTPS in production, unless the operator has given an http:// address.
_https = _public.scheme == "https" if PUBLIC_URL else not IS_EMBEDDED
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = _https
SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = _https
SECURE_HSTS_SECONDS = 365 * 24 * 3600 if _https else 0
# With no public address only loopback names are served, and there is no HTTPS address to send them to.
SECURE_REDIRECT_EXEMPT = [] if PUBLIC_URL else [""]

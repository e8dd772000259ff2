"""Django's settings. What an operator may change comes from HEADRACE_* variables: see docs/settings.md."""

import os
from datetime import timedelta
from pathlib import Path

from console.accounts.throttling_settings import *  # noqa: F403

HOME = Path(os.environ.get("HEADRACE_HOME") or "~/.headrace").expanduser().resolve()
LAKE_URL = f"file://{HOME / 'lake'}"

# A wheel carries templates/ and static/ inside this package; a checkout has them beside it.
_PACKAGE = Path(__file__).resolve().parent
_ASSETS = _PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent

# `home.prepare` reads it from the home, so that a command that needs no home creates none.
SECRET_KEY = ""
DEBUG = False
ALLOWED_HOSTS = ["127.0.0.1", "localhost"]

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "django.contrib.humanize",
    "django_htmx",
    "template_partials",
    "lucide",
    "axes",
    "console",
    "console.accounts",
    "console.projects",
    "console.audit",
    "console.api",
    "pipelines",
    "pipelines.tables",
    "runs",
    "holds",
]

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.auth.middleware.LoginRequiredMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "axes.middleware.AxesMiddleware",
]

ROOT_URLCONF = "console.urls"

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
        },
    }
]

STATIC_URL = "/static/"
STATICFILES_DIRS = [_ASSETS / "static"]
WHITENOISE_USE_FINDERS = True

DATABASES = {
    "default": {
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
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

AUTH_USER_MODEL = "accounts.User"
AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend", "django.contrib.auth.backends.ModelBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
LOGIN_URL = "sign-in"
LOGIN_REDIRECT_URL = "/"
# Cookies ignore ports, so Django's default names would clash with any other app on localhost.
SESSION_COOKIE_NAME = "headrace_session"
CSRF_COOKIE_NAME = "headrace_csrf"

USE_I18N = False
TIME_ZONE = "UTC"

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "{asctime} {levelname} {name}: {message}", "style": "{"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "ERROR"},
        "waitress.queue": {"level": "ERROR"},
    },
}

WORKER_SLOTS = int(os.environ.get("HEADRACE_WORKER_SLOTS") or min(max(os.cpu_count() or 2, 2), 4))
LEASE = timedelta(seconds=float(os.environ.get("HEADRACE_LEASE_SECONDS") or 15))
SYNC_SECONDS = float(os.environ.get("HEADRACE_SYNC_SECONDS") or 30)

# The lists below are how a lower package reaches a higher one without importing it.

RPC_MODULES = ["pipelines.rpc", "runs.rpc", "holds.rpc"]

CELERY_TASK_MODULES = ["pipelines.tables.tasks", "runs.tasks"]

# Each is asked in turn whether a pipeline's runs must wait.
ADMISSION_GATES = ["holds.gates.emergency_hold", "runs.gates.tables_ready"]

# Each loop has a thread, so a slow git server cannot delay a timeout. Duties give their interval in seconds.
SCHEDULER_LOOPS = {
    "runs": {
        "runs.sweeps.enforce_deadlines": 0.5,
        "runs.sweeps.queue_due_retries": 0.5,
        "holds.actions.expire_holds": 0.5,
        "runs.dispatch.resend_lost_messages": 1,
        "runs.sweeps.admit_waiting_runs": 5,
        "pipelines.tables.actions.resend_pending_tables": 5,
    },
    "rescue": {"runs.rescue.rescue_lost_attempts": 1},
    "upkeep": {
        "pipelines.actions.sync_all": SYNC_SECONDS,
        "runs.sweeps.clear_old_parameter_values": 3600,
    },
}

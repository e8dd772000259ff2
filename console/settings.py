"""Django's settings. Those that an operator may change are in `configuration`."""

from pathlib import Path

from console.accounts.throttling_settings import *  # noqa: F403
from console.configuration import *  # noqa: F403
from console.configuration import SYNC_SECONDS

# A wheel carries templates/ and static/ inside this package; a checkout has them beside it.
_PACKAGE = Path(__file__).resolve().parent
_ASSETS = _PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent

DEBUG = False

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
    "runs.schedules",
    "runs.backfills",
    "runs.triggers",
    "runs.arrivals",
    "runs.streams",
    "runs.spend",
    "runs.alerts",
    "runs.operations",
    "holds",
]

MIDDLEWARE = [
    "console.health.answer_probes",
    "django.middleware.security.SecurityMiddleware",
    "console.middleware.content_security_policy",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.middleware.gzip.GZipMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.auth.middleware.LoginRequiredMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "console.middleware.PageMiddleware",
    "axes.middleware.AxesMiddleware",
]

CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
CSRF_FAILURE_VIEW = "console.error_pages.csrf_failure"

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
                "console.frame.frame",
            ],
            "builtins": [
                "template_partials.templatetags.partials",
                "console.templatetags.icons",
                "console.templatetags.navigation",
                "console.templatetags.quantities",
            ],
        },
    }
]

STATIC_URL = "/static/"
STATICFILES_DIRS = [_ASSETS / "static"]
WHITENOISE_USE_FINDERS = True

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
        "urllib3": {"level": "ERROR"},  # its warnings quote addresses, and a channel's is a secret
    },
}

LARGEST_UPLOAD_BYTES = 256 * 1024 * 1024

# The lists below are how a lower package reaches a higher one without importing it.

RPC_MODULES = ["pipelines.rpc", "runs.rpc", "runs.schedules.rpc", "runs.backfills.rpc", "holds.rpc"]

CELERY_TASK_MODULES = ["pipelines.tables.tasks", "runs.tasks"]

# Each is asked in turn whether a pipeline's runs must wait.
ADMISSION_GATES = ["holds.gates.emergency_hold", "holds.gates.spend_cap", "runs.gates.tables_ready"]

STREAM_GATE = "holds.gates.stream_hold"

# For each kind of incident that is a state of affairs: what finds them, and how many seconds apart at least.
ALERT_SOURCES = {
    "stale_table": ("runs.alerts.conditions.stale_tables", 60),
    "no_worker": ("runs.alerts.conditions.missing_workers", 30),
    "hold_placed": ("holds.incidents.placed_holds", 1),
    "hold_expiring": ("holds.incidents.expiring_holds", 60),
    "spend_cap": ("holds.incidents.reached_caps", 1),
}

# Each loop has a thread, so a slow git server cannot delay a timeout. Duties give their interval in seconds.
SCHEDULER_LOOPS: dict[str, dict[str, float]] = {
    "runs": {
        "runs.sweeps.enforce_deadlines": 0.5,
        "runs.sweeps.queue_due_retries": 0.5,
        "holds.actions.expire_holds": 0.5,
        "runs.dispatch.resend_lost_messages": 1,
        "runs.sweeps.admit_waiting_runs": 5,
        "pipelines.tables.actions.resend_pending_tables": 5,
    },
    "ticks": {"runs.schedules.ticking.fire_due_ticks": 0.5},
    "triggers": {"runs.triggers.automation.start_eager_runs": 1, "runs.backfills.feeding.feed_backfills": 2},
    "arrivals": {"runs.arrivals.watching.watch_volumes": 1},
    "plans": {"runs.schedules.ticking.read_plans_ahead": 5},
    "rescue": {"runs.rescue.rescue_lost_attempts": 1},
    "alerts": {
        "runs.alerts.watching.look_for_incidents": 5,
        "runs.alerts.sending.send_messages": 5,
        "runs.alerts.watching.forget_old_incidents": 3600,
    },
    "lakes": {"runs.upkeep.sweep_lakes_once_settled": 3600},
    "drift": {"pipelines.tables.drift.sweep_drift_once_settled": 300},
    "retention": {"runs.operations.retention.remove_old_history": 3600},
    "upkeep": {
        "pipelines.actions.sync_all": SYNC_SECONDS,
        "runs.spend.months.keep_tallies_close": 300,
        "runs.sweeps.clear_old_parameter_values": 3600,
        "runs.backfills.retention.clear_old_backfills": 3600,
        "runs.triggers.retention.forget_old_deliveries": 3600,
        "runs.arrivals.retention.forget_old_batches": 3600,
    },
}

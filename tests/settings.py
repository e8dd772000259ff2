"""Settings for tests that run Django in the test process. Tests of whole processes use the real ones."""

import os
import tempfile
from pathlib import Path

ON_POSTGRESQL = os.environ.get("TEST_DATABASE") == "postgresql"

# The developer's shell may point at a real installation.
for _name in [name for name in os.environ if name.startswith(("HEADRACE_", "AWS_"))]:
    del os.environ[_name]
# Tasks this small end before the JVM's optimising compiler would have paid for itself.
os.environ.setdefault("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1")
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

from console.configuration import postgresql_settings  # noqa: E402
from console.settings import *  # noqa: E402, F403
from console.settings import DATABASES  # noqa: E402

_SCRATCH = tempfile.TemporaryDirectory(prefix="headrace-tests-")

HOME = Path(_SCRATCH.name)
SECRET_KEY = "for tests only"
HAS_OWN_SECRET_KEY = True
ALLOWED_HOSTS = ["testserver", "127.0.0.1", "localhost"]
WORKER_SLOTS = 4
WHITENOISE_AUTOREFRESH = True  # or every new test client would index the static files
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]

if ON_POSTGRESQL:
    # A fixture starts the server and fills in its port.
    DATABASES["default"] = postgresql_settings("postgresql://headrace@127.0.0.1:1/headrace")
else:
    # A file, because an in-memory database locks differently between threads.
    DATABASES["default"]["NAME"] = HOME / "unused.sqlite3"
    DATABASES["default"]["TEST"] = {"NAME": HOME / "test.sqlite3"}
    DATABASES["default"]["OPTIONS"]["init_command"] += "; PRAGMA synchronous=OFF"

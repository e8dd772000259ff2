"""Settings for tests that run Django in the test process. Tests of whole processes use the real ones."""

import tempfile
from pathlib import Path

from console.settings import *  # noqa: F403
from console.settings import DATABASES

_SCRATCH = tempfile.TemporaryDirectory(prefix="headrace-tests-")

HOME = Path(_SCRATCH.name)
SECRET_KEY = "for tests only"
ALLOWED_HOSTS = ["testserver", "127.0.0.1", "localhost"]
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]

# A file, because an in-memory database locks differently between threads.
DATABASES["default"]["NAME"] = HOME / "unused.sqlite3"
DATABASES["default"]["TEST"] = {"NAME": HOME / "test.sqlite3"}
DATABASES["default"]["OPTIONS"]["init_command"] += "; PRAGMA synchronous=OFF"

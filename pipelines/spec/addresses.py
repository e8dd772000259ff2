"""A Volume's path and a Connection's url: their variables, and the forms that they may take.

No message here repeats an address, which may hold a password.
"""

import re
from collections.abc import Mapping
from urllib.parse import urlsplit

from pipelines.spec.suggestions import did_you_mean

S3 = "s3://"
VARIABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")

_VARIABLE = re.compile(rf"\$\{{({VARIABLE_NAME.pattern})\}}")
_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*)://")
_BUCKET = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]*")
_SQLITE = "sqlite:///"
_SERVER_SCHEMES = {"postgres": ("postgresql", "postgres"), "mysql": ("mysql",), "http": ("https", "http")}
# Not by urlsplit, which misses a password that holds a / or a #.
# In double quotes, YAML has already made a tab or a line break of a backslash and its letter.
_WINDOWS_PATH = re.compile(r"[\\\x01-\x1f]|^[A-Za-z]:/")
_PASSWORD = re.compile(
    r"://[^/:\[]*:(?!(?:\d+|\$\{\w+\})(?:[/?]|$))[^@]+@"
    r"|(?:^|[?&; ])[\w-]*(?:password|passwd|pwd|secret|token|api[_-]?key)=[^&; ]",
    re.IGNORECASE,
)


class BadAddress(Exception):
    def __init__(self, rule: str, message: str, remedy: str) -> None:
        super().__init__(f"{message} {remedy}")
        self.rule = rule
        self.message = message
        self.remedy = remedy


def variables_in(written: str) -> list[str]:
    if "${" in _VARIABLE.sub("", written):
        message = "A ${ is not followed by a variable's name and a }."
        raise BadAddress("variable-undefined", message, "Write ${NAME}, with letters, digits and _.")
    return _VARIABLE.findall(written)


def expand(written: str, variables: Mapping[str, str], environment: str) -> str:
    for name in variables_in(written):
        if name not in variables:
            raise BadAddress(
                "variable-undefined",
                f"The environment {environment} has no variable {name}.",
                f"{did_you_mean(name, variables)}Add it under variables in environments/{environment}.yaml.",
            )
    return _VARIABLE.sub(lambda match: variables[match[1]], written)


def volume_location(path: str) -> str:
    """An s3:// URL with no trailing slash, or else a folder's path, which may be relative."""
    _refuse_windows_path(path, "volume-path")
    if path.startswith(S3):
        bucket, *folders = path.removeprefix(S3).rstrip("/").split("/")
        if _BUCKET.fullmatch(bucket) and not {"", ".", ".."} & set(folders) and not set("?#\0") & set(path):
            return path.rstrip("/")
    elif (
        (folder := path.removeprefix("file://")).strip() and not _SCHEME.match(folder) and "\0" not in folder
    ):
        return folder
    message = "The path is neither a folder nor an s3:// URL."
    raise BadAddress("volume-path", message, "Write one such as data/landing or s3://bucket/landing.")


def sqlite_file(url: str) -> str:
    """As in SQLAlchemy, a fourth slash makes the path absolute. A bare path will do too."""
    path = url.removeprefix(_SQLITE)
    _refuse_windows_path(path, "connection-url")
    if not path.strip() or _SCHEME.match(path) or "\0" in path:
        remedy = "Write sqlite:///data/shop.db, or sqlite:////srv/shop.db for an absolute path."
        raise BadAddress("connection-url", "The url names no SQLite file.", remedy)
    return path


def _refuse_windows_path(path: str, rule: str) -> None:
    if _WINDOWS_PATH.search(path):
        message = "The path has a backslash or a drive letter, as on Windows."
        raise BadAddress(rule, message, "Write the path that the workers see, with forward slashes.")


def refuse_password(url: str) -> None:
    if _PASSWORD.search(url):
        remedy = "Take it out, name a secret in secretRef, and set that secret on the workers."
        raise BadAddress("connection-password", "The url holds a password or a key.", remedy)


def check_url(kind: str, url: str) -> None:
    refuse_password(url)
    if kind == "sqlite":
        sqlite_file(url)
        return
    try:
        parts = urlsplit(url)
        # PostgreSQL needs no host: it then uses its socket.
        is_valid = parts.scheme in _SERVER_SCHEMES[kind] and "://" in url
        is_valid = is_valid and (kind == "postgres" or bool(parts.hostname and parts.port != 0))
    except ValueError:
        is_valid = False
    if not is_valid:
        remedy = f"Write {_SERVER_SCHEMES[kind][0]}://host/…, or change the type."
        raise BadAddress("connection-url", f"The url is not one of the type {kind}.", remedy)


def secret_variable(secret_ref: str) -> str:
    """The variable of the worker's environment that holds a secret."""
    return f"HEADRACE_SECRET_{secret_ref.upper().replace('-', '_')}"

"""A declared Connection, ready for a task to call. A step's process imports this, so it is kept light."""

from dataclasses import dataclass, field
from urllib.parse import quote, urlsplit

from pipelines.spec.addresses import sqlite_file


@dataclass(frozen=True)
class Connection:
    name: str
    type: str
    url: str
    secret: str | None = field(repr=False)

    @property
    def dsn(self) -> str:
        """What a database's driver connects with: a SQLite file's path, or the url with its password."""
        if self.type == "sqlite":
            return sqlite_file(self.url)
        if self.type == "http" or self.secret is None:
            return self.url
        password, parts = quote(self.secret, safe=""), urlsplit(self.url)
        user, _, host = parts.netloc.rpartition("@")
        if user:
            return self.url.replace(parts.netloc, f"{user.rstrip(':')}:{password}@{host}", 1)
        return f"{self.url}{'&' if parts.query else '?'}password={password}"

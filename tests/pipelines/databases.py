"""A database of a test's own, with the Connection that leads to it."""

import sqlite3
from contextlib import closing

import psycopg

from pipelines.spec.plans import ConnectionPlan, Surroundings


class Source:
    def __init__(self, kind, request, folder):
        self.kind = kind
        if kind == "postgres":
            self.url = request.getfixturevalue("postgresql").new_database()
            self.connect = lambda: psycopg.connect(self.url, autocommit=True)
        elif kind == "mysql":
            server = request.getfixturevalue("mariadb")
            self.url = url = server.new_database()
            self.connect = lambda: server.connect(url.rpartition("/")[2])
        else:
            self.url = f"sqlite:///{folder}/a shop?.db"
            (folder / "a shop?.db").touch()
            self.connect = lambda: sqlite3.connect(folder / "a shop?.db", isolation_level=None)

    def run(self, *statements):
        """Returns the rows of the last."""
        with closing(self.connect()) as connection:
            cursor = connection.cursor()
            for statement in statements:
                cursor.execute(statement)
            return list(cursor.fetchall()) if cursor.description else None

    def surroundings(self, secret_ref=""):
        return Surroundings(
            connections={"db": ConnectionPlan(type=self.kind, url=self.url, secret_ref=secret_ref)}
        )

    def is_running(self, word):
        sessions = {
            "postgres": "SELECT wait_event FROM pg_stat_activity WHERE datname = current_database()",
            "mysql": "SELECT state FROM information_schema.processlist WHERE db = database()",
        }
        return any(word in str(state).lower() for state in self.run(sessions[self.kind]))

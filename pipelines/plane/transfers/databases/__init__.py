"""A Connection's database, whose errors come out as a task's, with no secret in them."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

from pipelines.plane.connections import Connection
from pipelines.plane.failures import Stopped, TaskFailed
from pipelines.plane.orders import BoundValue
from pipelines.plane.redaction import without_anything_quoted, without_values
from pipelines.plane.stopping import StopSignal
from pipelines.plane.transfers.databases.contract import Database

_LONGEST_MESSAGE = 2000


@contextmanager
def open_database(
    connection: Connection,
    stop: StopSignal,
    *,
    to_write: bool = False,
    parameters: Sequence[BoundValue] = (),
) -> Iterator[Database]:
    """`parameters` are those from which the statements or the rows may be made."""
    given = [parameter for parameter in parameters if parameter.is_secret]
    password = BoundValue(name="", type="string", value=connection.secret)

    def hidden(text: str) -> str:
        return without_values(without_values(text, [password], is_free_text=True), given)

    database = None
    try:
        database = _connect(connection, to_write)
        with closing(database), stop.interrupting(database.interrupt):
            if not to_write:
                database.begin_reading()
            yield database
    except Stopped:
        raise
    except TaskFailed as failure:
        raise TaskFailed(failure.error_class, hidden(failure.message)) from None
    except Exception as error:
        stop.check()
        if database is None:
            error_class = "connection_failed"
            message = f"The connection {connection.name} cannot be opened: {_one_line(hidden(str(error)))}"
            message += " Check its url and its secret, and that the worker can reach it."
        elif isinstance(error, database.errors):
            error_class, said = "database_error", hidden(database.explain(error))
            said = without_anything_quoted(said, given) if given else said
            message = f"The database of {connection.name} answered: {_one_line(said)}"
        else:
            raise
        raise TaskFailed(error_class, message) from None


def _connect(connection: Connection, to_write: bool) -> Database:
    # Each driver is imported only by the task that needs it.
    if connection.type == "postgres":
        from pipelines.plane.transfers.databases.postgresql import PostgreSQL

        return PostgreSQL(connection)
    if connection.type == "mysql":
        from pipelines.plane.transfers.databases.mysql import MySQL

        return MySQL(connection)
    from pipelines.plane.transfers.databases.sqlite import SQLite

    return SQLite(connection, to_write)


def _one_line(text: str) -> str:
    return " ".join(text.split())[:_LONGEST_MESSAGE].rstrip(".?") + "."

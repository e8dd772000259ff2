"""The ways in which the data plane says no."""

from typing import Self


class TaskFailed(Exception):
    """Ends an attempt. The message is shown to people, and never holds a parameter's value."""

    def __init__(self, error_class: str, message: str, sql_line: int | None = None) -> None:
        super().__init__(message)
        self.error_class = error_class
        self.message = message
        self.sql_line = sql_line

    def reworded(self, message: str) -> Self:
        """For a failure of SQL that is ours, whose lines mean nothing to the user. It keeps its kind."""
        self.message, self.args, self.sql_line = message, (message,), None
        return self


class LakeUnavailable(TaskFailed):
    """The catalog or the storage cannot be used. It says nothing about whether a write landed."""

    def __init__(self, message: str) -> None:
        super().__init__("lake_unavailable", message)


class NoRoom(TaskFailed):
    """The disk filled before the attempt's only commit, which therefore never can land."""

    def __init__(self, table_name: str) -> None:
        cause = f"The lake's disk is full, so nothing was written to {table_name}."
        super().__init__("io_error", f"{cause} Free some space, and repair the run.")


class TableDamaged(TaskFailed):
    """The catalog has the table, but the files that describe it are gone."""

    def __init__(self, table_name: str, missing: str) -> None:
        self.cause = f"The files of {table_name} are gone from the lake: there is no {missing}."
        self.remedy = f"Restore its folder, or start it again empty with `headrace table reset {table_name}`."
        super().__init__("table_damaged", f"{self.cause} {self.remedy}")


class ChangeRefused(Exception):
    """A declaration that the table's rows could not survive."""

    def __init__(self, message: str, remedy: str) -> None:
        super().__init__(message, remedy)
        self.message = message
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.message} {self.remedy}"


class Stopped(Exception):
    """The attempt was told to stop, and did."""

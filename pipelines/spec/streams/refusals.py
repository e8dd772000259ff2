"""How a stream says no."""


class StreamError(Exception):
    """The message names the cause and the remedy.

    `code` is invalid, exists, not_found, running, busy or failed.
    """

    def __init__(self, message: str, code: str = "failed") -> None:
        super().__init__(message)
        self.message = message
        self.code = code


def invalid(message: str) -> StreamError:
    return StreamError(message, "invalid")

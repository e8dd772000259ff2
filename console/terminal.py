"""Printing text that came from a user's data, and stopping when asked."""

import os
import re
import signal

_CONTROL = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """`text` with control characters spelled out, so that it cannot drive the terminal."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def interrupt_on_signals() -> None:
    """The first Ctrl-C or SIGTERM raises KeyboardInterrupt. The second exits at once, which loses nothing."""

    def interrupt(number: int, frame: object) -> None:
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, lambda number, frame: os._exit(128 + number))
        raise KeyboardInterrupt

    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, interrupt)

import re

from console.errors import InvalidArgument

_NAME = re.compile(r"[a-z0-9][a-z0-9._-]{0,62}")


def check_name(name: str) -> None:
    """The name of a group or a service principal, which files and URLs quote as it is."""
    if not _NAME.fullmatch(name):
        raise InvalidArgument.of(
            "name",
            "The name must be 1 to 63 lower-case letters, digits, dots, hyphens or underscores, "
            "starting with a letter or a digit.",
        )

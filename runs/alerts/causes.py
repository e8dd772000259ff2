"""An attempt's error as it may leave Headrace: as stored it has no parameter's value, but may quote a row."""

import re
from collections.abc import Sequence

from pipelines.plane.redaction import HIDDEN, without_anything_quoted
from runs.models import Attempt
from runs.states import Stop

_LONGEST = 600
_NAMED = 5
# These come from reading the SQL, before any row. Headrace's own speak of columns and counts.
_ABOUT_NAMES = re.compile(
    r"(Binder|Catalog|Parser) Error: |\[(UNRESOLVED_|TABLE_OR_VIEW_NOT_FOUND|PARSE_SYNTAX_ERROR|AMBIGUOUS_)"
)
_WITHOUT_VALUES = {
    "check_failed",
    "unknown_column",
    "duplicate_column",
    "null_in_required_column",
    *Stop.values,
}
# Where Headrace's own messages give an example from the rows.
_EXAMPLE = re.compile(
    r"(?P<before>such as \(|value \()(?:.*(?=\)\. |\) that )|.*)"
    r"|(?P<row>In one row \S+ is ).*(?=, outside partition)"
    r"|(?P<field>has the field )(?:.*(?=\. )|.*)",
    re.DOTALL,
)
# To the last quote or bracket, or to the end: a value may itself hold one, or a line break.
_QUOTED = re.compile(r"""(?<!\w)(["'])(?:.*["']|.*)|[{\[](?![A-Z_.]+\])(?:.*[}\]]|.*)""", re.DOTALL)


def cause_of(attempt: Attempt) -> str:
    message = _EXAMPLE.sub(rf"\g<before>\g<row>\g<field>{HIDDEN}", attempt.message.strip())
    if attempt.error_class not in _WITHOUT_VALUES and not _ABOUT_NAMES.match(message):
        message = _QUOTED.sub(lambda match: f"{match[1] or ''}{HIDDEN}{match[1] or ''}", message)
        # The lines after the first are where an engine prints the record that it could not read.
        message = without_anything_quoted(message.partition("\n")[0], ())
    return message if len(message) <= _LONGEST else f"{message[:_LONGEST]}{HIDDEN}"


def some_of(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
    return f"{', '.join(names[:_NAMED])}{more}"

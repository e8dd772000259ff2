"""Whether a file looks as if it holds a password or a key."""

import re
from functools import cache
from typing import Any

# Asked directly: detect-secrets' own scan obeys "allowlist" comments, and keeps its settings in a global.
_DETECTORS = (
    "AWSKeyDetector",
    "ArtifactoryDetector",
    "AzureStorageKeyDetector",
    "BasicAuthDetector",
    "DiscordBotTokenDetector",
    "GitHubTokenDetector",
    "GitLabTokenDetector",
    "JwtTokenDetector",
    "NpmDetector",
    "OpenAIDetector",
    "PrivateKeyDetector",
    "PypiTokenDetector",
    "SendGridDetector",
    "SlackDetector",
    "StripeDetector",
)
_WORD = r"(?:password|passwd|pwd|secret|(?:api|access|account|private|secret)[_-]?key|token)"
_OWN_PATTERNS = re.compile(
    "|".join(
        [
            # password = 'x', "api_key": "x", and DuckDB's SECRET 'x'. A ${NAME} or <placeholder> is no value.
            rf"""{_WORD}["']?[ \t]*(?::=|=>|[:=])[ \t]*["'](?![$<{{%])[^"'\s][^"'\n]{{2,}}["']""",
            rf"""{_WORD}[ \t]+'(?![$<{{%])[^'\s][^'\n]{{2,}}'""",
            r"""identified[ \t]+by[ \t]+["'][^"'\n]+["']""",
            # In a connection string or a .env file.
            rf"""{_WORD}=(?![$<{{%])[^\s;&"'()\[\],]{{3,}}(?=$|[\s;&"'])""",
            # In YAML.
            rf"""^[ \t-]*\w{{0,40}}{_WORD}:[ \t]+(?![$<{{%])[^\s"']{{6,}}[ \t\r]*$""",
            r"bearer[ \t]+[\w.~+/-]{20,}",
        ]
    ),
    re.IGNORECASE | re.MULTILINE,
)
# Some detectors are quadratic in a line's length, so a long line is read in overlapping pieces.
_PIECE = 1000


def holds_credential(text: str) -> bool:
    if _OWN_PATTERNS.search(text):
        return True
    pieces = (text[start : start + 2 * _PIECE] for start in range(0, len(text), _PIECE))
    return any(
        next(detector.analyze_string(piece), None) is not None
        for piece in pieces
        for detector in _detectors()
    )


@cache
def _detectors() -> list[Any]:
    from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class  # slow to import

    classes: dict[str, Any] = get_mapping_from_secret_type_to_class()
    by_name = {detector.__name__: detector for detector in classes.values()}
    return [by_name[name]() for name in _DETECTORS]

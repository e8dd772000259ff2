"""Source text as lines of HTML. Colours come from classes, since the policy allows no inline style."""

from functools import lru_cache

from django.utils.safestring import SafeString, mark_safe
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name

_LANGUAGES = {
    "json": "json",
    "md": "markdown",
    "py": "python",
    "scala": "scala",
    "sql": "postgresql",
    "yaml": "yaml",
    "yml": "yaml",
}
# Past this, colouring takes longer than anyone would wait for it.
_LONGEST_COLOURED = 64 * 1024


@lru_cache(maxsize=64)
def highlighted_lines(text: str, extension: str) -> tuple[SafeString, ...]:
    language = _LANGUAGES.get(extension, "text") if len(text) <= _LONGEST_COLOURED else "text"
    # Leading blank lines stay, so that line numbers match the file's and the engine's.
    html = highlight(text, get_lexer_by_name(language, stripnl=False), HtmlFormatter(nowrap=True))
    return tuple(mark_safe(line) for line in html.removesuffix("\n").split("\n"))

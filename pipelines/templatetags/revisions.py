import re

from django import template
from django.utils.html import escape
from django.utils.safestring import SafeString, mark_safe

from pipelines.queries import sync_state

register = template.Library()

register.simple_tag(sync_state)


@register.filter
def with_code(text: str) -> SafeString:
    """Findings are written for a terminal too, and so put commands between backticks."""
    return mark_safe(re.sub("`([^`]+)`", r"<code>\1</code>", escape(text)))

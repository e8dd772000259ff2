"""DESIGN.md as HTML that can run nothing and fetch nothing."""

import posixpath
from collections.abc import Mapping
from xml.etree.ElementTree import Element

import nh3
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe
from markdown import Markdown
from markdown.treeprocessors import Treeprocessor

_TAGS = {
    *("h2", "h3", "h4", "h5", "h6", "p", "br", "hr", "blockquote", "pre", "code", "em", "strong", "a"),
    *("ul", "ol", "li", "table", "thead", "tbody", "tr", "th", "td"),
}
_ATTRIBUTES = {"a": {"href", "title"}, "ol": {"start"}, "th": {"align"}, "td": {"align"}}
_ANCHOR_PREFIX = "design-"  # keeps a heading's id apart from the page's own


class _Links(Treeprocessor):
    def __init__(self, file_urls: Mapping[str, str]) -> None:
        super().__init__()
        self.file_urls = file_urls

    def run(self, root: Element) -> None:
        # Loading an image would tell its host who is reading, so it becomes a link.
        for image in list(root.iter("img")):
            image.tag, image.text = "a", image.get("alt") or "Image"
            image.attrib = {"href": image.get("src", "")}
        for link in root.iter("a"):
            address = link.get("href", "")
            if address.startswith("#"):
                link.set("href", f"#{_ANCHOR_PREFIX}{address[1:]}")
            elif url := self.file_urls.get(posixpath.normpath(address)):
                link.set("href", url)


def render_design_doc(text: str, file_urls: Mapping[str, str]) -> SafeString:
    """A link to one of `file_urls`' paths leads to that file's page."""
    markdown = Markdown(
        extensions=["fenced_code", "sane_lists", "tables", "toc"],
        extension_configs={"tables": {"use_align_attribute": True}, "toc": {"baselevel": 2, "marker": ""}},
    )
    # HTML in the document shows as the text that it is.
    markdown.preprocessors.deregister("html_block")
    markdown.inlinePatterns.deregister("html")
    markdown.treeprocessors.register(_Links(file_urls), "links", 1)
    try:
        html = markdown.convert(text)
    except RecursionError:
        return format_html("<pre>{}</pre>", text)
    return mark_safe(
        nh3.clean(
            html,
            tags=_TAGS,
            attributes=_ATTRIBUTES | {f"h{level}": {"id"} for level in range(2, 7)},
            url_schemes={"http", "https", "mailto"},
            id_prefix=_ANCHOR_PREFIX,
        )
    )

"""Turning a project's files into text."""

from pipelines.spec.findings import Place, Report


class NotText(ValueError):
    def __init__(self, line: int) -> None:
        super().__init__(line)
        self.line = line

    def report(self, path: str, report: Report) -> None:
        message = "The file is not UTF-8 text. PowerShell's > writes UTF-16, and older editors write ANSI."
        report.error(Place(path, self.line), "file-not-text", message, "Save it as UTF-8.")


def decode(content: bytes) -> str:
    """UTF-8 text, with no byte order mark and with Unix line ends. Raises NotText."""
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise NotText(error.object.count(b"\n", 0, error.start) + 1) from None
    if "\0" in text:
        raise NotText(text.count("\n", 0, text.index("\0")) + 1)
    return text.replace("\r\n", "\n").replace("\r", "\n")

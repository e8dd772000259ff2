"""A validated `load`. As in `plans`, a field added here needs a default."""

from pipelines.spec.frozen import Frozen


class LoadOptionsPlan(Frozen):
    """None leaves an option to the file."""

    separator: str | None = None
    quote: str | None = None
    header: bool | None = None
    skip: int | None = None
    encoding: str | None = None
    decimal_separator: str | None = None
    date_format: str | None = None
    row_tag: str | None = None
    sheet: str | None = None


class LoadColumnPlan(Frozen):
    name: str
    source: str = ""  # the file's name for it
    trim: bool = False
    pattern: str | None = None
    privacy: str = ""
    default: str | None = None
    script: str = ""


class LoadPlan(Frozen):
    volume: str
    pattern: str | None = None  # of a file's whole name; None is any
    format: str = ""  # empty to go by the extension
    options: LoadOptionsPlan = LoadOptionsPlan()
    columns: tuple[LoadColumnPlan, ...] = ()
    filter: str = ""
    max_rejected: str = "10%"

    @property
    def secret_refs(self) -> tuple[str, ...]:
        return ()

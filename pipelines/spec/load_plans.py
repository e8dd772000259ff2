"""A validated `load`. As in `plans`, a field added here needs a default."""

from pipelines.spec.frozen import Frozen

_SPELLINGS = ("decimal_separator", "date_format", "null_values")
FORMAT_OPTIONS = {
    "csv": ("separator", "quote", "header", "skip", "encoding", *_SPELLINGS),
    "json": ("encoding", *_SPELLINGS),
    "jsonl": ("encoding", *_SPELLINGS),
    "xml": ("row_tag", "encoding", *_SPELLINGS),
    "parquet": _SPELLINGS,
    "xlsx": ("sheet", "header", "skip", *_SPELLINGS),
    "fixed": ("header", "skip", "encoding", *_SPELLINGS),
}
HASHES = ("md5", "sha1", "sha256", "sha512")
PRIVACY_WORDS = ("hide", *HASHES, "aes")  # anything else is SQL
FILE_VARIABLES = ("rl_file_name", "rl_loaded_at")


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
    null_values: tuple[str, ...] = ()


class LoadColumnPlan(Frozen):
    name: str
    source: str = ""  # the file's name for it
    trim: bool = False
    pattern: str | None = None
    privacy: str = ""
    default: str | None = None
    script: str = ""
    secret_ref: str = ""  # for `privacy: aes`
    position: int | None = None  # of its first character in a fixed-width line, from 1
    width: int | None = None

    @property
    def field(self) -> str:
        return self.source or self.name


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
        return tuple(dict.fromkeys(column.secret_ref for column in self.columns if column.secret_ref))

    @property
    def has_private_columns(self) -> bool:
        return any(column.privacy for column in self.columns)

    @property
    def expressions(self) -> tuple[str, ...]:
        masks = (column.privacy for column in self.columns if column.privacy not in PRIVACY_WORDS)
        return tuple(filter(None, (*masks, *(column.script for column in self.columns), self.filter)))

"""One module for each format, with a function `read(reading: Reading) -> Records`."""

from importlib import import_module
from pathlib import PurePosixPath

from pipelines.plane.records.readers.contract import Reading, Records
from pipelines.spec.load_plans import FORMAT_OPTIONS

_MODULES = {
    "csv": "delimited",
    "json": "json",
    "jsonl": "json",
    "parquet": "parquet",
    "xml": "xml",
    "xlsx": "xlsx",
    "fixed": "fixed",
}
_EXTENSIONS = {
    **dict.fromkeys(("csv", "tsv", "tab", "psv", "dsv", "txt"), "csv"),
    **dict.fromkeys(("jsonl", "ndjson"), "jsonl"),
    **dict.fromkeys(("parquet", "pq"), "parquet"),
    **dict.fromkeys(("xlsx", "xlsm", "xls"), "xlsx"),
    "json": "json",
    "xml": "xml",
}


def format_of(reading: Reading) -> str:
    extension = PurePosixPath(reading.file.name.lower().removesuffix(".gz")).suffix.removeprefix(".")
    if found := reading.load.format or _EXTENSIONS.get(extension):
        return found
    raise reading.refusal(
        f"Its name does not say what it holds. Set format to one of {', '.join(FORMAT_OPTIONS)}."
    )


def read_records(reading: Reading) -> Records:
    return import_module(f"{__name__}.{_MODULES[format_of(reading)]}").read(reading)

"""One module for each format, with a function `read(reading: Reading) -> Records`."""

from importlib import import_module
from pathlib import PurePosixPath

from pydantic.alias_generators import to_camel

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
    file_format = format_of(reading)
    for name in reading.load.options.model_dump(exclude_defaults=True):
        if name not in FORMAT_OPTIONS[file_format]:
            raise reading.refusal(
                f"By its name it is {file_format}, which has no option {to_camel(name)}. "
                "Set format, or a pattern that leaves such files to another load."
            )
    records: Records = import_module(f"{__name__}.{_MODULES[file_format]}").read(reading)
    if any("\0" in field.name for field in records.fields):
        raise reading.refusal("The name of one of its columns has a NUL character. Remove it, or set format.")
    return records

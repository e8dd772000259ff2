"""What the format defines and the rules check, but nothing executes yet.

Using any of it is an error, so that no setting is accepted and then ignored. To enable a field, carry it into
the plan and delete its line here.
"""

from collections.abc import Iterator

from pipelines.spec.documents import Block, Items, Value
from pipelines.spec.findings import Place, Report
from pipelines.spec.layout import Declaration

# A kind, or a path below its `spec`; `=word` narrows the entry to one value. Each has its remedy.
FIELDS = {
    "Pipeline.assets.flow": "Remove it; the sqlFile runs without it.",
}


def refuse_unsupported(declaration: Declaration, document: Block, report: Report) -> None:
    for entry, remedy in FIELDS.items():
        path, _, word = entry.partition("=")
        kind, *keys = path.split(".")
        if kind != declaration.kind:
            continue
        if not keys:
            refuse(document.places.get("kind", document.place), f"The kind {kind}", remedy, report)
            continue
        for value, place in _written_at(document, ["spec", *keys]):
            if not word:
                refuse(place, keys[-1], remedy, report)
            elif isinstance(value, str) and value.lower() == word:
                refuse(place, f"{keys[-1]}: {word}", remedy, report)


def refuse(place: Place, what: str, remedy: str, report: Report) -> None:
    report.error(place, "not-supported-yet", f"{what} is not supported yet.", remedy)


def _written_at(value: Value, keys: list[str]) -> Iterator[tuple[Value, Place]]:
    if isinstance(value, Items):
        for item in value:
            yield from _written_at(item, keys)
    elif isinstance(value, Block) and value.get(keys[0]) is not None:
        if len(keys) == 1:
            yield value[keys[0]], value.places[keys[0]]
        else:
            yield from _written_at(value[keys[0]], keys[1:])

"""What differs between the plans of two runs."""

import json
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from console.accounts.actors import Actor
from console.projects.models import Project
from pipelines.disclosure import why_withheld
from pipelines.highlighting import highlighted_lines
from pipelines.spec.bodies import body_of
from pipelines.spec.plans import AssetPlan, PipelinePlan

_LINES_AROUND = 3
_MOST_LINES_SHOWN = 400
_MOST_LINES_COMPARED = 5000  # at worst, the time grows with the square of this
_MOST_DIFFS = 10


class Line(NamedTuple):
    kind: str  # same, removed, added, or gap for lines left out
    before: int | None = None
    after: int | None = None
    html: str = ""


@dataclass(frozen=True)
class CodeChange:
    asset: str
    language: str
    file: str
    lines: list[Line]
    note: str  # why some or all of the lines are not shown


class Change(NamedTuple):
    what: str
    before: str | None  # None if it was not there
    after: str | None


def code_changes(
    before: PipelinePlan, after: PipelinePlan, *, first: Collection[str], actor: Actor, project: Project
) -> list[CodeChange]:
    """Of the assets in both. One that was added or removed is a change to the declaration."""
    earlier = {asset.name: _text_of(asset) for asset in before.assets}
    changed = [asset for asset in after.assets if earlier.get(asset.name, _text_of(asset)) != _text_of(asset)]
    changes = []
    for index, asset in enumerate(sorted(changed, key=lambda asset: asset.name not in first)):
        body = body_of(asset)
        old, new, is_script = earlier[asset.name], body.text, bool(asset.code)
        if index >= _MOST_DIFFS:
            note = f"It changed too. Only the first {_MOST_DIFFS} are compared here."
        elif max(old.count("\n"), new.count("\n")) > _MOST_LINES_COMPARED:
            note = "It is too long to compare here. Compare the two commits in the repository."
        else:
            reasons = (why_withheld(text, actor, project, is_script=is_script) for text in (old, new))
            note = next(filter(None, reasons), "")
        lines = [] if note else list(_diff(old, new, body.extension))
        if len(lines) > _MOST_LINES_SHOWN:
            note = f"These are the first {_MOST_LINES_SHOWN} of {len(lines):,} lines."
        elif not lines and not note:
            note = "Only its line endings differ."
        changes.append(CodeChange(asset.name, body.language, body.file, lines[:_MOST_LINES_SHOWN], note))
    return changes


def declaration_changes(before: PipelinePlan, after: PipelinePlan) -> list[Change]:
    return list(_differences("", _declaration(before), _declaration(after)))


def file_changes(before: PipelinePlan, after: PipelinePlan) -> list[tuple[str, str]]:
    """What each is, and whether it was added, removed or changed. No content and no address is given."""
    old, new = _fingerprints(before), _fingerprints(after)
    return [
        (name, "added" if name not in old else "removed" if name not in new else "changed")
        for name in sorted(old.keys() | new.keys())
        if old.get(name) != new.get(name)
    ]


def _text_of(asset: AssetPlan) -> str:
    return body_of(asset).text


def _diff(old: str, new: str, extension: str) -> Iterator[Line]:
    # Split as the highlighter splits, so that the two agree on every line's number.
    old, new = (text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\n") for text in (old, new))
    old_html, new_html = highlighted_lines(f"{old}\n", extension), highlighted_lines(f"{new}\n", extension)
    matcher = SequenceMatcher(None, old.split("\n"), new.split("\n"))
    for index, hunk in enumerate(matcher.get_grouped_opcodes(_LINES_AROUND)):
        if index:
            yield Line("gap")
        for operation, old_start, old_end, new_start, new_end in hunk:
            olds, news = range(old_start, old_end), range(new_start, new_end)
            if operation == "equal":
                yield from (Line("same", o + 1, n + 1, new_html[n]) for o, n in zip(olds, news, strict=True))
            else:
                yield from (Line("removed", o + 1, None, old_html[o]) for o in olds)
                yield from (Line("added", None, n + 1, new_html[n]) for n in news)


def _declaration(plan: PipelinePlan) -> dict[str, Any]:
    """What the Spec tab and the tables' pages show to any viewer, without the SQL."""
    spec = json.loads(plan.spec_json)
    for asset in spec.get("assets", ()):
        asset.pop("sql", None)
        (asset.get("extract") or {}).pop("query", None)
    tables = {
        table.name: {
            "columns": {each.name: each.type + ", required" * each.required for each in table.columns},
            "partitionBy": [f"{each.transform}({each.column})" for each in table.partition_by],
            "sortBy": list(table.sort_by),
            "format": table.format,
        }
        for asset in plan.assets
        if (table := asset.table)
    }
    return {**spec, "labels": plan.labels, "tables": tables}


def _differences(path: str, old: Any, new: Any) -> Iterator[Change]:
    if old == new:
        return
    old_parts, new_parts = _parts(old), _parts(new)
    if old_parts is None or new_parts is None:
        yield Change(path, _shown(old), _shown(new))
        return
    for key in {**old_parts, **new_parts}:
        yield from _differences(f"{path} / {key}" if path else key, old_parts.get(key), new_parts.get(key))


def _parts(value: Any) -> Mapping[str, Any] | None:
    """Items that have names are matched by them, so that moving one changes nothing."""
    if isinstance(value, list) and all(isinstance(item, dict) and "name" in item for item in value):
        named = {str(item["name"]): item for item in value}
        return named if len(named) == len(value) else None
    return value if isinstance(value, dict) else None


def _shown(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _fingerprints(plan: PipelinePlan) -> dict[str, object]:
    compared = {asset.code.file if asset.code else asset.sql_file for asset in plan.assets}
    around = plan.surroundings
    return {
        **{file.path: file.sha256 for file in plan.listing.files if file.path not in compared},
        **plan.data_files,
        **{f"Volume {name}": each for name, each in around.volumes.items()},
        **{f"Connection {name}": each for name, each in around.connections.items()},
        **{f"Environment {name}": each for name, each in around.environments.items()},
    }

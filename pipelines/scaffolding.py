"""Writing new declarations into a project. No file is written unless all are valid."""

import re
import sys
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import yaml

from console.errors import AlreadyExists, FailedPrecondition, InvalidArgument
from pipelines.editors import SCHEMA_FILE, schema_comment
from pipelines.folders import Tree, read_folder
from pipelines.spec.findings import Report
from pipelines.spec.layout import PIPELINE_FILE, find_declarations
from pipelines.spec.names import LEVEL, LEVEL_RULE, is_table_name, layer_of
from pipelines.spec.plans import Column
from pipelines.spec.schema.common import API_VERSION
from pipelines.spec.tree import is_yaml
from pipelines.validation import compile_tree

_LONGEST_LEVEL = 63
_QUICK_START = (
    "No Table was written: this project has no Layer, and a first one would stop its other pipelines from "
    "creating their own tables. The first run creates this one too. --print shows the Table and the Layer."
)


class Lines(str):
    """Text to write below its key, as a | block."""


@dataclass(frozen=True)
class NewAsset:
    table: str
    columns: Sequence[Column]
    body: Mapping[str, Any]  # the asset's other keys, as YAML spells them: materialization, load, …
    description: str = ""  # of the table


@dataclass(frozen=True)
class NewResource:
    kind: str
    name: str  # in full, with its layer and schema
    spec: Mapping[str, Any] = field(default_factory=dict)

    @property
    def path(self) -> str:
        if self.kind == "Pipeline":
            return f"pipelines/{self.name}/{PIPELINE_FILE}"
        return f"{self.kind.lower()}s/{self.name.replace('.', '/')}.yaml"

    @property
    def text(self) -> str:
        document = {
            "apiVersion": API_VERSION,
            "kind": self.kind,
            "metadata": {"name": self.name.rpartition(".")[2]},
            **({"spec": dict(self.spec)} if self.spec else {}),
        }
        return yaml.dump(
            document,
            Dumper=_Dumper,
            sort_keys=False,
            allow_unicode=True,
            default_flow_style=None,
            width=sys.maxsize,
        )


@dataclass(frozen=True)
class Scaffold:
    folder: Path
    files: Mapping[str, str | bytes]  # the content of each, by its path in the project
    withheld: Mapping[str, str]  # the Tables and Layers, where they would end quick-start mode
    replaces: bool = False  # otherwise a file that exists is refused

    def printed(self) -> str:
        return "---\n".join(f"# {path}\n{text!s}" for path, text in {**self.withheld, **self.files}.items())

    def write(self) -> list[str]:
        """Returns what to tell the user."""
        if not self.replaces:
            self._refuse_replacing()
        self._refuse_new_findings()
        earlier: dict[Path, bytes | None] = {}
        try:
            for path, content in self._contents.items():
                target, has_schema = self.folder / path, (self.folder / SCHEMA_FILE).exists()
                comment = schema_comment(path) if has_schema and is_yaml(path) else ""
                target.parent.mkdir(parents=True, exist_ok=True)
                replaced = target.read_bytes() if target.exists() else None
                with target.open("wb" if self.replaces else "xb") as file:
                    earlier[target] = replaced
                    file.write(comment.encode() + content)
        except OSError as error:
            for target, replaced in earlier.items():
                if replaced is None:
                    target.unlink()
                else:
                    target.write_bytes(replaced)
            raise FailedPrecondition(f"Cannot write {error.filename or path}: {error.strerror}.") from None
        return [*(f"Wrote {path}" for path in self.files), *([_QUICK_START] if self.withheld else [])]

    @property
    def _contents(self) -> dict[str, bytes]:
        return {path: each.encode() if isinstance(each, str) else each for path, each in self.files.items()}

    def _refuse_replacing(self) -> None:
        if taken := [path for path in self.files if (self.folder / path).exists()]:
            raise AlreadyExists(
                f"The project already has {' and '.join(taken)}, so nothing was written. "
                "Choose another name, or see the declarations with --print."
            )

    def _refuse_new_findings(self) -> None:
        tree = read_folder(self.folder)
        added = self._contents
        before, after = (compile_tree(each) for each in (tree, replace(tree, files=tree.files | added)))
        # A project that is broken already has findings that change with what is added.
        new = [each for each in after.findings if each.file in added or before.plan is not None]
        if errors := [each for each in new if each.severity == "error"]:
            raise FailedPrecondition(f"Nothing was written, as it would not be valid: {errors[0]}")


def scaffold(
    folder: Path,
    pipeline: str,
    assets: Sequence[NewAsset],
    resources: Sequence[NewResource] = (),
    format: str = "iceberg",
) -> Scaffold:
    """A new pipeline of `assets`, their Tables, and those Layers and `resources` that the project lacks."""
    _check_names(pipeline, assets, resources)
    declared = _declared_in(read_folder(folder))
    volumes = [resource.name for resource in resources if resource.kind == "Volume"]
    layers = dict.fromkeys(layer_of(name) for name in (*(asset.table for asset in assets), *volumes))
    catalog = [
        *(NewResource("Layer", name) for name in layers if ("Layer", name) not in declared),
        *(_table_of(asset, format) for asset in assets),
    ]
    spec = {
        "routing": {"format": format},
        "assets": [{"name": each.table, **each.body} for each in assets],
    }
    others = [
        *(resource for resource in resources if (resource.kind, resource.name) not in declared),
        NewResource("Pipeline", pipeline, spec),
    ]
    kinds = {kind for kind, _ in declared}
    if "Pipeline" in kinds and "Layer" not in kinds:
        return Scaffold(folder, _texts_of(others), withheld=_texts_of(catalog))
    return Scaffold(folder, _texts_of([*catalog, *others]), withheld={})


def level_from(text: str, fallback: str = "table") -> str:
    """A valid name for a table, or another level, made from someone else's name for it."""
    plain = "".join(each for each in unicodedata.normalize("NFKD", text) if not unicodedata.combining(each))
    name = "_".join(re.findall("[a-z0-9]+", plain.casefold()))
    if not name[:1].isalpha():
        name = f"{fallback}_{name}"
    return name[:_LONGEST_LEVEL].rstrip("_")


def check_table_name(name: str) -> None:
    if not is_table_name(name):
        remedy = f"Write layer.table or layer.schema.table, each level {LEVEL_RULE}."
        raise InvalidArgument(f"'{name}' is not a table's name. {remedy}")


def _check_names(pipeline: str, assets: Sequence[NewAsset], resources: Sequence[NewResource]) -> None:
    """Before a name becomes a path."""
    for asset in assets:
        check_table_name(asset.table)
    for level in (pipeline, *(level for resource in resources for level in resource.name.split("."))):
        if not LEVEL.fullmatch(level):
            raise InvalidArgument(f"'{level}' is not a valid name. Use {LEVEL_RULE}.")


def _declared_in(tree: Tree) -> set[tuple[str, str]]:
    return {(each.kind, each.name) for each in find_declarations(tree.files, Report())}


def _table_of(asset: NewAsset, format: str) -> NewResource:
    columns = [column.model_dump(exclude_defaults=True) for column in asset.columns]
    described = {"description": asset.description} if asset.description else {}
    routed = {"routing": {"format": format}} if format != "iceberg" else {}
    return NewResource("Table", asset.table, {**described, **routed, "columns": columns})


def _texts_of(resources: Iterable[NewResource]) -> dict[str, str]:
    return {resource.path: resource.text for resource in resources}


class _Dumper(yaml.SafeDumper):
    """Writes as people do: lists indented, no anchors, and whatever cannot be seen as an escape."""

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)

    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_scalar(self, tag: str, value: str, style: str | None = None) -> yaml.ScalarNode:
        is_visible = (value.replace("\n", "") if style == "|" else value).isprintable()
        return super().represent_scalar(tag, value, style if is_visible else '"')

    def represent_lines(self, lines: Lines) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", str(lines), "|")


_Dumper.add_representer(Lines, _Dumper.represent_lines)

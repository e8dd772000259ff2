"""What makes an editor complete and check a project's YAML."""

import json

from pipelines.spec.schema.json_schema import project_schema
from pipelines.spec.tree import PROJECT_FOLDERS

SCHEMA_FILE = "headrace.schema.json"  # at the project's root, where the compiler reads nothing

# A pipeline's folder holds other YAML too, such as data under files/.
_DECLARATIONS = [
    *(f"/{folder}/**/*.yaml" for folder in PROJECT_FOLDERS if folder != "pipelines"),
    "/pipelines/*/pipeline.yaml",
    "/pipelines/*/tests/*.yaml",
    "/pipelines/*/flows/*.yaml",
]


def schema_text() -> str:
    return _as_json(project_schema())


def schema_comment(path: str) -> str:
    """The first line for the file at `path` in a project. Any editor with yaml-language-server reads it."""
    return f"# yaml-language-server: $schema={'../' * path.count('/')}{SCHEMA_FILE}\n"


def editor_files() -> dict[str, str]:
    """By their paths in a project. With these, VS Code also checks a new file that lacks the comment."""
    return {
        SCHEMA_FILE: schema_text(),
        ".vscode/settings.json": _as_json({"yaml.schemas": {f"./{SCHEMA_FILE}": _DECLARATIONS}}),
        ".vscode/extensions.json": _as_json({"recommendations": ["redhat.vscode-yaml"]}),
    }


def _as_json(value: object) -> str:
    return json.dumps(value, indent=2) + "\n"

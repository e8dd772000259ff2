"""What makes an editor complete and check a project's YAML."""

SCHEMA_FILE = "headrace.schema.json"  # at the project's root, where the compiler reads nothing


def schema_comment(path: str) -> str:
    """The first line for the file at `path` in a project. Any editor with yaml-language-server reads it."""
    return f"# yaml-language-server: $schema={'../' * path.count('/') or './'}{SCHEMA_FILE}\n"

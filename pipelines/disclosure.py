"""Showing the SQL or the script that a plan holds: never with a credential in it."""

import json
from functools import lru_cache
from typing import Any

import yaml

from console.accounts.actors import Actor
from console.accounts.roles import Permission
from console.projects.models import Project
from pipelines.credentials import holds_credential
from pipelines.spec.plans import PipelinePlan

_WITHHELD = "The SQL is withheld because it may hold a password or key. Open it in the repository."

# A live page asks about the same statement on every refresh.
_holds_credential = lru_cache(maxsize=1024)(holds_credential)


def why_withheld(sql: str, actor: Actor, project: Project, *, is_script: bool = False) -> str:
    """Empty if the actor may read it."""
    if not actor.can(Permission.READ_FILE, project):
        what = "a script" if is_script else "SQL"
        return f"Reading {what} needs {Permission.READ_FILE}. Ask an admin for a role that has it."
    if not _holds_credential(sql):
        return ""
    return _WITHHELD.replace("SQL", "script") if is_script else _WITHHELD


def disclosed_spec(plan: PipelinePlan) -> dict[str, Any]:
    """Inline SQL is part of the specification, which anyone who sees the pipeline may read."""
    spec = json.loads(plan.spec_json)
    for asset in spec.get("assets", ()):
        if asset.get("sql") and _holds_credential(asset["sql"]):
            asset["sql"] = f"({_WITHHELD})"
        if (query := (asset.get("extract") or {}).get("query")) and _holds_credential(query):
            asset["extract"]["query"] = f"({_WITHHELD})"
    return spec


def spec_as_yaml(plan: PipelinePlan) -> str:
    spec = disclosed_spec(plan)
    return yaml.dump(spec, Dumper=_BlockDumper, sort_keys=False, allow_unicode=True, width=110)


class _BlockDumper(yaml.SafeDumper):
    """Indents lists and writes text of several lines as a block, the way a person would."""

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)

    def represent_text(self, text: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", text, style="|" if "\n" in text else None)


_BlockDumper.add_representer(str, _BlockDumper.represent_text)

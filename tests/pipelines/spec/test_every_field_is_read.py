"""Each YAML field changes the plan (test_nothing_is_ignored). Here, each field of the plan has a reader."""

import ast
import re
from pathlib import Path

from pipelines.spec import case_plans, load_plans, plans, transfer_plans
from pipelines.spec.frozen import Frozen

ROOT = Path(__file__).parents[3]
PLAN_MODULES = (plans, load_plans, transfer_plans, case_plans)
# These only make the plan, so a field that they alone read has no effect.
MAKERS = ("pipelines/spec/schema/", "pipelines/spec/rules/", "pipelines/spec/compiler.py")
# The listing says the same, and the pages read that. The field stays for programs that read plans.
REPEATED = {"PipelinePlan.design_doc"}


def attributes_read():
    names = set()
    for package in ("console", "pipelines", "runs", "holds"):
        for path in (ROOT / package).rglob("*.py"):
            if not path.relative_to(ROOT).as_posix().startswith(MAKERS) and "generated" not in path.parts:
                nodes = ast.walk(ast.parse(path.read_text()))
                names |= {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    for path in (ROOT / "templates").rglob("*.html"):
        for tag in re.findall(r"\{[{%].*?[}%]\}", path.read_text()):
            names |= set(re.findall(r"\.(\w+)", tag))
    return names


def test_every_field_of_a_plan_is_read_by_something_other_than_the_compiler():
    read = attributes_read()
    fields = [
        (kind.__name__, name)
        for module in PLAN_MODULES
        for kind in vars(module).values()
        if isinstance(kind, type) and issubclass(kind, Frozen)
        for name in kind.model_fields
    ]
    assert len(fields) > 100
    assert {f"{kind}.{name}" for kind, name in fields if name not in read} == REPEATED

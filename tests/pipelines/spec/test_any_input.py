"""Seeded properties: whatever is done to a project, the answer is findings or a plan and never a crash."""

import json
from random import Random

import yaml

from pipelines.spec.plans import ProjectPlan
from tests.pipelines.spec.projects import compiled, pipeline
from tests.pipelines.spec.test_rules import BROKEN

ROUNDS = 600
# Between them these use nearly every field.
PROJECTS = [
    files
    for rule, projects in BROKEN.items()
    for files in projects
    if not rule.startswith("yaml")
    and all(isinstance(text, str) and len(text) < 1000 for text in files.values())
    if any(path.endswith(".yaml") for path in files)
]
ODD_VALUES = [
    "",
    "x",
    "0",
    "-1",
    "1e999",
    "gold.orders",
    "a\nb",
    "\0",
    "😀",
    [],
    [""],
    [[]],
    [{}],
    {},
    {"a": "b"},
    None,
]
ODD_TEXT = [
    *"{}[]:,-&*!|>'\"#\n\t \\%?",
    "<<: ",
    "---\n",
    "\x85",
    "\u2028",
    "\ufeff",
    "&a ",
    "*a ",
    '"\\ud800"',
]


def assert_sound(files):
    compilation = compiled(files)
    assert (compilation.plan is None) == bool(compilation.findings)
    for finding in compilation.findings:
        assert 1 <= finding.line <= files[finding.file].count("\n") + 1, (finding, files)
        assert finding.remedy
    if compilation.plan:
        assert ProjectPlan.model_validate_json(compilation.plan.model_dump_json()) == compilation.plan


def slots(value):
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from slots(value[key])


def test_any_value_in_any_field_gives_findings_or_a_plan():
    random = Random(1)
    for _ in range(ROUNDS):
        files = random.choice(PROJECTS)
        path = random.choice([path for path in files if path.endswith(".yaml")])
        document = yaml.load(files[path], yaml.BaseLoader)
        places = list(slots(document))
        # The header comes first, and needs less attention than the spec.
        for container, key in random.choices(places, weights=range(1, len(places) + 1), k=2):
            container[key] = random.choice(ODD_VALUES)
        assert_sound(files | {path: json.dumps(document, indent=1, ensure_ascii=False)})


def test_any_slip_of_the_keyboard_gives_findings_or_a_plan():
    random = Random(2)
    for _ in range(ROUNDS):
        files = random.choice(PROJECTS)
        path = random.choice(list(files))
        text, position = files[path], random.randrange(len(files[path]))
        slipped = text[:position] + random.choice(ODD_TEXT) + text[position + random.randrange(3) :]
        assert_sound(files | {path: slipped})


def test_a_pipeline_is_accepted_exactly_when_its_assets_can_be_put_in_order():
    random = Random(3)
    for _ in range(60):
        reads = {name: random.sample("abcde", random.choice([0, 1, 1, 2])) for name in "abcde"}
        assets = [
            {
                "name": f"gold.{name}",
                "materialization": "append",
                "sql": "FROM " + ", ".join(["range(1)", *(f"gold.{other}" for other in others)]),
            }
            for name, others in reads.items()
        ]
        ordered = set()
        for _ in reads:
            ordered |= {name for name, others in reads.items() if set(others) - {name} <= ordered}

        compilation = compiled(pipeline(f"assets: {json.dumps(assets)}"))

        assert (compilation.plan is not None) == (ordered == set(reads))

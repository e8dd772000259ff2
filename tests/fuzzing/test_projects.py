"""Whatever a project's files hold, the compiler answers with a plan that can be stored, or with findings."""

import json
from copy import deepcopy

import yaml
from hypothesis import given
from hypothesis import strategies as st

from pipelines.spec.compiler import compile_project
from pipelines.spec.plans import ProjectPlan
from tests.fuzzing.project import FILES
from tests.fuzzing.strategies import AWKWARD, fuzzed, near

DOCUMENTS = {path: yaml.load(text, yaml.BaseLoader) for path, text in FILES.items() if path.endswith(".yaml")}


def places(value, path=()):
    children = (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    )
    for key, child in children:
        yield (*path, key), child
        yield from places(child, (*path, key))


PLACES = [(path, value) for path, value in places(DOCUMENTS) if len(path) > 2]


def check(files):
    compilation = compile_project({path: text.encode(errors="surrogatepass") for path, text in files.items()})
    if compilation.plan:
        assert ProjectPlan.model_validate_json(compilation.plan.model_dump_json()) == compilation.plan
    else:
        assert any(finding.severity == "error" for finding in compilation.findings)
    for finding in compilation.findings:
        assert finding.file in files
        assert finding.line >= 1
        assert finding.remedy
        assert finding.message.encode()
    return compilation


def test_the_project_that_is_damaged_here_starts_valid():
    assert check(FILES).findings == ()


@fuzzed
@given(st.data())
def test_any_value_in_any_field(data):
    documents = deepcopy(DOCUMENTS)
    (*parents, key), value = data.draw(st.sampled_from(PLACES))
    block = documents
    for step in parents:
        block = block[step]
    others = st.sampled_from([*AWKWARD, None, [], {}, [[]], [None]]) | st.sampled_from(PLACES).map(
        lambda p: p[1]
    )
    block[key] = data.draw(others if isinstance(value, dict | list) else near(str(value), "x") | others)
    check(FILES | {parents[0]: json.dumps(documents[parents[0]])})


@fuzzed
@given(st.data())
def test_any_slip_in_any_file(data):
    path = data.draw(st.sampled_from(sorted(FILES)))
    check(FILES | {path: data.draw(near(FILES[path], words=("&a", "*a", "<<", "!!int", "---", "? ", "|")))})

"""What the compiler makes of a pipeline's test cases."""

import pytest

from tests.pipelines.spec.projects import beside, compiled, marked, pipeline, resource

PROJECT = {
    **pipeline("""
        parameters: [{name: size, type: integer}]
        assets:
        - {name: gold.top, materialization: snapshot, sql: FROM gold.middle}
        - {name: gold.middle, materialization: append, sql: FROM gold.outside,
           checks: [{type: not_null, column: n}]}
        - {name: gold.copy, materialization: snapshot, extract: {connection: shop, table: t}}
        - {name: gold.loaded, materialization: append, load: {volume: gold.pos.landing}}
    """),
    **pipeline("assets: [{name: gold.outside, materialization: snapshot, sql: SELECT 1 AS n}]", name="other"),
    "volumes/gold/pos/landing.yaml": resource("Volume", "landing"),
    "connections/shop.yaml": resource("Connection", "shop", "type: sqlite\nurl: sqlite:///shop.db"),
}
GIVEN = "given: [{table: gold.outside, rows: [{n: 1}]}]"
EXPECT = "expect: [{table: gold.top, rows: []}]"
SOUND = f"{GIVEN}\n{EXPECT}"
LOADED = "expect: [{table: gold.loaded, rows: []}]"


def with_case(spec, path="tests/a.yaml"):
    return PROJECT | beside({path: resource("Case", "a", spec)})


@pytest.mark.parametrize(
    ("spec", "assets"),
    [
        (SOUND, ("gold.middle", "gold.top")),
        (f"given: [{{table: gold.middle, rows: [{{n: 1}}]}}]\n{EXPECT}", ("gold.top",)),
        (
            f"given: [{{table: gold.middle, csv: n}}, {{table: gold.outside, csv: n}}]\n{EXPECT}\n"
            "run: [gold.top, gold.middle]",
            ("gold.middle", "gold.top"),
        ),
        (f"{GIVEN}\nexpectFailure: {{asset: gold.middle, check: not_null(n)}}", ("gold.middle",)),
    ],
)
def test_a_case_runs_what_its_expectations_need_and_it_does_not_give(spec, assets):
    compilation = compiled(with_case(spec))

    assert compilation.findings == ()
    assert [case.assets for case in compilation.cases] == [assets]


@pytest.mark.parametrize(
    ("rule", "spec"),
    [
        ("case-input-missing", f"{EXPECT} # here"),
        ("case-input-missing", f"{LOADED} # here"),
        ("case-input-missing", "expect: [{table: _audit.rejected, rows: []}] # here"),
        ("case-input-missing", f"{SOUND}\nrun: [gold.top] # here"),
        ("field-required", f"{GIVEN}\nexpect: [] # here"),
        ("field-required", f"{GIVEN}\nexpectFailure: {{asset: gold.top}} # here"),
        ("field-required", f"{EXPECT}\ngiven: [{{table: gold.outside, rows: []}}] # here"),
        ("field-required", f"{LOADED}\nfiles: [{{volume: gold.pos.landing, text: n}}] # here"),
        ("field-not-applicable", f"{SOUND} # here\nrun: [gold.middle]"),
        ("field-not-applicable", f"{SOUND}\npartition: 2026-01-01 # here"),
        ("field-not-applicable", f"{SOUND}\nfiles: [{{volume: gold.pos.landing, path: a, text: n}}] # here"),
        ("field-not-applicable", "expect: [{table: gold.copy, rows: []}] # here"),
        ("field-not-applicable", f"{GIVEN}\nexpect: [{{table: gold._quarantine_middle, rows: []}}] # here"),
        (
            "field-not-applicable",
            f"{EXPECT}\ngiven:\n- {{table: gold.middle, csv: n}}\n- {{table: gold.outside, csv: n}} # here",
        ),
        ("table-unknown", "expect: [{table: gold.outside, rows: []}] # here"),
        ("table-unknown", f"{EXPECT}\ngiven: [{{table: gold.outsde, csv: n}}] # here"),
        ("exactly-one", f"{GIVEN}\nexpect: [{{table: gold.top}}] # here"),
        ("wrong-type", f"{GIVEN}\nexpect: [{{table: gold.top, rows: [1]}}] # here"),
        ("wrong-type", f"{GIVEN}\nexpect:\n- table: gold.top\n  csv: # here\n    n\n    1"),
        ("file-missing", f"{GIVEN}\nexpect: [{{table: gold.top, file: a.csv}}] # here"),
        ("file-path", f"{LOADED}\nfiles: [{{volume: gold.pos.landing, path: ../a.csv, text: n}}] # here"),
        ("parameter-constant", f"{SOUND}\nparameters: {{size: big}} # here"),
        ("parameter-unknown", f"{SOUND}\nparameters: {{sise: 1}} # here"),
        ("value-unknown", f"{GIVEN}\nexpectFailure: {{asset: gold.middle, check: not_null}} # here"),
        ("unknown-key", f"{SOUND}\nexpected: [] # here"),
    ],
)
def test_one_mistake_in_a_case_gives_one_finding_at_its_line(rule, spec):
    files = with_case(spec)

    [finding] = compiled(files).findings

    assert (finding.rule, (finding.file, finding.line)) == (rule, *marked(files))


@pytest.mark.parametrize("path", ["tests/a.yml", "tests/more/a.yaml"])
def test_a_case_that_would_never_run_is_refused(path):
    assert [finding.rule for finding in compiled(with_case(SOUND, path)).findings] == ["file-misplaced"]

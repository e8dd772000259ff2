import json

import pytest

from tests.pipelines.spec.projects import (
    PIPELINE,
    asset,
    beside,
    compiled,
    marked,
    only_finding,
    pipeline,
    plan_of,
    rules_of,
    table,
)


def test_scalars_are_kept_as_written_in_the_plan_and_in_spec_json():
    [plan] = plan_of(
        pipeline("""
            routing: {format: iceberg, train: 2026.10}
            parameters:
            - {name: country, type: enum, values: [NO, SE, Yes, on, null]}
            - {name: opens, type: string, default: 10:30}
            - {name: code, type: string, default: 0123}
            - {name: rate, type: decimal, default: 0.10}
        """)
    ).pipelines
    applied = json.loads(plan.spec_json)["parameters"]

    assert list(plan.parameters[0].values) == applied[0]["values"] == ["NO", "SE", "Yes", "on", "null"]
    assert [each.default for each in plan.parameters[1:]] == ["10:30", "0123", "0.10"]
    assert [each["default"] for each in applied[1:]] == ["10:30", "0123", "0.10"]
    assert plan.train == "2026.10"


def test_a_key_with_no_value_is_absent_and_a_quoted_empty_one_is_text():
    files = pipeline(
        "parameters:\n- {name: a, type: string, default: }\n- {name: b, type: string, default: ''}"
    )
    assert [each.default for each in plan_of(files).pipelines[0].parameters] == [None, ""]


def test_a_repeated_key_is_refused_with_both_lines():
    finding = only_finding(asset("materialization: append\nsql: SELECT 1\nmaterialization: snapshot"))
    assert (finding.rule, finding.line) == ("duplicate-key", 8)
    assert "line 6" in finding.message
    assert "line 8" in finding.message


def test_a_merge_key_fills_in_only_what_is_not_written_and_earlier_sources_win():
    [plan] = plan_of(
        pipeline("""
            assets:
            - &base {name: gold.a, materialization: append, sql: SELECT 1}
            - &other {name: gold.b, <<: *base, materialization: snapshot}
            - {<<: [*other, *base], name: gold.c}
        """)
    ).pipelines
    assert [(each.name, each.materialization, each.sql) for each in plan.assets] == [
        ("gold.a", "append", "SELECT 1"),
        ("gold.b", "snapshot", "SELECT 1"),
        ("gold.c", "snapshot", "SELECT 1"),
    ]
    assert "<<" not in plan.spec_json


def test_a_mistake_in_an_anchor_is_reported_once_where_it_is_written():
    files = pipeline("""
        assets:
        - &base {name: gold.a, materialization: append, sql: SELECT 1, timeout: soon} # here
        - {<<: *base, name: gold.b}
    """)
    finding = only_finding(files)
    assert [(finding.file, finding.line)] == marked(files)


@pytest.mark.parametrize("cron", ["@daily", "*/5 * * * *", "* * * * *"])
def test_an_unquoted_cron_is_told_to_be_quoted(cron):
    finding = only_finding(pipeline(f"schedule:\n  cron: {cron}"))
    assert finding.line == 6
    assert f'"{cron}"' in finding.remedy


@pytest.mark.parametrize(
    ("text", "cause"),
    [("```yaml\na: b\n```", "Markdown"), ("a:\xa0b\nc: d", "Line 1 has a no-break"), ("a:\n\tb: c", "tabs")],
)
def test_yaml_pasted_from_elsewhere_is_told_the_cause(text, cause):
    assert cause in only_finding({PIPELINE: text}).remedy


def test_a_type_split_at_its_comma_is_told_to_be_quoted():
    findings = compiled(table("columns: [{name: total, type: decimal(18,2)}]")).findings
    assert any('"decimal(18,2)"' in finding.remedy for finding in findings)


def test_a_misspelt_required_key_is_one_finding_with_a_suggestion():
    finding = only_finding(pipeline("assets: [{name: gold.a, materialisation: append, sql: SELECT 1}]"))
    assert finding.remedy.startswith("Did you mean materialization?")


def test_a_document_marker_before_or_after_is_harmless():
    assert plan_of({PIPELINE: f"---\n{pipeline()[PIPELINE]}---\n"}) == plan_of(pipeline())


def test_files_saved_on_windows_give_the_same_plan_but_for_the_listing_of_their_bytes():
    files = (
        table()
        | beside({"a.sql": "SELECT 'é\nè' AS id\n"})
        | asset("sqlFile: a.sql", "description: |\n  é\n  è")
    )
    windows = {path: text.replace("\n", "\r\n").encode("utf-8-sig") for path, text in files.items()}
    listing = {"pipelines": {0: {"listing"}}}
    assert plan_of(windows).model_dump(exclude=listing) == plan_of(files).model_dump(exclude=listing)


def test_another_encoding_is_refused_at_its_first_odd_line():
    finding = only_finding({PIPELINE: pipeline("owner: Zoë")[PIPELINE].encode("cp1252")})
    assert (finding.rule, finding.line, finding.remedy) == ("file-not-text", 5, "Save it as UTF-8.")


def test_nesting_is_refused_past_32_levels_and_not_at_32():
    assert "yaml-too-deep" not in rules_of({PIPELINE: "a: " + "[" * 31 + "]" * 31})
    assert rules_of({PIPELINE: "a: " + "[" * 32 + "]" * 32}) == ["yaml-too-deep"]


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        ("[" * 1_000_000, "yaml-too-deep"),
        ("a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(40)), "yaml-too-deep"),
        (
            "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 10}]\n" for n in range(12)),
            "yaml-alias-expansion",
        ),
        (f"a: &a {'x' * 500_000}\nb: [{'*a, ' * 1000}]", "yaml-alias-expansion"),
    ],
    ids=["brackets", "nested aliases", "multiplied aliases", "long aliases"],
)
def test_a_document_that_would_exhaust_the_machine_is_refused(text, rule):
    assert rules_of({PIPELINE: text}) == [rule]


def test_a_finding_is_one_short_line_whatever_it_quotes():
    finding = only_finding(asset(f'materialization: "a\\n\\e[2J{"b" * 5000}"'))
    assert str(finding).isprintable()
    assert len(str(finding)) < 1000

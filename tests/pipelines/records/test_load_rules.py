"""What a `load` may declare."""

import pytest

from tests.pipelines.spec.projects import asset, plan_of, resource, rules_of, table

COLUMNS = """columns:
- {name: id, type: int, required: true}
- {name: email, type: string}
- {name: price, type: "decimal(5,2)"}"""


def project(load):
    volume = {"volumes/gold/pos/landing.yaml": resource("Volume", "landing")}
    return volume | table(COLUMNS) | asset(f"load: {{volume: gold.pos.landing, {load}}}")


@pytest.mark.parametrize(
    ("load", "rule"),
    [
        ("format: json, options: {quote: ''}", "field-not-applicable"),
        ("options: {sheet: a, rowTag: b}", "field-not-applicable"),
        ("options: {separator: ab}", "wrong-type"),
        ("options: {separator: '\"'}", "wrong-type"),
        ("options: {encoding: base64}", "value-unknown"),
        ("options: {dateFormat: DD/MM/YYYY}", "wrong-type"),
        ("options: {header: false}, columns: [{name: id, from: a}]", "field-not-applicable"),
        ("format: fixed, columns: [{name: id}]", "field-required"),
        ("columns: [{name: id, width: 2}]", "field-not-applicable"),
        ("columns: [{name: price, default: 1.234}]", "wrong-type"),
        ("columns: [{name: email, default: none, pattern: '.+@.+'}]", "wrong-type"),
        ("columns: [{name: email, privacy: sha265}]", "value-unknown"),
        ("columns: [{name: email, privacy: aes}]", "field-required"),
        ("columns: [{name: email, privacy: aes, secretRef: key}]", "name-reserved"),
        ("columns: [{name: email, secretRef: a}]", "field-not-applicable"),
        ("columns: [{name: price, privacy: md5}]", "column-unsuitable"),
        ("columns: [{name: id, privacy: hide}]", "column-unsuitable"),
        ("columns: [{name: email, from: a, script: b}]", "field-not-applicable"),
        ("columns: [{name: email, privacy: md5, script: b}]", "field-not-applicable"),
        ("columns: [{name: email, privacy: 'left(email'}]", "sql-syntax"),
        ("columns: [{name: id, script: 'row_number() OVER ()'}]", "load-expression"),
        ("columns: [{name: id, script: 'unnest([1, 2])'}]", "load-expression"),
        ("filter: id IN (FROM gold.orders)", "load-expression"),
        ("filter: getvariable('x')", "variable-undeclared"),
    ],
)
def test_a_load_that_could_not_do_as_it_says_is_refused(load, rule):
    assert rules_of(project(load)) == [rule]


def test_a_load_names_the_secrets_that_it_needs():
    columns = "[{name: email, privacy: aes, secretRef: pii}, {name: price, default: 1.50}]"
    load = f"options: {{separator: tab}}, columns: {columns}, filter: getvariable('rl_file_name') > 'a'"
    [pipeline] = plan_of(project(load)).pipelines
    assert (pipeline.assets[0].load.secret_refs, pipeline.assets[0].load.options.separator) == (
        ("pii",),
        "\t",
    )

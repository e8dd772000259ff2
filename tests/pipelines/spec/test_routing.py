import pytest

from pipelines.spec.routing import FORMATS, OPERATION_CLASSES, RULES, NoRoute, choose_engine


@pytest.mark.parametrize("table_format", FORMATS)
def test_exactly_one_rule_covers_each_operation_on_a_format(table_format):
    covered = [each for rule in RULES if rule.format == table_format for each in rule.operation_classes]
    assert sorted(covered) == sorted(OPERATION_CLASSES)


def test_iceberg_goes_to_duckdb_unless_spark_is_pinned_and_the_reason_names_the_rule():
    preferred, pinned = choose_engine("iceberg", "MERGE"), choose_engine("iceberg", "MERGE", "spark")
    assert (preferred.engine, pinned.engine) == ("duckdb", "spark")
    assert "iceberg-merge" in pinned.reason
    assert "pins spark" in pinned.reason


def test_a_pin_that_no_rule_permits_is_refused_with_the_rule_that_fired():
    with pytest.raises(NoRoute, match="ducklake-on-duckdb"):
        choose_engine("ducklake", "INSERT", "spark")


def test_an_unknown_format_has_no_route():
    with pytest.raises(NoRoute, match="delta"):
        choose_engine("delta", "INSERT")

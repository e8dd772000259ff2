import pytest

from pipelines.spec.routing import FORMATS, OPERATION_CLASSES, RULES, NoRoute, Size, choose_engine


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


def test_a_large_input_goes_to_spark_unless_a_pin_or_a_table_that_it_reads_says_otherwise():
    def route(input_bytes, **options):
        return choose_engine("iceberg", "INSERT", size=Size(input_bytes, 5_000_000), **options)

    assert route(5_000_000).engine == "duckdb"
    assert route(7_000_000).engine == "spark"
    assert "the input of 7.0 MB is over the 5.0 MB" in route(7_000_000).reason
    assert route(7_000_000, pin="duckdb").engine == "duckdb"
    reading = route(7_000_000, reads={"gold.a": "iceberg", "gold.b": "ducklake"})
    assert (reading.engine, reading.rule) == ("duckdb", "ducklake-on-duckdb")

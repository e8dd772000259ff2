import pytest

from pipelines.spec.parameters import InvalidValues, check_value, resolve_values
from pipelines.spec.plans import Parameter


@pytest.mark.parametrize(
    ("declaration", "given", "spelled"),
    [
        ({"type": "string"}, " 0123'; ", " 0123'; "),
        ({"type": "string", "max_length": 2, "pattern": "é."}, "é😀", "é😀"),
        ({"type": "integer"}, "+007", "7"),
        ({"type": "integer", "max": "0"}, "-9223372036854775808", "-9223372036854775808"),
        ({"type": "decimal", "scale": 2}, "0.10", "0.10"),
        ({"type": "decimal"}, "-0.0", "0.0"),
        ({"type": "decimal"}, "9" * 29 + "." + "9" * 9, "9" * 29 + "." + "9" * 9),
        ({"type": "boolean"}, "false", "false"),
        ({"type": "date", "min": "2024-02-29"}, "2024-02-29", "2024-02-29"),
        ({"type": "timestamp"}, "2026-07-01T09:00:00-04:00", "2026-07-01T13:00:00Z"),
        ({"type": "timestamp"}, "2026-07-01t09:00:10.500z", "2026-07-01T09:00:10.5Z"),
        ({"type": "enum", "values": ("NO",)}, "NO", "NO"),
    ],
)
def test_a_value_is_spelled_one_way(declaration, given, spelled):
    assert check_value(Parameter(name="p", **declaration), given) == spelled


@pytest.mark.parametrize(
    ("declaration", "given"),
    [
        ({"type": "string"}, "z" * 4097),
        ({"type": "string"}, "z\0"),
        ({"type": "string", "pattern": "."}, "\ud800"),
        ({"type": "string", "pattern": "z|y"}, "zq"),
        ({"type": "string", "pattern": "z"}, "z\n"),
        *(({"type": "integer"}, text) for text in ("1_0", "1.0", " 1", "٣", "9223372036854775808")),
        ({"type": "integer", "min": "10"}, "9"),
        *(({"type": "decimal"}, text) for text in ("1e3", "NaN", "1,5", "1" * 30, "0." + "1" * 10)),
        ({"type": "decimal", "scale": 0}, "1.5"),
        ({"type": "boolean"}, "yes"),
        *(({"type": "date"}, text) for text in ("20260701", "2026-02-30")),
        *(({"type": "timestamp"}, text) for text in ("2026-07-01T09:00:00", "0001-01-01T00:00:00+01:00")),
        ({"type": "timestamp", "max": "2026-07-01T12:00:00Z"}, "2026-07-01T09:00:00-04:00"),
        ({"type": "enum", "values": ("EU",)}, "eu"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_refusal_names_the_parameter_and_never_the_value(declaration, given):
    with pytest.raises(InvalidValues) as refusal:
        resolve_values([Parameter(name="p", **declaration)], {"p": given})
    assert list(refusal.value.problems) == ["p"]
    assert given not in str(refusal.value)


def test_false_and_zero_are_values_and_an_absent_one_is_its_default_or_null():
    parameters = [
        Parameter(name="a", type="boolean", default="true"),
        Parameter(name="b", type="boolean"),
        Parameter(name="n", type="integer", default="5"),
    ]
    untouched = resolve_values(parameters, {})
    changed = resolve_values(parameters, {"a": "false", "n": "0"})

    assert [(each.value, each.source) for each in untouched] == [
        ("true", "default"),
        (None, "unset"),
        ("5", "default"),
    ]
    assert [(each.value, each.source) for each in changed] == [
        ("false", "given"),
        (None, "unset"),
        ("0", "given"),
    ]


def test_a_missing_and_an_unknown_parameter_are_reported_together():
    with pytest.raises(InvalidValues) as refusal:
        resolve_values([Parameter(name="region", type="string", required=True)], {"regoin": "EU"})
    assert "required" in refusal.value.problems["region"]
    assert "Did you mean region?" in refusal.value.problems["regoin"]

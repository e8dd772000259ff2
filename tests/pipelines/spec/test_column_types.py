import pytest

from pipelines.spec.column_types import parse_type


@pytest.mark.parametrize(
    ("written", "canonical"),
    [
        ("BIGINT", "integer"),
        ("double precision", "double"),
        ("Timestamp With Time Zone", "timestamptz"),
        ("numeric( 18 , 2 )", "decimal(18,2)"),
        ("decimal(38)", "decimal(38,0)"),
        ("text[][]", "list<list<string>>"),
        ("MAP(varchar, array<int>)", "map<string,list<integer>>"),
        (
            "struct<City: text, date date, at struct(a decimal(9,1))>",
            "struct<City string,date date,at struct<a decimal(9,1)>>",
        ),
    ],
)
def test_a_usual_spelling_becomes_the_canonical_one_which_reads_back(written, canonical):
    assert str(parse_type(written)) == canonical
    assert parse_type(canonical) == parse_type(written)


@pytest.mark.parametrize(
    ("written", "advice"),
    [
        ("", "missing"),
        ("strng", "Did you mean string?"),
        ("varchar(20)", "would not be enforced"),
        ("decimal", "precision and scale"),
        ("decimal(39,0)", "1 to 38"),
        ("decimal(2,3)", "1 to 38"),
        ("decimal(18", "Expected '\\)'"),
        ("list", "what the list holds"),
        ("map<string>", "Expected ','"),
        ("struct<>", "a name and a type"),
        ("struct<a int, A int>", "two fields"),
        ("int>", "Unexpected"),
        ("list<" * 17 + "int" + ">" * 17, "at most 16"),
    ],
)
def test_a_bad_type_is_refused_with_advice(written, advice):
    with pytest.raises(ValueError, match=advice):
        parse_type(written)

import pytest
from django.core.management import call_command


@pytest.mark.parametrize(
    ("sql", "words"),
    [
        ("SELECT 1,\nnope", "Line 2: "),
        ("SHOW TABLES", "headrace table list"),
        ('FROM "gold.sales"', "quote each level"),
    ],
)
def test_a_query_that_fails_says_where_and_what_to_do(shop, capsys, sql, words):
    with pytest.raises(SystemExit):
        call_command("query", sql, "--project", "shop")
    assert words in capsys.readouterr().err

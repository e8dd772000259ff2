import gzip

import pytest

from tests.pipelines.records.conversions import converted

TABLE = {"code": "string", "name": "string", "count": "integer"}
COLUMNS = [
    {"name": "code", "width": 5},
    {"name": "name", "width": 6},
    {"name": "count", "position": 13, "width": 5},
]
LINES = "007  Zoë 李 |   12\nA2   Bo\n"
ROWS = [("007", "Zoë 李", 12), ("A2", "Bo", None)]


def loaded(content, **options):
    return converted(content, TABLE, format="fixed", columns=COLUMNS, options=options)


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (LINES, {}),
        (LINES.replace("\n", "\r\n\r\n").encode("utf-8-sig") + b"\x1a", {}),
        (gzip.compress(LINES.encode(), mtime=0), {}),
        (LINES.encode("utf-16"), {"encoding": "utf-16"}),
        (f"Stock\n\nCODE Name   Count\n---- -----  -----\n{LINES}", {}),
        (f"Kode Navn   Antal\n{LINES}", {"header": True}),
        (f"Stock\n\n{LINES}", {"skip": 2}),
    ],
)
def test_positions_count_characters_however_the_file_was_saved(content, options):
    outcome = loaded(content, **options)
    assert (outcome.rows, outcome.rejects) == (ROWS, [])


def test_a_bad_line_is_rejected_under_its_own_number():
    outcome = loaded(f"Stock\n{LINES}\nA3\tCy\t4\nA4   Di      many\n", skip=1)
    assert (outcome.rows, outcome.places) == (ROWS, [(5, None), (6, "count")])


def test_text_past_the_last_column_is_mentioned():
    assert loaded(LINES).notes == ()
    [note] = loaded(LINES.replace("12", "12345")).notes
    assert "after character 17" in note

import io
import re
from datetime import date
from decimal import Decimal

import duckdb
import pytest
from django.core.management import call_command

from console.errors import AlreadyExists, InvalidArgument
from pipelines.declaring import Wishes, declare_load
from pipelines.folders import read_folder
from pipelines.validation import compile_tree
from tests.pipelines.records.conversions import converted
from tests.pipelines.records.test_xlsx import saved, workbook
from tests.pipelines.spec.projects import PIPELINE, pipeline


@pytest.fixture
def project(tmp_path):
    (tmp_path / "project").mkdir()
    return tmp_path / "project"


@pytest.fixture
def declare(project):
    def declare(name, content, **wishes):
        sample = project.parent / name
        sample.write_bytes(content.encode() if isinstance(content, str) else content)
        return declare_load(project, sample, Wishes(**wishes))

    return declare


def asset_in(project, name):
    compilation = compile_tree(read_folder(project))
    assert compilation.findings == ()
    [asset] = next(each.assets for each in compilation.plan.pipelines if each.name == name)
    return asset


def written_and_loaded(declared, project, name):
    """The types and the rows, by way of the files that were written."""
    declared.write()
    assert (project / "data/bronze/files/landing/incoming").is_dir()
    asset = asset_in(project, declared.pipeline)
    assert re.fullmatch(asset.load.pattern, name)
    types = {column.name: column.type for column in asset.table.columns}
    content = (project.parent / name).read_bytes()
    outcome = converted(content, types, name=name, **asset.load.model_dump(exclude={"volume"}))
    assert outcome.rejects == []
    return types, outcome.rows


def test_each_type_is_judged_from_all_of_its_values(declare):
    columns = {
        "count": ("integer", "1", "-20"),
        "postcode": ("string", "1234", "0123"),
        "phone": ("string", "+4712345678", "+4787654321"),
        "address": ("string", "192.168.100.200", "172.116.100.100"),
        "account": ("string", "1", "9" * 20),
        "price": ("decimal(18,2)", "1", "2.5"),
        "ratio": ("double", "1", "0.333333"),
        "exact": ("decimal(38,10)", "1", "1234567890.0123456789"),
        "is_paid": ("boolean", "true", "FALSE"),
        "day": ("date", "2026-01-02", "3 Feb 2026"),
        "at": ("timestamp", "2026-01-02", "2026-01-02 03:04"),
        "instant": ("timestamptz", "2026-01-02T03:04:05Z", "2026-01-02 03:04+01:00"),
        "late": ("string", "1", "N/A"),
        "nothing": ("string", "", ""),
    }
    usual, last = (",".join(each[place] for each in columns.values()) + "\n" for place in (1, 2))
    inference = declare("a.csv", ",".join(columns) + "\n" + usual * 3000 + last).inference

    assert {each.name: each.type for each in inference.columns} == {
        name: each[0] for name, each in columns.items()
    }
    assert inference.counts.loaded == 3001
    assert any("late is a string" in note and "'N/A'" in note for note in inference.notes)


def test_what_the_sample_settles_becomes_an_option_and_the_pattern_takes_other_dates(declare, project):
    name = "Sales (EU) 2026-01-31.csv"
    declared = declare(name, "Report\nOrderDate;Net Total\n31.01.2026;1.234,5\n01.02.2026;2\n")
    types, rows = written_and_loaded(declared, project, name)
    asset = asset_in(project, "load-sales-eu")

    assert types == {"order_date": "date", "net_total": "decimal(18,2)"}
    assert rows == [(date(2026, 1, 31), Decimal("1234.5")), (date(2026, 2, 1), 2)]
    assert (asset.load.options.date_format, asset.load.options.decimal_separator) == ("%d.%m.%Y", ",")
    assert re.fullmatch(asset.load.pattern, "Sales (EU) 20270101 (2).csv.gz")
    assert not re.fullmatch(asset.load.pattern, "Sales (EU) returns.csv")


def test_an_ambiguous_date_stays_text_until_an_option_settles_it(declare):
    content = "day,total\n03/04/2026,1.5\n"
    inference = declare("a.csv", content).inference
    assert [each.type for each in inference.columns] == ["string", "decimal(18,2)"]
    assert re.search("day is a string.*ambiguous.*'03/04/2026'.*dateFormat", inference.notes[0])
    assert declare("a.csv", content, options={"dateFormat": "%d/%m/%Y"}).inference.columns[0].type == "date"


def test_any_header_stays_text(declare, project):
    headers = [
        "a: b",
        "#x",
        "*y",
        "{{ z }}",
        "NO",
        "two\nlines",
        "it's",
        "価格",
        "2026",
        "id",
        "ID",
        "%",
        "\x1b[2J",
    ]
    content = ",".join(f'"{each}"' for each in headers) + "\n" + ",".join(map(str, range(len(headers))))
    _, rows = written_and_loaded(declare("a.csv", content), project, "a.csv")
    assert rows == [tuple(range(len(headers)))]
    assert [each.source for each in asset_in(project, "load-a").load.columns] == [
        each for each in headers if not each.isidentifier() or each.isupper()
    ]


@pytest.mark.parametrize(
    ("name", "content", "wishes"),
    [
        ("a.json", '[{"Id": "7", "Total": 1.5, "Day": "2026-01-02"}, {"Id": "08", "Total": 20}]', {}),
        (
            "a.xml",
            '<a><r Id="7"><Total>1.5</Total><Day>2026-01-02</Day></r><r Id="08" ><Total>20</Total></r></a>',
            {},
        ),
        ("a.xlsx", saved(workbook([["Id", "Total", "Day"], [7, 1.5, date(2026, 1, 2)], ["08", 20]])), {}),
        ("a.txt", "Id  Total Day\n7     1.5 2026-01-02\n08     20\n", {"format": "fixed"}),
        ("a.dat", "IdTotalDay\n7   1.52026-01-02\n08   20\n", {"widths": [2, 5, 10]}),
    ],
    ids=["json", "xml", "xlsx", "gaps", "widths"],
)
def test_each_format_gives_declarations_that_load_its_sample(declare, project, name, content, wishes):
    types, rows = written_and_loaded(declare(name, content, **wishes), project, name)
    assert types == {"id": "string", "total": "decimal(18,2)", "day": "date"}
    assert rows == [("7", Decimal("1.5"), date(2026, 1, 2)), ("08", 20, None)]


def test_parquet_and_nested_values_keep_their_own_types(declare, project):
    duckdb.sql("SELECT '1' AS a, 1.5::DOUBLE AS b, [1] AS c").write_parquet(str(project.parent / "b"))
    columns = declare("a.parquet", (project.parent / "b").read_bytes()).inference.columns
    assert [each.type for each in columns] == ["string", "double", "list<integer>"]
    declared = declare("a.xml", '<a><r><l><i n="1"/><i n="2"/></l></r><r><l><i n="3"/></l></r></a>')
    assert written_and_loaded(declared, project, "a.xml")[1] == [([{"n": "1"}, {"n": "2"}],), ([{"n": "3"}],)]


def test_a_second_sample_shares_the_layer_and_volume_and_no_file_is_replaced(declare, project):
    declare("a.csv", "id\n1").scaffold.write()
    assert list(declare("b.csv", "id\n1").scaffold.files) == [
        "tables/bronze/b.yaml",
        "pipelines/load-b/pipeline.yaml",
    ]
    before = read_folder(project).files
    with pytest.raises(AlreadyExists, match=r"tables/bronze/a\.yaml"):
        declare("a.csv", "other\n1", pipeline="again").scaffold.write()
    assert read_folder(project).files == before


def test_a_quick_start_project_stays_one(declare, project):
    (project / PIPELINE).parent.mkdir(parents=True)
    (project / PIPELINE).write_text(pipeline()[PIPELINE])
    declared = declare("a.csv", "id\n1")
    assert "No Table was written" in declared.scaffold.write()[-1]
    assert asset_in(project, "load-a").table is None
    assert "type: integer" in declared.scaffold.printed()


@pytest.mark.parametrize(
    ("name", "content", "wishes", "cause"),
    [
        ("a.csv", "", {}, "no record"),
        ("a.txt", "", {"format": "fixed"}, "no record"),
        ("a.csv", "a,a\n1,2", {}, "two columns named 'a'"),
        ("a.csv", "é".encode("cp1252"), {}, "--option encoding"),
        ("a.bin", "a", {}, "Set --format"),
        ("a.csv", "a", {"options": {"shet": "x"}}, "Did you mean sheet"),
        ("a.csv", "a", {"table": "../x.y"}, "not a table's name"),
    ],
)
def test_a_refusal_names_its_cause_and_the_flag(declare, name, content, wishes, cause):
    with pytest.raises(InvalidArgument, match=cause):
        declare(name, content, **wishes)


def test_the_command_prints_without_writing(project, monkeypatch):
    monkeypatch.chdir(project)
    (project / "a.csv").write_text("n\n1\n-\nnone\n")
    printed, remarks = io.StringIO(), io.StringIO()
    flags = ("--print", "-o", "nullValues=-", "-o", "nullValues=none")
    call_command("infer-schema", "a.csv", *flags, stdout=printed, stderr=remarks)
    assert "{name: n, type: integer}" in printed.getvalue()
    assert "3 would load" in remarks.getvalue()
    assert [each.name for each in project.iterdir()] == ["a.csv"]

import json
import re
from xml.etree import ElementTree

import pytest
from django.core.management import call_command
from django.db import connection
from django.test.utils import CaptureQueriesContext

from console.accounts.actors import CLI
from pipelines.tables.lineage.graphs import Lineage
from tests.pages import SHOP, client_of, read, text_of
from tests.projects import asset

PAGE = f"{SHOP}/lineage/"
TOTALS = """WITH priced AS (
    SELECT id, price * getvariable('rate') AS gross FROM raw.sales WHERE land <> '<b>x</b>'
)
SELECT id, sum(gross) AS total FROM priced GROUP BY id"""


def edges(shop, *focus, **controls):
    graph = Lineage(shop.environment, CLI).around(*focus, most=200, **controls)
    return {f"{source} {how} {target}" for source, target, how in graph.edges}


@pytest.fixture
def sales(shop):
    shop.write("pipelines/load/files/sales.csv", "id,price,land\n1,2,NO\n")
    shop.pipeline("load", asset("raw.sales", "FROM read_csv('files/sales.csv')"))
    shop.write("pipelines/sums/models/totals.sql", TOTALS)
    shop.write("pipelines/sums/python/guess.py", "def run(ctx):\n    return []\n")
    return shop.pipeline(
        "sums",
        {"name": "mart.totals", "sqlFile": "models/totals.sql", "materialization": "snapshot"},
        asset("mart.copy", "FROM mart.totals"),
        asset(
            "mart.running",
            "SELECT id, t.total + r.so_far AS so_far FROM mart.copy t JOIN mart.running r USING (id)",
        ),
        asset("mart.history", "FROM mart.copy", "scd2", uniqueKey=["id"]),
        {
            "name": "mart.guess",
            "pythonFile": "python/guess.py",
            "materialization": "append",
            "code": {"reads": {"tables": ["mart.copy"]}},
        },
        parameters=[{"name": "rate", "type": "integer"}],
    ).apply()


def test_a_column_is_followed_across_pipelines_in_both_directions(sales):
    upstream = {
        "raw.sales.price value mart.totals.total",
        "parameter:sums/rate value mart.totals.total",
        "file:load/files/sales.csv#price maybe raw.sales.price",
    }
    downstream = {
        "mart.totals.total value mart.copy.total",
        "mart.copy.total value mart.running.so_far",
        "mart.copy.total value mart.history.total",
        "mart.copy.total maybe mart.guess.*",
    }
    assert edges(sales, "mart.totals", "TOTAL") == upstream | downstream
    assert edges(sales, "mart.totals", "total", direction="upstream") == upstream
    assert edges(sales, "raw.sales", "land", direction="downstream") == {"raw.sales.land rows mart.totals"}
    assert edges(sales, "mart.totals", depth=1) == {
        "raw.sales value mart.totals",
        "parameter:sums/rate value mart.totals",
        "mart.totals value mart.copy",
    }

    def columns(table):
        return Lineage(sales.environment, CLI).sight.visible_columns(table)

    assert columns("mart.history") == ["id", "total", "valid_from", "valid_to"]
    sales.run("load")
    sales.pipeline("other", asset("raw.other", "FROM raw.sales")).apply()
    assert columns("raw.other") == ["id", "price", "land"]  # through the lake, and the new revision


def test_the_page_shows_each_expression_to_those_who_may_read_sql(sales, engineer, viewer):
    address = f"{PAGE}?table=mart.running&column=so_far"
    response = client_of(engineer).get(address)
    text = text_of(response)
    for expected in ("total = sum(gross)", "gross = price * getvariable('rate')", "land <> '<b>x</b>'"):
        assert expected in text
    assert "It also reads its own earlier values." in text
    assert "Unknown The SQL does not say which columns are in files/sales.csv" in text
    assert f'href="{SHOP}/pipelines/sums/files/models/totals.sql#L2"' in response.content.decode()
    text = read(viewer, address)
    assert "raw.sales.price" in text
    assert "needs pipeline.file.read" in text
    assert "gross" not in text
    assert "totals.sql" not in text
    assert "Unknown A Python step writes it" in read(viewer, f"{PAGE}?table=mart.guess&column=any")
    assert "This table" in read(viewer, f"{PAGE}?table=mart.copy&column=price&column_of=raw.sales")
    assert "Every table" in read(viewer, PAGE)
    assert "mart.totals" in read(viewer, f"{PAGE}?table=TOT")
    assert "No table matches “<i>”" in read(viewer, f"{PAGE}?table=<i>%00", 404)
    assert "no column 'totl'. Did you mean" in read(viewer, f"{PAGE}?table=mart.copy&column=totl", 404)
    assert "number of steps" in read(viewer, f"{PAGE}?table=mart.copy&depth=0", 400)


def test_the_command_prints_text_json_and_svg(sales, capsys, monkeypatch):
    monkeypatch.setattr("console.home.prepare", lambda: None)

    def printed(*arguments):
        call_command("lineage", *arguments, "--project", "shop")
        return capsys.readouterr().out

    text = printed("mart.totals.total", "--upstream", "--depth", "1")
    assert text.startswith(
        "mart.totals.total  (pipelines/sums/models/totals.sql:4)\n    total = sum(gross)\n"
    )
    assert "There is more" in text
    assert "downstream" not in text
    document = json.loads(printed("mart.copy", "--downstream", "--format", "json"))
    assert {edge["to"] for edge in document["edges"]} == {"mart.running", "mart.history", "mart.guess"}
    picture = ElementTree.fromstring(printed("raw.sales.<&>", "--format", "svg"))
    assert "<&>" in [each.text for each in picture.findall(".//{*}text")]
    with pytest.raises(SystemExit):
        printed("mart.total")
    assert "Did you mean" in capsys.readouterr().err


def test_what_is_restricted_shows_neither_itself_nor_through_a_neighbour(shop, engineer, admin):
    def table(name, columns, **spec):
        spec["columns"] = [{"name": column, "type": "integer"} for column in columns.split()]
        shop.declare(f"tables/hr/{name}.yaml", "Table", name, spec)

    shop.table("hr.raw", id="integer", base="integer")
    table("vault", "id pin", access={"read": ["user:an-admin"]})
    table(
        "staff", "id Salary band", access={"columns": [{"column": "Salary", "visibleTo": ["user:an-admin"]}]}
    )
    table("report", "id cost code probe field")
    shop.pipeline(
        "people",
        asset(
            "hr.vault", "SELECT id, base * 7771 + getvariable('pepper') AS pin FROM hr.raw WHERE base > 7772"
        ),
        asset("hr.staff", "SELECT id, base * 7773 AS salary, salary // 10 AS band FROM hr.raw"),
        asset(
            "hr.report",
            "SELECT s.id + 1 AS id, salary * 7774 AS cost, pin AS code, {a: s.id, b: pin}.a AS field, "
            "(SELECT max(id) FROM (SELECT id, salary FROM hr.staff)) AS probe "
            "FROM hr.staff s JOIN hr.vault USING (id) WHERE salary > 7775",
        ),
        parameters=[{"name": "pepper", "type": "integer"}],
    ).apply()
    columns = {"raw": "id base", "staff": "id band", "vault": "id", "report": "id cost code probe field"}
    client, pages = client_of(engineer), {}
    for table, names in columns.items():
        for column in ("", *names.split()):
            response = client.get(f"{PAGE}?table=hr.{table}&column={column}")
            pages[table, column] = text = text_of(response)
            assert response.status_code == 200
            assert b"salary" not in response.content.lower()
            assert not re.search(r"\bpin\b|pepper|777", text)
    assert "id = s.id + 1" in pages["report", "id"]
    assert "hr.staff Restricted column" in pages["report", "cost"]
    assert "hr.raw" not in pages["report", "cost"]
    assert "hr.vault Restricted" in pages["raw", "base"]
    assert "salary = base * 7773" in read(admin, f"{PAGE}?table=hr.report&column=cost")
    hidden, absent = (
        read(engineer, f"{PAGE}?table=hr.staff&column={name}", 404) for name in ("salary", "zzzzzz")
    )
    assert hidden.replace("salary", "zzzzzz") == absent


@pytest.mark.parametrize("size", [3, 30])
def test_the_page_costs_the_same_at_any_size_and_stops_at_the_nearest(size, shop, viewer, monkeypatch):
    monkeypatch.setattr("pipelines.tables.lineage.views.MOST_NODES", 20)
    shop.pipeline("hub", asset("s.hub"))
    for group in range(3):
        shop.pipeline(f"p{group}", *(asset(f"s.t{n}", "FROM s.hub") for n in range(group, size, 3)))
    shop.sync()
    client, counts = client_of(viewer), []
    for _ in range(2):
        with CaptureQueriesContext(connection) as queries:
            response = client.get(f"{PAGE}?table=s.hub&column=n")
        counts.append(len(queries))
    assert counts == [16, 12]
    assert response.content.count(b'class="node ') == min(size + 1, 20)
    assert ("These are the nearest 20" in text_of(response)) == (size > 20)

import shutil

import pytest

from console.audit.models import AuditRecord
from pipelines.design_docs import render_design_doc
from tests.pages import SHOP, client_of, read, text_of
from tests.projects import asset

DAILY = f"{SHOP}/pipelines/daily"
SECRET_SQL = "SELECT 1 AS n -- password = 'open-sesame-42'"


@pytest.fixture
def daily(shop):
    shop.write("pipelines/daily/models/n.sql", "\nSELECT 41 + 1 AS n\n")
    shop.write("pipelines/daily/models/spare.sql", SECRET_SQL)
    shop.write("pipelines/daily/DESIGN.md", "# Why\n\nSee [the model](models/n.sql).\n")
    from_file = {"name": "gold.n", "sqlFile": "models/n.sql", "materialization": "snapshot"}
    inline = [asset("gold.open", "SELECT n AS in_the_open FROM gold.n"), asset("gold.secret", SECRET_SQL)]
    return shop.pipeline("daily", from_file, *inline, designDoc="DESIGN.md").apply()


def test_the_listing_says_who_uses_a_file_and_what_is_wrong_with_it(daily, viewer):
    page = read(viewer, f"{DAILY}/files/")
    assert "models/n.sql gold.n" in page
    assert "models/spare.sql Nothing uses it" in page


def test_a_file_shows_with_its_commit_and_true_line_numbers_and_the_read_is_audited(daily, engineer):
    response = client_of(engineer).get(f"{DAILY}/files/models/n.sql")
    assert f"commit {daily.get('daily').commit[:8]}" in text_of(response)
    assert "SELECT" in response.content.decode().partition('id="L2"')[2]
    assert AuditRecord.objects.get(action="pipeline.file.read").actor_name == engineer.name


@pytest.mark.parametrize(
    ("file", "says"),
    [
        ("models/spare.sql", "withheld"),
        ("pipeline.yaml", "no such file"),
        (f"models/n.sql?sha256={'0' * 64}", "has changed since it was listed"),
    ],
)
def test_a_refused_file_says_why_and_shows_none_of_it(daily, engineer, file, says):
    page = read(engineer, f"{DAILY}/files/{file}", 400)
    assert says in page
    assert "SELECT" not in page


def test_the_design_is_rendered_and_links_to_the_pipelines_files(daily, engineer):
    page = client_of(engineer).get(f"{DAILY}/design/").content.decode()
    assert '<h2 id="design-why">Why</h2>' in page
    assert f'href="{DAILY}/files/models/n.sql?sha256=' in page


def test_a_design_loads_no_image_and_links_to_no_script():
    html = render_design_doc("![Chart](https://example.com/c.png) [run](javascript:alert(1))", {})
    assert '<a href="https://example.com/c.png" rel="noopener noreferrer">Chart</a>' in html
    assert "<img" not in html
    assert "javascript" not in html


def test_the_spec_shows_inline_sql_unless_it_holds_a_credential(daily, engineer, viewer):
    for_engineer, for_viewer = read(engineer, f"{DAILY}/spec/"), read(viewer, f"{DAILY}/spec/")
    assert "in_the_open" in for_engineer
    assert "in_the_open" in for_viewer
    assert "open-sesame" not in for_engineer + for_viewer


def test_a_refused_commit_shows_its_findings_and_the_revision_that_keeps_running(daily, engineer):
    good = daily.get("daily").commit[:8]
    daily.pipeline("daily", asset("gold.n", materialization="snapshoot"))
    assert "was refused" in text_of(client_of(engineer).post(f"{SHOP}/revisions/sync/", follow=True))
    page = read(engineer, f"{SHOP}/runs/")
    assert f"Revision {good} keeps running" in page
    assert "pipelines/daily/pipeline.yaml:" in page


def test_a_source_that_cannot_be_read_is_a_notice(daily, engineer):
    shutil.rmtree(daily.path)
    client_of(engineer).post(f"{SHOP}/revisions/sync/")
    assert "The source cannot be read" in read(engineer, f"{SHOP}/pipelines/")


def test_only_an_engineer_may_sync(daily, engineer, viewer, outsider):
    answers = [client_of(actor).post(f"{SHOP}/revisions/sync/") for actor in (engineer, viewer, outsider)]
    assert [answer.status_code for answer in answers] == [302, 403, 404]


def test_a_table_shows_its_rows_only_to_those_who_may_query(daily, engineer, viewer):
    assert "No rows yet" in read(engineer, f"{SHOP}/tables/gold.n/")
    daily.run("daily")
    for_engineer, for_viewer = (read(actor, f"{SHOP}/tables/gold.n/") for actor in (engineer, viewer))
    assert "Show the first rows" in for_engineer
    assert "1 of 1 n 42" in read(engineer, f"{SHOP}/tables/gold.n/rows/")
    assert "needs table.query" in for_viewer
    assert "n 42" not in for_viewer
    assert "by run #1 Written bydaily Read bydaily" in for_viewer
    assert AuditRecord.objects.get(action="table.preview").actor_name == engineer.name


def test_a_tables_cells_tell_null_from_text_and_spell_nested_values(shop, engineer):
    sql = "SELECT NULL::INT AS a, [1, NULL] AS b, {'x': true} AS c, 0.0000001::DECIMAL(9, 8) AS d"
    shop.pipeline("daily", asset("gold.odd", sql)).apply().run("daily")
    page = client_of(engineer).get(f"{SHOP}/tables/gold.odd/rows/").content.decode()
    assert all(cell in page for cell in ("<i>NULL</i>", ">[1, NULL]<", ">{x: true}<", ">0.00000010<"))


def test_the_tables_can_be_filtered_by_name(daily, viewer):
    page = read(viewer, f"{SHOP}/tables/?q=OPEN")
    assert "gold.open" in page
    assert "gold.secret" not in page

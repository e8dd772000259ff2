from decimal import Decimal

import pytest
from django.core.management import call_command

TABLES = [
    "CREATE TABLE orders (id integer PRIMARY KEY, total numeric(9,2), paid boolean, changed timestamp NULL)",
    "INSERT INTO orders VALUES (1, 9.99, true, '2026-03-08 12:00:00')",
    'CREATE TABLE "Order: lines.v2" ("Unit price" numeric, day date)',
    "CREATE TABLE scratch (n int)",
]
ODD_DAY = {"postgres": "infinity", "mysql": "0000-00-00", "sqlite": "soon"}


@pytest.fixture
def project(shop, db, monkeypatch):
    monkeypatch.chdir(shop.path)
    return shop.declare("connections/db.yaml", "Connection", "db", {"type": db.kind, "url": db.url})


def test_the_declarations_that_it_writes_run_as_they_are(project, db, capsys):
    odd_row = f"""INSERT INTO "Order: lines.v2" VALUES (3, '{ODD_DAY[db.kind]}')"""
    db.run(*(each.replace('"', "`") if db.kind == "mysql" else each for each in (*TABLES, odd_row)))

    call_command("extract-schema", "db", "--exclude", "scr*", "--cursor", "changed")
    first = project.apply().run("extract-db")
    db.run("UPDATE orders SET total = 5.5, changed = '2026-03-09 12:00:00'")
    project.run("extract-db")

    assert first.status == "succeeded"
    assert {asset.name: (asset.materialization, asset.unique_key) for asset in first.plan.assets} == {
        "bronze.db.orders": ("merge", ("id",)),
        "bronze.db.order_lines_v2": ("snapshot", ()),
    }
    assert project.rows("SELECT id, total, paid, day(changed) FROM bronze.db.orders") == [
        (1, Decimal("5.5"), 1, 9)
    ]
    assert project.rows("FROM bronze.db.order_lines_v2") == [(3, ODD_DAY[db.kind])]
    assert "day is a string" in capsys.readouterr().err


@pytest.mark.parametrize("db", ["sqlite"], indirect=True)
def test_a_pattern_that_matches_nothing_writes_nothing(project, db, capsys):
    db.run(*TABLES)

    with pytest.raises(SystemExit):
        call_command("extract-schema", "db", "--table", "order")

    assert "No table matches order. Those that can be read include: " in capsys.readouterr().err
    assert not (project.path / "pipelines").exists()

import pytest

from console.accounts.actors import CLI
from console.errors import FailedPrecondition
from pipelines.plane import lakehouse
from pipelines.tables.actions import reset_table
from tests.projects import asset


def declare(shop, format, *, quick_start):
    routing = {"format": format}
    if not quick_start:
        spec = {"columns": [{"name": "n", "type": "integer"}], "routing": routing}
        shop.table("gold.sales").declare("tables/gold/sales.yaml", "Table", "sales", spec)
        shop.table("gold.report", n="integer").table("gold.other", n="integer")
    shop.pipeline("report", asset("gold.report", "FROM gold.sales")).pipeline("other", asset("gold.other"))
    return shop.pipeline("sales", asset("gold.sales"), routing=routing)


@pytest.mark.parametrize("quick_start", [True, False])
def test_hudi_blocks_its_writer_and_readers_until_it_is_changed_and_then_the_format_is_fixed(
    shop, quick_start, monkeypatch
):
    declare(shop, "hudi", quick_start=quick_start).apply()
    for name in ("sales", "report"):
        with pytest.raises(FailedPrecondition, match=r"gold\.sales .* no Hudi writer.*iceberg or ducklake"):
            shop.start(name)
    with pytest.raises(FailedPrecondition, match="nothing to reset"):
        reset_table(shop.environment.tables.get(name="gold.sales"), confirmed=True, actor=CLI)
    assert shop.run("other").status == "succeeded"

    declare(shop, "iceberg", quick_start=quick_start).apply()
    assert [shop.run(name).status for name in ("sales", "report")] == ["succeeded"] * 2

    for format in ("ducklake", "hudi"):
        revision = declare(shop, format, quick_start=quick_start).sync()
        (finding,) = revision.findings
        file = "pipelines/sales/pipeline.yaml" if quick_start else "tables/gold/sales.yaml"
        assert (revision.applied, finding.rule, finding.file) == (False, "format-is-immutable", file)
        assert (shop.path / file).read_text().splitlines()[finding.line - 1].strip() == "routing:"

    monkeypatch.setattr(lakehouse, "format_of", lambda *arguments: pytest.fail("The lake was asked."))
    assert (
        declare(shop, "iceberg", quick_start=quick_start)
        .pipeline("other", asset("gold.other"), owner="x")
        .sync()
        .applied
    )

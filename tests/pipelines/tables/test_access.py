from datetime import timedelta

import pytest
from django.utils import timezone

from console.accounts import groups
from console.accounts.actors import CLI
from console.api import messages
from console.api.printing import as_json
from console.audit.models import AuditRecord
from console.errors import InvalidArgument, PermissionDenied
from pipelines.plane.restrictions import Restriction
from pipelines.tables import actions, previews
from pipelines.tables.access import access_of
from runs.alerts.models import Incident
from runs.alerts.watching import look_for_incidents
from runs.rpc.logs import get_task_log
from runs.rpc.one_run import get_run
from tests.pages import SHOP, read
from tests.pipelines.spec.projects import TABLE, compiled, pipeline, resource
from tests.projects import asset

PAY = f"{SHOP}/tables/gold.pay"
COLUMNS = {"region": "string", "who": "string", "salary": "integer"}
ROWS = """FROM (VALUES ('NO', '1', 70019753), ('SE', '2', 7002), ('US', 'zelda', 7003),
('NO', 'nils', -7004), ('US', 'yuri', -7005)) AS staff(region, who, salary)"""
POLICY = {
    "read": ["group:nordics", "user:cfo", "user:intern"],
    "rows": [
        {"to": ["group:nordics"], "where": "region = 'NO' -- home"},
        {"to": ["group:nordics"], "where": "pay.region IN (SELECT code FROM vault.regions)"},
        {"to": ["user:cfo"], "where": "true"},
    ],
    "columns": [{"column": "salary", "visibleTo": ["user:cfo"]}],
}


def declare(shop, access=POLICY):
    shop.table("vault.regions", code="string").table("gold.pay", **COLUMNS).table("gold.sum", n="integer")
    shop.declare("layers/vault.yaml", "Layer", "vault", {"access": {"read": ["user:cfo"]}})
    columns = [{"name": name, "type": kind} for name, kind in COLUMNS.items()]
    shop.declare("tables/gold/pay.yaml", "Table", "pay", {"columns": columns, "access": access})
    return shop.pipeline(
        "pay",
        asset("vault.regions", "SELECT 'SE' AS code"),
        asset("gold.pay", ROWS, checks=[{"type": "range", "column": "salary", "min": 0}]),
        asset("gold.sum", "SELECT sum(who::INT) AS n FROM gold.pay"),
        onQualityFailure="publish_passing_quarantine_failing",
    ).apply()


@pytest.fixture
def nora(person, shop):
    nora = person("nora", "engineer", shop.project)
    groups.add_member(groups.create_group("nordics", actor=CLI), nora.user, actor=CLI)
    return nora


def test_a_query_sees_only_permitted_rows_and_columns_and_its_errors_tell_no_more(shop, nora, person, admin):
    declare(shop).run("pay")

    def rows(sql, actor=nora):
        return actions.query(shop.environment, sql, actor=actor).rows

    def error(sql, actor=nora):
        with pytest.raises(InvalidArgument) as refusal:
            rows(sql, actor)
        return refusal.value.message

    assert rows("FROM GOLD.Pay ORDER BY 1") == [("NO", "1"), ("SE", "2")]
    assert rows("SELECT count(*) FROM gold.pay WHERE who::INT > 0") == [(2,)]  # 'zelda' would fail the cast
    assert "zel" not in rows("SELECT stats(who) FROM gold.pay")[0][0]
    assert rows("SELECT region, who FROM gold._quarantine_pay") == [("NO", "nils")]
    for sql in ("FROM gold.pay WHERE salary > 0", "SELECT _check FROM gold._quarantine_pay"):
        assert "not found" in error(sql)
    assert "salary" not in error("SELECT salery FROM gold.pay")
    assert "Line 2: The access policy of vault.regions" in error("FROM gold.pay,\nvault.regions")
    assert "no table" in error("FROM gold.pay, permitted_0")
    assert rows("FROM gold.pay", person("intern", "engineer")) == []
    assert "does not let you read" in error("FROM gold._quarantine_pay", admin)
    for actor in (person("cfo", "engineer"), CLI):
        assert rows("SELECT sum(salary) FROM gold.pay", actor) == [(70019753 + 7002 + 7003,)]

    declare(shop, {"rows": [{"to": ["user:nora"], "where": "who::INT > 0"}]})
    assert "could not be applied" in error("FROM gold.pay")
    assert "could not be applied" in read(nora, f"{PAY}/rows/")


def test_every_page_keeps_to_the_policy(shop, nora, person, admin):
    look_for_incidents(timezone.now())
    run = declare(shop).run("pay")
    [commit] = previews.commits_of(shop.environment.tables.get(name="gold.pay"))
    tabs = ["", "rows/", f"rows/?commit={commit.id}", "profile/", "quarantine/", "commits/", "checks/"]
    cfo = person("cfo", "engineer")

    own, closed, whole = ([read(actor, f"{PAY}/{tab}") for tab in tabs] for actor in (nora, admin, cfo))

    assert all("regionwho NO1SE2" in page for page in own[1:3])
    assert "2 rows that you may see" in own[3]
    assert "nils" in own[4]
    assert not any("salary" in page for page in own[:6] + closed[:6])
    assert "does not let you read it" in closed[1]
    assert not any("nils" in page or "region" in page for page in closed)
    for told in (
        "Rows3",
        "of 3",
        "zelda",
        "70019753",  # too long to be part of a commit's id by chance
        "yuri",
        "2 of 5 rows fail",
        "In quarantine2",
        "Rows after",
    ):
        assert any(told in page for page in whole), told
        assert not any(told in page for page in own + closed), told
    assert not AuditRecord.objects.filter(action__startswith="table.pr", actor_name=admin.name)
    assert "vault.regions No access" in read(nora, f"{SHOP}/tables/")
    assert "vault.regions" not in read(nora, f"{SHOP}/query/")

    checks = f"{run.get_absolute_url()}?task=gold.pay"
    assert "2 of 5 rows fail. salaryregionwho -7004" in read(cfo, checks)
    assert "range(salary) An access policy keeps the failing rows from you" in read(nora, checks)
    for address in (run.get_absolute_url(), f"{SHOP}/overview/", f"{SHOP}/logs/?q=convert"):
        assert ("zelda" in read(cfo, address), "zelda" in read(nora, address)) == (True, False), address
    look_for_incidents(timezone.now() + timedelta(minutes=2))
    details = " ".join(Incident.objects.values_list("detail", flat=True))
    assert "gold.sum failed" in details
    assert "range(salary) failed" in details
    assert not any(told in details for told in ("convert", "2 of 5"))
    asked = {"project": "shop", "run_id": str(run.pk)}
    for actor in (cfo, nora):
        answer = as_json(get_run(messages.GetRunRequest(**asked), actor=actor, now=run.created_at))
        assert {told in answer for told in ("zelda", "2 of 5", '"figure"')} == {actor is cfo}
    with pytest.raises(PermissionDenied):
        get_task_log(messages.GetTaskLogRequest(**asked, task_key="gold.sum"), actor=nora, now=run.created_at)


def test_a_policy_outlives_its_file_and_a_layers_covers_tables_that_were_never_declared(shop, nora):
    def limits():
        access = access_of(nora, shop.environment)
        return access.hidden_columns("gold.pay"), access.may_read("vault.made_elsewhere")

    declare(shop)
    for path in (*shop.path.glob("tables/*/*.yaml"), *shop.path.glob("layers/*.yaml")):
        path.unlink()
    shop.apply()
    assert limits() == ({"salary"}, False)

    shop.table("gold.pay", **COLUMNS).table("vault.regions", code="string").table(
        "gold.sum", n="integer"
    ).apply()
    assert limits() == (set(), True)
    declare(shop, {"read": [], "rows": []})
    assert access_of(nora, shop.environment).to("gold.pay") == Restriction(True, ())


def test_a_quarantine_hides_a_column_that_its_table_no_longer_has(shop, nora):
    for column in ("salary", "pay"):
        checks = [{"type": "range", "column": column, "min": 0}]
        staff = asset("gold.pay", f"SELECT 'yuri' AS who, -7005 AS {column}", checks=checks)
        shop.pipeline("pay", staff, onQualityFailure="publish_passing_quarantine_failing").apply().run("pay")
    columns = [{"name": "who", "type": "string"}, {"name": "pay", "type": "integer"}]
    access = {"columns": [{"column": "pay", "visibleTo": ["user:cfo"]}]}
    shop.table("gold.pay").declare(
        "tables/gold/pay.yaml", "Table", "pay", {"columns": columns, "access": access}
    )
    shop.apply()

    seen = actions.query(shop.environment, "FROM gold._quarantine_pay", actor=nora)
    assert seen.columns == ("_run_id", "_quarantined_at", "who")


def test_a_quarantine_applies_the_policy_to_a_column_that_continues_under_another_name():
    limit = Restriction(conditions=("Region IS DISTINCT FROM 'US'",), hidden_columns=frozenset({"pay"}))
    hidden = {"pay", "pay_2", "_check"}
    assert limit.in_quarantine(["region", "Pay", "Pay_2"]) == Restriction(False, limit.conditions, hidden)
    assert limit.in_quarantine(["region", "region_2", "pay"]).conditions == ()


@pytest.mark.parametrize(
    ("access", "rule"),
    [
        ("read: [role:admin]", "name-invalid"),
        ("read: [group:Finance]", "name-invalid"),
        ("rows: [{to: [user:ann], where: regoin = 'NO'}]", "column-unknown"),
        ("rows: [{to: [user:ann], where: region = getvariable('r')}]", "sql-function-refused"),
        (
            "columns: [{column: region, visibleTo: []}, {column: region, visibleTo: [user:a]}]",
            "duplicate-entry",
        ),
    ],
)
def test_a_policy_that_could_not_work_is_refused(access, rule):
    spec = f"columns: [{{name: region, type: string}}]\naccess: {{{access}}}"
    files = pipeline() | {
        TABLE: resource("Table", "orders", spec),
        "layers/gold.yaml": resource("Layer", "gold"),
    }
    assert [finding.rule for finding in compiled(files).findings] == [rule]

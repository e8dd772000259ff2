"""What is refused before any JVM is started."""

import pytest

from pipelines.plane.engines.spark import jars
from pipelines.plane.failures import TaskFailed
from pipelines.plane.orders import Compute
from pipelines.spec.plans import CheckPlan
from tests import spark
from tests.services import free_ports

pytestmark = pytest.mark.spark


@pytest.fixture
def no_jars(tmp_path):
    """An attempt that got as far as starting Spark with this would fail as engine_unavailable."""
    return spark.compute(spark_jars=str(tmp_path))


@pytest.mark.parametrize(
    "sql",
    ["SELECT * FROM text.`{file}`", "SELECT reflect('java.lang.Math', 'abs', 1) AS n", "DROP TABLE gold.t"],
)
def test_the_guard_holds_on_spark(shop, no_jars, tmp_path, sql):
    (file := tmp_path / "private.txt").write_text("private")
    outcome = shop.attempt(sql.format(file=file), asset={"dialect": "spark"}, compute=no_jars)
    assert outcome.error_class == "sql_refused"


def test_a_large_task_whose_sql_does_not_translate_stays_on_duckdb(shop, no_jars):
    shop.write("SELECT 1 AS n", name="gold.source", engine_pin="duckdb")
    sql = "SELECT a.n FROM gold.source AS a POSITIONAL JOIN gold.source AS b"
    assert shop.attempt(sql, compute=no_jars).error_class == "sql_refused"
    large = {"engine_pin": "", "compute": no_jars.model_copy(update={"spark_above_bytes": 1})}
    check = CheckPlan(name="c", type="expression", sql="hash(n) > 0")
    for outcome in (
        shop.write(sql, **large),
        shop.write("FROM gold.source", asset={"checks": [check]}, **large),
    ):
        assert (outcome.engine, "Spark cannot run this SQL" in outcome.engine_reason) == ("duckdb", True)


def test_a_spark_that_cannot_be_had_is_named_with_the_remedy(shop, no_jars):
    [port] = free_ports(1)
    for compute, words in [
        (no_jars, f"Put {jars.ICEBERG.coordinates} there"),
        (spark.compute(spark_url=f"spark://127.0.0.1:{port}"), "No Spark master answers"),
        (spark.compute(spark_url=f"sc://127.0.0.1:{port}/;user_id=hush"), "gave no session"),
    ]:
        outcome = shop.attempt("SELECT 1 AS n", compute=compute)
        assert (outcome.error_class, words in outcome.message) == ("engine_unavailable", True), (
            outcome.message
        )
        assert "hush" not in outcome.message


def test_a_fetched_jar_is_kept_only_if_it_is_the_one_that_was_pinned(tmp_path, monkeypatch):
    monkeypatch.setattr(jars, "MAVEN_CENTRAL", tmp_path.as_uri())
    jar = jars.Jar("a.b:c:1", "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad")
    served, compute = tmp_path / "a/b/c/1/c-1.jar", Compute(jar_cache=str(tmp_path / "cache"))
    served.parent.mkdir(parents=True)
    served.write_text("ab")
    with pytest.raises(TaskFailed, match=r"another checksum.*HEADRACE_SPARK_JARS"):
        jars.find(jar, compute)
    served.write_text("abc")
    jars.find(jar, compute)
    served.unlink()
    assert jars.find(jar, compute).read_text() == "abc"


def test_a_files_column_that_spark_would_hold_as_text_is_not_computed_with(shop, no_jars):
    sql = "SELECT id, t FROM read_csv('files/a.csv')\nWHERE t >= '9:00:00'"
    outcome = shop.attempt(sql, files={"files/a.csv": b"id,t\n1,17:00:00\n"}, compute=no_jars)
    assert (outcome.error_class, outcome.sql_line, "t is TIME" in outcome.message) == ("sql_refused", 2, True)

"""Python steps, volumes, connections and environments, as the compiler sees them."""

import pytest

from tests.pipelines.spec.projects import asset, beside, only_finding, pipeline, plan_of, resource, rules_of

STEP = asset("pythonFile: python/a.py\nmaterialization: append")


def volume(path, name="landing"):
    return {f"volumes/gold/pos/{name}.yaml": resource("Volume", name, f"path: '{path}'")}


def connection(url, kind="postgres", more="", name="shop"):
    return {f"connections/{name}.yaml": resource("Connection", name, f"type: {kind}\nurl: '{url}'\n{more}")}


def environment(variables):
    return {"environments/prod.yaml": resource("Environment", "prod", f"variables: {{{variables}}}")}


def test_a_step_is_planned_with_its_script_and_only_the_surroundings_that_it_uses():
    files = pipeline("""
        assets:
        - name: gold.orders
          pythonFile: ./python/a.py
          materialization: append
          code:
            reads: {tables: [gold.first, gold.other], volumes: [gold.pos.landing]}
            connections: [shop]
            retrySafe: true
            runtime: pod
        - {name: gold.first, materialization: snapshot, sql: SELECT 1}
    """)
    files |= pipeline("assets: [{name: gold.other, materialization: append, sql: SELECT 1}]", name="other")
    files |= beside({"python/a.py": "def run(ctx): ..."}) | environment("ROOT: /srv, PORT: 5432, SPARE: x")
    files |= volume("${ROOT}/in") | volume("${SPARE}", "spare")
    files |= connection("postgresql://etl@db:${PORT}/shop") | connection("a.db", "sqlite", name="spare")

    other, plan = plan_of(files).pipelines

    step = plan.assets[0]
    assert (step.code.file, step.code.source) == ("python/a.py", "def run(ctx): ...")
    assert (step.code.retry_safe, step.code.deterministic, step.code.runtime) == (True, False, "pod")
    assert (step.depends_on, plan.sources) == (("gold.first",), ("gold.other",))
    assert [file.used_by for file in plan.listing.files] == [("gold.orders",)]
    assert (*plan.surroundings.volumes, *plan.surroundings.connections) == ("gold.pos.landing", "shop")
    assert plan.surroundings.variables_of("prod") == {"ROOT": "/srv", "PORT": "5432"}
    assert not any(other.surroundings.model_dump().values())


@pytest.mark.parametrize(
    ("source", "rule", "line"),
    [
        ("def run(ctx):\n    return (", "python-syntax", 2),
        ("def run(ctx): ...\nreturn 1", "python-syntax", 2),
        ("x = " + "-" * 100_000 + "1", "python-syntax", 1),
        ("def main(ctx):\n    def run(ctx): ...", "python-run", 1),
        ("\ndef run(): ...", "python-run", 2),
        ("\ndef run(ctx, *, more): ...", "python-run", 2),
        ("\nasync def run(ctx): ...", "python-run", 2),
    ],
    ids=range(7),
)
def test_a_script_that_could_not_run_is_a_finding_at_its_line(source, rule, line):
    finding = only_finding(STEP | beside({"python/a.py": source}))
    assert (finding.file, finding.line, finding.rule) == ("pipelines/sales/python/a.py", line, rule)


@pytest.mark.parametrize(
    "source",
    ["from shop import run", "if True:\n  def run(ctx, n=1): '\\d'", "@inject\ndef run(ctx, db): ..."],
)
def test_run_may_be_defined_in_any_way(source):
    assert rules_of(STEP | beside({"python/a.py": source})) == []


@pytest.mark.parametrize(
    ("files", "rule"),
    [
        *((volume(path), "volume-path") for path in ("gs://a/b", "s3://", "s3://a/../b", "./tables/in")),
        (volume("${ROOT}") | environment("ROOT: 'ftp://a'"), "volume-path"),
        (volume("${ROOT}/in"), "variable-undefined"),
        (volume("${ROOT/in") | environment("ROOT: /srv"), "variable-undefined"),
        (environment("a-b: c"), "name-invalid"),
        (connection("mysql://db/shop"), "connection-url"),
        (connection("sqlite://shop.db", "sqlite"), "connection-url"),
        (connection("postgresql://etl:hunter2@db/shop"), "connection-password"),
        (connection("postgresql://etl:hunter2/#@db/shop"), "connection-password"),
        (connection("postgresql://db/shop?user=a&password=hunter2"), "connection-password"),
        (connection("https://fx.example.com?api_key=hunter2", "http"), "connection-password"),
        (connection("mysql://${WHO}@db", "mysql") | environment("WHO: 'a:hunter2'"), "connection-password"),
        (connection("postgresql://db", more="secretRef: key"), "name-reserved"),
    ],
)
def test_a_bad_address_is_a_finding_that_does_not_repeat_it(files, rule):
    finding = only_finding(files)
    assert finding.rule == rule
    assert "hunter2" not in str(finding)


@pytest.mark.parametrize(
    "path",
    ["gold.pos.landing", "gold.pos.landing/../a", "gold.pos.landing//a", "gold.pos.landing/.*/a", "../a"],
)
def test_sql_cannot_name_a_path_outside_a_volume(path):
    assert rules_of(volume("data") | asset(f"sql: FROM read_csv('volume://{path}')")) == ["sql-file-path"]

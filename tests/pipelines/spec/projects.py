"""Small projects for the compiler's tests."""

from textwrap import dedent, indent

from pipelines.spec.compiler import compile_project
from pipelines.spec.findings import Report
from pipelines.spec.flows import generate_model, read_flow

PIPELINE = "pipelines/sales/pipeline.yaml"
TABLE = "tables/gold/orders.yaml"
ASSETS = "assets: [{name: gold.orders, materialization: snapshot, sql: SELECT 1 AS id}]"
COLUMNS = "columns: [{name: id, type: int}, {name: day, type: date}, {name: tags, type: list<string>}]"


def resource(kind, name, spec=""):
    header = f"apiVersion: runninglake.io/v1alpha1\nkind: {kind}\nmetadata: {{name: {name}}}\nspec:\n"
    return header + indent(dedent(spec).strip("\n"), "  ") + "\n"


def pipeline(spec="", name="sales"):
    """A pipeline with this `spec`, plus an asset and a format if it names none."""
    spec = dedent(spec).strip("\n")
    if not any(line.startswith("assets:") for line in spec.split("\n")):
        spec += f"\n{ASSETS}"
    if "routing:" not in spec:
        spec += "\nrouting: {format: iceberg}"
    return {f"pipelines/{name}/pipeline.yaml": resource("Pipeline", name, spec)}


def asset(fields, spec=""):
    """A pipeline with one asset, which is a snapshot of inline SQL unless `fields` says otherwise."""
    lines = dedent(fields).strip("\n").split("\n")
    keys = {line.partition(":")[0] for line in lines}
    if "name" not in keys:
        lines.append("name: gold.orders")
    if "materialization" not in keys:
        lines.append("materialization: snapshot")
    if not keys & {"sql", "sqlFile", "pythonFile", "load", "extract"}:
        lines.append("sql: SELECT 1 AS id")
    return pipeline(f"{spec}\nassets:\n- " + "\n  ".join(lines))


def table(spec=""):
    """The layer gold and its table gold.orders."""
    spec = dedent(spec)
    if not any(line.startswith("columns:") for line in spec.split("\n")):
        spec += f"\n{COLUMNS}"
    return {"layers/gold.yaml": resource("Layer", "gold"), TABLE: resource("Table", "orders", spec)}


def beside(files):
    """Files in the folder of the pipeline sales."""
    return {f"pipelines/sales/{path}": content for path, content in files.items()}


def flow(spec="flows: [{sql: SELECT 1 AS id}]"):
    """The flow `a` of the pipeline sales, with the model generated from it if there can be one."""
    text = resource("Flow", "a", spec)
    readable = read_flow("flows/a.yaml", text.encode(), Report())
    return beside(
        {"flows/a.yaml": text, "models/a.sql": generate_model("a", readable) if readable else "SELECT 1"}
    )


def compiled(files, **options):
    encoded = {path: text.encode() if isinstance(text, str) else text for path, text in files.items()}
    return compile_project(encoded, **options)


def plan_of(files):
    compilation = compiled(files)
    assert compilation.findings == ()
    return compilation.plan


def rules_of(files):
    return [finding.rule for finding in compiled(files).findings]


def only_finding(files):
    [finding] = compiled(files).findings
    return finding


def marked(files):
    """The file and number of each line that ends in `here`."""
    return [
        (path, number)
        for path, text in sorted(files.items())
        if isinstance(text, str)
        for number, line in enumerate(text.split("\n"), 1)
        if line.endswith(("# here", "-- here"))
    ]

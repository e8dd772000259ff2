"""What the browser tests' server follows, beside the sample."""

from datetime import UTC, datetime, timedelta

from tests.projects import SLOW_SQL, asset

MARKUP = "<img src=x onerror=alert(1)>"

_SALES = "SELECT DATE '2024-03-01' + (n % 40)::int AS day, n % 7 AS till, n AS pence FROM range(4000) AS t(n)"
TAKINGS = f"SELECT day, till, sum(pence)::bigint AS pence FROM ({_SALES}) WHERE {{}} GROUP BY ALL"
_IN_PARTITION = "day >= getvariable('rl_partition_start') AND day < getvariable('rl_partition_end')"
_DAYS = {"kind": "time", "granularity": "daily", "start": "2024-03-01", "column": "day"}


def declare_shop(folder):
    moments = [{"name": "moment", "type": "timestamp"}, {"name": "day", "type": "date"}]
    folder.pipeline("daily", asset("gold.n"), parameters=moments)
    later = (asset(f"gold.t{count:02}", "FROM bronze.slow") for count in range(40))
    folder.pipeline("slow", asset("bronze.slow", SLOW_SQL), *later)
    declare_takings(folder, stuck_on="2024-03-06")
    declare_nightly(folder, amount="'n/a'")
    _declare_marked(folder)
    return folder


def declare_depot(folder):
    return folder.pipeline("stock", asset("gold.stock"))


def declare_nightly(folder, *, amount):
    for name in ("nightly", "weekly"):
        orders = asset(f"silver.{name}", f"SELECT 1 AS id,\n  {amount}::int AS amount")
        folder.pipeline(
            name, orders, asset(f"gold.{name}", f"SELECT sum(amount)::int AS total FROM silver.{name}")
        )


def declare_takings(folder, *, stuck_on="", fails_on=""):
    key = "getvariable('rl_partition_key')"
    failing = f"CASE WHEN {key} = '{fails_on}' THEN error('no till roll') ELSE true END"
    endless = f"(SELECT sum(hash(range) % 7) FROM range(1 + ({key} = '{stuck_on}')::int * 100000000000)) >= 0"
    sql = TAKINGS.format(f"{_IN_PARTITION} AND {failing} AND {endless}")
    folder.pipeline("takings", asset("gold.takings", sql), partitions=_DAYS)


def _declare_marked(folder):
    """It has every tab, and markup wherever a user can put text."""
    cell = f"SELECT getvariable('rl_partition_start') AS day, 'cell {MARKUP}' AS cell"
    check = {"type": "expression", "name": "is short", "sql": "length(cell) < 5", "severity": "warn"}
    folder.write("pipelines/marked/DESIGN.md", f"# Notes\n\ndesign {MARKUP}\n")
    folder.write(f"pipelines/marked/files/file {MARKUP}.csv", "n\n")
    folder.pipeline(
        "marked",
        asset("silver.marked", cell, checks=[check]),
        asset("gold.marked", f"SELECT day, error('log {MARKUP}') AS n FROM silver.marked"),
        description=MARKUP,
        designDoc="DESIGN.md",
        parameters=[{"name": "note", "type": "string", "description": MARKUP}],
        partitions=_DAYS | {"start": str(datetime.now(UTC).date() - timedelta(days=5))},
        schedule={"cron": "@daily", "paused": True},
        triggers={"webhooks": [{"name": "landed"}]},
    )

"""A valid project that uses nearly every field, for the fuzzer to damage."""

from tests.pipelines.spec.projects import resource

_ORDERS = """
    description: Orders.
    columns:
      - {name: id, type: integer, required: true}
      - {name: day, type: date, description: When it was paid.}
      - {name: region, type: string}
      - {name: total, type: "decimal(18,2)"}
    partitionBy: [month(day)]
    sortBy: [region]
    routing: {format: iceberg, consumers: [{name: board, access: read, freshness: 26h}]}
    access:
      read: [group:finance, user:ann]
      rows: [{to: [group:finance], where: "region IN ('NO')"}]
      columns: [{column: total, visibleTo: [group:finance]}]
"""
_INTAKE = """
    routing: {format: iceberg}
    parameters: [{name: batch, type: string, maxLength: 80, pattern: '.+'}]
    triggers:
      webhooks: [{name: till, parameters: {batch: {from: /a/0}}, limits: {startsPerHour: 9, activeRuns: 2}}]
    assets:
      - name: shop.loaded
        materialization: append
        load:
          volume: shop.pos.landing
          pattern: 'orders_.*'
          format: csv
          options:
            {separator: ';', quote: '"', header: true, skip: 1, encoding: latin-1, decimalSeparator: ',',
             dateFormat: '%d/%m/%Y', nullValues: [NA]}
          columns:
            - {name: id, from: Number, trim: true, pattern: '[0-9]+'}
            - {name: region, privacy: aes, secretRef: regions}
            - {name: total, default: '0', script: total * 2}
          filter: total > 0
          maxRejected: 1.5%
      - name: shop.extracted
        materialization: merge
        uniqueKey: [id]
        extract: {connection: till, table: public.orders, cursor: day}
        export: {volume: shop.pos.landing, format: csv}
      - name: shop.scripted
        materialization: append
        pythonFile: python/step.py
        code:
          reads: {tables: [shop.loaded], volumes: [shop.pos.landing]}
          connections: [till]
          retrySafe: true
          runtime: pod
"""
_SALES = """
    owner: finance@example.com
    designDoc: DESIGN.md
    routing: {format: iceberg, engine: duckdb, train: "2026.12"}
    schedule: {cron: "30 2 * * 1-5", timezone: Europe/London, overlap: queue, maxQueuedRuns: 3, jitter: 30s}
    partitions: {kind: time, granularity: daily, start: 2026-01-01, timezone: Europe/London, column: day}
    budget: {monthlyUsd: 50.5, onExceeded: hold}
    retries: {maxAttempts: 3, initialInterval: 30s, multiplier: 2, maxInterval: 10m, jitter: 0.2}
    runTimeout: 12h
    parameters:
      - {name: region, type: enum, values: [EU, NO], default: EU}
      - {name: least, type: decimal, min: 0, max: 9.5, scale: 2, default: 1.25}
      - {name: since, type: timestamp, min: "2026-01-01T00:00:00Z"}
    assets:
      - name: shop.orders
        materialization: merge
        uniqueKey: [id, day]
        orderBy: total
        sqlFile: models/orders.sql
        timeout: 45m
        checks:
          - {type: unique, columns: [id, day], severity: warn}
          - {type: range, column: total, min: 0, max: 1000}
          - {type: referential_integrity, column: id, references: shop.loaded.id}
          - {type: freshness, column: day, maxAge: 26h}
          - {type: distribution_stability, column: total, maxShift: 0.25}
          - {type: expression, name: fits, sql: "total <= 9"}
"""
_REPORT = """
    routing: {format: iceberg}
    automation: {condition: eager, assets: [shop.loaded], debounce: 5m, maxWait: 30m}
    assets:
      - name: shop.report
        materialization: snapshot
        dialect: snowflake
        sql: SELECT id, day, IFF(total > 1, region, NULL) AS region, total FROM shop.loaded
"""
_RULE = """
    volume: shop.pos.landing
    pattern: 'orders_.*'
    pipeline: intake
    batch: {quiet: 30s, maxFiles: 100, maxWait: 10m}
    parameters: {batch: {from: /batch/id}}
"""
_CASE = """
    given: [{table: shop.loaded, rows: [{id: 1, day: 2026-03-08, total: 2.50}]}]
    expect: [{table: shop.report, csv: "id,total\\n1,2.50\\n"}]
"""

FILES = {
    "layers/shop.yaml": resource("Layer", "shop", "access: {read: [group:finance]}"),
    **{
        f"tables/shop/{name}.yaml": resource("Table", name, _ORDERS)
        for name in ("loaded", "extracted", "scripted", "orders", "report")
    },
    "volumes/shop/pos/landing.yaml": resource("Volume", "landing", "path: ${LANDING}/pos"),
    "connections/till.yaml": resource(
        "Connection", "till", "{type: postgres, url: 'postgresql://etl@db:5432/shop', secretRef: till}"
    ),
    "environments/prod.yaml": resource("Environment", "prod", "variables: {LANDING: 's3://landing'}"),
    "storagerules/orders.yaml": resource("StorageRule", "orders", _RULE),
    "pipelines/intake/pipeline.yaml": resource("Pipeline", "intake", _INTAKE),
    "pipelines/intake/python/step.py": "def run(ctx):\n    return [{'id': 1}]\n",
    "pipelines/sales/pipeline.yaml": resource("Pipeline", "sales", _SALES),
    "pipelines/sales/DESIGN.md": "# Sales\n",
    "pipelines/sales/files/extra.csv": "id\n1\n",
    "pipelines/sales/models/orders.sql": (
        "WITH extra AS (FROM read_csv('files/extra.csv'))\n"
        "SELECT * FROM shop.loaded JOIN extra USING (id) WHERE region = getvariable('region')\n"
    ),
    "pipelines/report/pipeline.yaml": resource("Pipeline", "report", _REPORT),
    "pipelines/report/tests/one.yaml": resource("Case", "one", _CASE),
}

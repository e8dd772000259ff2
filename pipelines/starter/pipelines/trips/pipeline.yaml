apiVersion: runninglake.io/v1alpha1
kind: Pipeline
metadata:
  name: trips
spec:
  owner: analytics@example.com
  description: Turns dock reports into trips, prices them, and shows where the bikes end up.
  tags: [core]
  routing: {format: iceberg}
  designDoc: DESIGN.md
  automation: {condition: eager, debounce: 10s}
  parameters:
    - name: since
      type: date
      description: Only hires from this day on are worked out again. Leave it empty for all of them.
  assets:
    - name: silver.rides.trips
      sqlFile: models/trips.sql
      materialization: merge
      uniqueKey: [hire_id]
      rules: [BR-1, BR-2]
      checks:
        - {type: range, column: minutes, min: 0}
        - {type: referential_integrity, column: to_station, references: bronze.docks.stations.station_id}
    - name: silver.rides.charges
      sqlFile: models/charges.sql
      materialization: merge
      uniqueKey: [hire_id]
      rules: [BR-3]
    - name: silver.rides.unreturned
      sqlFile: models/unreturned.sql
      materialization: snapshot
      rules: [BR-2]
    - name: gold.operations.station_balance
      sqlFile: models/station_balance.sql
      materialization: snapshot

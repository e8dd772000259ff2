apiVersion: runninglake.io/v1alpha1
kind: Pipeline
metadata:
  name: station-days
spec:
  owner: operations@example.com
  description: Departures from each station, one day at a time. Backfill it from the Partitions tab.
  tags: [operations]
  routing: {format: iceberg}
  schedule: {cron: "0 6 * * *", timezone: Europe/London, catchup: all, maxConcurrentRuns: 2}
  partitions: {kind: time, granularity: daily, start: 2026-10-19, timezone: Europe/London, column: day}
  assets:
    - name: gold.operations.station_days
      sqlFile: models/station_days.sql
      materialization: snapshot

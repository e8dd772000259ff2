apiVersion: runninglake.io/v1alpha1
kind: Pipeline
metadata:
  name: dock-feeds
spec:
  owner: platform@example.com
  description: Copies the files from the docks and from billing into bronze, unchanged.
  tags: [ingest]
  routing: {format: iceberg}
  schedule: {cron: "30 5 * * *", timezone: Europe/London, jitter: 2m}
  retries: {maxAttempts: 3, initialInterval: 5s}
  assets:
    - name: bronze.docks.stations
      materialization: snapshot
      sql: SELECT * FROM read_csv('files/stations.csv')
    - name: bronze.docks.bikes
      materialization: snapshot
      sql: SELECT * FROM read_csv('files/bikes.csv')
    - name: bronze.docks.hires
      materialization: snapshot
      sql: SELECT * FROM read_csv('files/hires.csv')
    - name: bronze.billing.tariffs
      materialization: snapshot
      sql: SELECT * FROM read_json('files/tariffs.json')

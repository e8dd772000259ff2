apiVersion: runninglake.io/v1alpha1
kind: Table
metadata:
  name: station_days
spec:
  description: One row for each day and station.
  columns:
    - {name: day, type: date, required: true}
    - {name: station, type: string, required: true}
    - {name: departures, type: integer, required: true}
    - {name: median_minutes, type: double}
  partitionBy: [month(day)]

apiVersion: runninglake.io/v1alpha1
kind: Table
metadata:
  name: trips
spec:
  description: One row for each completed hire.
  columns:
    - {name: hire_id, type: integer, required: true}
    - {name: day, type: date, required: true}
    - {name: bike_id, type: string, required: true}
    - {name: model, type: string, required: true}
    - {name: plan, type: string, required: true}
    - {name: from_station, type: string, required: true}
    - {name: to_station, type: string, required: true}
    - {name: minutes, type: integer, required: true}
  partitionBy: [month(day)]
  sortBy: [hire_id]

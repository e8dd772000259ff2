apiVersion: runninglake.io/v1alpha1
kind: Table
metadata:
  name: charges
spec:
  description: What each trip cost its rider.
  columns:
    - {name: hire_id, type: integer, required: true}
    - {name: day, type: date, required: true}
    - {name: from_station, type: string, required: true}
    - {name: amount, type: "decimal(10,2)", required: true}

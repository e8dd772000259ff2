apiVersion: runninglake.io/v1alpha1
kind: Table
metadata:
  name: unreturned
spec:
  description: Bikes that left a dock and have not come back.
  columns:
    - {name: hire_id, type: integer, required: true}
    - {name: bike_id, type: string, required: true}
    - {name: station, type: string, required: true}
    - {name: taken_at, type: timestamptz, required: true}

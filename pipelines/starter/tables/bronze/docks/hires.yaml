apiVersion: runninglake.io/v1alpha1
kind: Table
metadata:
  name: hires
spec:
  description: Hires as the docks report them. A hire may be reported twice.
  columns:
    - {name: hire_id, type: integer, required: true}
    - {name: bike_id, type: string, required: true}
    - {name: from_station, type: string, required: true}
    - {name: to_station, type: string}
    - {name: taken_at, type: timestamptz, required: true}
    - {name: returned_at, type: timestamptz}
    - {name: plan, type: string, required: true}

apiVersion: runninglake.io/v1alpha1
kind: Table
metadata:
  name: stations
spec:
  description: Each docking station, as the operations sheet lists it.
  columns:
    - {name: station_id, type: string, required: true}
    - {name: name, type: string, required: true}
    - {name: district, type: string, required: true}
    - {name: docks, type: integer, required: true}

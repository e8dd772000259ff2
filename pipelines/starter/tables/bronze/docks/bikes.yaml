apiVersion: runninglake.io/v1alpha1
kind: Table
metadata:
  name: bikes
spec:
  description: The fleet register.
  columns:
    - {name: bike_id, type: string, required: true}
    - {name: model, type: string, required: true}
    - {name: bought_on, type: date, required: true}

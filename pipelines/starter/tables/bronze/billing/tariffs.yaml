apiVersion: runninglake.io/v1alpha1
kind: Table
metadata:
  name: tariffs
spec:
  description: What each plan charges for each model of bike.
  columns:
    - {name: plan, type: string, required: true}
    - {name: model, type: string, required: true}
    - {name: unlock_fee, type: "decimal(6,2)", required: true}
    - {name: free_minutes, type: integer, required: true}
    - {name: per_minute, type: "decimal(6,2)", required: true}

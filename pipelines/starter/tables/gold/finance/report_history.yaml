apiVersion: runninglake.io/v1alpha1
kind: Table
metadata:
  name: report_history
spec:
  description: The totals that each run of the report published.
  columns:
    - {name: run_id, type: string, required: true}
    - {name: reported_at, type: timestamptz, required: true}
    - {name: note, type: string}
    - {name: days, type: integer, required: true}
    - {name: revenue, type: "decimal(14,2)", required: true}

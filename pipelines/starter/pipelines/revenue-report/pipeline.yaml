apiVersion: runninglake.io/v1alpha1
kind: Pipeline
metadata:
  name: revenue-report
spec:
  owner: finance@example.com
  description: Revenue for each day and district, with a record of every total that was reported.
  tags: [finance]
  routing: {format: iceberg}
  designDoc: DESIGN.md
  schedule: {cron: "0 7 * * MON", timezone: Europe/London}
  automation: {condition: on_cron, assets: [silver.rides.charges]}
  triggers:
    webhooks:
      - name: council-request
        parameters:
          district: {from: /district}
          note: {value: Requested by a council}
        limits: {startsPerHour: 6}
  runTimeout: 2h
  parameters:
    - name: district
      type: enum
      description: Report on one district, or leave it empty for all three.
      values: [Centre, Harbour, Uplands]
    - name: vat_rate
      type: decimal
      description: The rate of VAT that fares include.
      default: 0.20
      min: 0
      max: 1
      scale: 3
    - name: min_trips
      type: integer
      description: Leave out a district's day if it had fewer trips than this.
      default: 1
      min: 0
    - name: include_free_trips
      type: boolean
      description: Count the trips that a member's free minutes covered.
      default: true
    - name: note
      type: string
      description: Kept beside the totals in the report's history.
      maxLength: 200
  assets:
    - name: gold.finance.daily_revenue
      sqlFile: models/daily_revenue.sql
      materialization: snapshot
      rules: [BR-4]
    - name: gold.finance.report_history
      sqlFile: models/report_history.sql
      materialization: append
      rules: [BR-5]

apiVersion: runninglake.io/v1alpha1
kind: Table
metadata:
  name: daily_revenue
spec:
  description: Trips and revenue for each day and district.
  columns:
    - {name: day, type: date, required: true}
    - {name: district, type: string, required: true}
    - {name: trips, type: integer, required: true}
    - {name: revenue, type: "decimal(12,2)", required: true}
    - {name: vat, type: "decimal(12,2)", required: true}
  sortBy: [day, district]

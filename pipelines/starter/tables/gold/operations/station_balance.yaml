apiVersion: runninglake.io/v1alpha1
kind: Table
metadata:
  name: station_balance
spec:
  description: Where bikes pile up and where they run out.
  columns:
    - {name: station, type: string, required: true}
    - {name: district, type: string, required: true}
    - {name: departures, type: integer, required: true}
    - {name: arrivals, type: integer, required: true}
    - {name: net_bikes, type: integer, required: true}

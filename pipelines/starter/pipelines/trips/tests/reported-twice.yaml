apiVersion: runninglake.io/v1alpha1
kind: Case
metadata:
  name: reported-twice
spec:
  description: A hire that is reported twice is one trip, and a bike that is still out is none (BR-1, BR-2).
  given:
    - table: bronze.docks.hires
      csv: |
        hire_id,bike_id,from_station,to_station,taken_at,returned_at,plan
        1,B1,S1,S2,2026-10-24T08:00:00Z,2026-10-24T08:25:00Z,casual
        1,B1,S1,S2,2026-10-24T08:00:00Z,2026-10-24T08:25:00Z,casual
        2,B1,S2,,2026-10-24T09:00:00Z,,casual
    - table: bronze.docks.bikes
      rows:
        - {bike_id: B1, model: classic}
    - table: bronze.docks.stations
      rows:
        - {station_id: S1, name: Lock Lane}
        - {station_id: S2, name: Mill Quay}
  expect:
    - table: silver.rides.trips
      rows:
        - {hire_id: 1, day: 2026-10-24, minutes: 25}
    - table: silver.rides.unreturned
      rows:
        - {hire_id: 2, station: Mill Quay}

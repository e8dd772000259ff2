apiVersion: runninglake.io/v1alpha1
kind: Case
metadata:
  name: quiet-station
spec:
  description: A station with no trips on the day still gets its row.
  partition: 2026-10-24
  given:
    - table: bronze.docks.stations
      rows:
        - {station_id: S1, name: Lock Lane}
        - {station_id: S2, name: Mill Quay}
    - table: silver.rides.trips
      rows:
        - {hire_id: 1, day: 2026-10-24, from_station: S1, minutes: 10}
        - {hire_id: 2, day: 2026-10-24, from_station: S1, minutes: 15}
        - {hire_id: 3, day: 2026-10-25, from_station: S2, minutes: 40}
  expect:
    - table: gold.operations.station_days
      rows:
        - {day: 2026-10-24, station: Lock Lane, departures: 2, median_minutes: 12.5}
        - {day: 2026-10-24, station: Mill Quay, departures: 0, median_minutes: null}

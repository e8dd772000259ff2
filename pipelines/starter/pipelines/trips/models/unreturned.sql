SELECT DISTINCT hires.hire_id, hires.bike_id, stations.name AS station, hires.taken_at
FROM bronze.docks.hires AS hires
JOIN bronze.docks.stations AS stations ON stations.station_id = hires.from_station
WHERE hires.returned_at IS NULL

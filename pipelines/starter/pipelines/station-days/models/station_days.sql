-- Every station gets a row, so that a day with no trips differs from a day that was never run.
SELECT
    getvariable('rl_partition_start') AS day,
    stations.name AS station,
    count(trips.hire_id) AS departures,
    median(trips.minutes) AS median_minutes
FROM bronze.docks.stations AS stations
LEFT JOIN silver.rides.trips AS trips
    ON trips.from_station = stations.station_id
    AND trips.day >= getvariable('rl_partition_start')
    AND trips.day < getvariable('rl_partition_end')
GROUP BY stations.name

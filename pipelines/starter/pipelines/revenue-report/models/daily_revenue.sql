SELECT
    charges.day,
    stations.district,
    count(*) AS trips,
    sum(charges.amount) AS revenue,
    revenue * getvariable('vat_rate') / (1 + getvariable('vat_rate')) AS vat
FROM silver.rides.charges AS charges
JOIN bronze.docks.stations AS stations ON stations.station_id = charges.from_station
WHERE (getvariable('district') IS NULL OR stations.district = getvariable('district'))
  AND (getvariable('include_free_trips') OR charges.amount > 0)
GROUP BY charges.day, stations.district
HAVING count(*) >= getvariable('min_trips')

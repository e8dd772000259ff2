SELECT
    stations.name AS station,
    stations.district,
    count(*) FILTER (trips.from_station = stations.station_id) AS departures,
    count(*) FILTER (trips.to_station = stations.station_id) AS arrivals,
    arrivals - departures AS net_bikes
FROM bronze.docks.stations AS stations
LEFT JOIN silver.rides.trips AS trips ON stations.station_id IN (trips.from_station, trips.to_station)
GROUP BY stations.name, stations.district
ORDER BY net_bikes

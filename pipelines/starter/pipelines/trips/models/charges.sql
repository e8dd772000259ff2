SELECT
    trips.hire_id,
    trips.day,
    trips.from_station,
    tariffs.unlock_fee + greatest(trips.minutes - tariffs.free_minutes, 0) * tariffs.per_minute AS amount
FROM silver.rides.trips AS trips
JOIN bronze.billing.tariffs AS tariffs USING (plan, model)
WHERE getvariable('since') IS NULL OR trips.day >= getvariable('since')

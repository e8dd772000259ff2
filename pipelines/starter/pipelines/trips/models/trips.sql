-- DISTINCT, because a dock may report a hire twice (BR-1).
SELECT DISTINCT
    hires.hire_id,
    hires.taken_at::DATE AS day,
    hires.bike_id,
    bikes.model,
    hires.plan,
    hires.from_station,
    hires.to_station,
    date_diff('minute', hires.taken_at, hires.returned_at) AS minutes
FROM bronze.docks.hires AS hires
JOIN bronze.docks.bikes AS bikes USING (bike_id)
WHERE hires.returned_at IS NOT NULL
  AND (getvariable('since') IS NULL OR hires.taken_at >= getvariable('since'))

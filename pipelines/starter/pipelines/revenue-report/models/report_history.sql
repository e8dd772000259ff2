SELECT
    getvariable('rl_run_id') AS run_id,
    getvariable('rl_scheduled_for') AS reported_at,
    getvariable('note') AS note,
    count(DISTINCT day) AS days,
    coalesce(sum(revenue), 0) AS revenue
FROM gold.finance.daily_revenue

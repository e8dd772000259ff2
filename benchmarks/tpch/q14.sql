-- What percentage of the revenue of September 1995 came from promoted parts?
WITH sales AS (
    SELECT starts_with(p_type, 'PROMO') AS is_promoted, l_extendedprice * (1 - l_discount) AS amount
    FROM tpch.lineitem
    JOIN tpch.part ON p_partkey = l_partkey
    WHERE l_shipdate BETWEEN DATE '1995-09-01' AND DATE '1995-09-30'
)
SELECT 100 * sum(amount) FILTER (is_promoted) / sum(amount) AS promoted_percent
FROM sales

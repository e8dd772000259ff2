-- Of the lines sent in time by mail or ship that arrived late in 1994, how many were pressing?
SELECT
    l_shipmode AS ship_mode,
    count(*) FILTER (o_orderpriority IN ('1-URGENT', '2-HIGH')) AS pressing_lines,
    count(*) - pressing_lines AS other_lines
FROM tpch.lineitem
JOIN tpch.orders ON o_orderkey = l_orderkey
WHERE l_shipmode IN ('MAIL', 'SHIP')
  AND l_shipdate < l_commitdate
  AND l_receiptdate > l_commitdate
  AND l_receiptdate BETWEEN DATE '1994-01-01' AND DATE '1994-12-31'
GROUP BY ship_mode
ORDER BY ship_mode

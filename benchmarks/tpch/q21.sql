-- Which Saudi suppliers were most often the only late one, in a finished order with several suppliers?
WITH held_up AS (
    SELECT
        min(l_suppkey) FILTER (l_receiptdate > l_commitdate) AS supplier_key,
        count(*) FILTER (l_receiptdate > l_commitdate) AS late_lines
    FROM tpch.lineitem
    JOIN tpch.orders ON o_orderkey = l_orderkey
    WHERE o_orderstatus = 'F'
    GROUP BY l_orderkey
    HAVING min(l_suppkey) < max(l_suppkey) AND supplier_key = max(l_suppkey) FILTER (l_receiptdate > l_commitdate)
)
SELECT s_name AS supplier, sum(late_lines)::BIGINT AS times_waited_for
FROM held_up
JOIN tpch.supplier ON s_suppkey = supplier_key
JOIN tpch.nation ON n_nationkey = s_nationkey
WHERE n_name = 'SAUDI ARABIA'
GROUP BY s_name
ORDER BY times_waited_for DESC, supplier
LIMIT 100

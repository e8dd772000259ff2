-- How many orders of each priority, in the third quarter of 1993, had a line that arrived late?
SELECT o_orderpriority AS priority, count(*) AS order_count
FROM tpch.orders
SEMI JOIN tpch.lineitem ON l_orderkey = o_orderkey AND l_receiptdate > l_commitdate
WHERE o_orderdate BETWEEN DATE '1993-07-01' AND DATE '1993-09-30'
GROUP BY priority
ORDER BY priority

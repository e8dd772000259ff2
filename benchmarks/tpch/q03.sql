-- Which ten orders of the building trade had the most revenue still to ship on 15 March 1995?
SELECT
    o_orderkey AS order_key,
    sum(l_extendedprice * (1 - l_discount)) AS revenue,
    o_orderdate AS ordered_on,
    o_shippriority AS ship_priority
FROM tpch.orders
JOIN tpch.customer ON c_custkey = o_custkey
JOIN tpch.lineitem ON l_orderkey = o_orderkey
WHERE c_mktsegment = 'BUILDING' AND o_orderdate < DATE '1995-03-15' AND l_shipdate > DATE '1995-03-15'
GROUP BY ALL
ORDER BY revenue DESC, ordered_on, order_key
LIMIT 10

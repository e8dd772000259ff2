-- Who placed the hundred dearest orders of more than 300 items?
WITH large_orders AS (
    SELECT l_orderkey AS order_key, sum(l_quantity) AS quantity
    FROM tpch.lineitem
    GROUP BY l_orderkey
    HAVING quantity > 300
)
SELECT
    c_name AS customer,
    c_custkey AS customer_key,
    order_key,
    o_orderdate AS ordered_on,
    o_totalprice AS total_price,
    quantity
FROM large_orders
JOIN tpch.orders ON o_orderkey = order_key
JOIN tpch.customer ON c_custkey = o_custkey
ORDER BY total_price DESC, ordered_on, order_key
LIMIT 100

-- How many customers have placed no order, one, two and so on, leaving out special requests?
WITH placed AS (
    SELECT o_custkey AS customer_key, count(*) AS total
    FROM tpch.orders
    WHERE o_comment NOT LIKE '%special%requests%'
    GROUP BY o_custkey
)
SELECT coalesce(total, 0) AS order_count, count(*) AS customer_count
FROM tpch.customer
LEFT JOIN placed ON customer_key = c_custkey
GROUP BY order_count
ORDER BY customer_count DESC, order_count DESC

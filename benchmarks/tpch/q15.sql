-- Which supplier earned the most in the first quarter of 1996?
WITH best AS (
    SELECT l_suppkey AS supplier_key, sum(l_extendedprice * (1 - l_discount)) AS revenue
    FROM tpch.lineitem
    WHERE l_shipdate BETWEEN DATE '1996-01-01' AND DATE '1996-03-31'
    GROUP BY l_suppkey
    QUALIFY rank() OVER (ORDER BY revenue DESC) = 1
)
SELECT supplier_key, s_name AS supplier, s_address AS address, s_phone AS phone, revenue
FROM best
JOIN tpch.supplier ON s_suppkey = supplier_key
ORDER BY supplier_key

-- Which twenty customers returned the most, of what they ordered in the last quarter of 1993?
WITH losses AS (
    SELECT o_custkey AS customer_key, sum(l_extendedprice * (1 - l_discount)) AS lost_revenue
    FROM tpch.orders
    JOIN tpch.lineitem ON l_orderkey = o_orderkey
    WHERE l_returnflag = 'R' AND o_orderdate BETWEEN DATE '1993-10-01' AND DATE '1993-12-31'
    GROUP BY o_custkey
)
SELECT
    customer_key,
    c_name AS customer,
    lost_revenue,
    c_acctbal AS balance,
    n_name AS nation,
    c_address AS address,
    c_phone AS phone,
    c_comment AS remark
FROM losses
JOIN tpch.customer ON c_custkey = customer_key
JOIN tpch.nation ON n_nationkey = c_nationkey
ORDER BY lost_revenue DESC, customer_key
LIMIT 20

-- What did each Asian nation's suppliers earn in 1994 from customers of the same nation?
SELECT n_name AS nation, sum(l_extendedprice * (1 - l_discount)) AS revenue
FROM tpch.lineitem
JOIN tpch.orders ON o_orderkey = l_orderkey
JOIN tpch.customer ON c_custkey = o_custkey
JOIN tpch.supplier ON s_suppkey = l_suppkey AND s_nationkey = c_nationkey
JOIN tpch.nation ON n_nationkey = s_nationkey
JOIN tpch.region ON r_regionkey = n_regionkey
WHERE r_name = 'ASIA' AND o_orderdate BETWEEN DATE '1994-01-01' AND DATE '1994-12-31'
GROUP BY n_name
ORDER BY revenue DESC

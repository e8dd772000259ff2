-- What profit did green parts make, by the supplier's nation and the year of the order?
SELECT
    n_name AS nation,
    year(o_orderdate) AS order_year,
    sum(l_extendedprice * (1 - l_discount) - l_quantity * ps_supplycost) AS profit
FROM tpch.lineitem
JOIN tpch.part ON p_partkey = l_partkey
JOIN tpch.partsupp ON ps_partkey = l_partkey AND ps_suppkey = l_suppkey
JOIN tpch.orders ON o_orderkey = l_orderkey
JOIN tpch.supplier ON s_suppkey = l_suppkey
JOIN tpch.nation ON n_nationkey = s_nationkey
WHERE contains(p_name, 'green')
GROUP BY ALL
ORDER BY nation, order_year DESC

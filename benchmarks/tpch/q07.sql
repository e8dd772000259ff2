-- What was shipped between France and Germany, each way, in 1995 and in 1996?
WITH partners AS (
    SELECT n_nationkey AS nation_key, n_name AS name FROM tpch.nation WHERE n_name IN ('FRANCE', 'GERMANY')
)
SELECT
    seller.name AS from_nation,
    buyer.name AS to_nation,
    year(l_shipdate) AS ship_year,
    sum(l_extendedprice * (1 - l_discount)) AS revenue
FROM tpch.lineitem
JOIN tpch.supplier ON s_suppkey = l_suppkey
JOIN partners AS seller ON seller.nation_key = s_nationkey
JOIN tpch.orders ON o_orderkey = l_orderkey
JOIN tpch.customer ON c_custkey = o_custkey
JOIN partners AS buyer ON buyer.nation_key = c_nationkey
WHERE seller.name <> buyer.name AND l_shipdate BETWEEN DATE '1995-01-01' AND DATE '1996-12-31'
GROUP BY ALL
ORDER BY from_nation, to_nation, ship_year

-- What share of the American market for one type of steel did Brazil supply, in 1995 and in 1996?
WITH sales AS (
    SELECT year(o_orderdate) AS order_year, seller.n_name AS origin, l_extendedprice * (1 - l_discount) AS amount
    FROM tpch.lineitem
    JOIN tpch.part ON p_partkey = l_partkey
    JOIN tpch.orders ON o_orderkey = l_orderkey
    JOIN tpch.customer ON c_custkey = o_custkey
    JOIN tpch.nation AS buyer ON buyer.n_nationkey = c_nationkey
    JOIN tpch.region ON r_regionkey = buyer.n_regionkey
    JOIN tpch.supplier ON s_suppkey = l_suppkey
    JOIN tpch.nation AS seller ON seller.n_nationkey = s_nationkey
    WHERE r_name = 'AMERICA'
      AND p_type = 'ECONOMY ANODIZED STEEL'
      AND o_orderdate BETWEEN DATE '1995-01-01' AND DATE '1996-12-31'
)
SELECT order_year, coalesce(sum(amount) FILTER (origin = 'BRAZIL'), 0) / sum(amount) AS market_share
FROM sales
GROUP BY order_year
ORDER BY order_year

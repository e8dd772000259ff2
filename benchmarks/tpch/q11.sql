-- Which parts make up a notable share of the stock in Germany? The share is 0.0001 at scale 1, where there
-- are 10,000 suppliers, and shrinks as they grow in number.
WITH stock AS (
    SELECT ps_partkey AS part_key, sum(ps_availqty * ps_supplycost) AS stock_value
    FROM tpch.partsupp
    JOIN tpch.supplier ON s_suppkey = ps_suppkey
    JOIN tpch.nation ON n_nationkey = s_nationkey
    WHERE n_name = 'GERMANY'
    GROUP BY ps_partkey
)
SELECT part_key, stock_value
FROM stock
WHERE stock_value * (SELECT count(*) FROM tpch.supplier) > (SELECT sum(stock_value) FROM stock)
ORDER BY stock_value DESC, part_key

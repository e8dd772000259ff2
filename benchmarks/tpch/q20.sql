-- Which Canadian suppliers hold more of a forest-coloured part than half of what they shipped of it in 1994?
WITH shipped AS (
    SELECT l_partkey AS part_key, l_suppkey AS supplier_key, sum(l_quantity) AS quantity
    FROM tpch.lineitem
    SEMI JOIN tpch.part ON p_partkey = l_partkey AND starts_with(p_name, 'forest')
    WHERE l_shipdate BETWEEN DATE '1994-01-01' AND DATE '1994-12-31'
    GROUP BY ALL
)
SELECT s_name AS supplier, s_address AS address
FROM tpch.supplier
JOIN tpch.nation ON n_nationkey = s_nationkey
WHERE n_name = 'CANADA'
  AND s_suppkey IN (
      SELECT supplier_key
      FROM shipped
      JOIN tpch.partsupp ON ps_partkey = part_key AND ps_suppkey = supplier_key
      WHERE 2 * ps_availqty > quantity
  )
ORDER BY supplier

-- How many suppliers without complaints offer each kind of part that a customer would accept?
SELECT p_brand AS brand, p_type AS part_type, p_size AS part_size, count(DISTINCT ps_suppkey) AS supplier_count
FROM tpch.part
JOIN tpch.partsupp ON ps_partkey = p_partkey
ANTI JOIN tpch.supplier ON s_suppkey = ps_suppkey AND s_comment LIKE '%Customer%Complaints%'
WHERE p_size IN (3, 9, 14, 19, 23, 36, 45, 49)
  AND p_brand <> 'Brand#45'
  AND NOT starts_with(p_type, 'MEDIUM POLISHED')
GROUP BY ALL
ORDER BY supplier_count DESC, brand, part_type, part_size

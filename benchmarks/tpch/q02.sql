-- Which European supplier is the cheapest for each brass part of size 15?
SELECT
    s_acctbal AS balance,
    s_name AS supplier,
    n_name AS nation,
    p_partkey AS part_key,
    p_mfgr AS manufacturer,
    s_address AS address,
    s_phone AS phone,
    s_comment AS remark
FROM tpch.partsupp
JOIN tpch.part ON p_partkey = ps_partkey
JOIN tpch.supplier ON s_suppkey = ps_suppkey
JOIN tpch.nation ON n_nationkey = s_nationkey
JOIN tpch.region ON r_regionkey = n_regionkey
WHERE r_name = 'EUROPE' AND p_size = 15 AND p_type LIKE '%BRASS'
QUALIFY ps_supplycost = min(ps_supplycost) OVER (PARTITION BY p_partkey)
ORDER BY balance DESC, nation, supplier, part_key
LIMIT 100

-- What was billed, shipped and returned, up to 90 days before the end of 1998?
SELECT
    l_returnflag AS return_flag,
    l_linestatus AS line_status,
    sum(l_quantity) AS quantity,
    sum(l_extendedprice) AS list_price,
    sum(l_extendedprice * (1 - l_discount)) AS discounted_price,
    sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)) AS charged,
    avg(l_quantity) AS mean_quantity,
    avg(l_extendedprice) AS mean_price,
    avg(l_discount) AS mean_discount,
    count(*) AS line_count
FROM tpch.lineitem
WHERE l_shipdate <= DATE '1998-12-01' - 90
GROUP BY ALL
ORDER BY return_flag, line_status

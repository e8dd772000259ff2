-- What would 1994 have gained without its discounts of about 6% on small quantities?
SELECT sum(l_discount * l_extendedprice) AS forgone_revenue
FROM tpch.lineitem
WHERE l_quantity < 24
  AND l_discount BETWEEN 0.05 AND 0.07
  AND l_shipdate BETWEEN DATE '1994-01-01' AND DATE '1994-12-31'

-- What did three kinds of part earn when they were flown and handed over in person?
SELECT sum(l_extendedprice * (1 - l_discount)) AS revenue
FROM tpch.lineitem
JOIN tpch.part ON p_partkey = l_partkey
JOIN (
    VALUES
        ('Brand#12', ['SM BOX', 'SM CASE', 'SM PACK', 'SM PKG'], 5, 1),
        ('Brand#23', ['MED BAG', 'MED BOX', 'MED PACK', 'MED PKG'], 10, 10),
        ('Brand#34', ['LG BOX', 'LG CASE', 'LG PACK', 'LG PKG'], 15, 20)
) AS kinds(brand, containers, largest_size, least_quantity) ON brand = p_brand
WHERE l_shipinstruct = 'DELIVER IN PERSON'
  AND l_shipmode IN ('AIR', 'AIR REG')
  AND list_contains(containers, p_container)
  AND p_size BETWEEN 1 AND largest_size
  AND l_quantity BETWEEN least_quantity AND least_quantity + 10

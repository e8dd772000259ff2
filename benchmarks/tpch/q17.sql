-- What would be lost in each of the seven years by refusing, for one brand and container, the orders of less
-- than a fifth of a part's usual quantity?
WITH small_orders AS (
    SELECT l_extendedprice AS price
    FROM tpch.lineitem
    JOIN tpch.part ON p_partkey = l_partkey
    WHERE p_brand = 'Brand#23' AND p_container = 'MED BOX'
    WINDOW same_part AS (PARTITION BY l_partkey)
    QUALIFY 5 * l_quantity * count(*) OVER same_part < sum(l_quantity) OVER same_part
)
SELECT sum(price) / 7 AS yearly_loss
FROM small_orders

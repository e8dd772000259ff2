-- In seven countries, how many customers with more than the usual credit have never ordered?
WITH in_credit AS (
    SELECT c_custkey AS customer_key, left(c_phone, 2) AS country_code, c_acctbal AS balance
    FROM tpch.customer
    WHERE balance > 0 AND country_code IN ('13', '17', '18', '23', '29', '30', '31')
)
SELECT country_code, count(*) AS customer_count, sum(balance) AS total_balance
FROM in_credit
WHERE balance > (SELECT avg(balance) FROM in_credit)
  AND NOT EXISTS (SELECT 1 FROM tpch.orders WHERE o_custkey = customer_key)
GROUP BY country_code
ORDER BY country_code

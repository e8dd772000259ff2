SELECT id::BIGINT AS id, i::BIGINT AS i, j::BIGINT AS j, d::DECIMAL(10,2) AS d, e::DECIMAL(38,10) AS e,
    f::DOUBLE AS f, g::DOUBLE AS g, s, p, n, day::DATE AS day, ts::TIMESTAMP AS ts, tz::TIMESTAMPTZ AS tz, b,
    l::BIGINT[] AS l, string_split(s, ' ') AS words, MAP {'a': i::BIGINT} AS m, {'x': i::BIGINT, 'y': s} AS st,
    k AS "Kind"
FROM (VALUES
    (1, 7, 2, '2.50', '1.0000000005', '2.5', '1.005', 'Hello big World', 'l', '12', '2024-01-31', '2024-02-01 00:00:00', '2024-03-31 01:30:00+00', true, [3, 1, 2], 'a'),
    (2, -7, 2, '-2.50', '-0.3333333333', '-2.5', '2.675', '  a\b_%' || chr(160) || ' ', '%\b%', ' -3 ', '2024-02-29', '2023-12-31 23:59:59.999999', '2024-10-27 00:30:00.12+00', false, [1, NULL], 'a'),
    (3, 0, 0, '0.00', '0', '0', '-0.0', '', '', '0', '1969-12-28', '1969-12-31 23:30:00.5', '1969-12-31 23:59:59+00', NULL, [], 'b'),
    (4, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
    (5, 125, -3, '99999.99', '12345678.1234567891', '3.5', 'nan', 'Straße İ ΟΔΟΣ 😀é', '_t%', '+7', '2021-01-03', '2020-12-31 12:05:09.12', '2021-01-01 00:00:00+00', true, [5], 'b'),
    (6, 1, 0, '0.05', '2.5', '1e15', 'inf', e'a.b,c\r,,12\n', 'a.b%', '007', '1500-03-01', '2024-03-10 02:30:00', '2024-02-29 12:00:00+00', true, [2, 2, 9, 4], 'a'),
    (7, 3, -20, '1.15', '7', '0.49999999999999994', '-1.5', 'banana', NULL, '5', '2024-12-30', '2025-01-05 07:00:00', NULL, false, [NULL], NULL)
) AS rows(id, i, j, d, e, f, g, s, p, n, day, ts, tz, b, l, k)

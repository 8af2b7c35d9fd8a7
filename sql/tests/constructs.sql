-- One query per line, over the tables of sql/differential/data.rs. `«a¦b»` is `a` for Daybook and
-- `b` for DuckDB. A line that ends in `-- error: TEXT` must fail with TEXT in its message.

-- Queries
FROM t
FROM t SELECT station
FROM (FROM s) SELECT name WHERE height >= 0
SELECT ALL station, station, max(n), max(n) FROM history_t GROUP BY 1
SELECT DISTINCT ON (station) station, n FROM history_t ORDER BY station, commit_date DESC
SELECT DISTINCT ON (k) station AS k, value FROM history_t ORDER BY k, commit_date
SELECT * EXCLUDE (ok) REPLACE (n + 1 AS n) FROM t
SELECT * «EXCEPT¦EXCLUDE» (ok, flag) FROM t
SELECT renamed FROM (SELECT * RENAME (n AS renamed) FROM t)
SELECT * EXCLUDE (s.station) FROM t JOIN s ON t.station = s.station
SELECT s.*, main.t.n FROM main.t, s
SELECT "Station", S.NAME FROM S
SELECT station_1 FROM (SELECT * FROM t, s)
SELECT x, value FROM t AS renamed(x)
SELECT value * 2 AS twice, twice + 1 FROM history_t WHERE twice > 1
SELECT -n AS n FROM history_t ORDER BY n
SELECT -n AS n FROM history_t ORDER BY n + 1
SELECT station, sum(n) AS n FROM history_t GROUP BY 1 HAVING n > 3
SELECT station, sum(n) AS n FROM history_t GROUP BY 1 HAVING sum(n) > 3 ORDER BY max(n), sum(n), station
SELECT n % 2 AS n, count(*) FROM history_t GROUP BY n
SELECT n % 2 AS parity, count(*) FROM history_t GROUP BY parity
SELECT CAST(value AS INT), count(*), sum(n), sum(CAST(n AS DOUBLE)) FROM history_t GROUP BY CAST(value AS INT)
SELECT sum((n + 1) * 2), sum(n + 1 * 2), sum(n - (n - 1)), sum(n - n - 1) FROM history_t
SELECT (n + 1) * 2, n + 1 * 2, count(*) FROM history_t GROUP BY 1, 2
SELECT 1, count(*) FROM history_t WHERE false GROUP BY ALL
SELECT 7 AS seven, count(*) FROM history_t GROUP BY seven
SELECT station, ok, count(*), grouping(ok) FROM history_t GROUP BY CUBE (station, ok)
SELECT station, ok, count(*) FROM history_t GROUP BY GROUPING SETS ((station), (station, ok), ())
SELECT station, ok, count(*) FROM history_t GROUP BY «station, ok WITH ROLLUP¦ROLLUP (station, ok)»
SELECT station, year(commit_date) AS y, count(*) FROM history_t GROUP BY ROLLUP (station, y)
SELECT station, ok, count(*) FROM history_t GROUP BY (station, ok)
SELECT count(*) FROM history_t GROUP BY ()
SELECT count(*) FROM history_t WHERE false GROUP BY ROLLUP (station)
SELECT sum(n) FROM history_t HAVING count(*) > 1
SELECT flag, n FROM history_t ORDER BY ALL
SELECT flag, n FROM history_t ORDER BY ALL DESC NULLS FIRST LIMIT 9
SELECT n FROM history_t ORDER BY n OFFSET 3 ROWS FETCH NEXT 5 ROWS ONLY
SELECT n FROM history_t ORDER BY n FETCH FIRST ROW ONLY
SELECT n FROM history_t ORDER BY n «LIMIT 2, 1 + 3¦LIMIT 4 OFFSET 2»
SELECT n FROM history_t ORDER BY n LIMIT ALL OFFSET 20
SELECT station FROM history_t ORDER BY value DESC, commit_date, station LIMIT 5
SELECT * FROM (SELECT value FROM history_t ORDER BY value DESC) WHERE value < 3 LIMIT 4
WITH sorted AS (SELECT station, count(*) AS n FROM history_t GROUP BY 1 ORDER BY 2 DESC, 1) SELECT station FROM sorted LIMIT 2
VALUES (1, 'a'), (2.5, NULL)
SELECT y FROM (VALUES (1, DATE '2000-01-01'), (-2, NULL)) v(x, y) WHERE x > 0
SELECT * FROM generate_series(1, 7, 2), range(2)
SELECT * FROM generate_series(DATE '2000-02-27', DATE '2000-03-01', INTERVAL 1 DAY)
SELECT * FROM t FOR UPDATE -- error: FOR UPDATE
SELECT * FROM t FOR JSON AUTO -- error: FOR JSON
SELECT * FROM t SETTINGS a = 1 -- error: SETTINGS
SELECT * FROM t FORMAT JSON -- error: FORMAT
FROM t |> WHERE n > 1 -- error: pipe operator
SELECT TOP 1 * FROM t -- error: TOP
SELECT * FROM t PREWHERE n > 1 -- error: PREWHERE
SELECT * FROM t START WITH n = 1 CONNECT BY n = PRIOR n -- error: CONNECT BY
SELECT * FROM t CLUSTER BY n -- error: CLUSTER BY
SELECT * FROM t DISTRIBUTE BY n -- error: DISTRIBUTE BY
SELECT * FROM t SORT BY n -- error: SORT BY
SELECT * FROM t LATERAL VIEW explode(n) e -- error: LATERAL VIEW
SELECT * ILIKE 's%' FROM t -- error: ILIKE
SELECT * EXCLUDE (missing) FROM t -- error: no column named "missing"
SELECT n FROM t GROUP BY n WITH TOTALS -- error: WITH TOTALS
SELECT n FROM t LIMIT 1 BY n -- error: LIMIT BY
SELECT n FROM t ORDER BY n WITH FILL -- error: WITH FILL
SELECT n FROM t ORDER BY n INTERPOLATE -- error: INTERPOLATE
SELECT n FROM t ORDER BY n FETCH FIRST 2 ROWS WITH TIES -- error: WITH TIES
SELECT n FROM t FETCH FIRST 2 PERCENT ROWS ONLY -- error: PERCENT
SELECT n FROM t ORDER BY 'n' -- error: constant 'n' in ORDER BY
SELECT n FROM t ORDER BY 2 -- error: not a position
SELECT count(*) FROM t GROUP BY 'n' -- error: constant 'n' in GROUP BY
SELECT n, count(*) FROM t -- error: t.n must be in GROUP BY
SELECT random() AS r FROM t WHERE r < 0.5 -- error: random expression
SELECT string_agg(station, ',') FROM (SELECT * FROM t ORDER BY n) -- error: in the order of a subquery
SELECT row_number() OVER () FROM (SELECT * FROM t ORDER BY n) -- error: in the order of a subquery
SELECT * FROM other.t -- error: the schemas are

-- Tables and joins
SELECT * FROM (t JOIN s ON t.station = s.station) LEFT JOIN (s a CROSS JOIN s b) ON a.name = t.flag AND b.station = t.station
SELECT station, name, n FROM t NATURAL FULL JOIN s
SELECT station, commit_date, value, n, m FROM history_t NATURAL LEFT JOIN history_p
SELECT station, count(*) FROM t FULL JOIN s USING (station) FULL JOIN history_p USING (station) WHERE station > 'AU1' GROUP BY station ORDER BY station
SELECT station, (SELECT count(*) FROM history_p p WHERE p.station = t.station) FROM t RIGHT JOIN s USING (station)
SELECT * FROM s SEMI JOIN t USING (station)
SELECT * FROM «t RIGHT ANTI JOIN s¦s ANTI JOIN t» USING (station)
SELECT * FROM «t RIGHT SEMI JOIN s¦s SEMI JOIN t» ON s.station = t.station AND n > 0
SELECT * FROM s, LATERAL (SELECT max(n), count(*) FROM history_t h WHERE h.station = s.station)
SELECT * FROM s LEFT JOIN LATERAL (SELECT n FROM history_t h WHERE h.station = s.station AND n > 3) ON true
SELECT * FROM s JOIN LATERAL (SELECT n FROM history_t h WHERE h.station = s.station AND n > s.height) x ON x.n < 5
SELECT t.n, p.m FROM t JOIN history_p p ON t.n IS NOT DISTINCT FROM p.m
SELECT h.station, time FROM hourly_h h JOIN history_t t ON h.time = t.commit_date
SELECT station FROM t, s -- error: "station" is ambiguous
SELECT t.n FROM t, t -- error: occurs twice
SELECT * FROM t JOIN s USING (n) -- error: right side
SELECT * FROM t NATURAL JOIN (SELECT 1 AS x) -- error: share no column
SELECT * FROM t LEFT JOIN s -- error: JOIN without ON
SELECT * FROM t GLOBAL JOIN s USING (station) -- error: GLOBAL JOIN
SELECT * FROM t a STRAIGHT_JOIN s USING (station) -- error: STRAIGHT_JOIN
SELECT * FROM t CROSS APPLY (SELECT 1) -- error: APPLY
SELECT * FROM t ASOF JOIN s MATCH_CONDITION (t.value >= s.height) -- error: ASOF JOIN
SELECT * FROM (t JOIN s USING (station)) j -- error: alias for a join
SELECT * FROM t WITH (NOLOCK) -- error: table hint
SELECT * FROM t PARTITION (p0) -- error: PARTITION
SELECT * FROM (FROM t) x TABLESAMPLE (10 PERCENT) -- error: TABLESAMPLE
SELECT * FROM range(3) WITH ORDINALITY -- error: WITH ORDINALITY
SELECT * FROM UNNEST([1, 2]) -- error: UNNEST
SELECT * FROM t PIVOT (sum(n) FOR flag IN ('a')) -- error: PIVOT
SELECT * FROM history_h UNPIVOT (v FOR k IN (hour0, hour1)) -- error: hourly_T
SELECT * FROM read_csv('x.csv') -- error: no table function named
SELECT * FROM s, LATERAL (SELECT n FROM history_t h WHERE h.station = s.station ORDER BY n LIMIT 2) -- error: correlated subquery

-- CTEs and set operations
WITH t AS (SELECT 1 AS x), u(y) AS (SELECT x + 1 FROM t) SELECT * FROM t, u, (WITH t AS (SELECT 3) FROM t)
WITH m AS (SELECT * FROM history_t WHERE n > 0) SELECT (SELECT count(*) FROM m), (SELECT count(*) FROM m WHERE ok)
WITH m AS MATERIALIZED (FROM t) FROM m -- error: MATERIALIZED
WITH RECURSIVE days(d) AS (SELECT max(commit_date) FROM history_t UNION ALL SELECT d - 1 FROM days WHERE d > '2000-02-26') SELECT d, count(n) FROM days LEFT JOIN history_t ON commit_date = d GROUP BY d
WITH RECURSIVE run AS (SELECT station, commit_date, value FROM history_t WHERE commit_date = '2000-02-27' UNION ALL SELECT t.station, t.commit_date, run.value + t.value FROM run JOIN history_t t ON t.station = run.station AND t.commit_date = run.commit_date + 1) FROM run
WITH RECURSIVE r(x) AS (SELECT 1 UNION SELECT (x + 1) % 5 FROM r) FROM r
WITH «RECURSIVE¦» r(x) AS (SELECT 2 UNION ALL SELECT 1 ORDER BY 1 LIMIT 1) FROM r
SELECT 1 UNION SELECT 2 INTERSECT SELECT 2 EXCEPT SELECT 3
SELECT n AS k FROM t UNION ALL (SELECT m FROM history_p ORDER BY m DESC LIMIT 2) ORDER BY -k
SELECT station, n FROM t UNION ALL BY NAME SELECT name, station FROM s
SELECT n FROM history_t UNION SELECT value FROM history_p
SELECT n FROM history_t EXCEPT ALL SELECT value FROM history_p
SELECT x / 2 FROM (SELECT NULL AS x UNION ALL SELECT 7)
SELECT commit_date FROM history_t INTERSECT SELECT time FROM hourly_h
WITH RECURSIVE r(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM r LIMIT 3) FROM r -- error: recursive CTE
WITH c AS (FROM t) SELECT * FROM c AS OF '1970-01-01' -- error: AS OF after the name of a CTE
WITH c AS (SELECT 1), c AS (SELECT 2) FROM c -- error: defined twice
SELECT 1 MINUS SELECT 2 -- error: MINUS
SELECT 1 UNION SELECT 1, 2 -- error: 1 and 2 columns

-- Subqueries
SELECT station, (SELECT count(*) + 1 FROM history_t h WHERE h.station = s.station HAVING count(*) > 7) FROM s
SELECT station, (SELECT DISTINCT station FROM history_t h WHERE h.station = s.station) FROM s
SELECT station FROM history_t WHERE n = (SELECT max(n) FROM history_t h WHERE h.station = history_t.station)
SELECT station FROM s WHERE EXISTS (SELECT count(*) FROM history_t h WHERE h.station = s.station)
SELECT station FROM s WHERE EXISTS (SELECT 1 FROM history_t h WHERE h.station = s.station LIMIT 1)
SELECT station FROM s WHERE EXISTS (SELECT 1 FROM history_t h WHERE h.station = s.station GROUP BY ok HAVING count(*) > 4)
SELECT station FROM s WHERE 0 = (SELECT count(*) FROM history_t h WHERE h.station = s.station)
SELECT station FROM s WHERE 0 IN (SELECT count(*) FROM history_t h WHERE h.station = s.station) -- error: correlated subquery
SELECT station, count(*) FROM history_t GROUP BY 1 HAVING count(*) > (SELECT count(*) FROM history_p p WHERE p.station = history_t.station)
SELECT n FROM history_t WHERE (station, commit_date) IN (SELECT station, max(commit_date) FROM history_p GROUP BY 1)
SELECT n FROM history_t WHERE commit_date IN (SELECT time FROM hourly_h)
SELECT n FROM history_t WHERE n IN (SELECT value FROM history_p)
SELECT (SELECT n FROM history_t) -- error: more than one row
SELECT (SELECT n FROM history_t h WHERE h.station = s.station) FROM s -- error: more than one row
SELECT (SELECT n, ok FROM t) -- error: 2 columns
SELECT (SELECT max(s.height) FROM t) FROM s -- error: outer column in an aggregate
SELECT (SELECT max(n) FROM history_t h WHERE h.station < s.station) FROM s -- error: correlated subquery
SELECT * FROM s WHERE EXISTS (SELECT 1 FROM history_t h WHERE h.station = s.station LIMIT 1 OFFSET 7) -- error: correlated subquery

-- Operators and literals
SELECT 7 / 2, 7 // 2, -7 // 2, -7 % 3, 7.5 % 2, 1 / 0, 5 & 3, 5 | 2, 1_000, 1e3, .5, +1
SELECT 2 ^ 3, 2 * 3 ^ 2, 2 ^ 3 ^ 2, (-2) ^ 2, -(2 ^ 2), 2 ^ (-1), 2 ^ 64
SELECT 1 + 1 || 'a', 'a' || 2 * 3, 1 || 2, 1 | 2 + 4, 1 | 2 & 4, 1 = 2 IS NULL, NOT 1 = 2, true = 1 IN (1), 'ab' ~ 'a' || 'b'
SELECT 1 IS DISTINCT FROM 2 AND false, NULL «<=>¦IS NOT DISTINCT FROM» NULL, NULL::BOOLEAN IS UNKNOWN, 1 != 2, 1 == 1
SELECT station FROM history_t WHERE ok IN (true)
SELECT station FROM history_t WHERE ok IN (false) OR ok NOT IN (true, false)
SELECT count(*), sum(n) FROM history_t WHERE ok = false AND n BETWEEN 1 AND 1
SELECT n FROM history_t WHERE ok = true ORDER BY n DESC LIMIT 3
SELECT station FROM history_t WHERE station IN ('AU1', 'US1') AND station NOT IN ('US1', NULL)
SELECT value, value / value, value / value > 5, value / value < 5, -value = 0 FROM history_t
SELECT max(value / value), min(value / value) FROM history_t
SELECT value / value AS ratio FROM history_t ORDER BY ratio
SELECT round(value), ceil(value), trunc(value), value * 0, -value * n, n FROM history_t ORDER BY 1, 2, 3, 4, 5, 6
SELECT n, rank() OVER (ORDER BY round(value)), count(*) OVER (PARTITION BY value * 0) FROM history_t
SELECT n FROM history_t WHERE (station, n) IN (('AU1', 1), ('US1', 0), ('GM1', -1), ('AU2', 5))
SELECT station, commit_date FROM history_t WHERE (commit_date, station) >= (DATE '2000-02-28', 'GM1') AND (1, 2) <> (1, 3)
SELECT 'a%' LIKE 'a\%' ESCAPE '\', 'AB' ILIKE 'a_', 'abc' ~ 'a.c', 'abc' !~ 'x', E'a\tb', $$it's$$
SELECT min(gap) FROM (SELECT row_number() OVER (ORDER BY n, commit_date, station) - rank() OVER (ORDER BY commit_date) AS gap FROM history_t)
SELECT year(commit_date) * year(commit_date) * year(commit_date) FROM history_t
SELECT 9223372036854775807 + 1 -- error: overflow
SELECT n * 9223372036854775807 FROM history_t -- error: overflow
SELECT -(n * 0 - 9223372036854775807 - 1) FROM history_t -- error: overflow
SELECT sum(9223372036854775807) FROM history_t -- error: overflow
SELECT sum(9223372036854775807) FROM history_t GROUP BY station -- error: overflow
SELECT sum(9223372036854775807) OVER (ROWS 1 PRECEDING) FROM history_t -- error: overflow
SELECT 1 // 0 -- error: zero
SELECT 7.5 // 2 -- error: types of arguments
SELECT -2 ^ 2 -- error: -a ^ b
SELECT 1 << 2 -- error: operator <<
SELECT true XOR false -- error: operator XOR
SELECT ~1 -- error: operator ~
SELECT 0x10 -- error: literal
SELECT 10k -- error: 10k is not a number
SELECT $1 -- error: parameter
SELECT [1, 2] -- error: array literal
SELECT {'a': 1} -- error: struct literal
SELECT (1, 2) -- error: row value
SELECT flag[1] FROM t -- error: subscript
SELECT flag COLLATE nocase FROM t -- error: COLLATE
SELECT 'a' SIMILAR TO 'a' -- error: SIMILAR TO
SELECT 'a' REGEXP 'a' -- error: REGEXP
SELECT 1 = ANY (1) -- error: ANY or ALL
SELECT CONVERT('1', INT) -- error: CONVERT

-- Casts
SELECT CAST(value AS INT), value::BIGINT, TRY_CAST(flag AS INT), CAST(n AS BOOLEAN), CAST(value AS TEXT), CAST(ok AS VARCHAR) FROM history_t
SELECT n FROM history_t WHERE CAST(value AS INT) = 0 AND CAST(n AS TEXT) <> '02'
SELECT value FROM history_t WHERE value = CAST(32.2 AS DECIMAL(5, 1)) OR CAST(value AS DECIMAL(5, 0)) = 1
SELECT value FROM history_t WHERE value IN (SELECT CAST(32.2 AS DECIMAL(5, 1)))
SELECT coalesce(CAST(n AS DECIMAL(5, 1)), value) = 32.2, CAST(CAST(value AS DECIMAL(5, 1)) AS INT), CAST(value AS DECIMAL(5, 1)) / 3 FROM history_t
SELECT CAST(value AS DECIMAL(5, 1)) - CAST(0.2 AS DECIMAL(5, 1)) = 0.1, round(value::NUMERIC, 1), CAST(n AS DECIMAL(4, 1)) > 1.5 FROM history_t
SELECT avg(CAST(value AS DECIMAL(5, 1))), sum(CAST(value AS DECIMAL(5, 1))), median(CAST(value AS DECIMAL(5, 1)))::DOUBLE FROM history_t
SELECT CAST(0.1 AS FLOAT) = 0.1, CAST(TIMESTAMP '1763-01-31 12:00' AS TEXT), CAST('2000-01-01 12:00:00' AS DATE), CAST('1500-01-01' AS DATETIME)
SELECT CAST(300 AS TINYINT) -- error: 300
SELECT CAST(1e30 AS BIGINT) -- error: cast
SELECT CAST(20000101 AS DATE) -- error: cannot cast bigint to date
SELECT CAST(commit_date AS INT) FROM history_t -- error: cannot cast date to integer
SELECT CAST('abc' AS VARCHAR(2)) -- error: type VARCHAR(2)
SELECT CAST(1 AS UNSIGNED) -- error: type UNSIGNED

-- Dates and times
SELECT commit_date + INTERVAL '12 hours', commit_date - INTERVAL 1 SECOND, INTERVAL 1 MONTH + commit_date, commit_date - INTERVAL '1 day 2 hours' FROM history_t
SELECT commit_date + INTERVAL (n) DAY, commit_date + n * INTERVAL 1 HOUR, commit_date + INTERVAL '1' WEEK * 2, commit_date + INTERVAL «-1¦(-1)» YEAR FROM history_t
SELECT date_add(commit_date, INTERVAL 36 HOUR), date_add(commit_date, 2), «date_sub(commit_date, INTERVAL 1 DAY)¦commit_date - 1», last_day(commit_date) FROM history_t
SELECT dayofweek(commit_date), isodow(commit_date), week(commit_date), weekofyear(commit_date), isoyear(commit_date), quarter(commit_date), dayofmonth(commit_date), dayname(commit_date), monthname(commit_date), epoch(commit_date) FROM history_t
SELECT hour(time), minute(time), second(time), date(time), last_day(time), EXTRACT(DOW FROM time), EXTRACT(DAYOFYEAR FROM time), date_part('epoch', time), date_trunc('week', time) FROM hourly_h
SELECT datediff('year', time, DATE '1970-01-01'), datediff('quarter', time, DATE '1970-01-01'), datediff('month', time, DATE '1970-01-01'), datediff('week', time, DATE '2000-03-08'), date_diff('day', time, DATE '1970-01-01') FROM hourly_h
SELECT datediff('hour', time, TIMESTAMP '2000-01-01 05:30:00'), datediff('minute', time, TIMESTAMP '2000-01-01 05:30:10'), datediff('seconds', time, TIMESTAMP '2000-01-01 05:30:10') FROM hourly_h
SELECT «datediff(commit_date, '2000-01-01')¦commit_date - DATE '2000-01-01'» FROM history_t
SELECT strftime(time, '%a %A %b %B %d %-d %G %H %I %j %m %M %p %S %f %u %U %V %w %W %y %Y %%'), strftime('%Y-%m', date(time)) FROM hourly_h
SELECT date_trunc('month', commit_date), date_trunc('year', commit_date), date_trunc('quarter', commit_date), make_date(year(commit_date), 1, 1) FROM history_t
SELECT EXTRACT(DAY FROM time - TIMESTAMP '1763-01-01'), EXTRACT(EPOCH FROM time - TIMESTAMP '1970-01-01'), time - TIMESTAMP '1970-01-01' > INTERVAL 5 HOUR FROM hourly_h
SELECT epoch(TIMESTAMP '2000-07-01 12:00:00' AT TIME ZONE 'America/New_York'), «time¦(time AT TIME ZONE 'UTC')» AT TIME ZONE 'Asia/Tokyo' FROM hourly_h WHERE time > '1970-01-01'
SELECT count(*) FROM history_t WHERE commit_date < current_date AND commit_date < now()
SELECT * FROM hourly_h WHERE time BETWEEN '1969-12-31 20:00:00' AND '1970-01-01 05:00:00' OR date(time) = '1763-01-31'
SELECT date(time), count(*), «sum(value)¦sum(value::DECIMAL(9, 1))», min(value), max(time) FROM hourly_h WHERE value > 0 AND time >= '1969-12-31 12:00:00' GROUP BY 1
SELECT hour(time), avg(value), count(value) FROM hourly_h WHERE station = 'US1' GROUP BY 1
SELECT hour(time - TIMESTAMP '1970-01-01') FROM hourly_h -- error: use datediff()
SELECT datediff('fortnight', now(), now()) -- error: unit 'fortnight'
SELECT strftime(now(), '%Q') -- error: %Q in strftime
SELECT to_char(now(), 'YYYY-MM') -- error: '%Y-%m-%d'
SELECT INTERVAL '1:30' HOUR TO MINUTE -- error: INTERVAL with TO

-- Scalar functions
SELECT if(ok, 1, 2.5), ifnull(n, 0), mod(n, 3), sign(value), sign(n), power(n, 2), sqrt(abs(value)), trunc(value), round(value / 3, 2), exp(n), ln(abs(value) + 1), log(100), log10(100), pi() FROM history_t
SELECT substr('hello', -2), substr('hello', 0, 2), substring('hello' FROM 2 FOR 2), substr('hello', -4, 2), substr(station, n) FROM history_t
SELECT trim('  a '), trim(LEADING 'x' FROM 'xax'), trim('xax', 'x'), position('l' IN 'hello'), replace('aaa', 'a', 'b'), split_part('a,b', ',', 2), lpad('a', 3, 'xy'), right('abc', 2), concat_ws('-', 'a', NULL, 'b'), regexp_replace('aaa', 'a', 'b'), starts_with('ab', 'a')
SELECT «overlay('hello' PLACING 'X' FROM 2 FOR 3)¦'hXo'»
SELECT abs(n) OVER () FROM t -- error: OVER in this call of abs
SELECT abs(DISTINCT n) FROM t -- error: DISTINCT in this call of abs
SELECT year(now()) FILTER (WHERE false) -- error: FILTER in this call of year
SELECT abs(n ORDER BY n) FROM t -- error: ORDER BY
SELECT abs(x => 1) -- error: named argument
SELECT abs('a') -- error: types of arguments in abs
SELECT if(true, 1) -- error: takes 3
SELECT md5('a') -- error: no function named "md5"
SELECT monthnam(now()) -- error: nearest: monthname
SELECT floor(1.55, 1) -- error: FLOOR with a scale

-- Aggregates
SELECT count(), count_if(ok), sum(n > 0), avg(«ok¦ok::INT»), sum(DISTINCT n), avg(DISTINCT n), stddev(DISTINCT n), variance(n), bit_or(n), count(*) FILTER (WHERE ok) FROM history_t
SELECT station, «corr(n, value)¦nullif(corr(n, value), 'NaN')», covar_samp(n, value), regr_slope(n, value), regr_intercept(n, value), regr_r2(n, value), regr_count(n, value), regr_avgx(n, value), regr_avgy(n, value), regr_sxx(n, value), regr_syy(n, value), regr_sxy(n, value) FROM history_t GROUP BY 1
SELECT station, arg_max(value, commit_date), arg_min(flag, commit_date), max_by(n, commit_date) FILTER (WHERE ok) FROM history_t GROUP BY 1
SELECT arg_max(value, commit_date) OVER (PARTITION BY station), arg_min(n, commit_date) OVER (PARTITION BY station ORDER BY commit_date ROWS 2 PRECEDING) FROM history_t
SELECT mode(value), mode() WITHIN GROUP (ORDER BY value), percentile_disc(0.9) WITHIN GROUP (ORDER BY value), percentile_disc(0.25) WITHIN GROUP (ORDER BY n DESC), percentile_cont(0.3) WITHIN GROUP (ORDER BY n), quantile_cont(value, 0.8), quantile_disc(flag, 0), quantile_disc(commit_date, 1) FROM history_t
SELECT quantile_disc(x, 0.07), quantile_disc(x, 0.29), quantile_disc(x, 0.5) FROM range(100) r(x)
SELECT station, group_concat(n ORDER BY commit_date DESC), «group_concat(flag ORDER BY commit_date DESC SEPARATOR ';')¦string_agg(flag, ';' ORDER BY commit_date DESC)» FROM history_t GROUP BY 1
SELECT station, group_concat(DISTINCT flag ORDER BY flag) FROM history_t GROUP BY 1
SELECT station, first(n ORDER BY commit_date), last(n ORDER BY commit_date), any_value(station) FROM history_t GROUP BY 1
SELECT sum(n), avg(value), mode(n), count(n), stddev(n), arg_max(n, value), group_concat(flag) FROM history_t WHERE n > 99
SELECT group_concat(n ORDER BY n), group_concat(n ORDER BY flag) FROM t -- error: a second ORDER BY
SELECT sum(station) FROM t -- error: types of arguments in sum
SELECT sum(max(n)) FROM t -- error: aggregate inside an aggregate
SELECT count(t.*) FROM t -- error: * as an argument
SELECT corr(DISTINCT n, value) FROM t -- error: DISTINCT in this call of corr
SELECT sum(n IGNORE NULLS) OVER () FROM t -- error: IGNORE NULLS
SELECT sum(n) WITHIN GROUP (ORDER BY n) FROM t -- error: WITHIN GROUP
SELECT array_agg(n LIMIT 1) FROM t -- error: LIMIT 1 in the arguments
SELECT quantile_disc(n, 2) FROM t -- error: from 0 to 1

-- Windows
SELECT sum(n) OVER w, percent_rank() OVER w, cume_dist() OVER w, count(*) OVER (w ROWS 1 PRECEDING), lag(n, 1, 0) OVER w FROM history_t WINDOW p AS (PARTITION BY station), w AS («p¦PARTITION BY station» ORDER BY commit_date)
SELECT station, sum(n), sum(sum(n)) OVER (ORDER BY station), rank() OVER (ORDER BY count(*)) FROM history_t GROUP BY 1
SELECT station, n FROM history_t QUALIFY row_number() OVER (PARTITION BY station ORDER BY commit_date DESC) = 1
SELECT station, n FROM history_t ORDER BY row_number() OVER (ORDER BY commit_date DESC, station) LIMIT 4
SELECT sum(n) OVER (ORDER BY commit_date RANGE 1 PRECEDING), sum(n) OVER (ORDER BY commit_date RANGE INTERVAL 1 MONTH PRECEDING), count(*) OVER (ORDER BY value RANGE BETWEEN 0.5 PRECEDING AND 0.5 FOLLOWING) FROM history_t
SELECT rank() FROM t -- error: needs OVER
SELECT rank() FILTER (WHERE ok) OVER () FROM t -- error: FILTER in this call of rank
SELECT lag(n, n) OVER (ORDER BY station) FROM t -- error: computed offset
SELECT lag(n, 1, 0.5) OVER (ORDER BY station) FROM t -- error: must be an integer
SELECT sum(n) OVER (ORDER BY station ROWS n PRECEDING) FROM t -- error: offset n in a ROWS frame
SELECT sum(value) OVER (ORDER BY time RANGE 1 PRECEDING) FROM hourly_h -- error: must be an INTERVAL
SELECT string_agg(flag, ',') OVER (ORDER BY station ROWS 1 PRECEDING) FROM t -- error: moving frame

-- Decorrelation, inferred types and limits
SELECT station, (SELECT max(n) FROM history_t h WHERE h.station = s.station AND s.height > 0) FROM s -- error: correlated subquery
SELECT station, (SELECT count(*) FROM history_t h WHERE h.station = s.station AND s.height > 0) FROM s -- error: correlated subquery
SELECT station, (SELECT max(n) + s.height FROM history_t h WHERE h.station = s.station) FROM s -- error: correlated subquery
SELECT station FROM s WHERE EXISTS (SELECT 1 FROM history_t h WHERE h.station = s.station OR h.value = s.height)
SELECT station FROM s WHERE EXISTS (SELECT 1 FROM t LEFT JOIN history_p p ON p.station = s.station AND p.m > 4 WHERE p.m IS NULL) -- error: correlated subquery
SELECT station FROM s WHERE 2 IN (SELECT row_number() OVER (ORDER BY commit_date) FROM history_t h WHERE h.station = s.station AND n > 3)
SELECT station FROM s WHERE EXISTS (SELECT 1 FROM t WHERE t.station = s.station UNION ALL SELECT 1 FROM history_p p WHERE p.value = s.height) -- error: correlated subquery
SELECT station FROM s WHERE EXISTS (SELECT 1 FROM t WHERE t.station = s.station AND EXISTS (SELECT 1 FROM history_p p WHERE p.value = s.height)) -- error: correlated subquery
SELECT station FROM s WHERE EXISTS (SELECT 1 FROM history_t h WHERE h.station > s.station GROUP BY ok HAVING count(*) > 4) -- error: correlated subquery
SELECT station, (SELECT count(*) FROM (SELECT DISTINCT n FROM history_t h WHERE h.station = s.station)) FROM s
SELECT station, (SELECT avg(n) FROM (SELECT n FROM history_t h WHERE h.station = s.station ORDER BY commit_date DESC LIMIT 3)) FROM s -- error: correlated subquery
SELECT station, (SELECT max(c) FROM (SELECT count(*) AS c FROM history_t h WHERE h.station = s.station GROUP BY ok)) FROM s
SELECT station, (SELECT count(*) FROM history_t h WHERE h.station = s.station GROUP BY h.station) FROM s
SELECT a.n, (SELECT n FROM history_t b WHERE b.station = a.station AND b.commit_date = a.commit_date - 1) FROM history_t a
SELECT a.n, (SELECT n FROM history_t b WHERE b.station = a.station AND b.commit_date < a.commit_date ORDER BY commit_date DESC LIMIT 1) FROM history_t a -- error: correlated subquery
SELECT a.n, (SELECT count(*) FROM history_t b WHERE b.n IS NOT DISTINCT FROM a.n) FROM history_t a -- error: correlated subquery
SELECT a.n, (SELECT count(*) FROM history_t b WHERE b.value = a.n) FROM history_t a
SELECT a.n, (SELECT count(*) FROM history_t b WHERE year(b.commit_date) = year(a.commit_date)) FROM history_t a -- error: correlated subquery
SELECT a.n, (SELECT count(*) FROM history_t b WHERE b.n % 2 = a.n) FROM history_t a -- error: correlated subquery
SELECT station, (SELECT s.height + 1) FROM s -- error: correlated subquery
SELECT n FROM history_t WHERE (station, n) NOT IN (SELECT station, m FROM history_p)
SELECT CASE WHEN ok THEN 1 ELSE 2.5 END / 2, CASE WHEN ok THEN 1 ELSE 2.5 END + 1, coalesce(n, value) * 2, CAST(coalesce(n, value) AS BIGINT) FROM history_t
SELECT x + 1, x / 2, CAST(x AS BIGINT), sum(x) OVER () FROM (SELECT 1 AS x UNION ALL SELECT 2.7::DOUBLE)
SELECT sum(x), avg(x), median(x) FROM (SELECT n AS x FROM history_t UNION ALL SELECT value FROM history_p)
SELECT x + INTERVAL 1 HOUR FROM (SELECT commit_date AS x FROM history_t UNION ALL SELECT time FROM hourly_h)
SELECT n FROM history_t WHERE n IN (1, 2.5) OR n > '3' OR n BETWEEN -1.5 AND -0.5
SELECT count(*) FROM history_t WHERE value > (SELECT avg(value) FROM history_t) AND n > 1.5
SELECT station, max(value) FROM history_t GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 2
SELECT DISTINCT n FROM history_t ORDER BY n NULLS FIRST LIMIT 3
SELECT value FROM (SELECT * FROM history_t ORDER BY value DESC LIMIT 5) WHERE value < 30
SELECT count(*) FROM (SELECT * FROM history_t LIMIT 7 OFFSET 33)
SELECT lead(n) OVER (ORDER BY commit_date, station) FROM history_t ORDER BY commit_date, station LIMIT 3
SELECT (value + 1) * 2, value - (n - 1), (value + 1) / (n + 10) FROM history_t WHERE value > (1 + 1) * 0.1

-- Correlated columns of two relations that have the same name.
SELECT count(*) FROM history_t a WHERE NOT EXISTS (SELECT * FROM history_t b JOIN history_t c USING (station) WHERE a.commit_date = c.commit_date AND b.commit_date <> a.commit_date)
SELECT count(*) FROM history_t a WHERE a.commit_date NOT IN (SELECT c.commit_date FROM history_t b FULL JOIN history_p c ON b.station = c.station WHERE b.station = a.station AND a.flag = c.station)
WITH h AS (SELECT station, commit_date FROM history_t) SELECT count(*) FROM h a WHERE EXISTS (SELECT * FROM h b JOIN h c USING (station) WHERE a.commit_date = c.commit_date AND b.commit_date <> a.commit_date)
SELECT a.station, a.commit_date, (SELECT count(*) FROM history_t b, history_p c WHERE b.commit_date = a.commit_date AND c.commit_date = a.commit_date + 1) FROM history_t a
SELECT count(*) FROM history_t a1 JOIN history_t a2 ON a2.station = a1.station FULL JOIN history_t a3 ON a3.station = a1.station OR (a1.ok IS TRUE) WHERE a2.commit_date NOT IN (SELECT a5.commit_date FROM history_p a5 WHERE a1.flag = a5.station)

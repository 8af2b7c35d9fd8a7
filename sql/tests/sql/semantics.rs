//! Results that DuckDB cannot check: exact sums, column order and names, and Daybook's own tables.

use crate::fixture::{assert_fails, query_cells, query_csv};

#[test]
fn subqueries_that_read_different_rows_are_computed_separately() {
    for (first, second, expected) in [
        ("count(*) FROM history_gauge WHERE value > 1", "count(*) FROM history_gauge", "3,8"),
        ("count(*) FROM history_gauge", "count(*) FROM gauge", "8,1"),
        (
            "sum(value) FROM history_gauge AS OF '@main~1'",
            "sum(value) FROM history_gauge",
            "43.6,40.0",
        ),
        (
            "count(*) FROM changes('gauge', 'main~1', 'main')",
            "count(*) FROM changes('gauge', 'main', 'main')",
            "1,0",
        ),
        ("count(*) FROM range(3)", "count(*) FROM range(5)", "3,5"),
        (
            "value FROM history_gauge ORDER BY value LIMIT 1",
            "value FROM history_gauge ORDER BY value DESC LIMIT 1",
            "0.4,32.2",
        ),
    ] {
        assert_eq!(query_cells(&format!("SELECT (SELECT {first}), (SELECT {second})")), expected);
    }
}

#[test]
fn using_key_is_coalesced_and_first_in_wildcard() {
    let left = "(VALUES ('a', 1), ('b', 2)) l(x, key)";
    let right = "(VALUES (2, 'c'), (3, 'd')) r(key, y)";
    for join in ["FULL JOIN {} USING (key)", "NATURAL FULL JOIN {}"] {
        let sql = format!("SELECT * FROM {left} {} ORDER BY key", join.replace("{}", right));
        assert_eq!(query_csv(&sql), "key,x,y\n1,a,\n2,b,c\n3,,d\n");
    }
    let sql = format!("SELECT r.*, l.key FROM {left} LEFT JOIN {right} USING (key) WHERE key = 1");
    assert_eq!(query_csv(&sql), "key,y,key_1\n,,1\n");
}

#[test]
fn sliding_aggregates_keep_no_residue_of_earlier_rows() {
    let rows = "(VALUES (1, 1e18), (2, 1 / 3), (3, 0.1), (4, 0.2), (5, 0.0), (6, 0.0), (7, 0.1),
                (8, 0.1)) rows(day, value)";
    let slide = |function: &str| {
        query_cells(&format!(
            "SELECT {function}(value) OVER (ORDER BY day ROWS 1 PRECEDING) FROM {rows}
             ORDER BY day OFFSET 3"
        ))
    };
    assert_eq!(slide("sum"), "0.3 0.2 0.0 0.1 0.2");
    assert_eq!(slide("avg"), "0.15 0.1 0.0 0.05 0.1");
    assert_eq!(slide("stddev_pop"), "0.05 0.1 0.0 0.05 0.0");
}

#[test]
fn sums_of_decimals_equal_their_literals() {
    for (term, count, sum) in [
        ("0.1", 3, "0.3"),
        ("0.07", 100_000, "7000"),
        ("123456789012.35", 3, "370370367037.05"),
        ("0.000000000011", 3, "0.000000000033"),
    ] {
        let sql = format!("SELECT sum({term}) = {sum} FROM range({count})");
        assert_eq!(query_cells(&sql), "true", "{sql}");
    }
    assert_eq!(query_cells("SELECT avg(0.1), stddev(0.1) FROM range(3)"), "0.1,0.0");
}

#[test]
fn ties_are_broken_by_value() {
    let rows = "(VALUES ('b', 1), ('c', 1), ('a', 1)) rows(name, value)";
    let sql = format!("SELECT mode(name), arg_min(name, value), arg_max(name, value) FROM {rows}");
    assert_eq!(query_cells(&sql), "a,a,c");
}

#[test]
fn date_plus_whole_days_stays_a_date() {
    let sql = "SELECT DATE '2000-01-31' + INTERVAL 1 MONTH, DATE '2000-01-31' + INTERVAL 36 HOUR";
    assert_eq!(query_cells(sql), "2000-02-29,2000-02-01T12:00:00");
}

#[test]
fn information_schema_lists_tables_and_columns() {
    assert_eq!(
        query_cells(
            "SELECT table_name, table_type FROM information_schema.tables WHERE table_name ~ '^(h.*_)?gauge'"
        ),
        "gauge,BASE TABLE history_gauge,VIEW"
    );
    assert_eq!(
        query_cells(
            "SELECT ordinal_position, column_name, data_type, unit FROM information_schema.columns
             WHERE table_name = 'gauge'"
        ),
        "1,station,text, 2,value,double,mm"
    );
    assert_eq!(
        query_cells("DESCRIBE SELECT value, 1 AS one FROM gauge"),
        "value,double,mm one,bigint,"
    );
}

#[test]
fn hourly_view_requires_24_hour_columns() {
    assert_fails("SELECT * FROM hourly_temp", "lacks the columns hour0 to hour23");
}

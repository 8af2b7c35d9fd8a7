//! Imports that do not match a user table's schema, with and without `--alter`.

use crate::harness::{CommandOutput, Sandbox};

fn import(sandbox: &Sandbox, rows: &str, options: &str) -> CommandOutput {
    sandbox.write("in.csv", rows);
    sandbox.run(&format!("import table t in.csv {options}"))
}

#[test]
fn correction_is_preserved_when_its_column_widens_twice() {
    let sandbox = Sandbox::new();
    import(&sandbox, "k,v\na,1\nb,2\n", "--key k").assert_ok();
    sandbox.run("correct t --station a --set v=5 -m Why").assert_ok();
    import(&sandbox, "k,v\nc,1.5\n", "--alter").assert_ok();
    import(&sandbox, "k,v\nd,high\n", "--alter").assert_ok();
    let values = || sandbox.run("show t -r csv").parse_column("v").join(" ");
    assert_eq!(values(), "5.0 2.0 1.5 high");
    sandbox.run("corrections -r csv").assert_stdout_has(",a,v,1.0,5.0,");
    sandbox.run("revert main~2").assert_ok();
    assert_eq!(values(), "1.0 2.0 1.5 high");
    sandbox.run("verify").assert_ok();
}

#[test]
fn import_rejects_leading_zeros_without_explicit_type() {
    let sandbox = Sandbox::new();
    import(&sandbox, "k,zip\n7,12345\n", "--key k").assert_ok();
    import(&sandbox, "k,zip\n007,1\n", "--alter").assert_error("--type k=integer");
    import(&sandbox, "k,zip\n8,01234\n", "").assert_error("leading zeros");
    import(&sandbox, "k,zip\n09,01234\n", "--alter --type k=integer").assert_ok();
    sandbox.run("show t -r csv").assert_stdout_eq("k,zip\n7,12345\n9,01234\n");
}

#[test]
fn punctuation_between_digits_distinguishes_columns() {
    let sandbox = Sandbox::new();
    import(&sandbox, "k,PM10\na,30\n", "--key k").assert_ok();
    import(&sandbox, "k,PM1.0\na,1\n", "").assert_error("no column pm1_0");
    import(&sandbox, "k,PM1.0,pm 10\nb,1,2\n", "--alter").assert_ok();
    sandbox.run("show t -r csv").assert_stdout_eq("k,pm10,pm1_0\na,30,\nb,2,1\n");
}

#[test]
fn alter_rejects_managed_tables() {
    let sandbox = Sandbox::with_example("ghcn");
    sandbox.write("in.csv", "station,code,elevation\nXAC00000001,XA,high\n");
    for table in ["stations", "countries"] {
        let import = sandbox.run(&format!("import table {table} in.csv --alter"));
        import.assert_error("its columns cannot change");
    }
}

#[test]
fn declared_timestamp_stays_in_key_on_later_imports() {
    let (sandbox, options) = (Sandbox::new(), "--key k,time --date-column time");
    import(&sandbox, "time,k\n2024-01-05 00:00,x\n", &format!("{options} --type time=timestamp"))
        .assert_ok();
    import(&sandbox, "time,k\n2024-01-05 01:00,x\n", options).assert_stdout_has("1 added");
    assert_eq!(sandbox.run("show t -r csv").parse_rows().len(), 2);
}

#[test]
fn import_rejects_user_column_named_commit_date() {
    let sandbox = Sandbox::new();
    for key in ["k", "k,commit_date"] {
        import(
            &sandbox,
            "k,commit_date\na,2020-01-01\n",
            &format!("--key {key} --date 2024-01-01"),
        )
        .assert_error("rename that column");
    }
}

#[test]
fn user_column_does_not_shadow_result_column() {
    let sandbox = Sandbox::new();
    let rows = "unit,date,v\nu1,2024-05-01 06:00,1e308\nu1,2024-05-02 06:00,2\n";
    import(&sandbox, rows, "--key unit,date --date-column date").assert_ok();
    sandbox.run("top t -r csv").assert_stdout_has(",date,value,latitude,longitude,date_\n");
    sandbox
        .run("correct t --station u1 --from 2024 --columns v --scale 10 -m Why")
        .assert_error("cannot represent");

    let sandbox = Sandbox::new();
    import(&sandbox, "unit,v\nu1,1\n", "--key unit").assert_ok();
    sandbox.run("correct t --station u1 --set v=2 -m Why").assert_ok();
    assert_eq!(sandbox.run("corrections -r csv").parse_column("key"), ["u1"]);
}

#[test]
fn merge_formats_widened_correction_equally_in_both_directions() {
    for [first, second] in [["main", "side"], ["side", "main"]] {
        let sandbox = Sandbox::new();
        import(&sandbox, "k,v\na,1\n", "--key k").assert_ok();
        sandbox.run("correct t --station a --set v=7 -m Why").assert_ok();
        sandbox.run("branch side").assert_ok();
        import(&sandbox, "k,v\nb,1.5\n", "--alter").assert_ok();
        import(&sandbox, "k,v\nc,high\n", "--alter").assert_ok();
        sandbox.run("switch side").assert_ok();
        import(&sandbox, "k,v\nd,8\n", "").assert_ok();
        sandbox.run(&format!("switch {first}")).assert_ok();
        sandbox.run(&format!("merge {second}")).assert_ok();
        assert_eq!(sandbox.run("show t -r csv").parse_column("v"), ["7.0", "1.5", "high", "8"]);
    }
}

#[test]
fn merge_with_theirs_loses_no_rows_when_columns_differ() {
    let sandbox = Sandbox::new();
    import(&sandbox, "k,v\na,1\n", "--key k").assert_ok();
    sandbox.run("branch side").assert_ok();
    import(&sandbox, "k,x\nb,2\n", "--alter").assert_ok();
    sandbox.run("switch side").assert_ok();
    import(&sandbox, "k,y\nc,3\n", "--alter").assert_ok();
    sandbox.run("merge main --theirs").assert_error("--alter");
    import(&sandbox, "k,x\nc,\n", "--alter").assert_ok();
    sandbox.run("merge main").assert_ok();
    sandbox.run("show t -r csv").assert_stdout_eq("k,v,y,x\na,1,,\nb,,,2\nc,,3,\n");
}

#[test]
fn alter_never_rounds_a_stored_value() {
    const LONG: &str = "9007199254740993";
    for correction in [None, Some("1")] {
        let sandbox = Sandbox::new();
        import(&sandbox, &format!("k,v\na,{LONG}\n"), "--key k").assert_ok();
        if let Some(value) = correction {
            sandbox.run(&format!("correct t --station a --set v={value} -m Why")).assert_ok();
        }
        for wider in ["0.1234567891", "0.123456789"] {
            import(&sandbox, &format!("k,v\nb,{wider}\n"), "--alter").assert_error(LONG);
        }
        import(&sandbox, "k,v\nb,0.1234567891\n", "--alter --type v=text").assert_ok();
        let values = sandbox.run("show t -r csv").parse_column("v");
        assert_eq!(values, [correction.unwrap_or(LONG), "0.1234567891"]);
    }
}

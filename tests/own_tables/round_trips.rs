//! Users' values are stored as typed, and survive an export and another import.

use rand::prelude::*;
use serde_json::json;

use crate::harness::Sandbox;

/// Text that CSV, spreadsheets or type inference treat specially.
const FRAGMENTS: [&str; 24] = [
    "a", "1", "007", "1E1", "-", "-5 dB", "=A1", "+", "@", "'", "\"", ",", ";", "\t", " ",
    "\u{a0}", "\n", "\r", "\r\n", "NA", "null", "#", "\u{feff}", "雨",
];
const TYPES: &str = "--type k=text,part=text,note=text,exact=decimal(9),whole=integer,real=float";

fn generate_text(rng: &mut StdRng) -> String {
    (0..rng.random_range(0..4)).map(|_| *FRAGMENTS.choose(rng).unwrap()).collect()
}

/// A JSON object. `index` makes its key unique.
fn generate_row(rng: &mut StdRng, index: u32) -> String {
    let key = json!(format!("{}{index}{}", generate_text(rng), ["x", "x "][index as usize % 2]));
    let [part, note] = [(); 2].map(|()| json!(rng.random_bool(0.8).then(|| generate_text(rng))));
    let exact = format!("{}.{:09}", rng.random::<i32>(), rng.random_range(0..1_000_000_000));
    let (whole, real) =
        (rng.random::<i64>(), rng.random::<f64>() * 10_f64.powi(rng.random_range(-30..30)));
    format!(
        r#"{{"k":{key},"part":{part},"note":{note},"exact":{exact},"whole":{whole},"real":{real:e},
            "open":{},"seen":"1901-02-03T04:05:06.{index:06}","date":"2024-01-0{}"}}"#,
        rng.random::<bool>(),
        rng.random_range(1..4)
    )
}

#[test]
fn export_and_import_change_nothing_in_any_format() {
    let mut rng = StdRng::seed_from_u64(22);
    let rows = Vec::from_iter((0..600).map(|index| generate_row(&mut rng, index)));
    let (sandbox, input) = (Sandbox::new(), format!("[{}]", rows.join(",")));
    sandbox.write("in.json", &input);
    let create = format!("--key k,part '{}' --date-column", TYPES.replace(' ', "="));
    sandbox.run(&format!("import table t in.json {create} date")).assert_stdout_has("600 added");

    let list_texts = |rows: serde_json::Value| {
        let rows = rows.as_array().unwrap().iter();
        let mut texts =
            Vec::from_iter(rows.map(|row| json!([row["k"], row["part"], row["note"]]).to_string()));
        texts.sort();
        texts
    };
    let stored = sandbox.run("history t -r json").parse_json();
    assert_eq!(list_texts(stored), list_texts(serde_json::from_str(&input).unwrap()));

    for file in ["out.csv", "out.json", "out.parquet"] {
        sandbox.run(&format!("history t -o {file}")).assert_ok();
        sandbox
            .run(&format!("import table t {file} --date-column commit_date --replace"))
            .assert_stdout_has("nothing changed");
        let copy = Sandbox::new();
        copy.run_with(&format!("import table t {create} commit_date"), [sandbox.path(file)])
            .assert_ok();
        assert_eq!(copy.get_head(), sandbox.get_head(), "{file}");
    }
    let csv = sandbox.read("out.csv");
    for record in csv::Reader::from_reader(csv.as_bytes()).into_records().map(Result::unwrap) {
        let is_formula = |cell: &str| {
            cell.trim_start().starts_with(['=', '@']) && cell.contains(char::is_alphanumeric)
        };
        assert!(!record.iter().any(is_formula), "{record:?}");
    }
}

/// Imports a reference table with the key `k`, and returns it as CSV.
#[track_caller]
fn import_and_show(text: &str) -> String {
    let sandbox = Sandbox::new();
    sandbox.write("in.csv", text);
    sandbox.run("import table t in.csv --key k").assert_ok();
    sandbox.run("show t -r csv").assert_ok().stdout.clone()
}

#[test]
fn values_are_shown_as_typed() {
    for text in [
        "k,v\na,1700000000.123456789\n",
        "k,v\na,-12345678901234567.5\nb,\n",
        "k,v\na,9007199254740993\nb,0.1234567891\n",
        "k,v\n1E1,1\n2E3,2\n",
        "k,v\n+5,1\n5,2\n",
        "k,v\n1.1,1\n1.10,2\n",
        "k,v\na,'-5 dB\nb,''=1\nc,'tis\nd,\"\"\ne,\nf,\" x\"\n",
    ] {
        assert_eq!(import_and_show(text), text);
    }
}

#[test]
fn zero_with_exponent_is_a_number() {
    assert_eq!(import_and_show("k,v\n1,0e+00\n2,25e-02\n3,0E-10\n"), "k,v\n1,0.0\n2,0.25\n3,0.0\n");
}

#[test]
fn integer_key_rejects_an_exponent() {
    let sandbox = Sandbox::new();
    sandbox.write("in.csv", "k,v\n10,1\n");
    sandbox.run("import table t in.csv --key k").assert_ok();
    sandbox.write("in.csv", "k,v\n1E1,2\n");
    sandbox.run("import table t in.csv").assert_error("line 2: k is integer");
}

#[test]
fn invalid_json_is_rejected_with_its_row() {
    let sandbox = Sandbox::new();
    for (text, cause) in [
        (r#"[{"k":1},{"k":2"#, "row 2: the JSON is truncated"),
        (r#"[{"k":1}"#, "row 2: the JSON is truncated"),
        (r#"[{"k":1},]"#, "row 2"),
        (r#"[{"k":1,"v":[2]}]"#, "row 1: v is an object or an array"),
        (r#"[{"k":1},{"v":2}]"#, "row 2: the k is empty"),
        (r#"[{"k":1}] 2"#, "follows the end"),
        ("[]", "no rows"),
    ] {
        sandbox.write("in.json", text);
        sandbox.run("import table t in.json --key k").assert_error(cause);
    }
}

/// The conversion to a double rounded twice, so the row did not equal its own value.
#[test]
#[cfg(feature = "sql")]
fn sql_finds_a_decimal_of_17_digits() {
    let sandbox = Sandbox::new();
    sandbox.write("in.csv", "k,v\na,92030920.993190389\nb,\n");
    sandbox.run("import table t in.csv --key k").assert_ok();
    for operand in ["v", "v + 0"] {
        let query = format!("SELECT k FROM t WHERE {operand} = 92030920.993190389");
        sandbox.run_with("sql -r csv -q", [query]).assert_stdout_eq("k\na\n");
    }
}

#[test]
fn long_decimals_are_exact_in_every_read() {
    const OLD: &str = "1234567890123456.75";
    let sandbox = Sandbox::new();
    sandbox.write("in.csv", format!("date,k,v\n2024-01-01,a,{OLD}\n2024-01-02,a,0.25\n"));
    sandbox.run("import table t in.csv --key k --date-column date").assert_ok();
    let read =
        |command: &str, column| sandbox.run(&format!("{command} -r csv")).parse_column(column);
    assert_eq!(read("diff 2024-01-01 2024-01-02 t", "from_v"), [OLD]);
    assert_eq!(read("diff 2024-01-02 2024-01-01 t", "to_v"), [OLD]);
    assert_eq!(read("top t", "value"), [OLD, "0.25"]);
    sandbox.run("correct t --station a --day 2024-01-01 --set v=0.75 -m Why").assert_ok();
    assert_eq!(read("changes", "from_v"), [OLD]);
    assert_eq!(read("blame t --station a --day 2024-01-01", "v"), ["0.75", OLD]);
    assert_eq!(read("history t --versions", "v"), [OLD, "0.75", "0.25"]);
}

/// Both values round to one double, so a condition on either used to select both rows.
#[cfg(feature = "sql")]
#[test]
fn correct_where_rejects_columns_with_long_decimals() {
    let sandbox = Sandbox::new();
    sandbox.write("in.csv", "k,v\na,1234567890.123456789\nb,1234567890.123456788\n");
    sandbox.run("import table t in.csv --key k").assert_ok();
    sandbox.run("import table u in.csv --key v --type 'v=decimal(9)'").assert_ok();
    let delete_rows = |table: &str, condition: &str| {
        sandbox.run_with(&format!("correct {table} --delete -m Why --where"), [condition])
    };
    delete_rows("t", "V = 1234567890.123456789").assert_error("column v has decimals of over 15");
    delete_rows("u", "k = 'a'").assert_error("column v has decimals of over 15");
    delete_rows("t", "k = 'a'").assert_ok();
    assert_eq!(sandbox.run("show t -r csv").parse_column("k"), ["b"]);
}

#[test]
fn station_id_is_trimmed_unless_it_is_a_stored_key() {
    let sandbox = Sandbox::new();
    let rows = "date,k,v\n2024-01-01,\" roof\",1\n2024-01-01,roof,2\n2024-01-01,yard,3\n";
    sandbox.write("in.csv", rows);
    sandbox.run("import table t in.csv --key k --date-column date").assert_ok();
    let read =
        |command: &str, column| sandbox.run(&format!("{command} -r csv")).parse_column(column);
    assert_eq!(read("show t --station ' roof'", "v"), ["1"]);
    assert_eq!(read("history t --station 'roof, yard'", "v"), ["2", "3"]);
    assert_eq!(read("series t.v --station ' roof'", "t_v"), ["1.0"]);
    sandbox.run("correct t --station ' roof, yard' --day 2024-01-01 --set v=9 -m Why").assert_ok();
    assert_eq!(read("show t", "v"), ["9", "2", "9"]);
}

#[test]
fn output_inside_a_repository_is_rejected() {
    let sandbox = Sandbox::new();
    sandbox.write("in.csv", "k,v\na,1\n");
    sandbox.run("import table t in.csv --key k").assert_ok();
    sandbox.run("push ./remote").assert_ok();
    for command in [
        "show t -r csv -o .daybook/root",
        "show t -r csv -o remote/../.daybook/new.csv",
        "show t -r csv -o remote/root",
        "split --input-pattern in.csv --output-dir .daybook",
    ] {
        sandbox.run(command).assert_error("is inside the repository directory");
    }
    for command in ["show t -o .daybook/../out.csv", "verify", "-C remote verify"] {
        sandbox.run(command).assert_ok();
    }
}

//! Users' own tables, from CSV and Parquet.

mod round_trips;
mod station_files;
mod table_names;

use crate::harness::Sandbox;

const SOIL: &str = "Date,Plot,Depth,Moisture (%),Note
2024-05-01,007,10,31.5,
2024-05-01,007,30,28,dry
2024-05-01,12,10,NA,\"stones, roots\"
2024-05-02,007,10,30.25,
2024-05-03,007,10,29,
";
const IMPORT: &str = "import table soil in.csv --date-column date";

fn import_soil(text: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("in.csv", text);
    sandbox.run(&format!("{IMPORT} --key plot,depth")).assert_ok();
    sandbox
}

fn get_types(sandbox: &Sandbox, table: &str) -> String {
    sandbox.run(&format!("tables {table} -r csv")).parse_column("type").join(" ")
}

#[test]
fn types_are_inferred_from_whole_file() {
    let sandbox = Sandbox::new();
    let mut text = "id,code,whole,late,tiny,serial,open,since,seen,mixed,country\n".to_owned();
    for id in 0..3000 {
        let (code, late, mixed) = if id == 2999 { ("07", "0.25", "T") } else { ("7", "1", "2") };
        text += &format!(
            "{id},{code},-3,{late},1e-12,{0}{0},TRUE,2024-01-31,2024-01-31 12:00,{mixed},NA\n",
            u32::MAX
        );
    }
    text = text.replacen(",NA\n", ",FR\n", 1);
    sandbox.write("in.csv", text);
    let import = sandbox.run("import table things in.csv --key id");
    import
        .assert_stdout_has("3,000 added")
        .assert_stdout_has("mixed is text, because line 3001 has \"T\"");
    let expected = "integer text integer decimal(2) float text boolean date timestamp text text";
    assert_eq!(get_types(&sandbox, "things"), expected);
    let last = sandbox.run("show things --station 2999 --columns code,late,country -r csv");
    last.assert_stdout_eq("id,code,late,country\n2999,07,0.25,NA\n");
}

#[test]
fn resaved_table_gives_same_commit() {
    let clean = import_soil(SOIL);
    assert_eq!(get_types(&clean, "soil"), "text integer decimal(2) text");
    let resaved = "Soil survey\r\n\r\nDATE;PLOT;DEPTH;MOISTURE (%);NOTE;\r\n03.05.2024;007;10;29;;\r\n;;;;;\r\n\
                   01.05.2024;007;10;31,5;;\r\n01.05.2024;007;30;28;dry;\r\n\
                   01.05.2024;12;10;;stones, roots;\r\n02.05.2024;007;10;30,25;;\r\n";
    assert_eq!(import_soil(resaved).get_head(), clean.get_head());

    clean.run("history soil -o soil.parquet").assert_ok();
    clean
        .run("import table soil soil.parquet --date-column commit_date")
        .assert_stdout_has("nothing changed");
    clean
        .run("import table copy soil.parquet --key plot,depth --date-column commit_date")
        .assert_ok();
    assert_eq!(get_types(&clean, "copy"), "text integer float text");
    assert_eq!(clean.run("history copy -r csv").parse_column("note")[2], "stones, roots");
}

#[test]
fn invalid_files_are_rejected_with_line_numbers() {
    let sandbox = import_soil(SOIL);
    for (rows, cause) in [
        (
            "2024-06-01,1,1,5\n2024-06-02,1,1,5\n2024-06-01,1,1,6",
            "line 2 and line 4 have the same key: 1, 1 on 2024-06-01",
        ),
        ("2024-06-01,,1,5", "line 2: the plot is empty"),
        ("2024-06-31,1,1,5", "line 2: \"2024-06-31\" is not a day"),
        ("01/02/2024,1,1,5", "the day or the month first"),
        ("2024-06-01,1,1,5.125", "line 2: in moisture, \"5.125\" is not a number in steps of 0.01"),
        ("2024-06-01,1,1", "line 2: the table has 4 columns"),
        ("", "no rows"),
    ] {
        sandbox.write("in.csv", format!("date,plot,depth,moisture\n{rows}\n"));
        sandbox.run(IMPORT).assert_error(cause);
    }
    sandbox.write("in.csv", SOIL);
    sandbox.run("import table soil in.csv").assert_error("soil is a daily table");
    sandbox.run(&format!("{IMPORT} --key plot")).assert_error("the key of soil is plot, depth");
    sandbox.run("import table other in.csv").assert_error("--key");
    sandbox
        .run("import table corrections in.csv --key plot,depth,date")
        .assert_error("keeps that table");
    sandbox.write("cut.parquet", "PAR1 and no more");
    sandbox
        .run("import table other cut.parquet --key plot")
        .assert_error("cannot read it as Parquet");
    assert_eq!(sandbox.run("revisions -r csv").parse_rows().len(), 1);

    sandbox
        .write("in.csv", "date,plot,depth,moisture\nsoon,1,1,5\n2024-06-01,1\n2024-06-01,1,1,5\n");
    sandbox
        .run(&format!("{IMPORT} --skip-bad-lines"))
        .assert_stdout_has("2 bad lines")
        .assert_stdout_has("1 added");
}

#[test]
fn alter_adds_column_and_preserves_corrections() {
    let sandbox = import_soil(SOIL);
    sandbox
        .run("correct soil --station 007 --from 2024 --scale 2 -m Why")
        .assert_error("among: moisture");
    sandbox
        .run("correct soil --key 007 --key 30 --day 2024-05-01 --set moisture=2.8 -m Why")
        .assert_ok();

    sandbox.write("in.csv", "date,plot,depth,ph\n2024-05-01,007,30,6.5\n");
    sandbox.run(IMPORT).assert_error("soil has no column ph; --alter");
    sandbox.run(&format!("{IMPORT} --alter")).assert_stdout_has("added the column ph");
    let row = || sandbox.run("show soil 2024-05-01 -r csv").parse_rows().remove(1);
    assert_eq!(
        ["moisture", "note", "ph"].map(|column| row()[column].clone()),
        ["2.8", "dry", "6.5"]
    );
    assert_eq!(sandbox.run("changes -r csv").parse_column("to_ph"), ["6.5"]);
    let blame = sandbox.run("blame soil --day 2024-05-01 --key 007 --key 30 -r csv");
    assert_eq!(blame.parse_column("ph"), ["6.5", "", ""]);

    sandbox.write("in.csv", "date,plot,depth,ph\n2024-05-01,007,30,6.55\n");
    sandbox
        .run(&format!("{IMPORT} --alter"))
        .assert_stdout_has("ph was decimal(1), and is now decimal(2)");
    assert_eq!(sandbox.run("changes -r csv").parse_column("to_ph"), ["6.55"]);
    sandbox.run("revert main~2").assert_ok();
    assert_eq!(row()["moisture"].parse(), Ok(28.0));
    sandbox.run("verify").assert_ok();
}

#[test]
fn replace_removes_rows_only_within_each_keys_date_range() {
    let sandbox = import_soil(SOIL);
    sandbox.write("in.csv", "date,plot,depth,moisture\n2024-05-02,007,30,1\n2024-05-04,007,10,2\n");
    sandbox.run(&format!("{IMPORT} --replace")).assert_stdout_has("2 added, 0 changed, 2 removed");
    assert_eq!(sandbox.run("log -r csv").parse_column("rows"), ["1", "1", "3"]);

    sandbox.write("in.csv", "plot,depth,moisture\n12,10,3\n");
    sandbox
        .run("import table soil in.csv --date 2024-05-09 --tag may")
        .assert_stdout_has("1 added");
    assert_eq!(sandbox.run("tag -r csv").parse_column("head_commit"), [sandbox.get_head()]);
}

#[test]
fn date_column_with_times_is_stored_as_timestamp() {
    let sandbox = Sandbox::new();
    sandbox.write("in.csv", "time,station,value\n2024-05-01 06:00,1,2\n2024-05-01 18:00,1,3\n");
    sandbox.run("import table t in.csv --key station --date-column time").assert_error("same key");
    sandbox.run("import table t in.csv --key station,time --date-column time").assert_ok();
    assert_eq!(get_types(&sandbox, "t"), "text timestamp integer");
}

#[test]
fn memory_limit_does_not_affect_result() {
    let rows = |stations: std::ops::Range<u32>, step| {
        let days = move |plot| (1..=28).step_by(step).map(move |day| (plot, day));
        let row = |(plot, day)| format!("{day}/2/2024;{plot};{plot},{day};note {}\n", plot % day);
        "date;plot;value;note\n".to_owned() + &stations.flat_map(days).map(row).collect::<String>()
    };
    let run_imports = |memory: &str| {
        let sandbox = Sandbox::new();
        let import =
            format!("import table t in.csv --key plot --date-column date --memory {memory}");
        sandbox.write("in.csv", rows(0..30, 1) + "soon;1;1;\n1/2/2024;1\n");
        sandbox
            .run(&format!("{import} --skip-bad-lines"))
            .assert_stdout_has("840 added")
            .assert_stdout_has("2 bad lines");
        sandbox.write("in.csv", rows(20..40, 9));
        let replaced = sandbox.run(&format!("{import} --replace"));
        replaced.assert_stdout_has("40 added, 0 changed, 240 removed");
        sandbox.write("in.csv", rows(0..30, 1) + "3/2/2024;0;1;\n");
        sandbox.run(&import).assert_error("line 4 and line 842 have the same key");
        (sandbox.get_head(), replaced.stdout.contains("spilled to disk"))
    };
    let (in_memory, spilled) = (run_imports("1G"), run_imports("2k"));
    assert_eq!((in_memory.0, in_memory.1, spilled.1), (spilled.0, false, true));
}

#[test]
fn decimal_separator_is_inferred_per_column() {
    let values = |text: &str| {
        let sandbox = Sandbox::new();
        sandbox.write("in.csv", text);
        sandbox.run("import table t in.csv --key id").assert_ok();
        sandbox.run("show t -r csv").parse_column("value").join(" ")
    };
    assert_eq!(values("id,depth,value\n1,0.5,\"1,200\"\n"), "1200");
    assert_eq!(values("id,value\n1,1.200\n2,\"0,5\"\n"), "1200.0 0.5");
    assert_eq!(values("id;version;value\n1;1.2;1,125\n2;1.3;0,5\n"), "1.125 0.5");

    let sandbox = Sandbox::new();
    sandbox.write("in.csv", "id;version;depth;value\n1;1.2;0,5;1,125\n");
    sandbox
        .run("import table t in.csv --key id")
        .assert_error("line 2: in value, \"1,125\" may mean 1125");
}

#[test]
fn import_handles_preamble_multiline_cells_and_unclosed_quotes() {
    let sandbox = Sandbox::new();
    let text = "Plot:,all,\n\nPlot,Depth,Note\r\n1,2,\"wet\r\n\"\"very\"\"\r\nwet\"\r\n2,3,5\" of rain\r\n";
    sandbox.write("in.csv", text);
    sandbox.run("import table t in.csv --key plot").assert_ok();
    assert_eq!(
        sandbox.run("show t -r csv").parse_column("note"),
        ["wet\n\"very\"\nwet", "5\" of rain"]
    );
    // The lines after an open quote must not be lost as one bad line.
    sandbox.write("in.csv", format!("{text}3,4,\"open\n4,5,dry\n"));
    sandbox.run("import table t in.csv --skip-bad-lines").assert_error("in line 8 is never closed");
}

#[test]
fn correction_file_ignores_row_numbers_and_remarks() {
    let sandbox = import_soil(SOIL);
    let correct = |header: &str| {
        sandbox
            .write("fixes.csv", format!("{header}\n0,1 May 2024,007,30,2.7999999999999998,Slip\n"));
        sandbox.run("correct soil --file fixes.csv -m Why")
    };
    correct(",Date,Plot,Depth,Moisture,Notte").assert_error("no column named \"notte\"");
    correct(",Date,Plot,Depth,Moisture,Remarks").assert_stdout_has("1 corrected");
    assert_eq!(sandbox.run("changes -r csv").parse_column("to_moisture")[0].parse(), Ok(2.8));
}

//! An ISD id altered by a spreadsheet never creates a new station, in any input.

use crate::harness::{Sandbox, project_path};

const ID: &str = "09000199999";
const STRIPPED: &str = "9000199999";
const ROUNDED_ERROR: &str = "rounded by a spreadsheet";

/// Imports the first example station under an id with a leading zero.
fn create_repository() -> Sandbox {
    let sandbox = Sandbox::new();
    let text = std::fs::read_to_string(project_path("examples/isd/99000199999.csv")).unwrap();
    sandbox.write("harbour.csv", text.replace("99000199999", ID));
    sandbox
        .run(&format!("import isd harbour.csv --station {STRIPPED}"))
        .assert_stdout_has("at 1 station");
    sandbox
}

#[test]
fn options_normalize_or_reject_altered_ids() {
    let sandbox = create_repository();
    sandbox.run("import isd harbour.csv --station 090001-99999").assert_stdout_has("at 1 station");
    sandbox.run("import isd harbour.csv --station 9.0002E+09").assert_error(ROUNDED_ERROR);
    let download = "import isd --years 2024 --source http://127.0.0.1:1/ --station 9.0002E+09";
    sandbox.run(download).assert_usage_error(ROUNDED_ERROR);
    sandbox
        .run(&format!("history air_temp --station {STRIPPED}"))
        .assert_error(ID)
        .assert_error("leading zeros");
    sandbox.run("show air_temp --station 9.0002E+09").assert_error("has rounded this id");
}

#[test]
fn corrections_normalize_or_reject_altered_ids() {
    let sandbox = create_repository();
    for (station, hour) in [(STRIPPED, 1), ("9000199999.0", 2)] {
        let set = format!("--day 2024-07-01 --set hour{hour}=1 --add -m Why");
        sandbox
            .run(&format!("correct air_temp --station {station} {set}"))
            .assert_stdout_has("1 corrected");
        sandbox.write("fixes.csv", format!("date,station,hour{hour}\n2024-07-02,{station},1\n"));
        sandbox
            .run("correct air_temp --file fixes.csv --add -m Why")
            .assert_stdout_has("1 corrected");
    }
    for station in ["9.0002E+09", "9000200000"] {
        let set = "--day 2024-07-01 --set hour1=1 --add -m Why";
        sandbox
            .run(&format!("correct air_temp --station {station} {set}"))
            .assert_error(ROUNDED_ERROR);
        sandbox.write("fixes.csv", format!("date,station,hour1\n2024-07-02,{station},1\n"));
        sandbox
            .run("correct air_temp --file fixes.csv --add -m Why")
            .assert_error("line 2")
            .assert_error(ROUNDED_ERROR);
    }
    assert_eq!(sandbox.run("history air_temp -r csv").parse_column("station"), [ID; 7]);
}

#[test]
fn user_tables_normalize_or_reject_altered_ids() {
    let sandbox = create_repository();
    let import = |rows: &str, options: &str| {
        sandbox.write("in.csv", format!("station,masts\n{rows}\n"));
        sandbox.run(&format!("import table masts in.csv --key station {options}"))
    };
    import(&format!("{STRIPPED},1\n123456789,2\n007,3"), "")
        .assert_stdout_has("restored the ISD id");
    assert_eq!(sandbox.run("show masts -r csv").parse_column("station"), ["007", ID, "123456789"]);
    import("9.0002E+09,1", "").assert_error("line 2").assert_error(ROUNDED_ERROR);
    import("7,1", "").assert_error("may be 007 without its leading zeros; --type station=text");
    import("7,1", "--type station=text").assert_stdout_has("1 added");
    import("7,2", "").assert_stdout_has("1 changed");
}

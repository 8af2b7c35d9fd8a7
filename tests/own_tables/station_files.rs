//! Other agencies' daily files. The fixtures have the layouts of real files, and synthetic values.

use std::io::Write;

use crate::harness::{CommandOutput, Sandbox};

fn import(sandbox: &Sandbox, text: &str, options: &str) -> CommandOutput {
    sandbox.write("in.txt", text);
    sandbox.run(&format!("import table t in.txt {options}"))
}

/// Returns the values of `columns` in the history of `t`, with commas and a space after each row.
#[track_caller]
fn read_history(sandbox: &Sandbox, columns: &str) -> String {
    let rows = sandbox.run("history t -r csv").parse_rows().into_iter();
    let rows = rows.map(|row| Vec::from_iter(columns.split(',').map(|name| &*row[name])).join(","));
    Vec::from_iter(rows).join(" ")
}

fn build_dwd_file(month: u32) -> String {
    let format_row = |day| {
        let tmk = if day == 7 { "-999" } else { "   3.5" };
        format!("       7777;2023{month:02}{day:02};-999;    9;    4.250; 999.00;{tmk};eor\r\n")
    };
    let rows: String = (1..=31).map(format_row).collect();
    let rows = rows.replacen(" 999.00", "1004.10", 1);
    format!("STATIONS_ID;MESS_DATUM;  FX;QN_4; SDK;  PM; TMK;eor\r\n{rows}\x1a")
}

#[test]
fn dwd_missing_code_is_rejected_until_declared_and_then_remembered() {
    let (sandbox, options) = (Sandbox::new(), "--key stations_id --date-column mess_datum");
    import(&sandbox, &build_dwd_file(1), options)
        .assert_error("in.txt: line 2: in fx, -999 may be the code for a missing value; --na -999");
    import(&sandbox, &build_dwd_file(1), &format!("{options} --na fx=-999"))
        .assert_error("line 8: in tmk, -999")
        .assert_error("from 3.5 to 3.5");
    import(&sandbox, &build_dwd_file(1), &format!("{options} --na -999 --unit tmk=C")).assert_ok();
    import(&sandbox, &build_dwd_file(3), options).assert_stdout_has("31 added");
    let series = sandbox.run("series t.tmk --station 7777 --by month -r csv");
    assert_eq!(series.parse_column("t_tmk"), ["3.5", "", "3.5"]);
    assert_eq!(series.parse_column("t_tmk_count"), ["30", "0", "30"]);
    assert!(read_history(&sandbox, "fx,sdk,pm").starts_with(",4.25,1004.1 ,4.25,999.0 "));
    sandbox.run("tables t -r csv").assert_stdout_has("tmk,decimal(1),°C");
}

#[test]
fn conventional_code_is_ambiguous_only_far_from_other_values() {
    for (values, is_rejected) in [
        ("12.5 -99.9 3", true),
        ("0 0.4 99.99", true),
        ("1013.2 9999.9", true),
        ("10132 999", true),
        ("250 -9999.0", true),
        ("1.5 9.96921e36", true),
        ("9999", true),
        ("1003 999 1010", false),
        ("999.9", false),
        ("-104.5 -99.9 -80.2", false),
        ("71.5 99.9", false),
        ("20 9999 15000", false),
    ] {
        let rows: String = values.split(' ').zip(0..).map(|(v, k)| format!("{k},{v}\n")).collect();
        let output = import(&Sandbox::new(), &format!("k,v\n{rows}"), "--key k");
        if is_rejected {
            output.assert_error("--na none")
        } else {
            output.assert_ok()
        };
    }
}

#[test]
fn na_none_is_remembered_until_a_code_is_declared() {
    let sandbox = Sandbox::new();
    import(&sandbox, "k,v\na,1\nb,-999\n", "--key k --na none").assert_ok();
    import(&sandbox, "k,v\nc,2\nd,9999\n", "").assert_ok();
    import(&sandbox, "k,v\ne,-999\nf,M\n", "--na -999,M").assert_ok();
    import(&sandbox, "k,v\ng,3\nh,9999\n", "").assert_error("9999 may be");
    import(&sandbox, "k,v\ng,-999\n", "--na v=none").assert_ok();
    assert_eq!(sandbox.run("show t -r csv").parse_column("v").join(","), "1,-999,2,9999,,,-999");
    import(&sandbox, "k,v\ng,1\n", "--na w=1").assert_error("no column named \"w\"");
}

#[test]
fn code_alone_in_a_file_is_compared_with_stored_values() {
    let sandbox = Sandbox::new();
    import(&sandbox, "rain,pressure\n0.2,1001.5\n", "--date 2024-01-01").assert_ok();
    import(&sandbox, "rain,pressure\n0.0,999.9\n", "--date 2024-01-02").assert_ok();
    import(&sandbox, "rain,pressure\n999.9,998\n", "--date 2024-01-03").assert_error("in rain");
}

fn build_ecad_file(station: u32, values: [&str; 2]) -> String {
    format!(
        "A CLIMATE DATASET, file created on 02-03-2024\n\nFILE FORMAT (MISSING VALUE CODE IS -9999):\n\n\
         01-06 STAID: Station identifier\n15-22 DATE : Date YYYYMMDD\n24-28 TX   : in 0.1 &#176;C\n\n\
         STAID, SOUID,    DATE,   TX, Q_TX\n\
         {station:6},100001,19500101,{:>5},    0\n{station:6},100001,19500102,{:>5},    9\n",
        values[0], values[1]
    )
}

#[test]
fn ecad_directory_is_imported_in_real_units() {
    let sandbox = Sandbox::new();
    sandbox.write("eca/TX_STAID000001.txt", build_ecad_file(1, ["-42", "-9999"]));
    sandbox.write("eca/TX_STAID000002.txt", build_ecad_file(2, ["106", "30"]));
    sandbox.write("eca/stations.txt", "STAID,STANAME,CN\n1,NORTH,XA\n");
    let command = "import table t eca --date-column date --unit tx=0.1°C";
    sandbox.run(command).assert_error("TX_STAID000001.txt: line 11: in tx, -9999 may be");
    sandbox.run(&format!("{command} --na -9999")).assert_stdout_has("eca/stations.txt");
    assert_eq!(read_history(&sandbox, "staid,tx"), "1,-4.2 2,10.6 1, 2,3.0");

    sandbox.write("eca/TX_STAID000003.txt", "<html>Not found</html>");
    sandbox.run(command).assert_error("TX_STAID000003.txt: this is not a table");
    sandbox.write("eca/TX_STAID000003.txt", build_ecad_file(2, ["1", "2"]));
    sandbox.run(command).assert_error("000002.txt, line 10 and eca/TX_STAID000003.txt, line 10");
}

#[test]
fn remembered_factor_applies_only_to_unconverted_files() {
    let sandbox = Sandbox::new();
    import(&sandbox, "k,v\na,106\nb,30\n", "--key k --unit 'v=0.1 mm'").assert_ok();
    import(&sandbox, "k,v\nc,50\n", "").assert_ok();
    sandbox.run("show t -r csv").assert_stdout_eq("k,v\na,10.6\nb,3.0\nc,5.0\n");
    for file in ["out.csv", "out.json", "out.parquet"] {
        sandbox.run(&format!("show t -o {file}")).assert_ok();
        sandbox.run(&format!("import table t {file}")).assert_stdout_has("nothing changed");
    }
    import(&sandbox, "k,v\na,10.6\n", "--unit v=0.1mm").assert_error("not a whole number");
    import(&sandbox, "k,v\nd,7\n", "--unit v=in").assert_error("v is stored in mm, but is in in");
    for ambiguous in ["d,70.0", "d,70\ne,1.5"] {
        import(&sandbox, &format!("k,v\n{ambiguous}\n"), "").assert_error("--unit");
    }
    import(&sandbox, "k,v\nd,7\n", "--unit v=mm").assert_ok();
    import(&sandbox, "k,v\ne,7\n", "").assert_error("--unit");
    import(&sandbox, "k,v\ne,7\n", "--unit v=0.5mm").assert_usage_error("power of ten");
}

#[test]
fn file_with_only_a_remembered_code_stores_null_after_a_change_of_factor() {
    let sandbox = Sandbox::new();
    import(&sandbox, "k,v\na,15\n", "--key k --unit v=0.1mm --na -5555").assert_ok();
    import(&sandbox, "k,v\nb,150\n", "--unit v=0.01mm").assert_ok();
    import(&sandbox, "k,v\nc,-5555\n", "").assert_ok();
    sandbox.run("show t -r csv").assert_stdout_eq("k,v\na,1.5\nb,1.5\nc,\n");
}

#[test]
fn stored_column_gains_a_unit_only_with_alter() {
    let sandbox = Sandbox::new();
    import(&sandbox, "k,v\na,1\n", "--key k").assert_ok();
    import(&sandbox, "k,v\na,1\n", "--unit v=hPa").assert_error("--alter");
    import(&sandbox, "k,v\na,1\n", "--unit v=hPa --alter").assert_ok();
    sandbox.run("tables t -r csv").assert_stdout_has("v,integer,hPa");
}

#[test]
fn knmi_trace_amount_is_stored_as_zero() {
    let preamble = "# 260         5.180       52.100      1.90        A station\n".repeat(120);
    let text = format!(
        "{preamble}# RH        : amount (in 0.1 mm) (-1 for <0.05 mm)\n# \n\
         # STN,YYYYMMDD,   TG,   RH\n# \n  260,20230301,   -1,   -1\n  260,20230302,  -14,   32\n\
         \x20 260,20230303,   25,     \n"
    );
    let (sandbox, options) = (Sandbox::new(), "--date-column yyyymmdd --unit tg=0.1C,rh=0.1mm");
    import(&sandbox, &text, options).assert_error("in rh, -1 may be the code for a trace amount");
    import(&sandbox, &text, &format!("{options} --trace rh=-1")).assert_ok();
    assert_eq!(read_history(&sandbox, "stn,tg,rh"), "260,-0.1,0.0 260,-1.4,3.2 260,2.5,");
    import(&sandbox, &text, "--date-column yyyymmdd").assert_stdout_has("nothing changed");
}

#[test]
fn letter_for_trace_amount_keeps_column_numeric() {
    let (sandbox, text) = (Sandbox::new(), "k,rain,flag\na,1.5,\nb,T,T\nc,0,\n");
    import(&sandbox, text, "--key k --dry-run").assert_stdout_has("--trace");
    import(&sandbox, text, "--key k --trace rain=T").assert_ok();
    sandbox.run("show t -r csv").assert_stdout_eq("k,rain,flag\na,1.5,\nb,0.0,T\nc,0.0,\n");
}

#[test]
fn environment_canada_years_are_imported_together() {
    let sandbox = Sandbox::new();
    for (year, precipitation) in [(2022, r#""2.4","""#), (2023, r#""0.0","T""#)] {
        let text = format!(
            "\u{feff}\"Longitude (x)\",\"Station Name\",\"Climate ID\",\"Date/Time\",\"Year\",\"Month\",\
             \"Day\",\"Max Temp (°C)\",\"Max Temp Flag\",\"Total Precip (mm)\",\"Total Precip Flag\"\n\
             \"-97.25\",\"LAKE A\",\"501AB23\",\"{year}-01-01\",\"{year}\",\"01\",\"01\",\"\",\"M\",{precipitation}\n\
             \"-97.25\",\"LAKE A\",\"501AB23\",\"{year}-01-02\",\"{year}\",\"01\",\"02\",\"-4.3\",\"\",\"\",\"\"\n"
        );
        sandbox.write(&format!("{year}.csv"), text);
    }
    sandbox.run("import table t 2022.csv 2023.csv --date-column date/time").assert_ok();
    assert_eq!(
        read_history(&sandbox, "climate_id,max_temp_c,total_precip_mm,total_precip_flag"),
        "501AB23,,2.4, 501AB23,-4.3,, 501AB23,,0.0,T 501AB23,-4.3,,"
    );
    assert!(sandbox.run("show t -r json").parse_json()[0]["max_temp_flag"].is_null());
}

#[test]
fn bom_date_is_read_from_three_columns() {
    let text = "Product code,Bureau of Meteorology station number,Year,Month,Day,\
                Rainfall amount (millimetres),Quality\r\n\
                IDCJAC0009,012345,2024,02,28,7.4,Y\r\nIDCJAC0009,012345,2024,02,29,,\r\n";
    let (sandbox, options) = (Sandbox::new(), "--date-column year,month,day");
    import(&sandbox, text, options).assert_ok();
    assert_eq!(
        read_history(&sandbox, "bureau_of_meteorology_station_number,commit_date"),
        "012345,2024-02-28 012345,2024-02-29"
    );
    assert_eq!(sandbox.run("tables t -r csv").parse_rows().len(), 4);
    import(&sandbox, &text.replace("2024", "2023"), options).assert_error("line 3: \"2023-02-29\"");
}

#[test]
fn meteostat_files_take_their_station_from_their_names() {
    let sandbox = Sandbox::new();
    let write_gzip = |path, text: &str| {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
        encoder.write_all(text.as_bytes()).unwrap();
        sandbox.write(path, encoder.finish().unwrap());
    };
    write_gzip("bulk/01234.csv.gz", "2020-01-01,1.5,0.3\n2020-01-02,,0.0\n");
    let options = "--station-from-filename --date-column";
    sandbox.run(&format!("import table t bulk --header date,temp,prcp {options} date")).assert_ok();
    // The columns vary by station. One that a file lacks keeps its stored values.
    write_gzip("2020/01234.csv.gz", "year,month,day,temp,temp_source\n2020,1,1,1.6,metar\n");
    write_gzip("2020/D5678.csv.gz", "year,month,day,prcp,temp\n2020,1,1,4.0,-2.5\n");
    sandbox.run(&format!("import table t 2020 --alter {options} year,month,day")).assert_ok();
    assert_eq!(
        read_history(&sandbox, "station,temp,prcp,temp_source"),
        "01234,1.6,0.3,metar D5678,-2.5,4.0, 01234,,0.0,"
    );
}

#[test]
fn hours_are_read_from_digits_or_other_columns() {
    for (text, options) in [
        ("stn;d;v\n1;2024010109;1\n1;2024010110;2\n", "--key stn,d --date-column d"),
        ("stn;d;v\n1;202401010900;1\n1;202401011000;2\n", "--date-column d"),
        ("stn,d,hh,v\n1,20240101,9,1\n1,20240101,10,2\n", "--key stn,hh --date-column d,hh"),
        ("stn,d,hhmm,v\n1,1.1.2024,900,1\n1,1.1.2024,1000,2\n", "--date-column d,hhmm"),
        ("y,m,d,t,v\n2024,Jan,1,9:00,1\n2024,Jan,1,10:00 AM,2\n", "--date-column y,m,d,t"),
        ("y,m,d,h,n,v\n2024.0,1,1,9,0,1\n2024,1,1,10,0,2\n", "--date-column y,m,d,h,n"),
    ] {
        let sandbox = Sandbox::new();
        import(&sandbox, text, options).assert_ok();
        sandbox
            .run("show t 2024-01-01 -r csv")
            .assert_stdout_has("2024-01-01T09:00:00Z,1\n")
            .assert_stdout_has("2024-01-01T10:00:00Z,2\n");
        import(&sandbox, text, options).assert_stdout_has("nothing changed");
    }
}

#[test]
fn single_station_needs_no_key() {
    let rows: String = (1..=31).map(|day| format!("202401{day:02},5.0\n")).collect();
    let text = format!("date,tmax\n{rows}");
    for options in ["--date-column date", "--key date --date-column date"] {
        let sandbox = Sandbox::new();
        import(&sandbox, &text, options).assert_ok();
        let series = sandbox.run("series t.tmax --by month -r csv");
        series.assert_stdout_eq("station,time,t_tmax,t_tmax_count\nt,2024-01-01,5.0,31\n");
        import(&sandbox, &text.replace("20240115,5.0\n", ""), &format!("{options} --replace"))
            .assert_stdout_has("0 added, 0 changed, 1 removed");
    }
    import(&Sandbox::new(), "date,plot\n2024-01-01,a\n2024-01-01,b\n", "--date-column date")
        .assert_error("--key must name");
}

#[test]
fn daily_files_take_their_dates_from_their_names() {
    let sandbox = Sandbox::new();
    sandbox.write("days/obs_2024-05-01.csv", "plot,v\na,1\nb,2\n");
    sandbox.write("days/obs_20240502_v2.csv", "v,plot\n3.5,a\n");
    sandbox.write("days/plots.csv", "plot,soil\na,loam\n");
    let options = "--key plot --date-from-filename";
    sandbox.run(&format!("import table t days {options}")).assert_stdout_has("days/plots.csv");
    assert_eq!(
        read_history(&sandbox, "plot,v,commit_date"),
        "a,1.0,2024-05-01 b,2.0,2024-05-01 a,3.5,2024-05-02"
    );
    sandbox.run(&format!("import table t days/plots.csv {options}")).assert_error("has no date");
    sandbox.write("20240101_20241231.csv", "plot,v\na,1\n");
    sandbox.run(&format!("import table t 20240101_20241231.csv {options}")).assert_error("dates");
    sandbox.write("days/obs_2024-05-03.csv", "plot;v\na;1.250\n");
    sandbox.run(&format!("import table t days {options}")).assert_error("separator differs");
}

#[test]
fn space_separated_columns_are_named_in_the_error() {
    let text = "A title\n  yyyy  mm  tmax\n            degC\n  2020   1   8.9\n";
    import(&Sandbox::new(), text, "--key yyyy,mm")
        .assert_error("line 2 has space-separated columns");
}

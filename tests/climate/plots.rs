//! Plots and the map.

use chrono::Datelike;

use super::{GhcnCsvBuilder, STATION, iter_days_between};
use crate::harness::Sandbox;

/// Imports six stations with different trends over twelve years. The first has no data for 2005.
fn import_six_stations(first_name: &str) -> Sandbox {
    let (mut rows, mut station_list) = (GhcnCsvBuilder::default(), String::new());
    for station_number in 1..=6 {
        let id = format!("XAC{station_number:08}");
        for day in iter_days_between("2000-01-01", "2011-12-31")
            .filter(|day| station_number > 1 || day.year() != 2005)
        {
            let noise = day.year() * station_number % 3;
            rows.add(
                &id,
                day,
                "TMAX",
                (4 - station_number) * (day.year() - 2000) + noise + day.month() as i32,
            );
        }
        let name = if station_number == 1 { first_name } else { "HILL" };
        station_list += &format!(
            "{id} {:8.4} {:9.4} {:6.1}    {name:44}\n",
            f64::from(40 + station_number),
            10.0,
            100.0
        );
    }
    let sandbox = rows.import();
    sandbox.write("ghcnd-stations.txt", station_list);
    sandbox.run("import ghcn ghcnd-stations.txt").assert_ok();
    sandbox
}

#[test]
fn plots_show_titles_units_and_gaps_and_escape_names() {
    let sandbox = import_six_stations("<script>&\"A\"");
    let render_svg = |line: &str| {
        sandbox
            .run(&format!("{line} --plot plot.svg"))
            .assert_stderr_has("Wrote the plot to plot.svg");
        sandbox.read("plot.svg")
    };
    let svg_with_gap =
        render_svg(&format!("series tmax --by month --station {STATION} --units us"));
    for text in [
        "&lt;script&gt;&amp;&quot;A&quot; (XAC00000001)",
        "Temperature (°F)",
        "monthly mean",
        "Missing",
    ] {
        assert!(svg_with_gap.contains(text), "{text}");
    }
    let svg_without_gap = render_svg("series tmax --by month --station XAC00000002");
    assert!(!svg_without_gap.contains("Missing"));
    let count_polylines = |svg: &str| {
        svg.lines().filter(|line| line.starts_with("<polyline") && line.contains("#D55E00")).count()
    };
    assert_eq!((count_polylines(&svg_without_gap), count_polylines(&svg_with_gap)), (1, 2));

    assert!(
        render_svg(&format!("normals tmax --station {STATION} --from 2000 --to 2011"))
            .contains("2000–2011")
    );
    assert!(render_svg(&format!("trend tmax --station {STATION}")).contains("°C per decade"));
    assert!(render_svg("trend tmax").contains("trends at 6 stations"));

    sandbox.run(&format!("trend tmax --station {STATION} --plot plot.PNG")).assert_ok();
    let png = std::fs::read(sandbox.path("plot.PNG")).unwrap();
    assert!(
        png.starts_with(b"\x89PNG") && png[16..20] == 2400_u32.to_be_bytes() && png.len() > 50_000
    );

    sandbox.run("trend tmax --map map.html").assert_stderr_has("Wrote the map");
    let page = sandbox.read("map.html");
    assert_eq!(page.matches(r#"class="marker""#).count(), 6);
    assert!(
        page.contains("<td>&lt;script&gt;&amp;&quot;A&quot;</td>")
            && page.contains("not homogenised")
    );
}

#[test]
fn empty_plot_fails_without_writing_file() {
    let sandbox = Sandbox::with_example("ghcn");
    for line in [
        "series tmax --by year --plot a.svg",
        "normals tmax --plot a.png",
        "trend tmax --plot a.svg",
        "trend tmax --map a.html",
    ] {
        sandbox.run(line).assert_error("nothing to draw");
    }
    assert_eq!(sandbox.list(""), [".daybook"]);
    sandbox.run("series tmax --by month --plot absent/a.svg").assert_error("create its directory");
}

//! Creates synthetic repositories that have everything that format 2 adds.

use std::fmt::Write;

use daybook_store::Day;
use daybook_testkit::MockBucket;

use super::random::SeededRng;
use crate::harness::{CommandOutput, Sandbox};

/// Writes to the directories `whole`, `partial` and `bucket`. The commit ids are deterministic.
pub fn create_repositories(sandbox: &Sandbox) {
    let run = |lines: &[&str]| {
        for line in lines {
            sandbox.run(&format!("-C whole {line}")).assert_ok();
        }
    };
    sandbox.write("daily.csv", generate_daily_csv());
    sandbox.write("hourly.csv", generate_hourly_csv());
    sandbox.run("init whole").assert_ok();
    run(&[
        "config author 'Made-up Desk <desk@example.org>'",
        "import ghcn daily.csv --revision-time 2020-01-01T00:00:00",
        "import isd hourly.csv --revision-time 2020-01-02T00:00:00",
    ]);

    // These revisions fill a reflog segment. The last has a pack that is large enough for a patch,
    // and so each later one gets a patch too. Pruning them keeps the repository small.
    for version in 0..128 {
        let row_count = if version < 126 { 1 } else { 20_000 };
        sandbox.write("padding.csv", generate_padding_csv(row_count, version));
        let time = format!("2020-02-01T{:02}:{:02}:00", version / 60, version % 60);
        run(&[&format!("import table padding padding.csv --key key --revision-time {time}")]);
    }
    // The index was built from a pruned revision, so it is built again.
    run(&["drop table padding", "gc --keep-since 2021", "config index on"]);

    let scope = "--tables wind_direction,tmin --from 1968-07-05 --to 1970";
    sandbox.run(&format!("clone whole partial {scope}")).assert_ok();
    sandbox.run("-C partial remote remove origin").assert_ok();
    run(&[
        "correct tmax --station XAC00000001 --day 1969-12-31 --set value=-1.5 -m 'Sign lost'",
        "tag withdrawn",
        "tag --delete withdrawn --force",
        "correct wind_direction --station 99000199999 --day 1970-01-01 --offset 10 -m 'Vane turned'",
        "tag corrected",
        "switch --create side",
        "correct tmin --station XAC00000002 --day 1968-07-02 --delete -m 'In the sun'",
        "switch main",
        "branch --delete side --force",
    ]);
    create_bucket_copy(sandbox);
}

/// Pushes to a mock bucket until its packs are merged and retired, and copies its objects.
fn create_bucket_copy(sandbox: &Sandbox) {
    let server = MockBucket::start();
    sandbox.run("init publisher").assert_ok();
    sandbox.run("-C publisher config author 'Made-up Desk <desk@example.org>'").assert_ok();
    for day in 1..=7 {
        sandbox.write("day.csv", format!("XAC00000001,2020010{day},PRCP,{day},,,7,\n"));
        sandbox.run("-C publisher import ghcn day.csv").assert_ok();
        let mut push = sandbox.command("-C publisher push s3://bucket/rain");
        push.env_clear().envs(server.environment()).env("DAYBOOK_CACHE_MB", "0");
        CommandOutput::capture(&mut push).assert_ok();
    }
    for (key, content) in server.objects() {
        sandbox.write(&format!("bucket/.daybook/{}", key.rsplit('/').next().unwrap()), content);
    }
}

/// Converts a difference in °F to tenths of °C.
fn convert_to_tenths(fahrenheit: i64) -> i64 {
    (fahrenheit * 100 + 9) / 18
}

/// TMAX has enough days for a station index, in two periods. TMIN has enough stations for modelled
/// leaves. Nearly all values are whole °F.
fn generate_daily_csv() -> String {
    let (mut csv, mut rng) = (String::new(), SeededRng::new("long"));
    let first: Day = "1968-07-01".parse().unwrap();
    let format_date = |offset: i64| first.plus(offset as i32).to_string().replace('-', "");
    let mut anomaly = 0;
    for day in 0..1200 {
        let date = format_date(day);
        anomaly = (anomaly + rng.next_below(5) - 2).clamp(-20, 20);
        for station in 0..20 {
            let fahrenheit = 30 + station * 7 % 40 + anomaly + rng.next_below(2);
            let value = convert_to_tenths(fahrenheit) + i64::from(rng.next_below(400) == 0);
            let hour = 6 + (station + day / 300) % 3;
            writeln!(csv, "XAC{station:08},{date},TMAX,{value},,,7,0{hour}00").unwrap();
        }
    }
    for day in 0..12 {
        let date = format_date(day);
        for station in 0..120 {
            let fahrenheit = station * 7 % 40 + day + rng.next_below(3);
            let value = match station {
                ..100 => convert_to_tenths(fahrenheit),
                _ => fahrenheit * 5 + rng.next_below(5),
            };
            let value = value + i64::from(rng.next_below(100) == 0);
            writeln!(csv, "XAC{station:08},{date},TMIN,{value},,,7,").unwrap();
        }
    }
    csv
}

/// Wind directions, which have a circular mean, and precipitation, which has a sum.
fn generate_hourly_csv() -> String {
    let (mut csv, mut rng) =
        ("STATION,DATE,REPORT_TYPE,WND,AA1\n".to_owned(), SeededRng::new("wind"));
    for station in 0..4 {
        for hour in 0..24 {
            let direction = (330 + 90 * station + 10 * rng.next_below(7)) % 360 + 10;
            let depth = rng.next_below(30);
            let fields = format!("\"{direction:03},1,N,0050,1\",\"01,{depth:04},9,1\"");
            writeln!(csv, "99{station:04}99999,1970-01-01T{hour:02}:00:00,FM-15,{fields}").unwrap();
        }
    }
    csv
}

/// Incompressible rows, of which only the last column depends on `version`.
fn generate_padding_csv(row_count: usize, version: usize) -> String {
    let (mut csv, mut rng) = ("key,noise,version\n".to_owned(), SeededRng::new("padding"));
    for key in 0..row_count {
        let noise = rng.next_below(1 << 31) << 31 | rng.next_below(1 << 31);
        writeln!(csv, "k{key},{noise},{version}").unwrap();
    }
    csv
}

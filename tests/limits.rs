//! Input that exceeds a limit of docs/limits.md is rejected before it is fully read or buffered.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::process::Stdio;
use std::thread;
use std::time::Duration;

use flate2::Compression;
use flate2::write::GzEncoder;

use crate::harness::{CommandOutput, Sandbox};

const RAIN: &str = "XAC00000001,20240701,PRCP,10,,,a,\n";
/// The peak memory allowed for most rejections, in MiB.
const MAX_MIB: u64 = 120;

/// Runs a command while `write_input` writes to its stdin, which it need not read to the end. Fails
/// if its peak RSS exceeds `max_mib`, which is measured only on Linux.
#[track_caller]
fn run_limited(
    sandbox: &Sandbox,
    line: &str,
    max_mib: u64,
    write_input: impl FnOnce(&mut dyn Write) -> io::Result<()> + Send,
) -> CommandOutput {
    let mut command = sandbox.command(line);
    let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = piped.spawn().unwrap();
    let (input, status) = (child.stdin.take().unwrap(), format!("/proc/{}/status", child.id()));
    let peak = || {
        let status = fs::read_to_string(&status).ok()?;
        status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse::<u64>().ok()
    };
    let excess = thread::scope(|scope| {
        scope.spawn(|| write_input(&mut BufWriter::with_capacity(64 << 10, input)));
        while child.try_wait().unwrap().is_none() {
            if let Some(kibibytes) = peak().filter(|&kibibytes| kibibytes >> 10 > max_mib) {
                child.kill().unwrap();
                return Some(kibibytes >> 10);
            }
            thread::sleep(Duration::from_millis(5));
        }
        None
    });
    let outcome = CommandOutput::from_output(line.into(), child.wait_with_output().unwrap());
    assert_eq!(excess, None, "`{line}` exceeded {max_mib} MiB");
    outcome
}

/// Writes `prefix` to a command's stdin, and then repeats `suffix` until the pipe closes.
#[track_caller]
fn run_infinite(
    line: &str,
    max_mib: u64,
    prefix: impl AsRef<[u8]> + Sync,
    suffix: &[u8],
) -> CommandOutput {
    let suffix = suffix.repeat((64_usize << 10).div_ceil(suffix.len()));
    run_limited(&Sandbox::new(), line, max_mib, |input| {
        input.write_all(prefix.as_ref())?;
        loop {
            input.write_all(&suffix)?;
        }
    })
}

/// Runs a command on a sparse 4 GiB file that starts with `prefix`.
#[track_caller]
fn run_on_sparse_file(sandbox: &Sandbox, line: &str, file: &str, prefix: &[u8]) -> CommandOutput {
    sandbox.write(file, prefix);
    File::options().write(true).open(sandbox.path(file)).unwrap().set_len(4 << 30).unwrap();
    run_limited(sandbox, line, MAX_MIB, |_| Ok(()))
}

fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

const GHCN: &str = "import ghcn /dev/stdin --threads 2";
const TABLE: &str = "import table t /dev/stdin --key id --threads 2";

#[test]
fn oversized_lines_rows_and_preambles_are_rejected() {
    run_infinite(GHCN, MAX_MIB, RAIN, b"x").assert_error("line 2 is longer than 1 MiB");
    run_infinite(TABLE, MAX_MIB, "id\n1\n", b"x").assert_error("line 3 is longer than 1 MiB");
    run_infinite(
        &format!("{TABLE} --skip-bad-lines"),
        MAX_MIB,
        "id,note\n1,\"open\n",
        b"a\",\"b\n",
    )
    .assert_error("a quote that opens in line 2 is not closed within 1 MiB");
    run_infinite(TABLE, MAX_MIB, "Title\n".repeat(100) + "id\n", b"1\n")
        .assert_error("no header in the first 100 lines");
}

#[test]
fn too_many_columns_are_rejected() {
    let header = |count| (0..count).map(|number| format!(",c{number}")).collect::<String>() + "\n";
    run_infinite(GHCN, MAX_MIB, format!("ID,DATE,ELEMENT,VALUE{}", header(4093)), RAIN.as_bytes())
        .assert_error("over 4096 columns");
    run_infinite(TABLE, MAX_MIB, format!("id{}", header(1099)), b"1\n")
        .assert_error("1100 columns are more than 1024");
}

#[test]
fn archives_over_limits_are_rejected() {
    let nested = (0..7).fold(RAIN.as_bytes().to_vec(), |inner, _| gzip(inner));
    run_limited(&Sandbox::new(), GHCN, MAX_MIB, |input| input.write_all(&nested))
        .assert_error("over 6 layers");
    let blank_lines = gzip((" ".repeat(16_383) + "\n").repeat(64));
    run_infinite(GHCN, MAX_MIB, gzip(RAIN), &blank_lines).assert_error("over 250 times its size");
    // The input buffer grows by doubling.
    run_infinite(GHCN, MAX_MIB + 512, "PK\x03\x04", b"\0").assert_error("a zip over 128 MiB");

    let mut long_name = tar::Header::new_gnu();
    long_name.set_entry_type(tar::EntryType::GNULongName);
    long_name.set_size(4 << 30);
    long_name.set_cksum();
    run_infinite(GHCN, MAX_MIB, long_name.as_bytes(), b"x")
        .assert_error("header is longer than 1 MiB");
}

#[test]
fn too_many_stations_or_flag_combinations_are_rejected() {
    let run_generated = |max_mib, line: fn(usize) -> String| {
        run_limited(&Sandbox::new(), GHCN, max_mib, |input| {
            (0..5_000_000).try_for_each(|number| input.write_all(line(number).as_bytes()))
        })
    };
    run_generated(1500, |number| format!("XA{number:09},20240701,PRCP,0,,,a,\n"))
        .assert_error("limited to 4,194,304 stations");
    run_generated(400, |number| {
        let [mflag, sflag] =
            [10_000, 260_000].map(|step| char::from(b'a' + (number / step % 26) as u8));
        format!("XAC00000001,20240701,PRCP,0,{mflag},,{sflag},{:04}\n", number % 10_000)
    })
    .assert_error("limited to 1,048,576 combinations");
}

#[test]
fn buffered_rows_over_memory_limit_are_rejected() {
    let row = format!("2024-07-01,1,{}\n", "x".repeat(1000));
    run_infinite(&format!("{TABLE} --memory 32M"), MAX_MIB, "date,id,note\n", row.as_bytes())
        .assert_error(
            "a reference table must fit in memory, and take over 16 MiB; allow more with --memory",
        );
    let daily = format!("{TABLE} --memory 32M --date-column date");
    run_limited(&Sandbox::new(), &daily, MAX_MIB, |input| {
        input.write_all(format!("date,id,note\n{}", row.repeat(20_000)).as_bytes())
    })
    .assert_error("the rows of 2024-07-01 must fit in memory");

    let sandbox = Sandbox::with_example("ghcn");
    run_limited(&sandbox, "correct prcp --file /dev/stdin -m Why", MAX_MIB + 64, |input| {
        input.write_all(b"date,station,note\n")?;
        loop {
            input.write_all(row.as_bytes())?;
        }
    })
    .assert_error("the corrections take over 64 MiB");
}

#[test]
fn daily_table_larger_than_memory_limit_spills_to_disk() {
    let (sandbox, note) = (Sandbox::new(), "x".repeat(5000));
    let line = format!("{TABLE} --memory 16M --date-column date");
    run_limited(&sandbox, &line, MAX_MIB, |input| {
        input.write_all(b"date,id,note\n")?;
        (0..40_000)
            .try_for_each(|row| writeln!(input, "{}-07-01,{},{note}", 1800 + row % 200, row / 200))
    })
    .assert_stdout_has("40,000 added")
    .assert_stdout_has("spilled to disk");
}

#[test]
fn oversized_leaf_text_is_rejected() {
    let (sandbox, note) = (Sandbox::new(), "x".repeat(1_000_000));
    let line = "import table t /dev/stdin --key id --date 2024-07-01 --type note=text";
    run_limited(&sandbox, line, 1500, |input| {
        input.write_all(b"id,note\n")?;
        (0..140).try_for_each(|row| writeln!(input, "{row},{row}{note}"))
    })
    .assert_error("exceeds the limit of 128 MiB");
}

#[test]
fn oversized_root_file_is_rejected() {
    run_on_sparse_file(&Sandbox::new(), "log", ".daybook/root", b"DAYBOOK\n")
        .assert_error("at most 16 MiB");
}

#[test]
fn oversized_grib_messages_and_netcdf_headers_are_rejected() {
    let split = |prefix: &[u8], name: &str| {
        run_on_sparse_file(
            &Sandbox::new(),
            &format!("split -i in --output-template out/{name}"),
            "in",
            prefix,
        )
    };
    split(&[&b"GRIB\0\0\0\x02"[..], &(3_u64 << 30).to_be_bytes()].concat(), "{shortName}")
        .assert_error("32 bytes to 2 GiB are possible");

    let netcdf = |words: &[u32], name| {
        let words = words.iter().flat_map(|word| word.to_be_bytes());
        split(&Vec::from_iter(b"CDF\x01\0\0\0\0".iter().copied().chain(words)), name)
    };
    const X: u32 = u32::from_be_bytes(*b"x\0\0\0");
    // A global attribute, a dimension's name, a variable's dimensions, and a dimension's points.
    netcdf(&[0, 0, 12, 1, 1, X, 2, 3 << 30], "{variable}").assert_error("longer than 32 MiB");
    netcdf(&[10, 1, 4097], "{variable}").assert_error("over 4096 bytes");
    netcdf(&[10, 1, 1, X, 1, 0, 0, 11, 1, 1, X, 1 << 29], "{variable}")
        .assert_error("over 1024 dimensions");
    netcdf(&[10, 1, 1, X, 1_000_001], "{x}").assert_error("over 1000000 outputs");
}

#[cfg(feature = "sql")]
#[test]
fn sql_over_limits_is_rejected() {
    let sandbox = Sandbox::with_example("ghcn");
    for (query, cause) in [
        (format!("SELECT {}1{}", "(".repeat(51), ")".repeat(51)), "nested too deeply"),
        (format!("SELECT 1{}", " + 1".repeat(501)), "deep"),
        (format!("SELECT 1{}", " + 1".repeat(30_000)), "words and operators"),
        (format!("SELECT 1{}", " UNION SELECT 1".repeat(1001)), "SELECTs and tables"),
        ("SELECT array_agg(value) FROM generate_series(1, 5000000000)".into(), "memory"),
    ] {
        sandbox.write("query.sql", query);
        run_limited(&sandbox, "sql --memory 16M -f query.sql", 2 * MAX_MIB, |_| Ok(()))
            .assert_error(cause);
    }
}

use std::io::Write;

use crate::fixtures::*;
use crate::{TestDirectory, assert_contains, collect_errors, run_plan, run_split, with_filter};

#[test]
fn split_preserves_message_order_and_separates_level_types() {
    let hybrid =
        Grib2Field { surfaces: [(105, Some(3)), (255, None)], ..build_isobaric_field(T, 0) }
            .encode();
    let input = [build_grib_file(&[T, U], &[500, 850]), hybrid.clone(), ERA_T.encode()].concat();
    let directory = TestDirectory::with_file("in/a.grib", input);
    run_split(&directory.options_with_directory("in/a.grib", "out"));
    let expected = [
        ("a_hybrid_t.grib", hybrid),
        ("a_isobaricInhPa_t.grib", [build_grib_file(&[T], &[500, 850]), ERA_T.encode()].concat()),
        ("a_isobaricInhPa_u.grib", build_grib_file(&[U], &[500, 850])),
    ];
    assert_eq!(
        directory.read_files("out/in"),
        expected.map(|(name, bytes)| (name.to_owned(), bytes)).into()
    );
}

#[test]
fn multi_field_message_outputs_include_shared_sections_and_bitmap() {
    let (u, v, bitmap) = (build_isobaric_field(U, 500), build_isobaric_field(V, 500), [0, 0xc0]);
    let directory = TestDirectory::with_file(
        "a",
        u.encode_with_products(&[u.encode_product(&bitmap), v.encode_product(&[254])].concat()),
    );
    run_split(&directory.options_with_template("a", "{shortName}"));
    assert_eq!(directory.read("u"), u.encode_with_products(&u.encode_product(&bitmap)));
    assert_eq!(directory.read("v"), v.encode_with_products(&v.encode_product(&bitmap)));
}

#[test]
fn scanner_handles_padding_bulletin_headers_and_compression() {
    let message = build_isobaric_field(T, 500).encode();
    let header = b"****0000017777****\nGRIB bulletin YTRA98 KWBN 292156\r\r\n";
    let uncompressed =
        [&header[..], &message, &vec![0; 300_000], header, &message, b"\r\r\n\x03"].concat();
    let directory = TestDirectory::with_file("in/plain", &uncompressed);
    let gzip = |bytes| {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
        encoder.write_all(bytes).unwrap();
        encoder.finish().unwrap()
    };
    directory.write("in/gzip", [gzip(&uncompressed[..100]), gzip(&uncompressed[100..])].concat());
    let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(&uncompressed).unwrap();
    directory.write("in/bzip2", encoder.finish().unwrap());
    assert_eq!(run_split(&directory.options_with_directory("in/*", "out")), (3, 0));
    assert!(directory.read_files("out").values().all(|bytes| *bytes == message.repeat(2)));
}

#[test]
fn grib1_accepts_message_longer_than_24_bit_length() {
    let large = Grib1Field { data_len: 9_000_001, ..ERA_T }.encode();
    let input = [ERA_T.encode(), large, ERA_T.encode()].concat();
    let directory = TestDirectory::with_file("a", &input);
    run_split(&directory.options_with_template("a", "{shortName}"));
    assert!(directory.read("t") == input);
}

#[test]
fn split_preserves_order_of_long_and_short_messages() {
    let message =
        |number, data_len| Grib1Field { parameter: [128, number], data_len, ..ERA_T }.encode();
    let lens = [3, 100_001, 300_001, 200_001, 90_001, 5, 700_001, 150_001, 150_003, 7];
    let input = lens.map(|len| [message(130, len), message(131, len + 2)].concat());
    let directory = TestDirectory::with_file("a", input.concat());
    run_split(&directory.options_with_template("a", "{shortName}"));
    assert!(directory.read("t") == lens.map(|len| message(130, len)).concat());
    assert!(directory.read("u") == lens.map(|len| message(131, len + 2)).concat());
}

#[test]
fn long_messages_are_validated_and_compared_on_rerun() {
    let long_field = |level| Grib2Field { data_len: 300_000, ..build_isobaric_field(T, level) };
    let multi_field =
        long_field(700).encode_with_products(&long_field(700).encode_product(NO_BITMAP).repeat(2));
    let input =
        [long_field(500).encode(), vec![0; 9], multi_field, long_field(850).encode()].concat();
    let directory = TestDirectory::with_file("a", &input);
    let unfiltered = directory.options_with_template("a", "{shortName}");
    for (options, levels, expected_written) in [
        (with_filter(&unfiltered, "level=500"), &[500][..], 1),
        (with_filter(&unfiltered, "level=500"), &[500], 0),
        (with_filter(&unfiltered, "level=850"), &[850], 1),
        (unfiltered.clone(), &[500, 700, 700, 850], 1),
        (unfiltered.clone(), &[500, 700, 700, 850], 0),
    ] {
        assert_eq!(run_split(&options), (expected_written, 1 - expected_written));
        assert!(
            directory.read("t").into_iter().eq(levels.iter().flat_map(|&l| long_field(l).encode()))
        );
    }
    directory.write("a", [&input[..input.len() - 1], b"8"].concat());
    assert_contains(&collect_errors(&unfiltered), "does not end in 7777");
    directory.write("a", &input[..input.len() - 1]);
    assert_contains(&collect_errors(&unfiltered), "truncated message");
}

#[test]
fn unknown_parameters_and_levels_get_numeric_names() {
    let unknown_field =
        |parameter| Grib2Field { centre: 161, ..build_isobaric_field(parameter, 500) };
    let input = [
        unknown_field([209, 9, 3]).encode(),
        unknown_field([209, 9, 4]).encode(),
        Grib2Field {
            surfaces: [(199, None), (255, None)],
            statistic: Some((2, 1)),
            ..unknown_field([0, 150, 1])
        }
        .encode(),
        Grib1Field { parameter: [128, 106], ..ERA_T }.encode(),
    ];
    let directory = TestDirectory::with_file("a", input.concat());
    run_split(&directory.options_with_template("a", "out/"));
    let expected = [
        "isobaricInhPa_param-128-106-centre98",
        "isobaricInhPa_param-209-9-3-centre161",
        "isobaricInhPa_param-209-9-4-centre161",
        "level-199_param-0-150-1-statistic2",
    ];
    assert_eq!(directory.list_files("out"), expected);
}

#[test]
fn filter_matches_eccodes_semantics() {
    let directory = TestDirectory::with_file("a", build_grib_file(&[T, U, V], &[500, 850]));
    for (i, (filter, expected)) in [
        ("shortName=u/v,level!=850", &["u500", "v500"][..]),
        ("level:d=850.0, shortName!=u/v", &["t850"]),
        ("time=600,time=0600,centre=kwbc,centre=7,paramId=130", &["t500", "t850"]),
        ("step=0", &[]),
    ]
    .into_iter()
    .enumerate()
    {
        run_split(&with_filter(
            &directory.options_with_template("a", &format!("{i}/{{shortName}}{{level}}")),
            filter,
        ));
        assert_eq!(directory.list_files(&i.to_string()), expected, "{filter}");
    }
    let options = directory.options_with_directory("a", "out");
    assert_contains(&collect_errors(&with_filter(&options, "shortname!=t")), "key shortname");
    assert_contains(
        &collect_errors(&directory.options_with_template("a", "out/{number}")),
        "at byte 0: no key number",
    );
    assert!(directory.list_files("out").is_empty());
}

#[test]
fn truncated_file_reports_offset_and_writes_no_output() {
    let first = build_isobaric_field(T, 500).encode();
    for second in [build_isobaric_field(U, 500).encode(), ERA_T.encode()] {
        for len in 1..second.len() {
            let directory = TestDirectory::with_file("a", [&first, &second[..len]].concat());
            let error = collect_errors(&directory.options_with_directory("a", "out"));
            assert_eq!(
                error,
                format!("at byte {}: truncated message: unexpected end of file", first.len())
            );
            assert!(directory.list_files("out").is_empty());
        }
    }
}

#[test]
fn corrupt_byte_never_drops_a_message_silently() {
    let template = "out/{shortName}_{typeOfLevel}_{level}_{stepRange}_{validityDate}_{gridType}";
    let field = Grib2Field { statistic: Some((1, 6)), ..build_isobaric_field(U, 500) };
    for message in [field.encode(), ERA_T.encode()] {
        for (offset, byte) in (0..message.len()).flat_map(|offset| [(offset, 0), (offset, 255)]) {
            let mut input = message.repeat(2);
            input[offset] = byte;
            let directory = TestDirectory::with_file("a", &input);
            let error = collect_errors(&directory.options_with_template("a", template));
            let len: usize = directory.read_files("out").values().map(Vec::len).sum();
            assert_eq!(
                len,
                if error.is_empty() { input.len() } else { 0 },
                "{offset} {byte} {error}"
            );
            assert!(error.is_empty() || error.starts_with("at byte"), "{offset} {byte} {error}");
        }
    }
}

#[test]
fn invalid_input_does_not_abort_other_tasks() {
    let directory = TestDirectory::with_file("in/good", build_grib_file(&[T], &[500]));
    directory.write("in/empty", "");
    directory.write("in/page", "<html>GRIB 404</html>");
    let report = run_plan(&directory.options_with_directory("in/*", "out"));
    let errors: Vec<_> =
        report.results.iter().map(|task_result| task_result.error.as_deref()).collect();
    assert_eq!(errors, [Some("neither GRIB nor NetCDF"), None, Some("neither GRIB nor NetCDF")]);
    assert_eq!(directory.list_files("out"), ["in/good_isobaricInhPa_t"]);
}

#[test]
fn output_count_can_exceed_open_file_limit() {
    let levels: Vec<u32> = (1..=1100).collect();
    let directory = TestDirectory::with_file("a", build_grib_file(&[T], &levels).repeat(2));
    assert_eq!(run_split(&directory.options_with_template("a", "out/{level}")), (1100, 0));
    assert_eq!(directory.read("out/77"), build_grib_file(&[T], &[77, 77]));
}

#[test]
fn post_processed_product_has_its_level() {
    let field = build_isobaric_field(T, 500);
    let plain = field.encode_product(NO_BITMAP);
    // Template 70 is template 0 with five bytes after the parameter.
    let definition = [&[0, 0, 0, 70], &plain[9..11], &[0, 1, 0, 98, 1], &plain[11..34]].concat();
    let message = field.encode_with_products(&field.encode_product_with(&definition, NO_BITMAP));
    let directory = TestDirectory::with_file("a", message);
    run_split(&directory.options_with_template("a", "out/{typeOfLevel}_{level}_{step}"));
    assert_eq!(directory.list_files("out"), ["isobaricInhPa_500_12"]);
}

#[test]
fn missing_year_is_not_invented() {
    let input = [encode_climatology(8, 1), encode_climatology(12, 255)].concat();
    let directory = TestDirectory::with_file("a", input);
    run_split(&directory.options_with_template("a", "out/{date}"));
    assert_eq!(directory.list_files("out"), ["aug-01", "dec"]);
}

#[test]
fn trailing_bytes_without_a_message_are_ignored_with_a_warning() {
    let message = build_isobaric_field(T, 500).encode();
    let padding = vec![0; 120 - message.len() % 120];
    for (trailer, has_warning) in [
        (&message[40..], true),
        (b"\xff end of listinG", true),
        (&[0; 500], true),
        (&padding, false),
        (b"", false),
    ] {
        let directory = TestDirectory::with_file("a", [&message, trailer].concat());
        let result =
            run_plan(&directory.options_with_template("a", "{shortName}")).results.remove(0);
        let (start, len) = (message.len(), trailer.len());
        let warning =
            format!("at byte {start}: ignored {len} trailing bytes, which contain no message");
        assert_eq!(result.warnings, Vec::from_iter(has_warning.then_some(warning)));
        assert_eq!((result.error, directory.read("t")), (None, message.clone()));
    }
    let input = [&message, &b"text"[..], &message[..50]].concat();
    let directory = TestDirectory::with_file("a", input);
    assert_contains(&collect_errors(&directory.options_with_directory("a", "out")), "truncated");
}

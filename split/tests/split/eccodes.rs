//! Compares fields and key values with the pinned version of ecCodes.

use std::io::Read;
use std::path::PathBuf;

use daybook_testkit::{find_program, require_or_skip};
use rand::prelude::*;

use crate::fixtures::*;
use crate::{TestDirectory, list_real_files, run_program, run_split};

const KEYS: &str = "typeOfLevel shortName paramId level levtype date time step stepRange stepType \
                    validityDate validityTime gridType centre";
const MARS_KEYS: &str = "class stream type expver domain";

struct EcCodes {
    grib_copy: PathBuf,
    grib_get: PathBuf,
}

impl EcCodes {
    fn find() -> Option<Self> {
        let version = run_program(&find_program("codes_info")?, &["-v"]);
        let expected_version = daybook_split::ECCODES_VERSION;
        require_or_skip(
            (version.trim() == expected_version).then_some(()),
            &format!("ecCodes {expected_version}"),
        )?;
        Some(Self { grib_copy: find_program("grib_copy")?, grib_get: find_program("grib_get")? })
    }

    /// Splits the file `in` by `keys`, compares with ecCodes, and returns the field count.
    fn assert_split_matches(&self, directory: &TestDirectory, keys: &str) -> usize {
        let keys: Vec<&str> = keys.split_whitespace().collect();
        let copy = directory.path("copy");
        run_program(&self.grib_copy, &[&directory.path("plain"), &copy]);
        let requested_keys = format!("offset:i,totalLength,{}:s", keys.join(":s,"));
        let (listing, copy) =
            (run_program(&self.grib_get, &["-p", &requested_keys, &copy]), directory.read("copy"));

        let subdirectory = format!("by {}", keys[0]);
        run_split(
            &directory
                .options_with_template("in", &format!("{subdirectory}/{{{}}}", keys.join("} {"))),
        );
        let mut outputs: Vec<_> = directory.read_files(&subdirectory).into_iter().collect();
        for line in listing.lines() {
            let columns: Vec<&str> = line.split_whitespace().collect();
            let message = &copy[columns[0].parse().unwrap()..][..columns[1].parse().unwrap()];
            let is_equivalent = |(actual, expected): (&str, &&str)| match *expected {
                "unknown" | "~" if actual.starts_with("param-") || actual.starts_with("level-") => {
                    true
                }
                expected => actual == expected,
            };
            let starts_with_message = |bytes: &[u8]| bytes.starts_with(message);
            let output = outputs.iter_mut().find(|(_, bytes)| starts_with_message(bytes));
            let (name, bytes) =
                output.unwrap_or_else(|| panic!("no output has this field next: {line}"));
            assert!(
                name.split_whitespace().zip(&columns[2..]).all(is_equivalent),
                "name {name} does not match {line}"
            );
            bytes.drain(..message.len());
        }
        assert!(
            outputs.iter().all(|(_, bytes)| bytes.is_empty()),
            "the outputs contain extra bytes"
        );
        listing.lines().count()
    }
}

#[test]
fn real_file_fields_match_eccodes_byte_for_byte() {
    let (Some(eccodes), Some(files)) = (EcCodes::find(), list_real_files(false)) else { return };
    for path in files {
        let raw_bytes = std::fs::read(&path).unwrap();
        let mut decompressed = Vec::new();
        if flate2::read::GzDecoder::new(&raw_bytes[..]).read_to_end(&mut decompressed).is_err() {
            decompressed = raw_bytes.clone();
        }
        let directory = TestDirectory::with_file("in", raw_bytes);
        directory.write("plain", decompressed);
        println!("{}", path.display());
        let field_count = eccodes.assert_split_matches(&directory, KEYS);
        let name = path.file_name().unwrap().to_str().unwrap();
        if name.starts_with("nam.t00z") {
            assert_eq!(field_count, 181);
        }
        if ["era5", "chem-cams", "forecast_monthly"].iter().any(|prefix| name.starts_with(prefix)) {
            eccodes.assert_split_matches(&directory, MARS_KEYS);
        }
    }
}

#[test]
fn random_field_names_match_eccodes() {
    let Some(eccodes) = EcCodes::find() else { return };
    let mut rng = StdRng::seed_from_u64(8);
    let fields = (0..500)
        .flat_map(|_| [generate_grib1(&mut rng).encode(), generate_grib2(&mut rng).encode()]);
    let input: Vec<u8> = fields.flatten().collect();
    let directory = TestDirectory::with_file("in", &input);
    directory.write("plain", &input);
    assert_eq!(eccodes.assert_split_matches(&directory, KEYS), 1000);
}

/// Each byte of a template is 1 or 2, which is valid for a count, and detects any wrong offset.
#[test]
fn levels_of_every_product_template_match_eccodes() {
    let Some(eccodes) = EcCodes::find() else { return };
    let root = PathBuf::from(run_program(&find_program("codes_info").unwrap(), &["-d"]).trim());
    let entries = ["grib2/templates", "grib2/local/ecmf"].map(|name| root.join(name).read_dir());
    let names = entries.into_iter().flat_map(Result::unwrap).map(|it| it.unwrap().file_name());
    let parse_number = |name: std::ffi::OsString| {
        name.to_str()?.strip_prefix("template.4.")?.strip_suffix(".def")?.parse::<u16>().ok()
    };
    let mut templates = Vec::from_iter(names.filter_map(parse_number).map(|number| (number, 400)));
    templates.sort();
    templates.push((44, 36));

    let mut rng = StdRng::seed_from_u64(4);
    let field = Grib2Field { centre: 98, ..build_isobaric_field(T, 500) };
    let messages = Vec::from_iter(templates.iter().map(|&(number, len)| {
        let bytes = (0..len).map(|_| rng.random_range(1..=2));
        let definition =
            Vec::from_iter([0, 0].into_iter().chain(number.to_be_bytes()).chain(bytes));
        field.encode_with_products(&field.encode_product_with(&definition, NO_BITMAP))
    }));
    let keys = "productDefinitionTemplateNumber scaledValueOfFirstFixedSurface \
                scaledValueOfSecondFixedSurface level typeOfLevel";
    let directory = TestDirectory::with_file("all", messages.concat());
    let arguments = ["-f", "-p", "scaledValueOfFirstFixedSurface", &directory.path("all")];
    let listing = run_program(&eccodes.grib_get, &arguments);
    assert_eq!(listing.lines().count(), messages.len());
    let with_levels =
        messages.iter().zip(listing.lines()).filter(|(_, it)| it.trim() != "not_found");
    let input = Vec::from_iter(with_levels.flat_map(|(message, _)| message.clone()));
    directory.write("in", &input);
    directory.write("plain", &input);
    assert!(eccodes.assert_split_matches(&directory, keys) > 150);
}

#[test]
fn dates_without_a_year_match_eccodes() {
    let Some(eccodes) = EcCodes::find() else { return };
    let dates = (1..=12).flat_map(|month| [(month, 1), (month, 255)]);
    let input = Vec::from_iter(dates.flat_map(|(month, day)| encode_climatology(month, day)));
    let directory = TestDirectory::with_file("in", &input);
    directory.write("plain", &input);
    assert_eq!(eccodes.assert_split_matches(&directory, "date dataDate year"), 24);
}

fn choose<T: Copy>(rng: &mut StdRng, choices: &[T]) -> T {
    *choices.choose(rng).unwrap()
}

fn generate_grib1(rng: &mut StdRng) -> Grib1Field {
    let (centre, start) = (choose(rng, &[7, 34, 78, 82, 96, 98, 98]), rng.random_range(0..100));
    Grib1Field {
        centre,
        parameter: [
            choose(rng, &[1, 2, 3, 128, 128, 140, 200, 201, 210, 228]),
            rng.random_range(1..255),
        ],
        level: [
            choose(rng, &[1, 8, 100, 102, 105, 109, 112, 117, 200, 210]),
            0,
            choose(rng, &[0, 2, 10]),
        ],
        time: [choose(rng, &[1, 2, 11]), start, start + 6, choose(rng, &[0, 1, 2, 3, 4, 10, 113])],
        expver: (centre == 98).then_some(*b"0001"),
        ..ERA_T
    }
}

fn generate_grib2(rng: &mut StdRng) -> Grib2Field {
    let surface_type =
        choose(rng, &[1, 1, 8, 10, 100, 101, 103, 103, 105, 106, 108, 109, 151, 200, 214]);
    let value = choose(rng, &[None, Some(0), Some(2), Some(10), Some(100), Some(85_050)]);
    let number =
        if rng.random_bool(0.8) { rng.random_range(0..12) } else { rng.random_range(192..200) };
    Grib2Field {
        centre: choose(rng, &[7, 8, 34, 74, 78, 85, 98, 98]),
        tables_version: choose(rng, &[2, 21, 33, 34]),
        parameter: [choose(rng, &[0, 0, 0, 2, 10]), rng.random_range(0..7), number],
        surfaces: [
            (surface_type, value),
            choose(rng, &[(255, None), (255, None), (8, None), (surface_type, Some(30))]),
        ],
        hour: choose(rng, &[0, 6, 18]),
        forecast: (choose(rng, &[0, 1, 1, 2, 11, 13]), choose(rng, &[0, 1, 45, 60, 90, 3600])),
        member: choose(rng, &[None, Some(4)]),
        statistic: rng
            .random_bool(0.4)
            .then(|| (rng.random_range(0..4), choose(rng, &[1, 6, 24, 60]))),
        fill: rng.random(),
        data_len: 2,
    }
}

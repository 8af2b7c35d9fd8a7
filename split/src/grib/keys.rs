//! Computes a field's key values as ecCodes does.

use std::cell::{OnceCell, RefCell};

use rustc_hash::FxHashMap;

use super::definitions::{self, Definition, ExpectedValue, KeySource, MISSING};
use super::header::HeaderReader;
use super::level;
use super::scan::GribField;
use super::step::StepRange;
use crate::value::KeyValue;

/// The last WMO tables version for which ECMWF uses its legacy parameter names.
const LAST_LEGACY_TABLES_VERSION: i64 = 33;

const FIRST_LOCAL_TEMPLATE: i64 = 32768;

/// The length of section 4 in which template 44 has a two-byte forecast time, and not four bytes.
const SHORT_TEMPLATE_44_LEN: i64 = 45;

/// The namespace of the rules that apply to every centre.
const WMO: &str = "";

/// A concept file's stem, and the suffix that selects its generation.
type ConceptFile = [&'static str; 2];

type LookupCache<Name> = RefCell<FxHashMap<Name, Option<&'static Definition>>>;

/// Caches definition lookups across fields, keyed by the parts of the definition's name.
#[derive(Default)]
pub(super) struct DefinitionCache {
    files: LookupCache<[&'static str; 3]>,
    rules: LookupCache<(u8, &'static str, ConceptFile)>,
    numbered: LookupCache<(&'static str, i64)>,
}

impl DefinitionCache {
    fn get_file(&self, name_parts: [&'static str; 3]) -> Option<&'static Definition> {
        *self
            .files
            .borrow_mut()
            .entry(name_parts)
            .or_insert_with(|| definitions::get_definition(&name_parts.concat()))
    }

    fn get_rules(
        &self,
        edition: u8,
        namespace: &'static str,
        file: ConceptFile,
    ) -> Option<&'static Definition> {
        let find = || match namespace {
            WMO => definitions::get_definition(&format!("grib{edition}/{}", file.concat())),
            _ => definitions::get_definition(&format!(
                "grib{edition}/localConcepts/{namespace}/{}",
                file.concat()
            )),
        };
        *self.rules.borrow_mut().entry((edition, namespace, file)).or_insert_with(find)
    }

    fn get_numbered(&self, stem: &'static str, number: i64) -> Option<&'static Definition> {
        let find = || definitions::get_definition(&format!("{stem}{number}"));
        *self.numbered.borrow_mut().entry((stem, number)).or_insert_with(find)
    }
}

pub(super) struct KeyResolver<'a> {
    header: HeaderReader<'a>,
    cache: &'a DefinitionCache,
    /// The two rule namespaces to search. The first wins ties.
    namespaces: OnceCell<[&'static str; 2]>,
    /// Which of ecCodes' three generations of parameter names applies.
    generation: OnceCell<i64>,
}

impl<'a> KeyResolver<'a> {
    pub fn new(field: &'a GribField<'a>, cache: &'a DefinitionCache) -> Self {
        let mut header = HeaderReader { field, layout: None };
        let template = header.get("productDefinitionTemplateNumber");
        let (stem, number) = match field.edition {
            1 => (
                "grib1/local.98.",
                header.get_mars_labels().and(header.get("localDefinitionNumber")),
            ),
            _ if template == Some(44) && header.has_product_len(SHORT_TEMPLATE_44_LEN) => {
                ("grib2/templates/short/template.4.", template)
            }
            _ if template >= Some(FIRST_LOCAL_TEMPLATE) && header.is_ecmwf() => {
                ("grib2/local/ecmf/template.4.", template)
            }
            _ => ("grib2/templates/template.4.", template),
        };
        header.layout =
            number.and_then(|number| cache.get_numbered(stem, number)).map(Definition::as_layout);
        Self { header, cache, namespaces: OnceCell::new(), generation: OnceCell::new() }
    }

    /// Returns `None` if the field has no such key, or the key is not supported.
    pub fn get(&self, key: &str) -> Option<KeyValue> {
        let is_grib1 = self.is_grib1();
        Some(match key {
            "shortName" | "variable" => match self.get_parameter("shortName") {
                // ecCodes returns these two placeholders for all unnamed parameters.
                None | Some("unknown" | "~") => {
                    KeyValue::from_text(self.format_numeric_parameter())
                }
                Some(name) => KeyValue::from_text(name),
            },
            "paramId" => {
                KeyValue::from_integer(self.get_parameter("paramId").unwrap_or("0").parse().ok()?)
            }
            "typeOfLevel" => self.get_type_of_level().map_or_else(
                || KeyValue::from_text(self.format_numeric_level()),
                KeyValue::from_text,
            ),
            "levtype" if is_grib1 => {
                let local = self.cache.get_file(["grib1/local/", self.get_centre_name(), "/3"]);
                let code = self.header.get("indicatorOfTypeOfLevel")?;
                format_code(code, local.or_else(|| self.cache.get_file(["grib1/3", "", ""])))
            }
            "levtype" => {
                let file = self.select_concept_file("marsLevtypeConcept");
                KeyValue::from_text(
                    self.evaluate_concept(self.get_namespaces(), file).unwrap_or("unknown"),
                )
            }
            "levelist" => return self.get_levelist(),
            "date" | "time" | "step" => return self.get_mars_value(key),
            "indexingTime" | "timeOfAnalysis" | "timeOfForecast" => {
                let time = self.header.get(key)?;
                format_time(time / 100, time % 100)
            }
            "monthlyVerificationDate" => {
                let time = self.get_step_range()?.get_validity_time(&self.header)?;
                format_date(time.year, time.month, 1)
            }
            "dataDate" if self.header.is_climatology() => {
                format_climatological_date(self.header.get("month")?, self.header.get("day")?)
            }
            "dataDate" => {
                let get_component = |key| self.header.get(key);
                format_date(get_component("year")?, get_component("month")?, get_component("day")?)
            }
            "dataTime" => format_time(self.header.get("hour")?, self.header.get("minute")?),
            "endStep" => self.get_step_range()?.format_end(),
            "startStep" => self.get_step_range()?.format_start(),
            "stepRange" => self.get_step_range()?.format_range(),
            "stepType" => KeyValue::from_text(self.get_step_type()?),
            "validityDate" => {
                let time = self.get_step_range()?.get_validity_time(&self.header)?;
                format_date(time.year, time.month, time.day)
            }
            "validityTime" => {
                let time = self.get_step_range()?.get_validity_time(&self.header)?;
                format_time(time.second / 3600, time.second / 60 % 60)
            }
            "gridType" => KeyValue::from_text(self.evaluate_concept([WMO, WMO], ["gridType", ""])?),
            "centre" => format_code(self.header.get("centre")?, self.get_centre_table()),
            "class" | "marsClass" => self.get_mars_label("marsClass", "mars/class")?,
            "stream" | "marsStream" => self.get_mars_label("marsStream", "mars/stream")?,
            "type" | "marsType" | "dataType" => self.get_mars_label("marsType", "mars/type")?,
            "domain" => self.header.get_mars_labels().map(|_| KeyValue::from_text("g"))?,
            "expver" | "experimentVersionNumber" => {
                let text =
                    String::from_utf8_lossy(self.header.get_mars_labels()?.last_chunk::<4>()?);
                KeyValue { number: text.parse().ok(), text: text.into_owned().into() }
            }
            "pressureUnits" => {
                KeyValue::from_text(if level::is_in_pascals(&self.header) { "Pa" } else { "hPa" })
            }
            _ => match self.get_integer(key)? {
                MISSING => KeyValue::from_text("MISSING"),
                number => KeyValue::from_integer(number),
            },
        })
    }

    /// For some streams, ECMWF's MARS archive aliases `date`, `time` or `step` to another key.
    fn get_mars_value(&self, key: &str) -> Option<KeyValue> {
        let (default_key, indexed) = match key {
            "date" => ("dataDate", self.get("indexingDate")),
            "time" => ("dataTime", self.get("indexingTime")),
            _ => ("endStep", None),
        };
        let get_stream_alias = || {
            let (stream, mars_type) = (self.get("stream")?.text, self.get("type")?.text);
            self.get(
                definitions::get_definition(&format!("mars/grib.{stream}.{mars_type}"))?
                    .get_alias(key)?,
            )
        };
        get_stream_alias().or(indexed).or_else(|| self.get(default_key))
    }

    fn is_grib1(&self) -> bool {
        self.header.field.edition == 1
    }

    fn get_centre_table(&self) -> Option<&'static Definition> {
        self.cache.get_file([if self.is_grib1() { "common/c-1" } else { "common/c-11" }, "", ""])
    }

    fn get_centre_name(&self) -> &'static str {
        let name = self
            .header
            .get("centre")
            .and_then(|code| self.get_centre_table()?.get_abbreviation(code));
        name.unwrap_or_default()
    }

    fn get_mars_label(&self, key: &str, codes: &'static str) -> Option<KeyValue> {
        let mut label = format_code(self.header.get(key)?, self.cache.get_file([codes, "", ""]));
        label.text.to_mut().make_ascii_lowercase();
        Some(label)
    }

    /// Evaluates concept `file` in both `namespaces`, and returns the best match.
    fn evaluate_concept(
        &self,
        namespaces: [&'static str; 2],
        file: ConceptFile,
    ) -> Option<&'static str> {
        let edition = self.header.field.edition;
        let find_best_match = |namespace| {
            self.cache.get_rules(edition, namespace, file)?.as_concept().find_best_match(self)
        };
        let second =
            if namespaces[1] == namespaces[0] { None } else { find_best_match(namespaces[1]) };
        match (find_best_match(namespaces[0]), second) {
            (Some(first), Some(second)) if second.1 > first.1 => Some(second.0),
            (first, second) => Some(first.or(second)?.0),
        }
    }

    fn get_namespaces(&self) -> [&'static str; 2] {
        *self.namespaces.get_or_init(|| {
            match self.evaluate_concept([WMO, WMO], ["datasetForLocal", ""]) {
                None | Some("unknown") => [WMO, self.get_centre_name()],
                Some(project) => [project, WMO],
            }
        })
    }

    fn get_generation(&self) -> i64 {
        let number = |stem| self.evaluate_concept(self.get_namespaces(), [stem, ""])?.parse().ok();
        *self.generation.get_or_init(|| {
            number("MTG2SwitchConcept").unwrap_or_else(|| {
                let class = self.get_mars_label("marsClass", "mars/class");
                match number("MTG2SwitchViaTablesVersionConcept") {
                    None | Some(0) => 1,
                    _ if self.header.get("tablesVersion") <= Some(LAST_LEGACY_TABLES_VERSION) => 0,
                    _ if class.is_some_and(|class| class.matches("mc") || class.matches("cr")) => 2,
                    _ => 1,
                }
            })
        })
    }

    fn select_concept_file(&self, stem: &'static str) -> ConceptFile {
        match if self.is_grib1() { 1 } else { self.get_generation() } {
            0 => [stem, ".lte33"],
            2 => [stem, ".chemsplit"],
            _ => [stem, ""],
        }
    }

    /// For every centre, ecCodes falls back to ECMWF's definitions.
    fn get_parameter(&self, stem: &'static str) -> Option<&'static str> {
        let file = self.select_concept_file(stem);
        self.evaluate_concept(self.get_namespaces(), file)
            .or_else(|| self.evaluate_concept([WMO, "ecmf"], file))
            .or_else(|| self.evaluate_concept([WMO, "ecmf"], [stem, ".legacy"]))
    }

    fn get_type_of_level(&self) -> Option<&'static str> {
        let name = if self.is_grib1() {
            let evaluate_in = |namespaces| self.evaluate_concept(namespaces, ["typeOfLevel", ""]);
            evaluate_in(self.get_namespaces()).or_else(|| evaluate_in([WMO, "ecmf"]))
        } else {
            self.evaluate_concept(self.get_namespaces(), ["typeOfLevelConcept", ""])
        };
        name.filter(|&name| name != "unknown")
    }

    fn format_numeric_parameter(&self) -> String {
        let (keys, first_local): (&[_], _) = match self.is_grib1() {
            true => (&["table2Version", "indicatorOfParameter"], 128),
            false => (&["discipline", "parameterCategory", "parameterNumber"], 192),
        };
        let numbers = || keys.iter().filter_map(|key| self.header.get(key));
        let mut name =
            numbers().fold("param".to_owned(), |name, number| format!("{name}-{number}"));
        let is_local = numbers().any(|number| number >= first_local);
        for (label, number) in [
            ("centre", self.header.get("centre").filter(|_| is_local)),
            ("constituent", self.header.get("constituentType")),
            ("aerosol", self.header.get("aerosolType")),
            ("statistic", self.header.get("typeOfStatisticalProcessing")),
        ] {
            name.extend(number.map(|number| format!("-{label}{number}")));
        }
        name
    }

    fn format_numeric_level(&self) -> String {
        let first = self.header.get("indicatorOfTypeOfLevel");
        let first = first.or_else(|| self.header.get("typeOfFirstFixedSurface"));
        match (first, self.header.get("typeOfSecondFixedSurface")) {
            (None, _) => "noLevel".to_owned(),
            (Some(first), None | Some(255)) => format!("level-{first}"),
            (Some(first), Some(second)) => format!("level-{first}-{second}"),
        }
    }

    fn get_levelist(&self) -> Option<KeyValue> {
        let level = self.get_integer("level")?;
        let (has_levelist, is_in_pascals) = match self.header.get("indicatorOfTypeOfLevel") {
            Some(level_type) => {
                (matches!(level_type, 100 | 109 | 110 | 113 | 117 | 203 | 210), level_type == 210)
            }
            None => {
                let level_type = self.get("levtype")?;
                let is_single_level = level_type.matches("sfc")
                    || level_type.matches("o2d")
                    || self.get_type_of_level() == Some("surface");
                (
                    !is_single_level || level::uses_bottom_level(&self.header),
                    level::is_in_pascals(&self.header),
                )
            }
        };
        let level = if is_in_pascals { level as f64 / 100.0 } else { level as f64 };
        has_levelist.then(|| KeyValue::from_number_and_text(level, level.to_string()))
    }

    fn get_step_type(&self) -> Option<&'static str> {
        if self.is_grib1() {
            return self.evaluate_concept(self.get_namespaces(), ["stepType", ""]);
        }
        match self.header.get("numberOfTimeRanges") {
            None => Some("instant"),
            Some(_) => self.evaluate_concept([WMO, WMO], ["stepTypeInternal", ""]),
        }
    }

    fn get_step_range(&self) -> Option<StepRange> {
        match self.is_grib1() {
            true => StepRange::from_grib1(&self.header, self.get_step_type()),
            false => StepRange::from_grib2(&self.header, self.get_generation() == 0),
        }
    }
}

impl KeySource for KeyResolver<'_> {
    fn get_integer(&self, key: &str) -> Option<i64> {
        let template = || self.header.get("productDefinitionTemplateNumber");
        self.header.get(key).or_else(|| {
            Some(match key {
                "level" if level::uses_bottom_level(&self.header) => {
                    level::get_bottom(&self.header)?
                }
                "level" | "topLevel" => level::get_top(&self.header)?,
                "bottomLevel" => level::get_bottom(&self.header)?,
                "true" | "dummy" | "dummyc" => (key != "dummyc").into(),
                "MTG2Switch" => self.get_generation(),
                "genVertHeightCoords" => {
                    (self.header.get("typeOfFirstFixedSurface")? == 150).into()
                }
                "is_chemical" => matches!(template()?, 40..=43).into(),
                "is_chemical_srcsink" => matches!(template()?, 76..=79).into(),
                "is_aerosol" => matches!(template()?, 44..=50 | 85).into(),
                "is_aerosol_optical" => matches!(template()?, 48 | 49).into(),
                _ => return None,
            })
        })
    }

    fn matches(&self, key: &str, expected: &ExpectedValue) -> bool {
        match expected {
            ExpectedValue::Integer(number) => self.get_integer(key) == Some(*number),
            ExpectedValue::Integers(list) => self.header.get_all(key).as_ref() == Some(list),
            ExpectedValue::Text(text) => self.get(key).is_some_and(|value| value.text == *text),
        }
    }
}

fn format_code(code: i64, codes: Option<&Definition>) -> KeyValue {
    let abbreviation = codes.and_then(|codes| codes.get_abbreviation(code));
    abbreviation.map_or_else(
        || KeyValue::from_integer(code),
        |text| KeyValue::from_number_and_text(code as f64, text),
    )
}

fn format_time(hour: i64, minute: i64) -> KeyValue {
    KeyValue::from_number_and_text((hour * 100 + minute) as f64, format!("{hour:02}{minute:02}"))
}

/// Formats `aug-01`, or `aug` if `day` is missing too.
fn format_climatological_date(month: i64, day: i64) -> KeyValue {
    const MONTHS: &str = "janfebmaraprmayjunjulaugsepoctnovdec";
    let name = &MONTHS[3 * (month as usize - 1)..][..3];
    match day {
        255 => KeyValue::from_number_and_text(month as f64, name),
        _ => KeyValue::from_number_and_text((month * 100 + day) as f64, format!("{name}-{day:02}")),
    }
}

fn format_date(year: i64, month: i64, day: i64) -> KeyValue {
    KeyValue::from_integer(year * 10_000 + month * 100 + day)
}

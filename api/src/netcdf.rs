//! A series as a CF time series: the orthogonal multidimensional array representation.

use std::path::Path;

use daybook_climate::{Attributes, GridVariable, Series, SeriesGrid};
use daybook_results::write_output_file;
pub use daybook_split::{Dataset, DatasetValues, DatasetVariable};

use crate::{Error, Result};

/// The indexes of the first dimensions.
const STATION: usize = 0;
const TIME: usize = 1;
const BOUNDS: usize = 2;

/// The dataset of a series, built on demand.
#[derive(Clone)]
pub struct LazyDataset(pub(crate) Series);

/// Whether `path` has the extension `.nc`.
pub fn is_netcdf_path(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("nc"))
}

impl LazyDataset {
    pub fn build(&self) -> Result<Dataset> {
        let SeriesGrid { attributes, stations, time_bounds, time_unit, variables } =
            self.0.to_grid()?;
        let dimensions = [("station", stations.len()), ("time", time_bounds.len()), ("bnds", 2)];
        let dimensions = dimensions.map(|(name, len)| (name.to_owned(), len)).into();
        let mut dataset = Dataset { dimensions, attributes, variables: Vec::new() };

        let ids = Vec::from_iter(stations.iter().map(|(id, _)| id.as_str()));
        add_strings(&mut dataset, "station", ("cf_role", "timeseries_id"), &ids);
        let names = Vec::from_iter(stations.iter().map(|it| it.1.name.as_deref().unwrap_or("")));
        add_strings(&mut dataset, "station_name", ("standard_name", "platform_name"), &names);

        let mut add_doubles = |name: &str, dimensions: &[usize], attributes, values| {
            let (name, dimensions) = (name.to_owned(), dimensions.to_vec());
            if dataset.variables.iter().any(|variable| variable.name == name) {
                let cause =
                    format!("{name} is the name of a coordinate: use the form TABLE.COLUMN");
                return Err(Error::usage(cause));
            }
            let values = DatasetValues::Doubles(values);
            dataset.variables.push(DatasetVariable { name, dimensions, attributes, values });
            Ok(())
        };
        let coordinates = [
            ("lat", "latitude", "degrees_north"),
            ("lon", "longitude", "degrees_east"),
            ("alt", "surface_altitude", "m"),
        ];
        for (index, (name, standard_name, unit)) in coordinates.into_iter().enumerate() {
            let values = stations.iter().map(|(_, details)| {
                let (latitude, longitude) = details.position.unzip();
                [latitude, longitude, details.elevation][index].unwrap_or(f64::NAN)
            });
            let attributes = to_attributes(&[("standard_name", standard_name), ("units", unit)]);
            add_doubles(name, &[STATION], attributes, values.collect())?;
        }
        let attributes = to_attributes(&[
            ("standard_name", "time"),
            ("units", time_unit),
            ("calendar", "proleptic_gregorian"),
            ("bounds", "time_bnds"),
        ]);
        add_doubles("time", &[TIME], attributes, time_bounds.iter().map(|it| it[0]).collect())?;
        add_doubles("time_bnds", &[TIME, BOUNDS], Vec::new(), time_bounds.into_flattened())?;
        for GridVariable { name, mut attributes, values } in variables {
            attributes.push(("coordinates", "lat lon alt station_name".to_owned()));
            add_doubles(&name, &[STATION, TIME], attributes, values)?;
        }
        Ok(dataset)
    }

    /// Writes a NetCDF file atomically, and returns the number of stations times that of steps.
    pub fn write_file(&self, path: &Path) -> Result<u64> {
        let dataset = self.build()?;
        write_output_file(path, |file| Ok(dataset.write(file)?))?;
        Ok((dataset.dimensions[STATION].1 * dataset.dimensions[TIME].1) as u64)
    }
}

fn to_attributes(pairs: &[(&'static str, &str)]) -> Attributes {
    pairs.iter().map(|&(name, value)| (name, value.to_owned())).collect()
}

/// Adds one string per station, with a dimension for their length.
fn add_strings(dataset: &mut Dataset, name: &str, role: (&'static str, &str), strings: &[&str]) {
    let width = strings.iter().map(|text| text.len()).fold(1, usize::max);
    let bytes =
        strings.iter().flat_map(|text| text.bytes().chain(std::iter::repeat(0)).take(width));
    dataset.variables.push(DatasetVariable {
        name: name.to_owned(),
        dimensions: vec![STATION, dataset.dimensions.len()],
        attributes: to_attributes(&[role, ("_Encoding", "utf-8")]),
        values: DatasetValues::Chars(bytes.collect()),
    });
    dataset.dimensions.push((format!("{name}_strlen"), width));
}

use daybook_store::Day;

/// The result type of this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error from a climate query.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant is documented by its message")]
pub enum Error {
    #[error(
        "table {table} has no default column; its numeric columns are [{}]",
        .numeric_columns.join(", ")
    )]
    NoDefaultColumn { table: String, numeric_columns: Vec<String> },
    #[error("column {column} of table {table} is not numeric")]
    NotNumeric { table: String, column: String },
    #[error("table {table} has no default monthly statistic: {reason}")]
    NoDefaultStatistic { table: String, reason: &'static str },
    #[error(
        "{variable} is computed from table {daily_table} or {hourly_table}, and there is neither"
    )]
    MissingInput { variable: String, daily_table: &'static str, hourly_table: &'static str },
    #[error(
        "cannot convert {column} to {target}: {}",
        .unit.as_ref().map_or("it has no unit; give one on import, or for an input as in tmin=roof.low:F".to_owned(), |unit| format!("its unit is {unit}"))
    )]
    UnconvertibleUnit { column: String, unit: Option<String>, target: &'static str },
    #[error(
        "the reporting interval of table {table} is inferred from all its days, and this partial \
         clone lacks some: set the minimum number of hours per day, or fetch them"
    )]
    UnknownInterval { table: String },
    #[error("no station with a known position is within {radius_km} km of {center}")]
    NoStationNearby { center: String, radius_km: f64 },
    /// An option is malformed, out of range, or incompatible with another option.
    #[error("{0}")]
    InvalidArgument(String),
    #[error("nothing to draw: {0}")]
    EmptyPlot(&'static str),
    #[error("cannot render the plot: {0}")]
    Render(String),
    #[error("the repository has no table prcp with the GHCN-Daily schema")]
    NoPrecipitationTable,
    #[error(
        "duplicate precipitation value for station {station} on {day} would make the totals wrong: \
         scan files that do not overlap, or import them"
    )]
    DuplicateObservation { station: String, day: Day },
    #[error(transparent)]
    Fetch(#[from] daybook_importers::download::Error),
    #[error(transparent)]
    Store(#[from] daybook_store::Error),
    #[error(transparent)]
    Results(#[from] daybook_results::Error),
    #[error(transparent)]
    Input(#[from] daybook_importers::Error),
}

//! Input files, and the calls that import them.

use std::fs;
use std::path::Path;

use daybook_api::revise::{self, CorrectionInput, PendingRevision};
use daybook_importers::user_table::{Dating, TableOptions, TableSource, import_table};
use daybook_importers::{Options, Result, Source, import};
use daybook_store::{Kind, Outcome, Repository};

use super::dataset::{Cells, HOURS, Key, Row, Rows, STATIONS, TableId, to_day};
use crate::temp_repository::stream;

/// The one station whose hourly reports give a name.
const NAMED_STATION: usize = 0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    GhcnDaily,
    Ghcnh,
    Soil,
    Sites,
}

impl Format {
    pub const ALL: [Format; 4] = [Self::GhcnDaily, Self::Ghcnh, Self::Soil, Self::Sites];

    pub fn tables(self) -> &'static [TableId] {
        match self {
            Self::GhcnDaily => &[TableId::Prcp, TableId::Tmax],
            Self::Ghcnh => &[TableId::AirTemp],
            Self::Soil => &[TableId::Soil],
            Self::Sites => &[TableId::Sites],
        }
    }

    /// The lines that give those of `rows` that belong to this format.
    pub fn list_lines(self, rows: &Rows) -> Vec<Line> {
        let mut lines = Vec::new();
        for (&key, &row) in rows.iter().filter(|(key, _)| self.tables().contains(&key.table)) {
            if self == Self::Ghcnh {
                let hours = (0..2).filter(|&hour| row[hour].is_some());
                lines.extend(hours.map(|hour| Line {
                    key,
                    hour,
                    row: [row[hour], None, None, None],
                }));
            } else {
                lines.push(Line { key, hour: 0, row });
            }
        }
        lines
    }

    fn format_header(self) -> &'static str {
        match self {
            Self::GhcnDaily => "",
            Self::Ghcnh => {
                "STATION|Station_name|DATE|temperature|temperature_Quality_Code|\
                 temperature_Report_Type|temperature_Source_Code\n"
            }
            Self::Soil => "date,station,value,flag\n",
            Self::Sites => "station,value,flag\n",
        }
    }

    fn format_line(self, line: &Line, is_malformed: bool) -> String {
        let Line { key, hour, row } = *line;
        let (station, day) = (STATIONS[key.station], to_day(key.day));
        let [mut value, flag, _, qflag] = std::array::from_fn(|column| {
            row[column].map(|cell| format_cell(key.table, column, cell)).unwrap_or_default()
        });
        if self == Self::GhcnDaily {
            value = row[0].or(row[2]).unwrap().to_string();
        }
        if is_malformed {
            value.push('x');
        }
        match self {
            Self::GhcnDaily => {
                let (day, element) = (day.to_string().replace('-', ""), key.table.name());
                format!("{station},{day},{},{value},,{qflag},{flag},\n", element.to_uppercase())
            }
            Self::Ghcnh => {
                let name = if key.station == NAMED_STATION { "MADE UP FIELD" } else { "" };
                format!("{station}|{name}|{day}T{:02}:00:00|{value}|1|FM15|343\n", HOURS[hour])
            }
            Self::Soil => format!("{day},{station},{value},{flag}\n"),
            Self::Sites => format!("{station},{value},{flag}\n"),
        }
    }

    pub fn format_file(self, lines: &[Line], malformed_index: Option<usize>) -> String {
        let lines = lines.iter().enumerate();
        let texts =
            lines.map(|(index, line)| self.format_line(line, Some(index) == malformed_index));
        self.format_header().to_owned() + &texts.collect::<String>()
    }

    /// `temp_directory` takes the file of a user's table, which cannot be a stream.
    pub fn import_file(
        self,
        repository: &Repository,
        text: &str,
        options: &Options,
        temp_directory: &Path,
    ) -> Result<Outcome> {
        let import_archive =
            |source| import(repository, source, vec![stream("input", text)], options);
        let dating = match self {
            Self::GhcnDaily => return Ok(import_archive(Source::GhcnDaily)?.1),
            Self::Ghcnh => return Ok(import_archive(Source::Ghcnh)?.1),
            Self::Soil => Dating::Column("date".into()),
            Self::Sites => Dating::Undated,
        };
        let types = [("value".into(), Kind::Decimal { scale: 1 }), ("flag".into(), Kind::Integer)];
        let (key, types) = (vec!["station".into()], types.into());
        let table = TableOptions { key, dating, types, ..TableOptions::default() };
        let (name, source) = (self.tables()[0].name(), write_table(temp_directory, text));
        Ok(import_table(repository, name, source, &table, options)?.1)
    }
}

/// One line of an input. An hourly report has its value in the first cell of `row`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Line {
    pub key: Key,
    /// An index into [`HOURS`]; 0 outside hourly tables.
    pub hour: usize,
    pub row: Row,
}

/// A cell in real units.
pub fn format_cell(table: TableId, column: usize, cell: i64) -> String {
    match table.columns()[column].ends_with("flag") {
        true => cell.to_string(),
        false => format!("{}.{}", cell / 10, cell % 10),
    }
}

/// A row, and the cells to set in it by column index. `None` becomes `NULL`.
type CorrectionLine = (Key, Vec<(usize, Option<i64>)>);

/// Runs `correct --file`, with a line for each of `lines`.
pub fn correct_from_file(
    repository: &Repository,
    lines: &[CorrectionLine],
    message: &str,
    temp_directory: &Path,
) -> Result<PendingRevision> {
    let table = lines[0].0.table;
    let date_heading = if table.is_daily() { ",date" } else { "" };
    let mut text = format!("station,{}{date_heading}\n", table.columns().join(","));
    for (key, cells) in lines {
        let mut fields = vec![String::new(); table.columns().len()];
        for &(column, cell) in cells {
            fields[column] = cell.map_or("NULL".into(), |cell| format_cell(table, column, cell));
        }
        fields.extend(table.is_daily().then(|| to_day(key.day).to_string()));
        text += &format!("{},{}\n", STATIONS[key.station], fields.join(","));
    }
    let input = CorrectionInput::Listed(write_table(temp_directory, &text));
    revise::correct(repository, table.name(), input, true, message)
}

/// `cells` as the arguments of `--set`.
pub fn format_assignments(table: TableId, cells: &Cells) -> Vec<(String, String)> {
    let format_assignment = |(&column, &cell): (&usize, &i64)| {
        (table.columns()[column].to_owned(), format_cell(table, column, cell))
    };
    cells.iter().map(format_assignment).collect()
}

fn write_table(temp_directory: &Path, text: &str) -> TableSource {
    let path = temp_directory.join("input.csv");
    fs::write(&path, text).unwrap();
    TableSource::File(path)
}

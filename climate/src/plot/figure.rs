//! The description of a figure, independent of its output format.

use std::sync::Arc;

use daybook_store::Snapshot;

use super::axis::Axis;
use super::marks::{Mark, MarkType};
use crate::sample::Variable;
use crate::{Error, Result, Statistic};

/// A figure that can be rendered as SVG or PNG.
#[derive(Debug, Clone)]
pub struct Figure {
    pub(crate) title: String,
    pub(crate) subtitle: String,
    pub(crate) x_axis: Axis,
    /// From top to bottom.
    pub(crate) panels: Vec<Panel>,
    /// Footnotes.
    pub(crate) notes: Vec<String>,
}

impl Figure {
    /// Replaces the title. The default one, which names the stations, moves to the subtitle.
    pub fn with_title(self, title: &str) -> Self {
        let subtitle = format!("{}. {}", self.title, self.subtitle);
        Figure { title: title.to_owned(), subtitle, ..self }
    }

    /// Adds a footnote with the sources and the revision id. Fails if the figure has no value.
    pub(crate) fn finish(
        mut self,
        snapshot: &Snapshot,
        variables: &[Arc<Variable>],
    ) -> Result<Self> {
        let mut marks = self.panels.iter().flat_map(|panel| &panel.marks);
        if marks.all(|mark| !mark.has_values()) {
            return Err(Error::EmptyPlot("every value is missing or fails the completeness rules"));
        }
        self.notes.push(format!("Data: {}.", Variable::format_credits(variables)));
        self.notes.extend(snapshot.id().map(|id| format!("Revision {}.", id.short())));
        Ok(self)
    }
}

/// One pair of axes.
#[derive(Debug, Clone, Default)]
pub(crate) struct Panel {
    pub caption: Option<String>,
    pub y_title: String,
    /// Whether the values are directions.
    pub is_direction: bool,
    /// Whether the values are integer counts.
    pub is_count: bool,
    pub marks: Vec<Mark>,
}

impl Panel {
    /// Whether colors give the values, so that the y axis has no scale.
    pub fn has_stripes(&self) -> bool {
        self.marks.iter().any(|mark| matches!(mark.mark_type, MarkType::Stripes(_)))
    }

    /// Creates an empty panel for `variable`.
    pub fn for_variable(variable: &Variable) -> Self {
        let title = if variable.is_temperature() && variable.title.starts_with("Daily") {
            "Temperature"
        } else if variable.unit.as_deref() == Some("days") && variable.title.contains(':') {
            "Count"
        } else {
            &variable.title
        };
        let is_direction = variable.statistic() == Statistic::Direction;
        Self { y_title: variable.append_unit(title), is_direction, ..Self::default() }
    }
}

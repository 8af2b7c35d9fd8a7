//! Checking reads and writes against the scope of a partial clone.

use crate::{Day, DayRange, Error, Result, Scope};

impl Scope {
    /// Clamps the open ends of `days` to the scope, for a table whose rows cover `span`. Fails if
    /// any other day outside the scope may have rows.
    pub fn admit(&self, table: &str, span: DayRange, days: DayRange) -> Result<DayRange> {
        let closed = DayRange {
            from: if days.from == Day::MIN { self.days.from.min(days.to) } else { days.from },
            to: if days.to == Day::MAX { self.days.to.max(days.from) } else { days.to },
        };
        let populated = closed.intersect(span);
        let is_inside = populated.is_empty() || populated.intersect(self.days) == populated;
        if self.has_table(table) && is_inside {
            return Ok(closed.intersect(self.days));
        }
        let days = self.has_table(table).then_some(closed);
        Err(Error::OutOfScope { table: table.to_owned(), days, scope: self.clone() })
    }

    /// Fails with [`Error::PartialClone`] unless the scope is complete.
    pub(crate) fn check_writable(&self) -> Result<()> {
        if self.is_whole() { Ok(()) } else { Err(Error::PartialClone { scope: self.clone() }) }
    }
}

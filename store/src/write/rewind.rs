//! Removing the latest days, and suspending their corrections.

use crate::{Day, DayRange, Partition, Result, Transaction};

impl Transaction {
    /// Removes the days after `day` from every table. Their corrections become pending, and apply
    /// again once an import extends their table to their day. Reference tables stay as they are.
    ///
    /// ```
    /// # use daybook_store::*;
    /// # let (_dir, repo) = doc_example()?;
    /// let tx = repo.begin()?;
    /// tx.rewind("1950-06-01".parse()?)?;
    /// assert_eq!(tx.commit("The gauge was blocked")?.replay.days.removed, 2);
    /// assert_eq!(repo.at("main~1")?.day_count(), 3);
    #[doc = include_str!("example.md")]
    /// ```
    pub fn rewind(&self, day: Day) -> Result<()> {
        if day == Day::MAX {
            return Ok(());
        }
        let later = DayRange { from: day.plus(1), to: Day::MAX };
        for name in self.table_names() {
            let table = self.table(&name)?;
            if !table.is_daily() {
                continue;
            }
            let mut days = self.read_corrections(&name, Some(later))?.days();
            days.extend(table.partitions(later)?.iter().map(Partition::day));
            self.revise(&name, days, |layers| {
                layers.source.tree = None;
                layers.corrections.values_mut().for_each(|correction| correction.is_pending = true);
                Ok(())
            })?;
        }
        Ok(())
    }

    /// Applies the pending corrections of `table` up to `day`.
    pub(crate) fn resume_corrections(&self, table: &str, day: Day) -> Result<()> {
        self.revise(table, self.load_corrections()?.read_pending(table, day)?.days(), |layers| {
            layers.corrections.values_mut().for_each(|correction| correction.is_pending = false);
            Ok(())
        })
    }
}

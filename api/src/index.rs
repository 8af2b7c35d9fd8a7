//! Maintaining the station index.

use daybook_store::{IndexOptions, Repository};

use crate::{Context, Error, ErrorKind, Result, Session, Severity};

impl Context {
    /// Updates the index after a write, and returns the number of files built. The write has been
    /// committed, and needs no index, so a failure is only a warning.
    pub(crate) fn update_index(
        &self,
        repository: &Repository,
        options: IndexOptions,
    ) -> Result<usize> {
        match repository.update_index(options).map_err(Error::from) {
            Err(error) if error.kind != ErrorKind::Cancelled => {
                let error = error.with_prefix("the station index was not updated");
                self.notify(Severity::Warning, error.message);
                Ok(0)
            }
            result => result,
        }
    }
}

impl Session {
    pub fn is_index_enabled(&self) -> Result<bool> {
        Ok(self.repository.settings()?.index)
    }

    /// Builds or removes the station index, and keeps it so.
    pub fn set_index_enabled(&self, is_enabled: bool) -> Result<()> {
        let repository = self.get_local_repository()?;
        repository.change_settings(|settings| settings.index = is_enabled)?;
        repository.update_index(IndexOptions::default())?;
        Ok(())
    }
}

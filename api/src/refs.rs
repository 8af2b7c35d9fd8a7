//! Tags, branches and the day checked out.

use std::collections::BTreeMap;

use daybook_results::read;
use daybook_store::{Day, RevisionId};
use serde::{Deserialize, Serialize};

use crate::{Result, Rows, Session, Text};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CreateTagRequest {
    pub name: String,
    /// The default is `HEAD`.
    pub revision: Option<String>,
    /// Whether `name` may be that of a deleted tag of another revision.
    pub force: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CreateBranchRequest {
    pub name: String,
    /// The default is `HEAD`.
    pub revision: Option<String>,
}

/// Deletes a tag or a branch.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DeleteRefRequest {
    pub name: String,
    pub force: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SwitchRequest {
    pub name: String,
    pub create: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CheckoutRequest {
    pub day: String,
}

#[derive(Serialize)]
pub struct Checkout {
    pub day: Text<Day>,
    pub follows_latest: bool,
}

impl Session {
    pub fn list_tags(&self) -> Result<Rows> {
        Ok(read::tags(&self.repository)?.into())
    }

    pub fn create_tag(&self, request: CreateTagRequest) -> Result<Text<RevisionId>> {
        let repository = self.get_writable_repository()?;
        let snapshot = repository.at(request.revision.as_deref().unwrap_or("HEAD"))?;
        let id = snapshot.id().ok_or(daybook_store::Error::NoRevision)?;
        repository.create_tag(&request.name, id, request.force)?;
        Ok(Text(id))
    }

    pub fn delete_tag(&self, request: DeleteRefRequest) -> Result<Text<RevisionId>> {
        Ok(Text(self.get_writable_repository()?.delete_tag(&request.name, request.force)?))
    }

    pub fn list_branches(&self) -> Result<BTreeMap<String, Text<RevisionId>>> {
        Ok(self.repository.branches()?.into_iter().map(|(name, id)| (name, Text(id))).collect())
    }

    pub fn create_branch(&self, request: CreateBranchRequest) -> Result<Text<RevisionId>> {
        let repository = self.get_writable_repository()?;
        let snapshot = repository.at(request.revision.as_deref().unwrap_or("HEAD"))?;
        Ok(Text(repository.create_branch(&request.name, &snapshot)?))
    }

    pub fn delete_branch(&self, request: DeleteRefRequest) -> Result<Text<RevisionId>> {
        Ok(Text(self.get_writable_repository()?.delete_branch(&request.name, request.force)?))
    }

    /// Sets the branch of later sessions.
    pub fn switch_branch(&self, SwitchRequest { name, create }: SwitchRequest) -> Result<()> {
        let repository = self.get_local_repository()?;
        if create {
            repository.create_branch(&name, &repository.head()?)?;
        }
        Ok(repository.switch(&name)?)
    }

    pub fn check_out(&self, request: CheckoutRequest) -> Result<Checkout> {
        let (day, follows_latest) = self.get_local_repository()?.check_out(&request.day)?;
        Ok(Checkout { day: Text(day), follows_latest })
    }
}

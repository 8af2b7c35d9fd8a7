//! Transactions on a branch whose latest revision has lost rows: see [`Restoration`].

use std::sync::Arc;

use super::{ExternalPacks, Outcome, Transaction};
use crate::maintain::{PendingCommit, Restoration};
use crate::tree::PackWriter;
use crate::writer::Writer;
use crate::{Author, Result, Snapshot};

impl Transaction {
    /// Starts from what is readable of `branch`. `writer` has the lock.
    pub(super) fn begin_restoration(
        writer: Writer,
        restoration: Restoration,
        branch: String,
        author: Author,
    ) -> Result<Transaction> {
        let base = |packs: &Arc<_>| Ok(Snapshot::new(packs, None, restoration.base.clone()));
        let reader = Writer::without_lock(&restoration.packs);
        let pack = PackWriter::new(writer.packs.storage())?;
        let transaction = Transaction::new(reader, pack, branch, author, base)?;
        Ok(Transaction { writer, restoration: Some(restoration), ..transaction })
    }

    pub(super) fn commit_restoration(
        self,
        restoration: Restoration,
        message: &str,
    ) -> Result<Outcome> {
        let (outcome, dataset) = (self.preview()?, self.snapshot()?.dataset().clone());
        let Transaction { writer, pack, packs, branch, author, tags, attached, .. } = self;
        let attached = attached.into_inner().map(ExternalPacks::take).unwrap_or_default();
        let pending = PendingCommit { branch, author, message: message.to_owned(), tags, dataset };
        let revision = restoration.commit(pending, (&packs, pack, attached))?;
        writer.packs.reload()?;
        Ok(Outcome { revision, ..outcome })
    }
}

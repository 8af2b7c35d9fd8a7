//! The decoded models that the readers of some packs share.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Codec;
use super::compress::unpack;
use super::model::{Model, ModelRef};
use crate::pack::{NO_ADDRESS, Pack};
use crate::{PackId, Result};

/// A bound on the stored size of the models kept. Decoded, they take some ten times as much.
const MODEL_CACHE_BYTES: usize = 8 << 20;
const MAX_CACHED_MODELS: usize = 512;

type ModelSlot = Arc<Mutex<Option<Arc<Model>>>>;

/// Oldest first. A slot is locked while it is filled, so that one thread does the work.
#[derive(Debug, Default)]
pub(crate) struct ModelStore(Mutex<VecDeque<(PackId, ModelRef, ModelSlot)>>);

impl ModelStore {
    pub fn load(&self, pack: &Pack, at: ModelRef) -> Result<Arc<Model>> {
        let slot = self.get_slot(pack.id(), at);
        let mut slot = slot.lock();
        if let Some(model) = &*slot {
            return Ok(model.clone());
        }
        let bytes = pack.read(at.offset, at.len as usize)?;
        let chunk = pack.chunk(&NO_ADDRESS, at.offset, &bytes)?;
        let model = Model::read(&unpack(&chunk, Codec::Model)?);
        Ok(slot.insert(Arc::new(model.map_err(|cause| chunk.wrap_error(cause))?)).clone())
    }

    fn get_slot(&self, pack: PackId, at: ModelRef) -> ModelSlot {
        let mut models = self.0.lock();
        if let Some((.., slot)) =
            models.iter().rev().find(|cached| (cached.0, cached.1) == (pack, at))
        {
            return slot.clone();
        }
        while models.len() >= MAX_CACHED_MODELS
            || models.iter().map(|cached| cached.1.len as usize).sum::<usize>() > MODEL_CACHE_BYTES
        {
            models.pop_front();
        }
        let slot = ModelSlot::default();
        models.push_back((pack, at, slot.clone()));
        slot
    }
}

//! The base of a merge whose sides have several best common ancestors.
//!
//! As in Git's recursive strategy, those ancestors are merged into a virtual base. It is never
//! stored: only the partitions that the real merge needs are computed. A row on which the ancestors
//! conflict is disputed, and the real merge accepts it only if both sides agree.

use super::partition::{Disputes, PartitionMerge};
use crate::correct::Layers;
use crate::{Resolver, Result, Side};

/// A merge base, in which `T` represents one revision.
pub(crate) enum MergeBase<T> {
    /// One revision, or the empty state.
    Single(T),
    /// The merge of two ancestors.
    Virtual(Box<VirtualBase<T>>),
}

pub(crate) struct VirtualBase<T> {
    /// The base of `left` and `right`. If it is unknown, all their differences are disputed.
    pub base: Option<MergeBase<T>>,
    pub left: MergeBase<T>,
    pub right: T,
}

impl<T> MergeBase<T> {
    /// The best common ancestors themselves, without their own bases.
    pub(super) fn list_ancestors(&self) -> Vec<&T> {
        match self {
            MergeBase::Single(single) => vec![single],
            MergeBase::Virtual(merge) => [merge.left.list_ancestors(), vec![&merge.right]].concat(),
        }
    }

    /// The best common ancestors and, recursively, their own bases.
    pub(super) fn list_revisions(&self) -> Vec<&T> {
        let VirtualBase { base, left, right } = match self {
            MergeBase::Single(single) => return vec![single],
            MergeBase::Virtual(merge) => &**merge,
        };
        base.iter().chain([left]).flat_map(MergeBase::list_revisions).chain([right]).collect()
    }

    /// Converts each revision. If `convert` gives `None`, the base that contains it is unknown.
    pub(super) fn try_map<U>(
        &self,
        convert: &impl Fn(&T) -> Result<Option<U>>,
    ) -> Result<Option<MergeBase<U>>> {
        let VirtualBase { base, left, right } = match self {
            MergeBase::Single(single) => return Ok(convert(single)?.map(MergeBase::Single)),
            MergeBase::Virtual(merge) => &**merge,
        };
        let Some((left, right)) = left.try_map(convert)?.zip(convert(right)?) else {
            return Ok(None);
        };
        let base = base.as_ref().map(|base| base.try_map(convert)).transpose()?.flatten();
        Ok(Some(MergeBase::Virtual(Box::new(VirtualBase { base, left, right }))))
    }

    /// Converts each revision, and reduces each merge in which at most one side has a change.
    pub(super) fn reduce<U>(
        &self,
        convert: &impl Fn(&T) -> Result<U>,
        is_equal: &impl Fn(&U, &U) -> Result<bool>,
    ) -> Result<MergeBase<U>> {
        let merge = match self {
            MergeBase::Single(single) => return convert(single).map(MergeBase::Single),
            MergeBase::Virtual(merge) => merge,
        };
        let equals = |base: &MergeBase<U>, other: &U| match base {
            MergeBase::Single(single) => is_equal(single, other),
            MergeBase::Virtual(_) => Ok(false),
        };
        let (left, right) = (merge.left.reduce(convert, is_equal)?, convert(&merge.right)?);
        if equals(&left, &right)? {
            return Ok(left);
        }
        let base = merge.base.as_ref().map(|base| base.reduce(convert, is_equal)).transpose()?;
        Ok(match &base {
            Some(MergeBase::Single(base)) if is_equal(base, &right)? => left,
            Some(MergeBase::Single(base)) if equals(&left, base)? => MergeBase::Single(right),
            _ => MergeBase::Virtual(Box::new(VirtualBase { base, left, right })),
        })
    }

    /// One partition of this base, given that partition of each revision.
    pub(super) fn compute_layers(
        &self,
        load_layers: &impl Fn(&T) -> Result<Layers>,
        resolve: Option<&Resolver>,
    ) -> Result<(Layers, Disputes)> {
        let VirtualBase { base, left, right } = match self {
            MergeBase::Single(single) => return Ok((load_layers(single)?, Disputes::default())),
            MergeBase::Virtual(merge) => &**merge,
        };
        let (mut left, mut disputes) = left.compute_layers(load_layers, resolve)?;
        let right = load_layers(right)?;
        if left.source.has_rows_of(&right.source) && left.corrections == right.corrections {
            return Ok((left, disputes));
        }
        let (base, base_disputes) = match base {
            Some(base) => base.compute_layers(load_layers, resolve)?,
            None => (left.clone(), Disputes::from_differences(&left, &right)?),
        };
        let mut merge = PartitionMerge::new(resolve, Side::Ours);
        merge.merge_layers(&base, &base_disputes, &mut left, &right)?;
        disputes.source_rows.extend(merge.source_conflicts.into_keys());
        disputes.corrections.extend(merge.correction_conflicts.into_keys());
        Ok((left, disputes))
    }
}

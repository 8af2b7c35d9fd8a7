//! Resolving the names of days and revisions.

use std::cmp::Reverse;
use std::sync::Arc;

use rayon::prelude::*;

use crate::commit::{MAX_LANES, fold_trees, have_same_commits};
use crate::dataset::{Dataset, days_tree};
use crate::reflog::check_reachable;
use crate::root::Root;
use crate::{
    Ancestry, Day, DayRange, Error, Kind, MICROS_PER_DAY, Repository, Result, Revision, RevisionId,
    Snapshot,
};

/// A name of this many digits does not match an id by chance. A shorter one, such as `2024`, was
/// no id's start when it was given, and keeps its meaning if it becomes one.
const UNIQUE_PREFIX_LEN: usize = 8;

/// A prefix of this many digits matches one commit, even among those of thousands of revisions.
const UNIQUE_COMMIT_PREFIX_LEN: usize = 12;
/// The number of revisions with the most changed days that are searched for a commit first.
const LARGEST_REVISION_COUNT: usize = 8;

/// A day of one revision.
#[derive(Debug, Clone)]
pub struct ResolvedDay {
    /// The revision.
    pub snapshot: Snapshot,
    /// The day, which has a commit in it.
    pub day: Day,
    /// Whether the requested commit id exists only in another revision. `snapshot` is then the
    /// latest revision with that commit.
    pub is_superseded: bool,
}

impl ResolvedDay {
    fn new(snapshot: &Snapshot, day: Day) -> ResolvedDay {
        ResolvedDay { snapshot: snapshot.clone(), day, is_superseded: false }
    }

    /// A warning for the user who requested `name`, if that commit is superseded.
    pub fn note(&self, name: &str) -> Option<String> {
        let (day, revision) =
            (self.day, self.snapshot.id().filter(|_| self.is_superseded)?.short());
        Some(format!("{name} has been superseded; reading {day} in revision {revision}"))
    }
}

impl Repository {
    /// Resolves `name`: a branch, a tag, `HEAD`, `REMOTE/BRANCH`, a revision id or id prefix, or a
    /// date or time (UTC unless it has an offset) on the current branch. The suffix `~N` goes back
    /// N revisions. Times follow the reflog, and `~N` first parents.
    pub fn at(&self, name: &str) -> Result<Snapshot> {
        let (base, step_count) = split_steps(name)?;
        let mut snapshot = self.resolve_base_revision(base)?;
        for _ in 0..step_count {
            snapshot = snapshot.parent()?;
            if snapshot.id().is_none() {
                return Err(Error::InvalidRequest(format!("{name} is before the first revision")));
            }
        }
        Ok(snapshot)
    }

    fn resolve_base_revision(&self, name: &str) -> Result<Snapshot> {
        let root = self.root()?;
        if let Some(id) = root.find_name(name) {
            // A remote, or format 1, may have a name that was chosen to hide an id.
            let shadowed = (name.len() >= UNIQUE_PREFIX_LEN).then(|| self.find_id(&root, name));
            return match shadowed.transpose()?.flatten() {
                Some(shadowed) => self.snapshot(shadowed),
                None => Snapshot::load_named(self.packs(), Some(id)),
            };
        }
        if name.eq_ignore_ascii_case("HEAD") || name == self.settings()?.branch {
            return self.head();
        }
        if name.contains('/')
            && let Some(id) = self.find_tracking_branch(&root, name)?
        {
            return self.snapshot(id);
        }
        let end_of_day = name.parse::<Day>().map(|day| (i64::from(day) + 1) * MICROS_PER_DAY - 1);
        // A time that is typed to the second includes that second.
        let rest_of_second = if name.contains('.') { 0 } else { 999_999 };
        let time = || Kind::Timestamp.parse(name).map(|time| time.cell() + rest_of_second);
        if let Ok(time) = end_of_day.or_else(|_| time()) {
            return self.snapshot(self.find_revision_at(time, name)?);
        }
        let tracking_branches = self.settings()?.list_tracking_branches();
        let known = root.branches.keys().chain(root.tags.keys()).chain(tracking_branches.keys());
        let id = self.find_id(&root, name)?;
        self.snapshot(id.ok_or_else(|| Error::unknown("revision, branch or tag", name, known))?)
    }

    /// The id that starts with `prefix`, among the revisions stored, absent or pruned.
    fn find_id(&self, root: &Root, prefix: &str) -> Result<Option<RevisionId>> {
        if !RevisionId::is_prefix(prefix) {
            return Ok(None);
        }
        let local = Ancestry::new(self.packs(), root.heads()).map(|revision| Ok(revision?.0));
        let mut found = None;
        for id in
            local.chain(root.absent.iter().chain(root.pruned.keys()).map(|id| Ok::<_, Error>(*id)))
        {
            let id = id?;
            if id.starts_with(prefix) && found.replace(id).is_some_and(|other| other != id) {
                return Err(Error::Ambiguous { what: "revision", prefix: prefix.to_owned() });
            }
        }
        match found {
            Some(id) if root.pruned.contains_key(&id) => {
                check_reachable(self.packs(), root, id).map(|()| found)
            }
            _ => Ok(found),
        }
    }

    /// The day that `name` means in `snapshot`: a date, a commit id or id prefix, `HEAD` (the day
    /// checked out) or `latest`. `~N` after any of these goes back N commits, and `@REV` at the end
    /// looks in that revision instead.
    pub fn resolve_day(&self, snapshot: &Snapshot, name: &str) -> Result<ResolvedDay> {
        // A URL stays whole, so that its password can be redacted from the error.
        if let Some((day, revision)) = name.split_once('@').filter(|_| !name.contains("://")) {
            return self.resolve_day_in(
                &self.at(revision)?,
                if day.is_empty() { "HEAD" } else { day },
                false,
            );
        }
        self.resolve_day_in(snapshot, name, true)
    }

    /// Like [`Repository::resolve_day`], but a date may have no commit.
    pub fn resolve_any_day(&self, snapshot: &Snapshot, name: &str) -> Result<ResolvedDay> {
        name.parse().map_or_else(
            |_| self.resolve_day(snapshot, name),
            |day| Ok(ResolvedDay::new(snapshot, day)),
        )
    }

    /// The day on which to read `table`: the one named, or else `HEAD`. A reference table needs
    /// none, and the repository may have none.
    pub fn resolve_day_of_table(
        &self,
        snapshot: &Snapshot,
        table: &str,
        name: Option<&str>,
    ) -> Result<ResolvedDay> {
        if name.is_none() && !snapshot.table(table)?.is_daily() {
            return Ok(ResolvedDay::new(snapshot, Day::MAX));
        }
        self.resolve_day(snapshot, name.unwrap_or("HEAD"))
    }

    /// The day of one row of `table`, which may have no commit. Only a reference table needs none.
    pub fn resolve_day_of_row(
        &self,
        snapshot: &Snapshot,
        table: &str,
        name: Option<&str>,
    ) -> Result<ResolvedDay> {
        match name {
            Some(name) => self.resolve_any_day(snapshot, name),
            None if snapshot.table(table)?.is_daily() => Err(Error::DayRequired(table.to_owned())),
            None => Ok(ResolvedDay::new(snapshot, Day::MAX)),
        }
    }

    /// Moves `HEAD` to a day of the latest revision. Returns that day, and whether `HEAD` now
    /// tracks the latest day, as it does after `latest`.
    pub fn check_out(&self, name: &str) -> Result<(Day, bool)> {
        let head = self.head()?;
        let ResolvedDay { snapshot, day, .. } = self.resolve_day(&head, name)?;
        if snapshot.id() != head.id() {
            let cause = format!("HEAD is always a day of the latest revision, and {name} is not");
            return Err(Error::InvalidRequest(cause));
        }
        let was_following = self.settings()?.checked_out.is_none();
        let is_named = |word| name.eq_ignore_ascii_case(word);
        let follows = is_named("latest") || (is_named("HEAD") && was_following);
        if !(follows && was_following) {
            self.change_settings(|settings| settings.checked_out = (!follows).then_some(day))?;
        }
        Ok((day, follows))
    }

    /// If the checked-out day no longer exists, resets `HEAD` to the latest day and returns the
    /// former one.
    pub fn clear_invalid_checkout(&self) -> Result<Option<Day>> {
        let Some(day) = self.settings()?.checked_out else { return Ok(None) };
        if !self.head()?.days(DayRange::only(day))?.is_empty() {
            return Ok(None);
        }
        self.change_settings(|settings| settings.checked_out = None)?;
        Ok(Some(day))
    }

    fn resolve_day_in(
        &self,
        snapshot: &Snapshot,
        name: &str,
        search_superseded: bool,
    ) -> Result<ResolvedDay> {
        let (base, step_count) = split_steps(name)?;
        let latest = || match (snapshot.span(), self.scope().days) {
            (Some(span), local) if local.contains(span.to) => Ok(span.to),
            (_, local) => snapshot.days(local)?.pop().ok_or(Error::NoDays),
        };
        let resolve = |day| ResolvedDay::new(snapshot, day);
        let mut resolved = if base.eq_ignore_ascii_case("HEAD") {
            resolve(
                self.settings()?.checked_out.map_or_else(latest, |day| snapshot.check_day(day))?,
            )
        } else if base.eq_ignore_ascii_case("latest") {
            resolve(latest()?)
        } else if let Ok(day) = base.parse() {
            resolve(snapshot.check_day(day)?)
        } else if !RevisionId::is_prefix(base) || is_year_or_date(base) {
            return Err(Error::InvalidDayName(base.to_owned()));
        } else if let Some(day) = find_commit(snapshot, base)? {
            resolve(day)
        } else {
            let superseded = search_superseded.then(|| self.find_superseded(base)).transpose()?;
            superseded.flatten().ok_or_else(|| Error::unknown::<&str>("commit", base, []))?
        };
        if step_count > 0 {
            let days = resolved.snapshot.days(DayRange { from: Day::MIN, to: resolved.day })?;
            let out_of_range = || Error::InvalidRequest(format!("{name} is before the first day"));
            resolved.day = *days.iter().rev().nth(step_count).ok_or_else(out_of_range)?;
        }
        Ok(resolved)
    }

    /// Finds the newest revision with a commit whose id starts with `prefix`.
    fn find_superseded(&self, prefix: &str) -> Result<Option<ResolvedDay>> {
        let packs = Arc::new(self.packs().with_node_cache());
        let tree = days_tree(&packs);
        let load_days = |it: &Revision| Dataset::load_days(&packs, &it.dataset).map(|days| days.0);
        let resolve = |id, day| {
            Ok(Some(ResolvedDay { snapshot: self.snapshot(id)?, day, is_superseded: true }))
        };
        // `revisions` are newest first, and the last has the commit of `day`.
        let resolve_in_newest = |revisions: &[(RevisionId, Revision)], day| {
            let [newer @ .., (id, revision)] = revisions else { return Ok(None) };
            let root = load_days(revision)?;
            let match_newer = |(id, newer): &(RevisionId, Revision)| {
                let is_longer = newer.head.is_some_and(|(last_day, _)| last_day > day);
                let other = is_longer.then(|| load_days(newer)).transpose()?.flatten();
                let Some(roots) = root.as_ref().zip(other.as_ref()) else { return Ok(None) };
                Ok::<_, Error>(have_same_commits(&tree, roots.into(), day)?.then_some(*id))
            };
            let newest = newer.par_iter().find_map_first(|it| match_newer(it).transpose());
            resolve(newest.transpose()?.unwrap_or(*id), day)
        };
        // A cited commit was usually a head, and finding one of those takes no hashing.
        let mut revisions = Vec::<(RevisionId, Revision)>::new();
        for revision in Ancestry::new(&packs, self.root()?.heads()) {
            let (id, revision) = revision?;
            let head = revision.head.filter(|(_, head)| head.starts_with(prefix));
            revisions.push((id, revision));
            if let Some((day, _)) = head {
                return resolve_in_newest(&revisions, day);
            }
        }
        // The first of the revisions at `indexes` with the commit, and the commit's day.
        let search = |indexes: &[usize]| -> Result<Option<(usize, Day)>> {
            let roots = indexes.iter().map(|&index| load_days(&revisions[index].1));
            let trees = fold_trees(&tree, &roots.collect::<Result<Vec<_>>>()?, Some(prefix))?;
            let Some((&index, _)) = indexes.iter().zip(trees).find(|(_, it)| it.has_match) else {
                return Ok(None);
            };
            Ok(find_commit(&self.snapshot(revisions[index].0)?, prefix)?.map(|day| (index, day)))
        };
        let indexes = Vec::from_iter(0..revisions.len());
        if prefix.len() >= UNIQUE_COMMIT_PREFIX_LEN && indexes.len() > MAX_LANES {
            // Most days get their first commit id from one of a few large imports.
            let mut largest = indexes.clone();
            largest.sort_by_key(|&index| Reverse(revisions[index].1.days_changed));
            if let Some((index, day)) = search(&largest[..LARGEST_REVISION_COUNT])? {
                return resolve_in_newest(&revisions[..=index], day);
            }
        }
        let found = indexes.par_chunks(MAX_LANES).find_map_first(|run| search(run).transpose());
        found.transpose()?.map_or(Ok(None), |(index, day)| resolve(revisions[index].0, day))
    }
}

fn find_commit(snapshot: &Snapshot, prefix: &str) -> Result<Option<Day>> {
    let mut matches =
        snapshot.commits(DayRange::ALL)?.iter().filter(|commit| commit.id.starts_with(prefix));
    match (matches.next(), matches.next()) {
        (_, Some(_)) => Err(Error::Ambiguous { what: "commit", prefix: prefix.to_owned() }),
        (commit, None) => Ok(commit.map(|commit| commit.day)),
    }
}

/// `2023` is more likely an incomplete date than an id prefix, and some commit id probably starts
/// with it.
fn is_year_or_date(text: &str) -> bool {
    let is_compact_date =
        || format!("{}-{}-{}", &text[..4], &text[4..6], &text[6..]).parse::<Day>().is_ok();
    text.bytes().all(|byte| byte.is_ascii_digit())
        && (text.len() == 4 || text.len() == 8 && is_compact_date())
}

/// Splits `main~2` into `main` and 2.
fn split_steps(name: &str) -> Result<(&str, usize)> {
    match name.split_once('~') {
        None => Ok((name, 0)),
        Some((base, "")) => Ok((base, 1)),
        Some((base, steps)) => match steps.parse() {
            Ok(steps) => Ok((base, steps)),
            Err(_) => {
                Err(Error::invalid_value(name, "a name and a number of steps back, such as HEAD~3"))
            }
        },
    }
}

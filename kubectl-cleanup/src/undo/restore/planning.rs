//! One evaluation of a restore: what becomes of each item, given the cluster as it is now.

mod steps;
mod volumes;

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use serde_json::{Value, json};

use super::present::{Existing, Location, Present};
use super::reversal::{Reversal, reversal};
use super::selection::{Change, Item};
use super::{Restore, mend};
use crate::model::{ApiType, Outcome};
use crate::policy::{PolicyOutput, Session};
use crate::relations::kinds::{GROUP_SNAPSHOT_CONTENT, SNAPSHOT_CONTENT, is_among};
use crate::undo::stored::TOO_DEEP;
use steps::creation;

const FINISHED: &str = "it had finished, and would run again; `--include-finished` restores it";

pub struct Planning<'a> {
    restore: &'a Restore,
    present: &'a Present,
    /// Of the items that were deleted, by their position.
    by_uid: HashMap<&'a str, usize>,
    by_place: HashMap<&'a Location, usize>,
    fates: Vec<Fate>,
}

enum Fate {
    Create,
    /// It is there, and its step gives it this patch instead of creating it.
    Amend(Value),
    /// It was never gone, and has a step of its own for this patch.
    Patch(Value),
    /// The run has patched it.
    Revert(Reversal),
    /// This restore has brought it back.
    Back,
    Exists,
    /// It is left as it is, and is no problem.
    Left(String),
    Problem(String),
}

impl<'a> Planning<'a> {
    pub fn new(restore: &'a Restore, present: &'a Present, session: &Session) -> Result<Self> {
        let deleted = || restore.items.iter().zip(0..).filter(|(item, _)| item.was_deleted);
        let by_uid = deleted().map(|(item, at)| (&*item.old_uid, at)).collect();
        let by_place = deleted().map(|(item, at)| (&item.place, at)).collect();
        let mut planning = Self { restore, present, by_uid, by_place, fates: Vec::new() };
        for item in &restore.items {
            let planned = session.outcome(creation(item)).filter(|_| item.was_deleted);
            planning.fates.push(planning.fate(item, planned)?);
        }
        Ok(planning)
    }

    /// What the user must know of the plan as a whole.
    pub fn introduce(&self, said: &mut PolicyOutput) {
        let created = || {
            self.with_fates().filter(|(_, fate)| matches!(fate, Fate::Create)).map(|(item, _)| item)
        };
        let has_its_volume =
            |it: &Item| it.volume().is_some_and(|it| self.present.get(&it).is_some());
        if created()
            .any(|it| it.is(ApiType::VOLUMES) || (it.is(ApiType::CLAIMS) && !has_its_volume(it)))
        {
            let warning = "volumes and claims come back as API objects only: a backup does not hold their data";
            said.warnings.push(warning.to_owned());
        }
        let mut expiring =
            created().filter_map(|item| Some((&item.target, item.facts.expiry_mark.as_ref()?)));
        if let Some((target, mark)) = expiring.next().filter(|_| !self.restore.options.keep) {
            let others = match expiring.count() {
                0 => String::new(),
                count => format!(" (and so do {count} more)"),
            };
            said.warnings.push(format!(
                "{target} still has the expiry mark {mark}{others}, and may be deleted again at once; \
                `--keep` restores with the keep mark"
            ));
        }
        let is_left = |(item, fate): &(&Arc<Item>, &Fate)| {
            matches!(fate, Fate::Left(_)) && item.was_deleted && self.would_run_again(item)
        };
        let finished = self.with_fates().filter(is_left).count();
        if finished > 0 {
            said.notes.push(format!(
                "{finished} held back as finished, and would run again; `--include-finished` restores them, Jobs suspended"
            ));
        }
    }

    fn with_fates(&self) -> impl Iterator<Item = (&Arc<Item>, &Fate)> {
        self.restore.items.iter().zip(&self.fates)
    }

    /// `planned` is what has become of its creation in this restore.
    fn fate(&self, item: &Item, planned: Option<Outcome>) -> Result<Fate> {
        let now = self.present.get(&item.place);
        if planned == Some(Outcome::Done) {
            return Ok(Fate::Back);
        }
        if let Some(Change::Patch(patch)) = &item.change {
            match now.filter(|now| now.uid == item.old_uid) {
                Some(now) if !(item.was_deleted && now.is_terminating()) => {
                    return revert(item, patch, now);
                }
                None if !item.was_deleted && !self.present.is_known(&item.place) => {
                    return Ok(Fate::Problem("it was patched, and you may not read it".into()));
                }
                None if !item.was_deleted => {
                    return Ok(Fate::Left("the object that was patched is gone".into()));
                }
                _ => {}
            }
        }
        let hold = self.why_held(item);
        if let Some(now) = now.filter(|now| !now.is_terminating()) {
            return self.fate_of_existing(item, now, planned.is_some(), hold.is_some());
        }
        let is_terminating = |place: &Location| {
            place.is_of(ApiType::NAMESPACES)
                && self.present.get(place).is_some_and(Existing::is_terminating)
        };
        let lost_account = item.facts.account.as_ref().filter(|it| self.stays_absent(it));
        Ok(match () {
            () if !item.was_deleted => Fate::Left("it is gone, and not because of this run".into()),
            () if let Some(reason) = hold => Fate::Left(reason),
            () if item.facts.needs.iter().any(is_terminating) => {
                Fate::Left("its namespace is still terminating".into())
            }
            () if now.is_some() => {
                Fate::Problem("it is still terminating; restore it once it is gone".into())
            }
            () if let Some(why) = item.facts.is_not_the_same.filter(|_| !item.is_named) => {
                Fate::Problem(format!("{why}; name it to restore it all the same"))
            }
            () if let Some(Location { name, .. }) = lost_account => Fate::Problem(format!(
                "its service account {name} is gone, so it would be deleted at once; create that first"
            )),
            () => Fate::Create,
        })
    }

    fn fate_of_existing(
        &self,
        item: &Item,
        now: &Existing,
        is_planned: bool,
        is_held: bool,
    ) -> Result<Fate> {
        let is_replaced = item.was_deleted && item.holds_data() && !is_held && now.replaces(item);
        Ok(match mend::missing(item, now)? {
            Some(patch) if is_planned => Fate::Amend(patch),
            Some(patch) => Fate::Patch(patch),
            None if is_replaced && !mend::has_same_data(&item.outline()?, &now.whole) => {
                let text = |path| now.whole.pointer(path).and_then(Value::as_str);
                let maker = text("/metadata/managedFields/0/manager").unwrap_or("someone");
                let time = text("/metadata/creationTimestamp").unwrap_or("an unknown time");
                Fate::Problem(format!(
                    "{maker} has made a namesake at {time}, with other data, which is never overwritten; \
                    `kubectl cleanup history {} {} --saved` prints the old one",
                    self.restore.run,
                    item.full_name()
                ))
            }
            None if !is_held && self.has_lost_an_owner(item, now) => Fate::Amend(json!({})),
            None => Fate::Exists,
        })
    }

    /// Why an object that is gone comes back only when it is named.
    fn why_held(&self, item: &Item) -> Option<String> {
        let (facts, went_along) = (&item.facts, !item.taken_by.is_empty());
        let mut owners = facts.owners.iter().map(|owner| self.fate_of_owner(owner));
        let has_lost_its_claim =
            facts.bound_to.as_ref().is_some_and(|it| self.by_uid.contains_key(&**it));
        let reason = match () {
            () if item.is_named => return None,
            () if let Some(why) = &item.not_restored => {
                format!("{why}; name it to restore it all the same")
            }
            () if let Some(kind) = facts.remade_by => format!("its {kind} makes its own"),
            () if self.would_run_again(item) => FINISHED.into(),
            () if !went_along => return None,
            () if facts.was_terminating => "it was already being deleted".into(),
            () if item.is(ApiType::VOLUMES) && has_lost_its_claim => {
                "its disk was to be destroyed with its claim; name it if the disk is still there"
                    .into()
            }
            () if is_among(&[SNAPSHOT_CONTENT, GROUP_SNAPSHOT_CONTENT], item.target.api_type()) => {
                "its data was to be destroyed with its snapshot; name it if that is still there"
                    .into()
            }
            () if owners.len() > 0 && owners.all(|it| matches!(it, Some(Fate::Left(_)))) => {
                "its owner is not restored".into()
            }
            () => return None,
        };
        Some(reason)
    }

    fn would_run_again(&self, item: &Item) -> bool {
        let is_wanted = item.is_named || self.restore.options.finished;
        item.facts.has_finished
            && item.facts.remade_by.is_none()
            && !is_wanted
            && !self.is_created_with_status(item)
    }

    /// If so, it never looks new.
    fn is_created_with_status(&self, item: &Item) -> bool {
        let mut definitions = item.facts.needs.iter().filter(|it| it.is_of(ApiType::DEFINITIONS));
        let restored =
            definitions.find_map(|it| self.by_place.get(it)).map(|at| &self.restore.items[*at]);
        let served = self.present.served(&item.target).map(|served| served.has_status);
        item.target.api_type().is_extension()
            && served.or(restored.map(|it| it.facts.defines_status)) == Some(false)
    }

    fn fate_of_owner(&self, reference: &Value) -> Option<&Fate> {
        self.fates.get(*self.by_uid.get(reference["uid"].as_str()?)?)
    }

    /// Either the collector has not come for it yet, and must find its new owner when it does, or
    /// an earlier restore has ended before its owner could adopt it.
    fn has_lost_an_owner(&self, item: &Item, now: &Existing) -> bool {
        let is_replaced =
            |owner| matches!(self.fate_of_owner(owner), Some(Fate::Create | Fate::Back));
        let is_there =
            |owner| matches!(self.fate_of_owner(owner), Some(Fate::Create | Fate::Exists));
        let is_unadopted = now.is_restored_from(item) && now.owner_references.is_empty();
        (now.uid == item.old_uid && now.owner_references.iter().any(is_replaced))
            || (is_unadopted && item.facts.owners.iter().any(is_there))
    }

    fn is_created(&self, at: usize) -> bool {
        matches!(self.fates.get(at), Some(Fate::Create))
    }

    fn stays_absent(&self, place: &Location) -> bool {
        // A controller makes the default account of a Namespace.
        self.present.is_known_absent(place)
            && place.name != "default"
            && !self.by_place.get(place).is_some_and(|at| self.is_created(*at))
    }
}

fn revert(item: &Item, patch: &Value, now: &Existing) -> Result<Fate> {
    let reversal = reversal(patch, &item.outline()?, &now.whole);
    Ok(match json!(reversal.patch).to_string().contains(&json!(TOO_DEEP).to_string()) {
        true => {
            Fate::Problem("what its patch replaced is nested too deeply; the journal has it".into())
        }
        false => Fate::Revert(reversal),
    })
}

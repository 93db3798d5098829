//! One evaluation of a restore: what becomes of each item, given the cluster as it is now.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use serde_json::{Value, json};

use super::facts::is_custom;
use super::present::{Existing, Location, Present};
use super::recreate::{OWN_UID, ObjectRestoration};
use super::selection::{Change, Item};
use super::{Restore, mend, order};
use crate::model::{
    Action, ApiType, Identity, Object, Origin, Outcome, Query, Step, StepId, Target, Verb,
};
use crate::policy::{Kept, PolicyOutput, Session};
use crate::undo::stored::TOO_DEEP;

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
    /// This restore has brought it back.
    Back,
    Exists,
    KeptObjects(String),
    Problem(String),
}

impl<'a> Planning<'a> {
    pub fn new(restore: &'a Restore, present: &'a Present, session: &Session) -> Result<Self> {
        let deleted = || restore.items.iter().zip(0..).filter(|(item, _)| item.was_deleted);
        let by_uid = deleted().map(|(item, at)| (&*item.old_uid, at)).collect();
        let by_place = deleted().map(|(item, at)| (&item.place, at)).collect();
        let mut planning = Self { restore, present, by_uid, by_place, fates: Vec::new() };
        for item in &restore.items {
            let fate = planning.fate(item, session.outcome(creation(item)))?;
            planning.fates.push(fate);
        }
        Ok(planning)
    }

    /// What the user must know of the plan as a whole.
    pub fn introduce(&self, said: &mut PolicyOutput) {
        let created = || {
            self.with_fates().filter(|(_, fate)| matches!(fate, Fate::Create)).map(|(item, _)| item)
        };
        if created().any(|item| item.is(ApiType::VOLUMES) || item.is(ApiType::CLAIMS)) {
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
        let finished = self
            .fates
            .iter()
            .filter(|it| matches!(it, Fate::KeptObjects(why) if why == FINISHED))
            .count();
        if finished > 0 {
            said.notes.push(format!(
                "{finished} held back as finished, and would run again; `--include-finished` restores them, Jobs suspended"
            ));
        }
    }

    pub fn propose(&self, session: &mut Session) {
        let mut adoptions = self.adoptions();
        for (at, (item, fate)) in self.with_fates().enumerate() {
            let kept = |reason: &str| Kept::new(item.target.clone(), reason.to_owned());
            match fate {
                Fate::Back => {}
                Fate::Exists => {
                    session.said().kept.push(kept("it exists, and is never overwritten"))
                }
                Fate::KeptObjects(reason) => session.said().kept.push(kept(reason)),
                Fate::Problem(reason) => {
                    session.said().problems.push(format!("{}: {reason}", item.target))
                }
                Fate::Patch(patch) => {
                    let reason = format!("run {} changed it: {}", self.restore.run, item.reason);
                    _ = self
                        .patch(&item.target, patch.clone(), reason)
                        .map(|it| session.add_step(it));
                }
                Fate::Create | Fate::Amend(_) => {
                    let step =
                        self.recreate(at, adoptions.remove(&at).unwrap_or_default(), session);
                    session.add_step(step);
                }
            }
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
        if let Some(Change::Patch { body, version }) = &item.change {
            match now.filter(|now| now.uid == item.old_uid) {
                Some(now) if !(item.was_deleted && now.is_terminating()) => {
                    return revert(item, body, version, now);
                }
                None if !item.was_deleted => {
                    return Ok(Fate::KeptObjects("the object that was patched is gone".into()));
                }
                _ => {}
            }
        }
        let is_terminating = |place| self.present.get(place).is_some_and(Existing::is_terminating);
        let hold = self.why_held(item);
        Ok(match now {
            Some(now) if !now.is_terminating() => match mend::missing(item, now)? {
                Some(patch) if planned.is_some() => Fate::Amend(patch),
                Some(patch) => Fate::Patch(patch),
                // The collector has not come for it yet, and must find its new owner when it does.
                None if hold.is_none() && self.has_lost_an_owner(item, now) => {
                    Fate::Amend(json!({}))
                }
                None => Fate::Exists,
            },
            _ if !item.was_deleted => {
                Fate::KeptObjects("it is gone, and not because of this run".into())
            }
            _ if let Some(reason) = hold => Fate::KeptObjects(reason),
            _ if item
                .facts
                .needs
                .iter()
                .any(|it| it.is_of(ApiType::NAMESPACES) && is_terminating(it)) =>
            {
                Fate::KeptObjects("its namespace is still terminating".into())
            }
            Some(_) => Fate::Problem("it is still terminating; restore it once it is gone".into()),
            None => match item.facts.account.as_ref().filter(|it| self.stays_absent(it)) {
                Some(Location { name, .. }) => Fate::Problem(format!(
                    "its service account {name} is gone, so it would be deleted at once; create that first"
                )),
                None => Fate::Create,
            },
        })
    }

    /// Why an object that is gone comes back only when it is named.
    fn why_held(&self, item: &Item) -> Option<String> {
        let (facts, went_along) = (&item.facts, !item.taken_by.is_empty());
        let mut owners = facts.owners.iter().map(|owner| self.fate_of_owner(owner));
        let reason = match () {
            () if item.is_named => return None,
            () if let Some(kind) = facts.remade_by => format!("its {kind} makes its own"),
            () if facts.has_finished
                && !self.keeps_its_status(item)
                && !self.restore.options.finished =>
            {
                FINISHED.into()
            }
            () if !went_along => return None,
            () if facts.was_terminating => "it was already being deleted".into(),
            () if item.is(ApiType::VOLUMES)
                && facts.bound_to.as_ref().is_some_and(|it| self.by_uid.contains_key(&**it)) =>
            {
                "its disk was to be destroyed with its claim; name it if the disk is still there"
                    .into()
            }
            () if owners.len() > 0 && owners.all(|it| matches!(it, Some(Fate::KeptObjects(_)))) => {
                "its owner is not restored".into()
            }
            () => return None,
        };
        Some(reason)
    }

    /// Whether it is created with its status, and so never looks new.
    fn keeps_its_status(&self, item: &Item) -> bool {
        let mut definitions = item.facts.needs.iter().filter(|it| it.is_of(ApiType::DEFINITIONS));
        let restored =
            definitions.find_map(|it| self.by_place.get(it)).map(|at| &self.restore.items[*at]);
        let served = self.present.served(&item.target).map(|served| served.has_status);
        is_custom(item.target.api_type())
            && served.or(restored.map(|it| it.facts.defines_status)) == Some(false)
    }

    fn fate_of_owner(&self, reference: &Value) -> Option<&Fate> {
        self.fates.get(*self.by_uid.get(reference["uid"].as_str()?)?)
    }

    fn has_lost_an_owner(&self, item: &Item, now: &Existing) -> bool {
        let is_replaced =
            |owner| matches!(self.fate_of_owner(owner), Some(Fate::Create | Fate::Back));
        now.uid == item.old_uid && now.owner_references.iter().any(is_replaced)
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

    /// By the position of an owner, the dependents that a cycle makes come back before it. Of
    /// several such owners, the last one sees to all.
    fn adoptions(&self) -> HashMap<usize, Vec<usize>> {
        let mut adoptions = HashMap::<_, Vec<_>>::new();
        for (at, (item, fate)) in self.with_fates().enumerate() {
            let last = self
                .restored_owners(item)
                .filter(|owner| *owner >= at && self.is_created(*owner))
                .max();
            if let (Some(last), Fate::Create | Fate::Amend(_) | Fate::Back) = (last, fate) {
                adoptions.entry(last).or_default().push(at);
            }
        }
        adoptions
    }

    fn restored_owners(&self, item: &Item) -> impl Iterator<Item = usize> {
        item.facts.owners.iter().filter_map(|it| self.by_uid.get(it["uid"].as_str()?).copied())
    }

    /// Those whose owners exist, with their present UIDs: any other would get the object collected.
    fn owner_references(&self, item: &Item, being_created: Option<usize>) -> Vec<Value> {
        let references = item.facts.owners.iter().filter_map(|reference| {
            let restored = reference["uid"].as_str().and_then(|uid| self.by_uid.get(uid)).copied();
            let place = restored.map(|at| self.restore.items[at].place.clone());
            let place = place.or_else(|| self.present.place_of_owner(item, reference))?;
            let uid = match self.present.get(&place).filter(|owner| !owner.is_terminating()) {
                _ if restored.is_some() && restored == being_created => OWN_UID,
                Some(owner) if restored.is_some() || reference["uid"] == owner.uid => &owner.uid,
                _ => return None,
            };
            let mut reference = reference.clone();
            reference["uid"] = uid.into();
            Some(reference)
        });
        references.collect()
    }

    fn recreate(&self, at: usize, adopted: Vec<usize>, session: &mut Session) -> Step {
        let (items, run) = (&self.restore.items, &self.restore.run);
        let (item, now) = (&items[at], self.present.get(&items[at].place));
        let mut earlier: Vec<_> =
            item.facts.needs.iter().filter_map(|it| self.by_place.get(it)).copied().collect();
        for at in adopted.iter().copied().chain([at]) {
            earlier.extend(self.restored_owners(&items[at]).chain([at]));
        }
        if order::is_gatekeeper(item) {
            let is_judged = |other: &Item| {
                item.target.namespace().is_none_or(|it| other.target.namespace() == Some(it))
            };
            earlier.extend((0..at).filter(|other| {
                is_judged(&items[*other]) && !order::is_gatekeeper(&items[*other])
            }));
        }
        earlier.retain(|other| {
            *other < at && matches!(self.fates[*other], Fate::Create | Fate::Amend(_))
        });
        earlier.sort_unstable();
        earlier.dedup();
        let mut after: Vec<_> = earlier.into_iter().map(|at| creation(&items[at])).collect();

        let owners = self.owner_references(item, None);
        let amendment = match (&self.fates[at], now) {
            (Fate::Amend(patch), Some(now)) => {
                let mut patch = patch.clone();
                if self.has_lost_an_owner(item, now) {
                    patch["metadata"]["ownerReferences"] = owners.clone().into();
                }
                patch["metadata"]["uid"] = now.uid.as_str().into();
                patch["metadata"]["resourceVersion"] = now.resource_version.as_str().into();
                Some(patch)
            }
            _ => None,
        };
        let adopts = adopted.into_iter().map(|dependent| &items[dependent]).map(|dependent| {
            let mut metadata =
                json!({"ownerReferences": self.owner_references(dependent, Some(at))});
            self.present
                .get(&dependent.place)
                .inspect(|it| metadata["uid"] = it.uid.as_str().into());
            (dependent.target.clone(), json!({"metadata": metadata}))
        });
        let unbind = amendment.is_none() && self.must_unbind(item, &mut after, session);
        let keep = self.restore.options.keep;
        let restoration = ObjectRestoration {
            item: item.clone(),
            owners,
            keep,
            unbind,
            amendment,
            adopts: adopts.collect(),
        };
        let reason = format!("run {run} deleted it: {}", item.reason);
        Step {
            after,
            ..Step::new(item.target.clone(), Action::Recreate(Arc::new(restoration)), reason)
        }
    }

    /// Whether what the object was bound to is gone or new. A claim's volume that is whole is
    /// freed for it by an earlier step.
    fn must_unbind(&self, item: &Item, after: &mut Vec<StepId>, session: &mut Session) -> bool {
        if let Some(account) = &item.facts.account {
            let is_new =
                self.present.get(account).map(|now| &now.uid) != item.facts.bound_to.as_ref();
            let note =
                format!("{} gets a new token, since its service account is a new one", item.target);
            session.said().notes.extend(is_new.then_some(note));
            return is_new;
        }
        let Some(place) = item.volume() else {
            return item
                .facts
                .bound_to
                .as_ref()
                .is_some_and(|claim| self.by_uid.contains_key(&**claim));
        };
        let volume = self.present.get(&place);
        let claim = volume.map_or(&Value::Null, |it| &it.whole["spec"]["claimRef"]);
        let is_for_namesake = claim["name"] == *item.target.object.name
            && claim["namespace"].as_str() == item.target.namespace();
        let lost = match volume {
            None if self.stays_absent(&place) => "is gone",
            Some(volume) if volume.is_terminating() => "is being deleted",
            Some(_) if !claim.is_null() && !is_for_namesake => "belongs to another claim",
            Some(_) if claim["uid"].is_string() => {
                let query =
                    Query::new(item.target.cluster(), &ApiType::new("v1", ApiType::VOLUMES));
                let origin = Arc::new(Origin { query, kind: "PersistentVolume".to_owned() });
                let object =
                    Arc::new(Object { name: place.name.as_str().into(), ..Object::default() });
                let reason = format!("it is whole, and goes back to {}", item.target);
                let step =
                    self.patch(&Target { origin, object }, mend::release_for_claim(), reason);
                after.extend(step.as_ref().map(|step| step.id));
                _ = step.map(|step| session.add_step(step));
                return false;
            }
            _ => return false,
        };
        let Location { name, .. } = &place;
        session.said().problems.push(format!(
            "{} comes back empty, since its volume {name} {lost}; if the disk is still there, \
             restore or create persistentvolume/{name} before the claim",
            item.target
        ));
        true
    }

    /// For the object that is at this place now.
    fn patch(&self, target: &Target, patch: Value, reason: String) -> Option<Step> {
        let now = self.present.get(&Location::of(target))?;
        let (uid, version) = (now.uid.as_str().into(), now.resource_version.as_str().into());
        let object = Arc::new(Object { uid, version, ..(*target.object).clone() });
        // A plan shows the body of a `Patch`.
        let action =
            if target.api_type().is(ApiType::SECRETS) { Action::Revert } else { Action::Patch };
        Some(Step::new(
            Target { origin: target.origin.clone(), object },
            action(patch.into()),
            reason,
        ))
    }
}

fn revert(item: &Item, patch: &Value, version: &Option<String>, now: &Existing) -> Result<Fate> {
    let inverse = mend::inverse(patch, &item.outline()?);
    Ok(match version {
        None => Fate::KeptObjects("what its patch did was never recorded".into()),
        Some(version) if *version != now.resource_version => {
            Fate::KeptObjects("it has changed since it was patched".into())
        }
        Some(_) if inverse.to_string().contains(&json!(TOO_DEEP).to_string()) => {
            Fate::Problem("what its patch replaced is nested too deeply; the journal has it".into())
        }
        Some(_) => Fate::Patch(inverse),
    })
}

fn creation(item: &Item) -> StepId {
    let (cluster, resource) = (item.target.cluster(), item.target.api_type().to_string());
    let object = &Identity::of_create(&resource, item.target.namespace(), &item.place.name);
    Identity {
        cluster,
        verb: Verb::Create,
        object,
        body: None,
        propagation: None,
        clear_finalizers: false,
    }
    .digest()
}

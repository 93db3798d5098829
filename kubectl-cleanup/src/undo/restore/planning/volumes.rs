//! Binds a restored claim to its volume, and gives a held volume its reclaim policy back.

use std::sync::Arc;

use serde_json::Value;

use super::steps::creation;
use super::{Fate, Planning};
use crate::model::{ApiType, Object, Origin, Query, Step, StepId, Target};
use crate::policy::Session;
use crate::undo::restore::facts::destroys_on_release;
use crate::undo::restore::mend;
use crate::undo::restore::present::Location;
use crate::undo::restore::selection::Item;

impl Planning<'_> {
    /// Whether what the object was bound to is gone or new. A claim's volume that is whole is
    /// freed for it by an earlier step.
    pub(super) fn must_unbind(
        &self,
        item: &Item,
        after: &mut Vec<StepId>,
        session: &mut Session,
    ) -> bool {
        if let Some(account) = &item.facts.account {
            let is_new =
                self.present.get(account).map(|now| &now.uid) != item.facts.bound_to.as_ref();
            let note =
                format!("{} gets a new token, since its service account is a new one", item.target);
            session.said().notes.extend(is_new.then_some(note));
            return is_new;
        }
        let Some(place) = item.volume() else {
            let Some(uid) = &item.facts.bound_to else { return false };
            let claim = item.facts.claim.as_ref().and_then(|it| self.present.get(it));
            let would_be_released = claim.is_none_or(|it| it.uid != *uid);
            return self.by_uid.contains_key(&**uid)
                || (would_be_released && item.facts.destroys_its_disk);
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
                let query = Query::new(item.target.cluster(), &ApiType::named(ApiType::VOLUMES));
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

    /// A provisioner destroys a released volume as soon as its policy is `Delete`. So that policy
    /// is put back only on a volume that is bound, or after the claim that will bind it.
    pub(super) fn once_it_is_safe(
        &self,
        volume: &Item,
        patch: &Value,
        step: Step,
    ) -> Result<Step, &'static str> {
        if !destroys_on_release(patch) || self.is_bound(volume) {
            return Ok(step);
        }
        match self.claim_of(volume) {
            Some((claim, Fate::Create)) => Ok(Step { after: vec![creation(claim)], ..step }),
            _ => Err(
                "it stays retained, since it is not bound to its claim; restore again once it is",
            ),
        }
    }

    /// Whether a claim is back, and the controller has yet to bind its held volume to it.
    pub fn awaits_a_binding(&self) -> bool {
        self.with_fates().any(|(item, fate)| {
            matches!(fate, Fate::Revert(it) if it.patch.as_ref().is_some_and(destroys_on_release))
                && matches!(self.claim_of(item), Some((_, Fate::Back)))
                && !self.is_bound(item)
        })
    }

    fn claim_of(&self, volume: &Item) -> Option<(&Item, &Fate)> {
        let at = *self.by_place.get(volume.facts.claim.as_ref()?)?;
        Some((&self.restore.items[at], &self.fates[at]))
    }

    fn is_bound(&self, volume: &Item) -> bool {
        let claim = volume.facts.claim.as_ref().and_then(|it| self.present.get(it));
        self.present.get(&volume.place).zip(claim).is_some_and(|(volume, claim)| {
            volume.whole["status"]["phase"] == "Bound"
                && volume.whole["spec"]["claimRef"]["uid"] == claim.uid
                && !claim.is_terminating()
        })
    }
}

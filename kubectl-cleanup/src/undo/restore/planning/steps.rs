//! From the fates of the items to steps, in their order.

use crate::undo::restore::facts::destroys_on_release;
use std::collections::HashMap;
use std::sync::Arc;

use serde_json::{Value, json};

use super::{Fate, Planning};
use crate::model::{Action, ApiType, Identity, Object, Step, StepId, Target, Verb};
use crate::policy::{Kept, Session};
use crate::undo::restore::order::{self, LAST_WAVE};
use crate::undo::restore::present::Location;
use crate::undo::restore::recreate::{OWN_UID, ObjectRestoration};
use crate::undo::restore::reversal::Reversal;
use crate::undo::restore::selection::Item;

impl Planning<'_> {
    pub fn propose(&self, session: &mut Session) {
        let (items, mut adoptions) = (&self.restore.items, self.adoptions());
        let mut in_order = Vec::from_iter(0..items.len());
        in_order.sort_by_key(|at| self.rank(*at));
        let mut waves = vec![0; items.len()];
        for at in in_order {
            let item = &items[at];
            let kept = |reason: &str| Kept::new(item.target.clone(), reason.to_owned());
            match &self.fates[at] {
                Fate::Back => {}
                Fate::Exists => {
                    session.said().kept.push(kept("it exists, and is never overwritten"))
                }
                Fate::Left(reason) => session.said().kept.push(kept(reason)),
                Fate::Problem(reason) => {
                    session.said().problems.push(format!("{}: {reason}", item.target))
                }
                Fate::Patch(patch) => {
                    let step = self.patch(&item.target, patch.clone(), self.changed_by(item));
                    step.into_iter().for_each(|it| _ = session.add_step(it));
                }
                Fate::Revert(reversal) => self.revert(item, reversal, session),
                Fate::Create | Fate::Amend(_) => {
                    let adopted = adoptions.remove(&at).unwrap_or_default();
                    let earlier = self.earlier(at, &adopted);
                    waves[at] =
                        earlier.iter().map(|it| waves[*it]).fold(order::wave(item), u8::max);
                    let after = earlier.into_iter().map(|at| creation(&items[at])).collect();
                    let step = self.recreate(at, &adopted, after, session);
                    session.add_step(Step { wave: waves[at], ..step });
                }
            }
        }
    }

    fn rank(&self, at: usize) -> usize {
        self.restore.order.ranks[at]
    }

    fn changed_by(&self, item: &Item) -> String {
        format!("run {} changed it: {}", self.restore.run, item.reason)
    }

    fn revert(&self, item: &Item, Reversal { patch, changed }: &Reversal, session: &mut Session) {
        if !changed.is_empty() {
            let (target, fields) = (&item.target, changed.join(", "));
            let problem = format!(
                "{target}: someone has changed {fields} since it was patched, so that stays"
            );
            session.said().problems.push(problem);
        }
        let Some(patch) = patch else { return };
        let Some(step) = self.patch(&item.target, patch.clone(), self.changed_by(item)) else {
            return;
        };
        match self.once_it_is_safe(item, patch, Step { wave: LAST_WAVE, ..step }) {
            Ok(step) => _ = session.add_step(step),
            Err(why) => session.said().problems.push(format!("{}: {why}", item.target)),
        }
    }

    /// By the position of an owner, the dependents that come back before it. Of several such
    /// owners, the last one sees to all.
    fn adoptions(&self) -> HashMap<usize, Vec<usize>> {
        let mut adoptions = HashMap::<_, Vec<_>>::new();
        for (at, (item, fate)) in self.with_fates().enumerate() {
            let is_later =
                |owner: &usize| self.rank(*owner) >= self.rank(at) && self.is_created(*owner);
            let last = self.restored_owners(item).filter(is_later).max_by_key(|it| self.rank(*it));
            if let (Some(last), Fate::Create | Fate::Amend(_) | Fate::Back) = (last, fate) {
                adoptions.entry(last).or_default().push(at);
            }
        }
        adoptions
    }

    fn restored_owners(&self, item: &Item) -> impl Iterator<Item = usize> {
        item.facts.owners.iter().filter_map(|it| self.by_uid.get(it["uid"].as_str()?).copied())
    }

    /// The items with a step that this one's must come after.
    fn earlier(&self, at: usize, adopted: &[usize]) -> Vec<usize> {
        let (items, mut earlier) = (&self.restore.items, self.restore.order.earlier[at].clone());
        for at in adopted.iter().copied().chain([at]) {
            earlier.extend(self.restored_owners(&items[at]).chain([at]));
        }
        if order::is_gatekeeper(&items[at]) {
            let is_judged = |other: &Item| {
                items[at].target.namespace().is_none_or(|it| other.target.namespace() == Some(it))
            };
            let others = 0..items.len();
            earlier.extend(
                others.filter(|it| is_judged(&items[*it]) && !order::is_gatekeeper(&items[*it])),
            );
        }
        earlier.retain(|other| {
            self.rank(*other) < self.rank(at)
                && matches!(self.fates[*other], Fate::Create | Fate::Amend(_))
        });
        earlier.sort_unstable();
        earlier.dedup();
        earlier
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

    fn recreate(
        &self,
        at: usize,
        adopted: &[usize],
        mut after: Vec<StepId>,
        session: &mut Session,
    ) -> Step {
        let (items, run) = (&self.restore.items, &self.restore.run);
        let (item, now) = (&items[at], self.present.get(&items[at].place));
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
        let adopts = adopted.iter().map(|dependent| &items[*dependent]).map(|dependent| {
            let mut metadata =
                json!({"ownerReferences": self.owner_references(dependent, Some(at))});
            self.present
                .get(&dependent.place)
                .inspect(|it| metadata["uid"] = it.uid.as_str().into());
            (dependent.target.clone(), json!({"metadata": metadata}))
        });
        let restoration = ObjectRestoration {
            item: item.clone(),
            owners,
            keep: self.restore.options.keep,
            has_status_apart: item.facts.has_status && !self.is_created_with_status(item),
            unbind: amendment.is_none() && self.must_unbind(item, &mut after, session),
            amendment,
            adopts: adopts.collect(),
        };
        let reason = format!("run {run} deleted it: {}", item.reason);
        let action = Action::Recreate(Arc::new(restoration));
        Step { after, ..Step::new(item.target.clone(), action, reason) }
    }

    /// For the object that is at this place now.
    pub(super) fn patch(&self, target: &Target, patch: Value, reason: String) -> Option<Step> {
        let now = self.present.get(&Location::of(target))?;
        let (uid, version) = (now.uid.as_str().into(), now.resource_version.as_str().into());
        let object = Arc::new(Object { uid, version, ..(*target.object).clone() });
        // A plan shows the body of a `Patch`, and takes one that sets `Delete` for a deletion.
        let is_plain = !target.is(ApiType::SECRETS) && !destroys_on_release(&patch);
        let action = if is_plain { Action::Patch } else { Action::Revert };
        let target = Target { origin: target.origin.clone(), object };
        Some(Step::new(target, action(patch.into()), reason))
    }
}

pub(super) fn creation(item: &Item) -> StepId {
    let (cluster, resource) = (item.target.cluster(), item.target.api_type().to_string());
    let object = &Identity::of_create(&resource, item.target.namespace(), &item.place.name);
    let identity = Identity {
        cluster,
        verb: Verb::Create,
        object,
        body: None,
        propagation: None,
        clear_finalizers: false,
    };
    identity.digest()
}

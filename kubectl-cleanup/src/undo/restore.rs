//! Undo: a policy of the host's own, whose steps come from a journal. It goes through the same
//! loop as any other, and only ever creates what is absent or patches what is unchanged.

mod present;
mod revive;
mod selection;

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use serde_json::Value;

use crate::model::source::Source;
use crate::model::{Action, ApiType, Object, Outcome, Step, StepId, Target};
use crate::policy::{Answer, Kept, Policy, Request, Session};
use crate::support::failure::Failure;
use crate::undo::history::PastRun;
use present::{Place, Present};
use selection::{Item, Undo};

pub struct Restore {
    run: String,
    source: Arc<dyn Source>,
    items: Vec<Item>,
    damage: Option<String>,
    /// Positions in `items`, by the UID that each object had.
    by_old_uid: HashMap<String, usize>,
}

/// Why an item gets no step.
enum Pass {
    AlreadyRestored,
    Keep(&'static str),
    Problem(&'static str),
}

impl Restore {
    /// `names` are `TYPE/NAME`; none means everything.
    pub fn new(run: PastRun, names: &[String], source: Arc<dyn Source>) -> Result<Self> {
        let id = run.heading.run.run.clone();
        let damage = run.damage.clone();
        let items = selection::select(run, names)?;
        let deleted = items.iter().zip(0..).filter(|(item, _)| matches!(item.undo, Undo::Recreate));
        let by_old_uid = deleted.map(|(item, at)| (item.old_uid.clone(), at)).collect();
        Ok(Self { run: id, source, items, damage, by_old_uid })
    }

    async fn plan(&self, session: &mut Session) -> Result<()> {
        let incomplete = |damage| format!("{damage}, so what it recorded cannot be restored");
        session.said().problems.extend(self.damage.as_ref().map(incomplete));
        let present = Present::read(&*self.source, &self.items).await?;
        let passes: Vec<_> = self.items.iter().map(|item| pass(item, &present, session)).collect();
        let to_create = self
            .items
            .iter()
            .zip(&passes)
            .filter(|(item, pass)| pass.is_none() && matches!(item.undo, Undo::Recreate));
        let creating: HashMap<Place, &Item> =
            to_create.map(|(item, _)| (Place::of(&item.target), item)).collect();

        for (item, pass) in self.items.iter().zip(passes) {
            match (pass, &item.undo) {
                (Some(Pass::AlreadyRestored), _) => {}
                (Some(Pass::Keep(reason)), _) => session
                    .said()
                    .kept
                    .push(Kept { target: item.target.clone(), reason: reason.to_owned() }),
                (Some(Pass::Problem(reason)), _) => {
                    session.said().problems.push(format!("{}: {reason}", item.target))
                }
                (None, Undo::Revert { patch, version }) => {
                    session.add_step(self.revert(item, patch, version));
                }
                (None, _) => {
                    session.said().warnings.extend(revive::warnings(item));
                    session.add_step(self.recreate(item, &present, &creating));
                }
            }
        }
        Ok(())
    }

    fn revert(&self, item: &Item, patch: &Value, version: &str) -> Step {
        let object = Object {
            uid: item.old_uid.as_str().into(),
            version: version.into(),
            ..(*item.target.object).clone()
        };
        let target = Target { origin: item.target.origin.clone(), object: Arc::new(object) };
        let inverse = revive::inverse(patch, &item.object).into();
        // A plan shows the body of a `Patch`.
        let action = if item.is(ApiType::SECRETS) {
            Action::Revert(inverse)
        } else {
            Action::Patch(inverse)
        };
        Step::new(target, action, format!("run {} patched it: {}", self.run, item.reason))
    }

    fn recreate(&self, item: &Item, present: &Present, creating: &HashMap<Place, &Item>) -> Step {
        let mut object =
            revive::without_server_fields(item, |uid| self.by_old_uid.contains_key(uid));
        let mut earlier: Vec<&Item> =
            item.needs().filter_map(|place| creating.get(&place).copied()).collect();

        // A reference to an owner that does not exist would get the object collected at once.
        let owners = item.owners().filter_map(|reference| {
            let restored = reference["uid"]
                .as_str()
                .and_then(|uid| Some(&self.items[*self.by_old_uid.get(uid)?]));
            let place = restored
                .map(|owner| Place::of(&owner.target))
                .or_else(|| present.place_of_owner(item, reference))?;
            earlier.extend(creating.get(&place).filter(|owner| owner.depth < item.depth));
            let owner = present.get(&place).filter(|owner| !owner.is_terminating())?;
            let mut reference = Some(reference.clone())
                .filter(|it| restored.is_some() || it["uid"] == owner.uid)?;
            reference["uid"] = owner.uid.as_str().into();
            Some(reference)
        });
        let owners: Vec<Value> = owners.collect();
        if !owners.is_empty() {
            object["metadata"]["ownerReferences"] = owners.into();
        }
        let reason = format!("run {} deleted it: {}", self.run, item.reason);
        let after = earlier.into_iter().map(creation).collect();
        Step { after, ..Step::new(item.target.clone(), Action::Recreate(object.into()), reason) }
    }
}

fn creation(item: &Item) -> StepId {
    Step::new(item.target.clone(), Action::Recreate(Box::default()), String::new()).id
}

fn pass(item: &Item, present: &Present, session: &Session) -> Option<Pass> {
    let now = present.get(&Place::of(&item.target));
    match &item.undo {
        Undo::Nothing(reason) => Some(Pass::Keep(reason)),
        Undo::Revert { version, .. } => match now.filter(|now| now.uid == item.old_uid) {
            None => Some(Pass::Keep("the object that was patched is gone")),
            Some(now) if now.resource_version == *version => None,
            Some(_) => Some(Pass::Keep("it has changed since it was patched")),
        },
        Undo::Recreate if session.outcome(creation(item)) == Some(Outcome::Done) => {
            Some(Pass::AlreadyRestored)
        }
        Undo::Recreate => {
            let in_terminating = item.needs().any(|place| {
                place.is_of(ApiType::NAMESPACES)
                    && present.get(&place).is_some_and(|it| it.is_terminating())
            });
            match now {
                _ if in_terminating => Some(Pass::Keep("its namespace is still terminating")),
                Some(now) if now.is_terminating() => {
                    Some(Pass::Problem("it is still terminating; restore it once it is gone"))
                }
                Some(_) => Some(Pass::Keep("it exists, and is never overwritten")),
                None => None,
            }
        }
    }
}

#[async_trait]
impl Policy for Restore {
    async fn evaluate(
        &self,
        _: &Request,
        mut session: Session,
    ) -> (Session, Result<Answer, Failure>) {
        let planned = self.plan(&mut session).await;
        (session, planned.map(|()| Answer::Done).map_err(Failure::from))
    }
}

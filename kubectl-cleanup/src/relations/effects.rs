//! What a delete leaves behind or cuts off.

use super::kinds::*;
use super::links::at_path;
use super::reading::{GATEWAY_ADDRESSES, LOAD_BALANCER};
use super::{Going, Graph};
use crate::model::{Relation, Step, Target};
use crate::record::{Effect, EffectKind, ObjectRecord};

/// The fields of each kind that hold its address in the world outside.
const ADDRESSES: [(Kind, &str, &[&str]); 3] = [
    (SERVICE, LOAD_BALANCER, &["ip", "hostname"]),
    (INGRESS, LOAD_BALANCER, &["ip", "hostname"]),
    (GATEWAY, GATEWAY_ADDRESSES, &["value"]),
];

/// What follows when one of these points at a Service that does not answer.
const WHEN_CUT_OFF: [(Kind, &str); 4] = [
    (MUTATING_WEBHOOK, "and then block writes"),
    (VALIDATING_WEBHOOK, "and then block writes"),
    (API_SERVICE, "and then hold up discovery and the deletion of Namespaces"),
    (DEFINITION, "and its objects may then be unreadable"),
];

/// What a step does to the objects that stay. It informs, and refuses nothing.
#[derive(Debug, Default)]
pub struct Impact {
    /// Each with the field that refers to something that goes.
    pub needed_by: Vec<(Target, &'static str)>,
    pub effects: Vec<Effect>,
}

impl Impact {
    pub fn is_empty(&self) -> bool {
        self.needed_by.is_empty() && self.effects.is_empty()
    }
}

impl<'a> Graph<'a> {
    pub fn impact(&self, step: &'a Step, taken: &'a [Target], going: &Going<'a>) -> Impact {
        let objects = || std::iter::once(&step.target).chain(taken);
        let users = self.users(objects(), going);
        let mut effects = Vec::from_iter(self.own_disk(step, going));
        for object in objects() {
            let volume = self.volume_of(object).filter(|it| !going.has(it));
            effects.extend(volume.and_then(retained_disk));
            let contents = self.referrers(object, Relation::Outlives).map(|(it, _)| it);
            effects.extend(contents.filter(|it| !going.has(it)).map(retained_snapshot));
            effects.extend(self.address(object));
        }
        let abandoned = users.iter().map(|(it, _)| *it).filter(|it| SERVICE.is(it.api_type()));
        for service in objects().filter(|it| SERVICE.is(it.api_type())).chain(abandoned) {
            let callers = self.referrers(service, Relation::Needs).map(|(it, _)| it);
            let callers = callers.filter(|it| !going.has(it) && !it.object.terminating);
            effects.extend(callers.filter_map(|caller| self.cut_off(caller, service)));
        }
        effects.sort_by_key(|it| it.kind);
        let needed_by = users.into_iter().map(|(it, field)| (it.clone(), field)).collect();
        Impact { needed_by, effects }
    }

    /// A volume's disk outlasts it, unless a provisioner is told to destroy that.
    fn own_disk(&self, step: &'a Step, going: &Going<'a>) -> Option<Effect> {
        let volume = step.target.object.volume.as_ref().filter(|_| step.is_delete())?;
        let goes_with_its_claim =
            || volume.destroys_disk && self.claims_of(&step.target).any(|it| going.has(it));
        (!step.destroys_own_disk() && !goes_with_its_claim())
            .then(|| retained_disk(&step.target))?
    }

    fn address(&self, object: &'a Target) -> Option<Effect> {
        let (_, path, keys) = ADDRESSES.iter().find(|(kind, ..)| kind.is(object.api_type()))?;
        // An Ingress that no controller has to clean up after shares its controller's address.
        if INGRESS.is(object.api_type()) && object.object.finalizers.is_empty() {
            return None;
        }
        let facts = self.facts(object);
        let places = at_path(&facts, path).into_iter();
        let addresses: Vec<_> =
            places.filter_map(|it| keys.iter().find_map(|key| it[key].as_str())).collect();
        let text = format!("gives up the load balancer's address {}", addresses.join(", "));
        (!addresses.is_empty()).then(|| effect(EffectKind::LostAddress, object, text))
    }

    fn cut_off(&self, caller: &'a Target, service: &Target) -> Option<Effect> {
        let (_, harm) = WHEN_CUT_OFF.iter().find(|(kind, _)| kind.is(caller.api_type()))?;
        let facts = self.facts(caller);
        let mut hooks = at_path(&facts, "webhooks");
        hooks.retain(|it| it["clientConfig"]["service"]["name"] == *service.object.name);
        let is_ignored =
            !hooks.is_empty() && hooks.iter().all(|it| it["failurePolicy"] == "Ignore");
        let harm = if is_ignored { "and then be skipped" } else { harm };
        let text = format!("{} will point at nothing, {harm}", caller.short_name());
        Some(effect(EffectKind::CutOff, caller, text))
    }
}

fn retained_disk(target: &Target) -> Option<Effect> {
    let volume = target.object.volume.as_ref()?;
    let (name, size) = (&target.object.name, &volume.size);
    let text =
        format!("leaves the disk {} of volume {name} ({size}), still billed", volume.handle()?);
    Some(Effect { storage: Some(size.to_string()), ..effect(EffectKind::Retained, target, text) })
}

fn retained_snapshot(content: &Target) -> Effect {
    let text = format!("leaves the snapshot of {}, still billed", content.short_name());
    effect(EffectKind::Retained, content, text)
}

pub fn effect(kind: EffectKind, object: &Target, message: String) -> Effect {
    Effect { kind, object: ObjectRecord::of(object), message, storage: None }
}

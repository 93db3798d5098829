//! The taint that keeps new placements off a member.

use kubectl_cleanup_sdk::prelude::*;

use crate::wire::Member;

/// Fleet's own tools use these very words, so each can lift the other's cordon.
pub fn taint() -> Value {
    json!({"key": "cordon-key", "value": "cordon-value", "effect": "NoSchedule"})
}

/// `None` if the member is cordoned already.
pub fn add(member: &Object<Member>) -> Option<Step> {
    let taints = &member.spec.taints;
    (!taints.contains(&taint())).then(|| {
        let taints = [taints.as_slice(), &[taint()]].concat();
        set_taints(member, taints, "cordon it, so that nothing new is placed there")
    })
}

/// `None` if the member is not cordoned.
pub fn remove(member: &Object<Member>) -> Option<Step> {
    let (cordons, others): (Vec<_>, _) =
        member.spec.taints.iter().cloned().partition(|other| *other == taint());
    (!cordons.is_empty()).then(|| set_taints(member, others, "lift its cordon"))
}

fn set_taints(member: &Object<Member>, taints: Vec<Value>, reason: &str) -> Step {
    Step::patch(member, json!({"spec": {"taints": taints}}), reason)
}

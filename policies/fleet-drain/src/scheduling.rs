//! Where Fleet's scheduler could put a placement.

use kubectl_cleanup_sdk::prelude::*;

use crate::cordon;
use crate::wire::{Member, Placement, Toleration};

/// Whether it could put it on this member again, in spite of the cordon.
pub fn ignores_the_cordon(placement: &Placement, member: &Member) -> bool {
    is_tolerated(&cordon::taint(), placement) && fits(placement, member)
}

/// Selectors on a member's properties are not looked at, so this may be true of too many.
pub fn fits(placement: &Placement, member: &Member) -> bool {
    let affinity = &placement.spec.policy.affinity.cluster_affinity;
    let terms =
        &affinity.required_during_scheduling_ignored_during_execution.cluster_selector_terms;
    let is_selected = terms.iter().any(|term| term.label_selector.matches(&member.metadata.labels));
    (terms.is_empty() || is_selected)
        && member.spec.taints.iter().all(|taint| is_tolerated(taint, placement))
}

fn is_tolerated(taint: &Value, placement: &Placement) -> bool {
    let is = |field: &str, wanted: &str| taint[field].as_str().unwrap_or_default() == wanted;
    placement.spec.policy.tolerations.iter().any(|Toleration { key, operator, value, effect }| {
        let matches = match operator.as_str() {
            "Exists" => key.is_empty() || is("key", key),
            _ => is("key", key) && is("value", value),
        };
        matches && (effect.is_empty() || is("effect", effect))
    })
}

//! What is known of Kubernetes' own finalizers.

use kubectl_cleanup_sdk::prelude::*;

/// Each with what it waits for. All but the first guard against a loss.
const KNOWN: [(&str, &str); 6] = [
    ("foregroundDeletion", "its dependents to go"),
    ("orphan", "its dependents to be set free"),
    ("kubernetes", "all that the Namespace holds to go"),
    ("customresourcecleanup.apiextensions.k8s.io", "the objects of its type to go"),
    ("kubernetes.io/pvc-protection", "the Pods that use it to go"),
    ("kubernetes.io/pv-protection", "its claim to go"),
];

fn waits_for(name: &str) -> Option<&'static str> {
    let protects_storage = name.contains("kubernetes.io/") && name.ends_with("-protection");
    let known = KNOWN.iter().find(|(known, _)| *known == name).map(|(_, awaited)| *awaited);
    known.or(protects_storage.then_some("the storage to fall out of use"))
}

pub fn check_removable(name: &str) -> Result<()> {
    match waits_for(name).filter(|_| name != KNOWN[0].0) {
        Some(awaited) => bail!(
            "the finalizer {name} is never removed, since it waits for {awaited}; \
             run without --finalizer to see what holds those"
        ),
        None => Ok(()),
    }
}

pub fn explain(finalizers: &[String]) -> String {
    let explain = |name: &String| match waits_for(name) {
        Some(awaited) => format!("{name} (which waits for {awaited})"),
        None => name.clone(),
    };
    match finalizers {
        [] => "it has no finalizer; a Pod waits for its Node to say that it has stopped".to_owned(),
        [one] => format!("held by the finalizer {}", explain(one)),
        all => {
            format!("held by the finalizers {}", Vec::from_iter(all.iter().map(explain)).join(", "))
        }
    }
}

//! The patches for objects that are there, and not as they were.

use anyhow::Result;
use serde_json::{Value, json};

use super::facts::items;
use super::present::{ACCOUNTS, Existing};
use super::selection::{Change, Item};

/// What an object lacks because of the run. Each patch only adds.
pub fn missing(item: &Item, now: &Existing) -> Result<Option<Value>> {
    Ok(match &item.change {
        Some(Change::ClearedFinalizers(finalizers)) if now.uid == item.old_uid => {
            now.finalizers.is_empty().then(|| json!({"metadata": {"finalizers": finalizers}}))
        }
        _ if item.is(ACCOUNTS) && item.place.name == "default" && now.uid != item.old_uid => {
            for_default_account(&item.outline()?, &now.whole)
        }
        _ => None,
    })
}

/// A controller makes this account as soon as its Namespace is back, with nothing in it.
fn for_default_account(then: &Value, now: &Value) -> Option<Value> {
    let mut patch = json!({});
    let mut secrets: Vec<_> = items(&now["imagePullSecrets"]).collect();
    let lost: Vec<_> =
        items(&then["imagePullSecrets"]).filter(|it| !secrets.contains(it)).collect();
    if !lost.is_empty() {
        secrets.extend(lost);
        patch["imagePullSecrets"] = json!(secrets);
    }
    let automount = "automountServiceAccountToken";
    if now[automount].is_null() && !then[automount].is_null() {
        patch[automount] = then[automount].clone();
    }
    for marks in ["labels", "annotations"] {
        for (key, value) in then["metadata"][marks].as_object().into_iter().flatten() {
            if now["metadata"][marks][key].is_null() {
                patch["metadata"][marks][key] = value.clone();
            }
        }
    }
    (patch != json!({})).then_some(patch)
}

/// Lets a volume that still names a deleted claim by its UID take the claim's successor.
pub fn release_for_claim() -> Value {
    json!({"spec": {"claimRef": {"uid": null, "resourceVersion": null}}})
}

/// Whether a namesake holds what the deleted object did.
pub fn has_same_data(then: &Value, now: &Value) -> bool {
    ["/data", "/binaryData", "/spec/volumeName", "/spec/csi/volumeHandle"]
        .iter()
        .all(|path| then.pointer(path).is_none_or(|it| now.pointer(path) == Some(it)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn the_default_account_gains_what_it_lacks_and_loses_nothing() {
        let then = json!({"imagePullSecrets": [{"name": "a"}], "metadata": {"labels": {"x": "1", "y": "1"}}});
        let now = json!({"imagePullSecrets": [{"name": "b"}], "metadata": {"labels": {"x": "2"}}});
        let expected = json!({"imagePullSecrets": [{"name": "b"}, {"name": "a"}], "metadata": {"labels": {"y": "1"}}});
        assert_eq!(super::for_default_account(&then, &now), Some(expected));
        assert_eq!(super::for_default_account(&then, &then), None);
    }
}

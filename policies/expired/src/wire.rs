//! What is read of each object.

use kubectl_cleanup_sdk::prelude::*;

use crate::marks;

fields! {
    pub struct Marked { metadata: Metadata }
}

impl Marked {
    /// No labels or annotations but those that have a say, so that no other wakes a `--watch`.
    pub fn fields(deployed: Option<&str>) -> Value {
        let marks: Value = marks::keys().chain(deployed).map(|key| (key, true)).collect();
        json!({"metadata": {
            "labels": marks,
            "annotations": marks,
            "creationTimestamp": true,
            "ownerReferences": true,
        }})
    }
}

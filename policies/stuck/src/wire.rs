//! What is read of objects and Namespaces.

use std::collections::BTreeMap;

use kubectl_cleanup_sdk::prelude::*;

pub const VOLUMES: Type = Type::new("v1", "persistentvolumes");
pub const ATTACHMENTS: Type = Type::new("storage.k8s.io/v1", "volumeattachments");

fields! {
    pub struct Attachment { spec: AttachmentSpec }
    pub struct AttachmentSpec { node_name: String, source: AttachmentSource }
    pub struct AttachmentSource { persistent_volume_name: String }
    pub struct Held { metadata: HeldMetadata }
    pub struct HeldMetadata {
        deletion_timestamp: Option<Timestamp>,
        finalizers: Vec<String>,
        labels: BTreeMap<String, String>,
        annotations: BTreeMap<String, String>,
    }

    pub struct Namespace { metadata: HeldMetadata, spec: NamespaceSpec, status: NamespaceStatus }
    pub struct NamespaceSpec { finalizers: Vec<String> }
    pub struct NamespaceStatus { conditions: Vec<Condition> }
}

impl Held {
    /// The marks of every object are much to read, and matter only to a removal.
    pub fn fields(with_marks: bool) -> Value {
        let marks = ["labels", "annotations"].into_iter().filter(|_| with_marks);
        let names = ["deletionTimestamp", "finalizers"].into_iter().chain(marks);
        json!({"metadata": names.map(|name| (name, true)).collect::<Value>()})
    }
}

impl HeldMetadata {
    pub fn marks(&self) -> Metadata {
        let (labels, annotations) = (self.labels.clone(), self.annotations.clone());
        Metadata { labels, annotations, ..Metadata::default() }
    }
}

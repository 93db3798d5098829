//! What holds a terminating Namespace, by the conditions that its controller writes.

use k8s_openapi::api::core::v1::NamespaceStatus;
use serde::Deserialize;
use serde_json::json;

use crate::model::{ApiType, Object, Query, Target};

pub struct Blockage {
    pub text: String,
    /// It is more than the objects that are on their way out.
    pub may_last: bool,
}

#[derive(Deserialize)]
struct Conditions {
    status: NamespaceStatus,
}

/// The list in which to await the target, if that is a Namespace.
pub fn query_for(target: &Target) -> Option<Query> {
    target.api_type().is(ApiType::NAMESPACES).then(|| {
        let fields = json!({"status": {"conditions": true}}).try_into().expect("a tree of fields");
        Query { fields, labels: Default::default(), ..target.origin.query.clone() }
    })
}

pub fn blockage(namespace: &Object) -> Option<Blockage> {
    let Conditions { status } = serde_json::from_str(&namespace.fields.read().ok()?).ok()?;
    let mut conditions = status.conditions?;
    conditions.retain(|condition| condition.status == "True");
    let may_last = conditions.iter().any(|it| it.type_ != "NamespaceContentRemaining");
    let messages = conditions.into_iter().filter_map(|condition| condition.message);
    Some(Blockage { text: messages.reduce(|all, next| format!("{all}; {next}"))?, may_last })
}

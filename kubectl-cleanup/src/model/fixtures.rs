//! Objects and steps for table tests.

use std::sync::Arc;

use serde_json::Value;

use super::{Action, ApiType, Cluster, Object, Origin, Propagation, Query, Step, Target};

/// `type/name` or `type/namespace/name`, created an hour before 2030. Its UID is its path.
pub fn target(path: &str, labels: Value) -> Target {
    let segments: Vec<_> = path.split('/').collect();
    let object = Object {
        name: segments[segments.len() - 1].into(),
        namespace: (segments.len() == 3).then(|| segments[1].into()),
        uid: path.into(),
        version: "1".into(),
        created: "2029-12-31T23:00:00Z".parse().ok(),
        labels: serde_json::from_value(labels).unwrap(),
        ..Object::default()
    };
    let query = Query::new(&Cluster::default(), &ApiType::named(segments[0]));
    let kind = query.api_type.resource.clone();
    Target { origin: Arc::new(Origin { query, kind }), object: Arc::new(object) }
}

pub fn delete(path: &str, labels: Value) -> Step {
    let action = Action::Delete { propagation: Propagation::Background, clear_finalizers: false };
    Step::new(target(path, labels), action, "why".into())
}

pub fn edited(target: Target, edit: impl FnOnce(&mut Object)) -> Target {
    let mut object = (*target.object).clone();
    edit(&mut object);
    Target { object: Arc::new(object), ..target }
}

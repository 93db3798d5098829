//! Roles for someone whose rights end at one namespace. Kubernetes lets nobody grant more than
//! they hold, and so no wildcard either.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::Rules;
use crate::model::{ApiType, Discovery, ServedType};

const VERBS: [&str; 5] = ["create", "delete", "list", "patch", "watch"];

/// Makes one Role and its binding of all these, with what the user holds. Also gives the types
/// that were named, and that they lack some right to.
pub fn confine(
    objects: &[Value],
    namespace: &str,
    held: &[Value],
    types: &Discovery,
) -> (Vec<Value>, BTreeSet<String>) {
    let wanted: Vec<_> = objects.iter().filter_map(|it| it["rules"].as_array()).flatten().collect();
    let (mut rules, mut lacking) = (Rules::default(), BTreeSet::new());
    for served in types.types.iter().filter(|it| !it.api_type.is(ApiType::NAMESPACES)) {
        let resource = served.api_type.to_string();
        for verb in VERBS.into_iter().filter(|it| served.supports(it)) {
            let Some(rule) = wanted.iter().find(|it| allows(it, served, verb)) else { continue };
            let is_whole = |rule: &&Value| rule["resourceNames"].is_null();
            if served.namespaced && held.iter().filter(is_whole).any(|it| allows(it, served, verb))
            {
                rules.allow(&resource, &[], [verb]);
            } else if rule["resources"][0] != "*" {
                lacking.insert(resource.clone());
            }
        }
    }
    // For its keep mark. A Role can grant this one right on its own Namespace.
    rules.allow(ApiType::NAMESPACES, &[namespace], ["get"]);
    let confined = ["Role", "RoleBinding"].into_iter().filter_map(|kind| {
        let mut object = objects.iter().find(|it| it["kind"] == format!("Cluster{kind}"))?.clone();
        (object["kind"], object["metadata"]["namespace"]) = (json!(kind), json!(namespace));
        match kind {
            "Role" => object["rules"] = rules.to_json().into(),
            _ => object["roleRef"]["kind"] = "Role".into(),
        }
        Some(object)
    });
    (confined.collect(), lacking)
}

fn allows(rule: &Value, ServedType { api_type, .. }: &ServedType, verb: &str) -> bool {
    let has = |key: &str, wanted: &str| {
        rule[key].as_array().is_some_and(|all| all.iter().any(|it| it == "*" || it == wanted))
    };
    has("apiGroups", api_type.group()) && has("resources", &api_type.resource) && has("verbs", verb)
}

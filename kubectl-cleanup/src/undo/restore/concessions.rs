//! Values that the server or admission chose for an object, and that are chosen again if they are
//! refused. `managedFields` tells them from what somebody has set.

use serde_json::{Value, json};

use super::facts::items;
use crate::model::Target;
use crate::relations::kinds::{CLAIM, SERVICE, VOLUME};

/// Words of a refusal, the fields of a Service that it is about, and what to call them.
const OF_A_SERVICE: [(&str, &[&str], &str); 4] = [
    ("spec.clusterIP", &["clusterIP", "clusterIPs"], "cluster address"),
    ("spec.ipFamilies", &["ipFamilies", "clusterIP", "clusterIPs"], "address family"),
    ("spec.healthCheckNodePort", &["healthCheckNodePort"], "health check port"),
    ("HealthCheck NodePort", &["healthCheckNodePort"], "health check port"),
];

#[derive(Debug, Default)]
pub struct Concessions {
    given_up: Vec<Concession>,
    /// Admission may refuse once only because its caches lack what has just come back.
    was_forbidden: bool,
}

#[derive(Debug, PartialEq)]
enum Concession {
    Fields(&'static [&'static str], &'static str),
    /// By the position of its port.
    NodePort(usize),
    /// All of the spec that nobody has set, for this refusal.
    Defaults(String),
}

impl Concessions {
    /// False if the refusal is about nothing that is left to give up.
    pub fn add(&mut self, target: &Target, stored: &Value, refusal: &str, code: u16) -> bool {
        let is_final = matches!(code, 400 | 422)
            || (code == 403 && std::mem::replace(&mut self.was_forbidden, true));
        let concession = match target.api_type() {
            of if SERVICE.is(of) => of_a_service(refusal),
            // Without what was chosen for it, a claim or a volume would be another.
            of if CLAIM.is(of) || VOLUME.is(of) || !is_final || !self.given_up.is_empty() => None,
            _ => (as_written(stored).is_some_and(|spec| spec != stored["spec"]))
                .then(|| Concession::Defaults(refusal.to_owned())),
        };
        let new = concession.filter(|it| !self.given_up.contains(it));
        new.map(|it| self.given_up.push(it)).is_some()
    }

    /// The spec to create, if it is not the stored one.
    pub fn spec(&self, stored: &Value) -> Option<Value> {
        self.given_up.first()?;
        let mut spec = stored["spec"].clone();
        for concession in &self.given_up {
            let (holder, fields) = match concession {
                Concession::Fields(fields, _) => (Some(&mut spec), *fields),
                Concession::NodePort(at) => {
                    (spec.pointer_mut(&format!("/ports/{at}")), &["nodePort"][..])
                }
                Concession::Defaults(_) => return as_written(stored),
            };
            holder?.as_object_mut()?.retain(|key, _| !fields.contains(&&**key));
        }
        Some(spec)
    }

    pub fn is_empty(&self) -> bool {
        self.given_up.is_empty()
    }

    /// Each with whether somebody had chosen the value.
    pub fn explain(&self, target: &Target, stored: &Value) -> Vec<(String, bool)> {
        let explain = |concession: &Concession| {
            let (what, key, holder) = match concession {
                Concession::Fields(fields, what) => (*what, fields[0], &stored["spec"]),
                Concession::NodePort(at) => ("node port", "nodePort", &stored["spec"]["ports"][at]),
                Concession::Defaults(why) => {
                    return (
                        format!(
                            "{target} has today's defaults, since its old ones were refused: {why}"
                        ),
                        false,
                    );
                }
            };
            let value = holder[key].as_str().map_or_else(|| holder[key].to_string(), str::to_owned);
            let was_chosen = is_set_by_someone(stored, key);
            let way_out = match was_chosen {
                true => "; to get it back, free it, delete this Service and restore it again",
                false => "",
            };
            (format!("{target} has a new {what}, since {value} is taken{way_out}"), was_chosen)
        };
        self.given_up.iter().map(explain).collect()
    }
}

fn of_a_service(refusal: &str) -> Option<Concession> {
    match OF_A_SERVICE.iter().find(|(words, ..)| refusal.contains(words)) {
        Some((_, fields, what)) => Some(Concession::Fields(fields, what)),
        None => {
            let position = refusal.split_once("].nodePort")?.0.rsplit_once("spec.ports[")?.1;
            position.parse().ok().map(Concession::NodePort)
        }
    }
}

/// For each manager, the fields of the spec that it has set.
fn managed(stored: &Value) -> Vec<&Value> {
    items(&stored["metadata"]["managedFields"])
        .filter_map(|it| it["fieldsV1"].get("f:spec"))
        .collect()
}

/// Whether a client has set a field of this name, anywhere in the spec.
pub fn is_set_by_someone(stored: &Value, key: &str) -> bool {
    json!(managed(stored)).to_string().contains(&format!("\"f:{key}"))
}

/// Whether the object tells who has set which field.
pub fn has_managers(stored: &Value) -> bool {
    !managed(stored).is_empty()
}

/// The spec with only what clients have set.
fn as_written(stored: &Value) -> Option<Value> {
    has_managers(stored).then(|| only_managed(&stored["spec"], &managed(stored)))
}

fn only_managed(value: &Value, sets: &[&Value]) -> Value {
    let members = || sets.iter().filter_map(|it| it.as_object()).flatten().filter(|it| it.0 != ".");
    let below = |is_its: &dyn Fn(&str) -> bool| {
        Vec::from_iter(members().filter(|(key, _)| is_its(key)).map(|(_, set)| set))
    };
    match value {
        // A set with no members stands for the whole value.
        _ if members().next().is_none() => value.clone(),
        Value::Object(fields) => Value::from_iter(fields.iter().filter_map(|(name, field)| {
            let sets = below(&|key| key.strip_prefix("f:") == Some(name));
            // Except for a container's resources, which a LimitRange fills in when they are empty.
            let is_blank = name == "resources" && sets.iter().all(|it| **it == json!({}));
            (!sets.is_empty() && !is_blank).then(|| (name.clone(), only_managed(field, &sets)))
        })),
        Value::Array(all) => Value::from_iter(all.iter().filter_map(|item| {
            let sets = below(&|key| stands_for(key, item));
            (!sets.is_empty()).then(|| only_managed(item, &sets))
        })),
        _ => value.clone(),
    }
}

/// `k:{"name":"web"}` stands for the item with those fields, and `v:"a"` for that value.
fn stands_for(key: &str, item: &Value) -> bool {
    let (form, json) = key.split_once(':').unwrap_or_default();
    match (form, serde_json::from_str(json)) {
        ("k", Ok(Value::Object(fields))) => fields.iter().all(|(key, value)| item[key] == *value),
        ("v", Ok(value)) => value == *item,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_no_client_has_set_is_left_out() {
        let main = json!({".": {}, "f:name": {}, "f:args": {}, "f:resources": {}});
        let set = json!({"f:containers": {r#"k:{"name":"main"}"#: main}, "f:nodeSelector": {}});
        let limits = json!({"limits": {"cpu": "4"}});
        let stored = json!({
            "metadata": {"managedFields": [{"fieldsV1": {"f:spec": set}}]},
            "spec": {
                "containers": [{"name": "sidecar"}, {"name": "main", "args": ["a"], "resources": limits}],
                "nodeSelector": {"zone": "a"}, "priorityClassName": "everyday",
            },
        });
        let expected =
            json!({"containers": [{"name": "main", "args": ["a"]}], "nodeSelector": {"zone": "a"}});
        assert_eq!(as_written(&stored), Some(expected));
        assert_eq!(as_written(&json!({"spec": {"a": 1}})), None);
    }
}

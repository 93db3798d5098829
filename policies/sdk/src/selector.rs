//! Kubernetes' label selectors.

use std::collections::BTreeMap;
use std::fmt;

crate::fields! {
    /// A selector as in a Deployment's `spec.selector`. It displays as kubectl's `-l` takes it.
    pub struct LabelSelector {
        match_labels: BTreeMap<String, String>,
        match_expressions: Vec<LabelRequirement>,
    }

    pub struct LabelRequirement { key: String, operator: String, values: Vec<String> }
}

impl LabelSelector {
    /// An empty selector matches everything.
    pub fn matches(&self, labels: &BTreeMap<String, String>) -> bool {
        self.requirements().all(|requirement| requirement.admits(labels.get(&requirement.key)))
    }

    /// Its labels and its expressions, in one form.
    pub fn requirements(&self) -> impl Iterator<Item = LabelRequirement> {
        let labels = self.match_labels.iter().map(|(key, value)| LabelRequirement {
            key: key.clone(),
            operator: "In".to_owned(),
            values: vec![value.clone()],
        });
        labels.chain(self.match_expressions.iter().cloned())
    }
}

impl LabelRequirement {
    /// Whether the label may have this value, or be missing. An unknown operator admits anything.
    pub fn admits(&self, value: Option<&String>) -> bool {
        let is_listed = || value.is_some_and(|value| self.values.contains(value));
        match self.operator.as_str() {
            "In" => is_listed(),
            "NotIn" => !is_listed(),
            "Exists" => value.is_some(),
            "DoesNotExist" => value.is_none(),
            _ => true,
        }
    }
}

impl fmt::Display for LabelSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let spell = |LabelRequirement { key, operator, values }| match (&*operator, &*values) {
            ("In", [value]) => format!("{key}={value}"),
            ("Exists", _) => key,
            ("DoesNotExist", _) => format!("!{key}"),
            _ => format!("{key} {} ({})", operator.to_lowercase(), values.join(",")),
        };
        f.write_str(&self.requirements().map(spell).collect::<Vec<_>>().join(","))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_operator_is_matched_and_spelled() {
        let labels = BTreeMap::from([("app".to_owned(), "web".to_owned())]);
        let cases = [
            ("app", "In", json!(["web"]), "app=web", true),
            ("app", "In", json!(["db", "api"]), "app in (db,api)", false),
            ("app", "NotIn", json!(["web"]), "app notin (web)", false),
            ("tier", "NotIn", json!(["web"]), "tier notin (web)", true),
            ("tier", "Exists", json!([]), "tier", false),
            ("tier", "DoesNotExist", json!([]), "!tier", true),
        ];
        for (key, operator, values, spelling, matches) in cases {
            let expression = json!({"key": key, "operator": operator, "values": values});
            let selector: LabelSelector =
                serde_json::from_value(json!({"matchExpressions": [expression]})).unwrap();
            assert_eq!((&*selector.to_string(), selector.matches(&labels)), (spelling, matches));
        }
    }
}

//! Finds an object's name anywhere in another object. No table can know every field in which an
//! operator, a flag or an address names something, so this is a guess, and is shown as one.

use serde_json::Value;

use super::kinds::{DEFINITION, SECRET};
use super::links::REFERENCES;
use crate::model::{ApiType, Target};

/// Fields that say which object this is, or hold a copy of it or a schema.
const NO_USE: [&str; 7] = [
    "metadata.annotations.kubectl.kubernetes.io/last-applied-configuration",
    "metadata.generateName",
    "metadata.managedFields",
    "metadata.name",
    "metadata.namespace",
    "metadata.ownerReferences",
    "spec.claimRef",
];

/// In Kubernetes' own kinds, the values under these keys never refer to an object by its name.
const NO_USE_IF_BUILT_IN: [&str; 7] =
    ["affinity", "image", "labels", "matchLabels", "selector", "serviceAccount", "status"];

/// Nor does the `name` of an item of these lists, or the path at which one is mounted.
const OWN_NAMES: [&str; 9] = [
    "containers.name",
    "env.name",
    "initContainers.name",
    "ports.name",
    "volumeMounts.mountPath",
    "volumeMounts.name",
    "volumes.name",
    "webhooks.name",
    "template.metadata.name",
];

pub struct NameSearch<'a>(pub &'a Target);

impl NameSearch<'_> {
    /// A quick test of an object's text, which most objects fail.
    pub fn may_be_in(&self, json: &str) -> bool {
        json.contains(&*self.0.object.name)
    }

    /// The first field that names it. A name counts in its own namespace, in an object that names
    /// that namespace too, and in any custom resource, since an operator may look anywhere.
    pub fn field_in(&self, of: &ApiType, witness: &Value) -> Option<String> {
        let is_near = |namespace: &str| {
            witness["metadata"]["namespace"] == namespace
                || of.is_extension()
                || find(witness, namespace, "", &|path| NO_USE.contains(&path)).is_some()
        };
        let is_skipped = |path: &str| {
            let key = path.rsplit('.').next().unwrap_or_default();
            let is_own_name = || OWN_NAMES.iter().any(|it| path.ends_with(it));
            NO_USE.contains(&path)
                || (!of.is_extension() && (NO_USE_IF_BUILT_IN.contains(&key) || is_own_name()))
                || (SECRET.is(of) && matches!(path, "data" | "stringData"))
                || (DEFINITION.is(of) && path.starts_with("spec."))
                // What such a field refers to is known.
                || REFERENCES.iter().any(|it| it.path == path && it.from.is(of))
        };
        let is_itself = witness["metadata"]["uid"] == *self.0.object.uid;
        find(witness, &self.0.object.name, "", &is_skipped)
            .filter(|_| !is_itself && self.0.namespace().is_none_or(is_near))
    }
}

fn find(
    value: &Value,
    word: &str,
    path: &str,
    is_skipped: &dyn Fn(&str) -> bool,
) -> Option<String> {
    match value {
        Value::String(text) => (has_word(text, word) && !is_skipped(path)).then(|| path.to_owned()),
        Value::Array(items) => items.iter().find_map(|it| find(it, word, path, is_skipped)),
        Value::Object(fields) => fields.iter().find_map(|(key, field)| {
            let path = if path.is_empty() { key.clone() } else { format!("{path}.{key}") };
            (field.is_string() || !is_skipped(&path))
                .then(|| find(field, word, &path, is_skipped))?
        }),
        _ => None,
    }
}

/// `db` is in `db.shop.svc:5432` and `--host=db`, and not in `db-2` or `mongodb`.
fn has_word(text: &str, word: &str) -> bool {
    let goes_on =
        |next: Option<char>| next.is_some_and(|c| c.is_alphanumeric() || "-_".contains(c));
    text.match_indices(word).any(|(at, _)| {
        !goes_on(text[..at].chars().next_back()) && !goes_on(text[at + word.len()..].chars().next())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_counts_only_as_a_whole_word() {
        for text in ["db", "db.shop.svc:5432", "--host=db", "shop/db", "db-2 db"] {
            assert!(has_word(text, "db"), "{text}");
        }
        for text in ["db-2", "mongodb", "my-db", "db_host", ""] {
            assert!(!has_word(text, "db"), "{text}");
        }
    }
}

//! A class may name a Secret by a template, such as `${pvc.name}-login`, which a CSI driver fills
//! in for each claim or snapshot.

use kubectl_cleanup_sdk::prelude::*;
use kubectl_cleanup_sdk::serde_json;
use rustc_hash::FxHashMap;

use crate::evidence::Witness;

/// The kind of a class, the kind that uses it, and what a template calls that and its counterpart.
const KINDS: [(&str, &str, &str, &str); 2] = [
    ("StorageClass", "PersistentVolumeClaim", "pvc", "pv"),
    ("VolumeSnapshotClass", "VolumeSnapshot", "volumesnapshot", "volumesnapshotcontent"),
];

fields! {
    struct Class { parameters: FxHashMap<String, String> }
    struct User { metadata: Metadata, spec: UserSpec, status: UserStatus }
    struct UserSpec {
        #[serde(alias = "volumeSnapshotClassName")]
        storage_class_name: Option<String>,
        volume_name: String,
    }
    struct UserStatus { bound_volume_snapshot_content_name: String }
}

#[derive(Default)]
pub struct ClassSecrets {
    /// For each of [`KINDS`], the templates of the classes that have been read.
    templates: [Vec<Template>; 2],
    /// Who names each Secret, by its namespace and name.
    named: FxHashMap<(String, String), String>,
}

struct Template {
    class: String,
    name: String,
    namespace: String,
}

/// Classes must be examined before their users.
pub fn is_class(kind: &str) -> bool {
    KINDS.iter().any(|(class, ..)| *class == kind)
}

impl ClassSecrets {
    pub fn examine(&mut self, witness: &Witness) -> serde_json::Result<()> {
        let kind = &witness.source.served.kind;
        for ((class, user, own, counterpart), templates) in KINDS.iter().zip(&mut self.templates) {
            if kind == class {
                templates.extend(templates_of(&witness.name, serde_json::from_str(&witness.json)?));
            } else if kind == user && !templates.is_empty() {
                let User { metadata, spec, status } = serde_json::from_str(&witness.json)?;
                let bound_to = spec.volume_name + &status.bound_volume_snapshot_content_name;
                let mut values = vec![
                    (format!("{own}.name"), witness.name.clone()),
                    (format!("{own}.namespace"), witness.namespace().to_owned()),
                    (format!("{counterpart}.name"), bound_to),
                ];
                let annotations = metadata.annotations.into_iter();
                values.extend(
                    annotations.map(|(key, it)| (format!("{own}.annotations['{key}']"), it)),
                );
                let fill = |text: &str| {
                    let fill_in = |text: String, (token, value): &(String, String)| {
                        text.replace(&format!("${{{token}}}"), value)
                    };
                    values.iter().fold(text.to_owned(), fill_in)
                };
                // With no class of its own, it may yet get any as the default.
                let is_its = |it: &&Template| {
                    spec.storage_class_name.as_ref().is_none_or(|name| *name == it.class)
                };
                for template in templates.iter().filter(is_its) {
                    let why = format!("the {class} {} names it for {witness}", template.class);
                    self.named.insert((fill(&template.namespace), fill(&template.name)), why);
                }
            }
        }
        Ok(())
    }

    pub fn use_of(&self, namespace: &str, secret: &str) -> Option<String> {
        self.named.get(&(namespace.to_owned(), secret.to_owned())).cloned()
    }
}

fn templates_of(class: &str, Class { parameters }: Class) -> Vec<Template> {
    let templates =
        parameters.iter().filter(|(_, name)| name.contains("${")).filter_map(|(key, name)| {
            let namespace = parameters
                .get(&format!("{}-secret-namespace", key.strip_suffix("-secret-name")?))?;
            Some(Template {
                class: class.to_owned(),
                name: name.clone(),
                namespace: namespace.clone(),
            })
        });
    templates.collect()
}

//! Whether an object came with a program that is still installed.
//!
//! An install ships more than it refers to: roles for people to bind, and Services and
//! NetworkPolicies for labels that appear only at run time. What ties them to it is a name.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;

use crate::{LabelSelector, Metadata, Run, Workload};

/// The labels and annotations whose values name an install.
const KEYS: [&str; 5] = [
    "app",
    "app.kubernetes.io/instance",
    "app.kubernetes.io/name",
    "app.kubernetes.io/part-of",
    "k8s-app",
];

/// For each name that a live workload gives its install, one such workload in each namespace.
#[derive(Default)]
pub struct LiveInstalls(HashMap<String, BTreeMap<String, String>>);

impl LiveInstalls {
    /// Lists [the workloads](Workload::TYPES) in the run's namespace.
    pub fn read(run: &Run) -> Result<Self> {
        let mut installs = Self::default();
        let lists =
            Workload::TYPES.map(|(of, kind)| (run.open(of.in_namespace(run.namespace())), kind));
        for (list, kind) in lists {
            for workload in list {
                let workload = workload?;
                let namespace = workload.namespace.as_deref().unwrap_or_default();
                if !workload.terminating {
                    installs.add(kind, namespace, &workload.name, &workload);
                }
            }
        }
        Ok(installs)
    }

    /// For a policy that lists the workloads itself.
    pub fn add(&mut self, kind: &str, namespace: &str, name: &str, workload: &Workload) {
        // An old ReplicaSet is only history, and a current one has its Deployment or its Pods.
        if workload.has_finished() || kind == "ReplicaSet" {
            return;
        }
        for (_, install) in
            workload.all_metadata().flat_map(|it| names(&it.labels, &it.annotations))
        {
            let workloads = self.0.entry(install.to_owned()).or_default();
            if !workloads.contains_key(namespace) {
                workloads.insert(namespace.to_owned(), format!("{kind} {namespace}/{name}"));
            }
        }
    }

    /// Whether it is worth looking: if not, [`came_with`](Self::came_with) finds nothing.
    pub fn may_include(metadata: &Metadata, selector: Option<&LabelSelector>) -> bool {
        signs(metadata, selector).next().is_some()
    }

    /// Why an object counts as part of a live install, if it does.
    ///
    /// The workload must be in `namespace`, or anywhere for `None`. `selector` is the one by which
    /// the object picks Pods, if it has one.
    pub fn came_with(
        &self,
        namespace: Option<&str>,
        metadata: &Metadata,
        selector: Option<&LabelSelector>,
    ) -> Option<String> {
        signs(metadata, selector).find_map(|(install, sign)| {
            let workloads = self.0.get(&install)?;
            let workload = namespace.map_or(workloads.values().next(), |it| workloads.get(it))?;
            Some(format!("it came with {workload}, by its {sign}"))
        })
    }
}

/// Each install that an object may belong to, with what says so.
fn signs(
    metadata: &Metadata,
    selector: Option<&LabelSelector>,
) -> impl Iterator<Item = (String, String)> {
    let marks = names(&metadata.labels, &metadata.annotations);
    let marks = marks.map(|(key, name)| (name.to_owned(), format!("mark {key}={name}")));
    // A program labels the Pods that it makes in a domain of its own, as with `longhorn.io/component`.
    let keys = selector.into_iter().flat_map(LabelSelector::requirements).map(|it| it.key);
    let domains = keys.flat_map(|key| {
        let domain = key.split_once('/').map_or("", |(domain, _)| domain);
        let is_shared = domain.ends_with("kubernetes.io") || domain.ends_with("k8s.io");
        let words = domain.rsplit('.').skip(1).filter(|_| !is_shared);
        Vec::from_iter(words.map(|word| (word.to_owned(), format!("selector on {key}"))))
    });
    marks.chain(domains)
}

fn names<'a>(
    labels: &'a BTreeMap<String, String>,
    annotations: &'a BTreeMap<String, String>,
) -> impl Iterator<Item = (&'static str, &'a str)> {
    let all = [labels, annotations]
        .into_iter()
        .flat_map(|marks| KEYS.into_iter().filter_map(|key| Some((key, marks.get(key)?.as_str()))));
    all.filter(|(_, name)| !name.is_empty())
}

//! Looks through all that has, or will make, a Pod.

use std::collections::{BTreeMap, HashMap, HashSet};

use kubectl_cleanup_sdk::prelude::*;
use kubectl_cleanup_sdk::{LabelRequirement, ServedType};

use crate::{Sweep, Verdict, namespace_of};

type Labels = BTreeMap<String, String>;

const TEMPLATED: [(Type, &str); 7] = [
    (Type::new("apps/v1", "deployments"), "Deployment"),
    (Type::new("apps/v1", "statefulsets"), "StatefulSet"),
    (Type::new("apps/v1", "daemonsets"), "DaemonSet"),
    (Type::new("batch/v1", "cronjobs"), "CronJob"),
    (Type::new("batch/v1", "jobs"), "Job"),
    (Type::new("apps/v1", "replicasets"), "ReplicaSet"),
    (Type::new("v1", "replicationcontrollers"), "ReplicationController"),
];
const PODS: Type = Type::new("v1", "pods");

/// Parts of the keys of labels that pass from Pod to Pod, as in a failover.
const CHANGING: [&str; 6] = ["active", "leader", "master", "primary", "role", "Role"];

fields! {
    struct Pod { metadata: PodMetadata, spec: PodSpec }
    struct PodMetadata { labels: Labels }
    struct PodSpec { service_account_name: String }
    struct Workload { spec: WorkloadSpec }
    struct WorkloadSpec { template: Pod, job_template: Option<JobTemplate> }
    struct JobTemplate { spec: JobSpec }
    struct JobSpec { template: Pod }
    struct Custom { spec: Value }
}

impl Workload {
    fn pod(&self) -> &Pod {
        self.spec.job_template.as_ref().map_or(&self.spec.template, |job| &job.spec.template)
    }
}

/// `namespace/name` of each account that a Pod runs as, or would.
pub fn accounts(run: &Run, query: impl Fn(Type) -> Query) -> Result<HashSet<String>> {
    let workloads = TEMPLATED.map(|(of, _)| run.open::<Workload>(query(of))).into_iter().flatten();
    let account =
        |namespace: &str, pod: &Pod| format!("{namespace}/{}", pod.spec.service_account_name);
    let of_workloads = workloads.map(|it| it.map(|it| account(namespace_of(&it), it.pod())));
    let pods = run.open::<Pod>(query(PODS));
    of_workloads.chain(pods.map(|it| it.map(|it| account(namespace_of(&it), &it)))).collect()
}

/// A verdict for each selector, which is given with its namespace.
pub fn verdicts<'a>(
    sweep: &Sweep,
    selectors: impl Iterator<Item = (&'a str, LabelSelector)>,
) -> Result<Vec<Verdict>> {
    let mut search = Search::default();
    selectors.for_each(|(namespace, selector)| search.add(namespace, &selector));
    for look in [look_at_templates, look_at_pods, look_at_custom_resources] {
        if search.verdicts.iter().any(|verdict| matches!(verdict, Verdict::Dangles(_))) {
            look(sweep, &mut search)?;
        }
    }
    Ok(search.verdicts)
}

fn look_at_templates(Sweep { run, .. }: &Sweep, search: &mut Search) -> Result<()> {
    let listings = TEMPLATED.map(|(of, kind)| (run.open(of.in_namespace(run.namespace())), kind));
    for (listing, kind) in listings {
        for workload in listing {
            let workload: Object<Workload> = workload?;
            search.by_labels(kind, &workload, &workload.pod().metadata.labels);
            search.by_name(kind, &workload, |key| key.contains(&kind.to_lowercase()));
        }
    }
    Ok(())
}

fn look_at_pods(Sweep { run, .. }: &Sweep, search: &mut Search) -> Result<()> {
    for pod in run.open::<Pod>(PODS.in_namespace(run.namespace())) {
        let pod = pod?;
        search.by_labels("Pod", &pod, &pod.metadata.labels);
    }
    Ok(())
}

/// A custom resource either holds the labels of its Pods, or has them labelled with its name.
fn look_at_custom_resources(sweep: &Sweep, search: &mut Search) -> Result<()> {
    let (run, types) = (sweep.run, custom_types(sweep)?);
    let open =
        |of: &ServedType| run.open::<Custom>(of.api_type.clone().in_namespace(run.namespace()));
    for (served, listing) in types.iter().zip(types.iter().map(open).collect::<Vec<_>>()) {
        let ServedType { api_type, kind, .. } = served;
        let advice = || format!("if {api_type} make no Pods, pass --ignore-type {api_type}");
        for custom in listing {
            let custom = custom.with_context(advice)?;
            for_each_label_set(&custom.spec, &mut |labels| search.by_labels(kind, &custom, labels));
            let is_scaled =
                ["replicas", "instances"].iter().any(|it| custom.spec.get(it).is_some());
            let domain = api_type.group().rsplit('.').nth(1).unwrap_or(kind);
            search.by_name(kind, &custom, |key| {
                is_scaled || key.contains(domain) || key.contains(&kind.to_lowercase())
            });
        }
    }
    Ok(())
}

fn custom_types(Sweep { run, policy, .. }: &Sweep) -> Result<Vec<ServedType>> {
    let discovery = run.discover(&Cluster::main())?;
    if discovery.partial {
        run.warn("a custom resource that the files lack may make the Pods that are selected");
    }
    let counts = |group: &str| policy.ignore_type.iter().all(|ignored| ignored != group);
    if let Some(down) = discovery.unavailable.iter().find(|it| it.is_custom() && counts(&it.group))
    {
        let (group, why) = (&down.group, &down.reason);
        bail!("{group} did not answer ({why}); if it makes no Pods, pass --ignore-type {group}");
    }
    let ignored: Vec<_> = policy.ignore_type.iter().filter_map(|it| discovery.find(it)).collect();
    let types = discovery.types.iter().filter(|served| {
        let is_ignored = ignored.iter().any(|ignored| ignored.api_type == served.api_type);
        served.api_type.is_custom()
            && counts(served.api_type.group())
            && served.namespaced
            && served.supports("list")
            && !is_ignored
    });
    Ok(types.cloned().collect())
}

/// Visits each map under a key such as `labels` or `podLabels`. A selector's makes no Pod.
fn for_each_label_set(value: &Value, visit: &mut impl FnMut(&Labels)) {
    for (key, field) in value.as_object().into_iter().flatten() {
        let holds_labels = key == "labels" || (key.ends_with("Labels") && key != "matchLabels");
        if let Some(map) = field.as_object().filter(|_| holds_labels) {
            let text =
                |(key, value): (&String, &Value)| Some((key.clone(), value.as_str()?.into()));
            visit(&map.iter().filter_map(text).collect());
        }
        for_each_label_set(field, visit);
    }
    value.as_array().into_iter().flatten().for_each(|item| for_each_label_set(item, visit));
}

#[derive(Default)]
struct Search {
    requirements: Vec<Vec<LabelRequirement>>,
    verdicts: Vec<Verdict>,
    /// The selectors that have picked nothing yet, by namespace and by a word that they ask for.
    open: HashMap<String, HashMap<String, Vec<usize>>>,
}

impl Search {
    fn add(&mut self, namespace: &str, selector: &LabelSelector) {
        let requirements: Vec<_> = selector.requirements().collect();
        let words: Vec<_> = requirements.iter().flat_map(words_of).collect();
        let open = self.open.entry(namespace.to_owned()).or_default();
        for word in &words {
            open.entry((*word).to_owned()).or_default().push(self.verdicts.len());
        }
        self.verdicts.push(if words.is_empty() {
            Verdict::stays("it asks for no label, so it is not about one workload")
        } else {
            Verdict::Dangles(format!("no Pod or workload has the labels {selector}"))
        });
        self.requirements.push(requirements);
    }

    /// Controllers add labels to the Pods that they make, so one that is missing rules nothing out.
    /// It is enough that some label fits, and none contradicts.
    fn by_labels<T>(&mut self, kind: &str, workload: &Object<T>, labels: &Labels) {
        let fits = |it: &LabelRequirement| !it.admits(None) && it.admits(labels.get(&it.key));
        let contradicts = |it: &LabelRequirement| {
            labels.get(&it.key).is_some_and(|value| !it.admits(Some(value)))
                && !CHANGING.iter().any(|part| it.key.contains(part))
        };
        for word in labels.iter().flat_map(|(key, value)| [key, value]) {
            self.close(kind, workload, word, |all| {
                all.iter().any(fits) && !all.iter().any(contradicts)
            });
        }
    }

    /// For a label that holds the workload's name, under a key that is of its controller's making.
    fn by_name<T>(&mut self, kind: &str, workload: &Object<T>, is_its_key: impl Fn(&str) -> bool) {
        let name = &*workload.name;
        let names_it = |it: &LabelRequirement| is_its_key(&it.key) && words_of(it).contains(&name);
        self.close(kind, workload, name, |all| all.iter().any(names_it));
    }

    fn close<T>(
        &mut self,
        kind: &str,
        workload: &Object<T>,
        word: &str,
        selects: impl Fn(&[LabelRequirement]) -> bool,
    ) {
        let open = self.open.get_mut(namespace_of(workload)).and_then(|open| open.get_mut(word));
        let Some(open) = open else { return };
        open.retain(|at| {
            let verdict = &mut self.verdicts[*at];
            if matches!(verdict, Verdict::Dangles(_)) && selects(&self.requirements[*at]) {
                *verdict = Verdict::Stays(format!("it may select {kind} {}", workload.name));
            }
            matches!(verdict, Verdict::Dangles(_))
        });
    }
}

/// The key that must exist, or the values that it may have, also without a replica's ordinal.
fn words_of(LabelRequirement { key, operator, values }: &LabelRequirement) -> Vec<&str> {
    match operator.as_str() {
        "Exists" => vec![key],
        "In" => {
            let numbered = values.iter().filter_map(|value| value.rsplit_once('-'));
            let stems = numbered.filter(|(_, ordinal)| ordinal.parse::<u32>().is_ok());
            values.iter().map(String::as_str).chain(stems.map(|(stem, _)| stem)).collect()
        }
        _ => Vec::new(),
    }
}

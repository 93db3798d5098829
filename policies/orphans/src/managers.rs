//! Whether the Helm release, Flux object or Argo CD Application that an object names is gone.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use kubectl_cleanup_sdk::Discovery;
use kubectl_cleanup_sdk::prelude::*;

use crate::candidates::{Candidate, Marked, Orphan, optional, writers};

const HELM_STORAGE: [Type; 2] = [Type::new("v1", "secrets"), Type::new("v1", "configmaps")];
const ACCOUNTS: Type = Type::new("v1", "serviceaccounts");
const NAMESPACES: Type = Type::new("v1", "namespaces");

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Tool {
    Application,
    Kustomization,
    HelmRelease,
    Release,
}

const FLUX: [Tool; 2] = [Tool::Kustomization, Tool::HelmRelease];

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Manager {
    tool: Tool,
    /// Argo CD leaves out its own namespace.
    namespace: Option<String>,
    name: String,
    /// Tells several installs of Argo CD apart.
    installation: Option<String>,
}

fields! {
    struct Applier { metadata: Metadata, spec: ApplierSpec }
    struct ApplierSpec { kube_config: Option<Nothing>, destination: Option<Destination> }
    struct Destination { server: String, name: String }
}

pub fn orphans<'a>(
    run: &Run,
    discovery: &Discovery,
    managed: Vec<Candidate<'a>>,
) -> Vec<Orphan<'a>> {
    // A chart may label its objects with something other than the release's name.
    let mut by_instance = HashMap::<_, BTreeSet<_>>::new();
    for Candidate { object, .. } in &managed {
        if let Some((instance, release)) = instance(&object.metadata).zip(release(&object.metadata))
        {
            by_instance.entry(instance.to_owned()).or_default().insert(release);
        }
    }
    let mut writers_by_type = HashMap::new();
    let mut by_managers = BTreeMap::<_, Vec<_>>::new();
    for candidate in managed {
        let metadata = &candidate.object.metadata;
        let is_a_hook = |_: &&str| {
            metadata.has("helm.sh/hook") && {
                let all = writers_by_type.entry(candidate.of.api_type.to_string());
                let all = all.or_insert_with(|| writers(run, candidate.of));
                all.get(&candidate.object.uid).is_some_and(|it| it.iter().any(|it| it == "helm"))
            }
        };
        let mut managers =
            Vec::from_iter(application(&candidate).into_iter().chain(flux_managers(metadata)));
        if let Some(release) = release(metadata) {
            managers.push(release);
        } else if let Some(name) = instance(metadata).filter(is_a_hook) {
            // Helm does not mark its hooks, so only the chart's own label can lead to the release.
            managers.extend(by_instance.get(name).into_iter().flatten().cloned());
            managers.push(Manager::new(Tool::Release, None, name));
        }
        by_managers.entry(managers).or_default().push(candidate);
    }
    let ordinary = by_managers.iter().filter(|(_, all)| !all.iter().all(survives_an_uninstall));
    let mut evidence = Evidence {
        run,
        discovery,
        seen: by_managers.keys().flatten().cloned().collect(),
        never_uninstalled: ordinary.flat_map(|(it, _)| it).map(|it| it.name.clone()).collect(),
        records: None,
        appliers: HashMap::new(),
    };
    let mut orphans = Vec::new();
    for (managers, candidates) in by_managers {
        let doubt = managers.iter().find_map(|it| evidence.why_it_may_live(it));
        match (doubt, managers.first()) {
            (None, Some(manager)) => {
                orphans.extend(
                    candidates.into_iter().map(|it| it.orphaned(format!("{manager} is gone"))),
                );
            }
            (doubt, _) => {
                let why = doubt
                    .as_deref()
                    .unwrap_or("nothing shows who applied it, as after `helm template`");
                candidates.iter().for_each(|it| run.keep(&it.object, why));
            }
        }
    }
    orphans
}

fn survives_an_uninstall(candidate: &Candidate) -> bool {
    ["helm.sh/hook", "helm.sh/resource-policy"].iter().any(|it| candidate.object.metadata.has(it))
}

fn flux_managers(metadata: &Metadata) -> impl Iterator<Item = Manager> {
    let tools = [(Tool::Kustomization, "kustomize"), (Tool::HelmRelease, "helm")];
    tools.into_iter().filter_map(|(tool, group)| {
        let label = |key| metadata.label(&format!("{group}.toolkit.fluxcd.io/{key}"));
        Some(Manager::new(tool, label("namespace"), label("name")?))
    })
}

fn application(Candidate { of, object }: &Candidate) -> Option<Manager> {
    // A mark that names another object is a copy.
    let is_own = |id: &&str| {
        id.contains(&format!("/{}:", of.kind)) && id.ends_with(&format!("/{}", object.name))
    };
    let metadata = &object.metadata;
    let tracked = metadata.annotation("argocd.argoproj.io/tracking-id").filter(is_own);
    let tracked = tracked.and_then(|it| it.split(':').next());
    let name = tracked.or(metadata.label("argocd.argoproj.io/instance"))?;
    let (namespace, name) = name.split_once('_').map_or((None, name), |(a, b)| (Some(a), b));
    let installation = metadata.annotation("argocd.argoproj.io/installation-id").map(str::to_owned);
    Some(Manager { installation, ..Manager::new(Tool::Application, namespace, name) })
}

fn release(metadata: &Metadata) -> Option<Manager> {
    let mark = |key| metadata.annotation(&format!("meta.helm.sh/release-{key}"));
    Some(Manager::new(Tool::Release, mark("namespace"), mark("name")?))
}

fn instance(metadata: &Metadata) -> Option<&str> {
    metadata.label("app.kubernetes.io/instance").or(metadata.label("release"))
}

struct Evidence<'a> {
    run: &'a Run<'a>,
    discovery: &'a Discovery,
    /// All that some object in scope names.
    seen: HashSet<Manager>,
    /// The names of those with objects that `helm uninstall` would have deleted.
    never_uninstalled: HashSet<String>,
    /// Helm's records in all namespaces, once they have been asked for.
    records: Option<Option<Vec<Object<Marked>>>>,
    appliers: HashMap<Tool, Option<Vec<Object<Applier>>>>,
}

impl Evidence<'_> {
    fn why_it_may_live(&mut self, manager: &Manager) -> Option<String> {
        match manager.tool {
            Tool::Release => self.of_release(manager),
            _ => self.of_applier(manager),
        }
    }

    fn of_release(&mut self, release: &Manager) -> Option<String> {
        let run = self.run;
        let read = |namespace: Option<&str>| {
            let lists = HELM_STORAGE
                .map(|of| optional(run, of.in_namespace(namespace).labelled("owner", "helm")));
            lists
                .into_iter()
                .collect::<Option<Vec<_>>>()
                .map(|it| it.into_iter().flatten().collect())
        };
        let own: Option<Vec<Object<Marked>>>;
        let records = match self.records.get_or_insert_with(|| read(None)) {
            Some(all) => Some(&*all),
            None => {
                own = release.namespace.as_deref().and_then(|it| read(Some(it)));
                own.as_ref()
            }
        };
        let Some(records) = records else {
            return Some(format!("the records of {release} cannot be read"));
        };
        // A record elsewhere is this release's too, unless a namesake there accounts for it.
        let is_its = |record: &&Object<Marked>| {
            let namesake = Manager { namespace: record.namespace.clone(), ..release.clone() };
            record.metadata.label("name") == Some(&release.name)
                && (namesake == *release
                    || release.namespace.is_none()
                    || !self.seen.contains(&namesake))
        };
        if let Some(record) = records.iter().find(is_its) {
            return Some(format!("{release} has the record {record}"));
        }
        // Helm can keep its records in a database, so having none here is not enough.
        let has_lost_its_namespace = |name: &String| {
            matches!(run.get::<Nothing>(NAMESPACES.in_namespace(None).optional(), name), Ok(None))
        };
        let is_gone = !records.is_empty()
            || !self.never_uninstalled.contains(&release.name)
            || release.namespace.as_ref().is_some_and(has_lost_its_namespace);
        (!is_gone)
            .then(|| format!("no release has a record here, so {release} may be stored elsewhere"))
    }

    fn of_applier(&mut self, manager: &Manager) -> Option<String> {
        let (run, tool) = (self.run, manager.tool);
        let family = if tool == Tool::Application { &[tool][..] } else { &FLUX };
        for tool in family {
            let served = self.discovery.find(tool.resource()).map(|it| it.api_type.clone());
            self.appliers.entry(*tool).or_insert_with(|| optional(run, served?));
        }
        let Some(all) = &self.appliers[&tool] else {
            return Some(format!("{manager} may be in another cluster, or cannot be read"));
        };
        if all.iter().any(|it| manager.is(it)) {
            return Some(format!("{manager} exists"));
        }
        // A hub leaves the same marks. Its namespace is unlikely to hold one that works here too.
        let is_alike = |it: &&Manager| {
            (it.tool, &it.namespace, &it.installation)
                == (tool, &manager.namespace, &manager.installation)
        };
        let works_here =
            |it: &Manager| all.iter().any(|applier| it.is(applier) && applier.is_local());
        let is_beside = |it: &Object<Applier>| {
            run.namespace().is_some()
                && it.is_local()
                && (manager.namespace.is_none() || it.namespace == manager.namespace)
                && manager.installation.is_none()
        };
        let is_ours =
            self.seen.iter().filter(is_alike).any(works_here) || all.iter().any(is_beside);
        let has_a_hub = || match tool {
            Tool::Application => {
                let accounts = ACCOUNTS.in_namespace("kube-system").optional();
                !matches!(run.get::<Nothing>(accounts, "argocd-manager"), Ok(None))
            }
            // A hub that sets up this cluster's Flux leaves its marks on Flux's own objects.
            _ => (family.iter().flat_map(|it| self.appliers[it].iter().flatten()))
                .flat_map(|it| flux_managers(&it.metadata))
                .any(|parent| is_alike(&&parent) && !all.iter().any(|it| parent.is(it))),
        };
        (!is_ours || has_a_hub()).then(|| format!("{manager} may be in another cluster"))
    }
}

impl Tool {
    fn resource(self) -> &'static str {
        match self {
            Self::Application => "applications.argoproj.io",
            Self::Kustomization => "kustomizations.kustomize.toolkit.fluxcd.io",
            Self::HelmRelease | Self::Release => "helmreleases.helm.toolkit.fluxcd.io",
        }
    }
}

impl Manager {
    fn new(tool: Tool, namespace: Option<&str>, name: &str) -> Self {
        Self {
            tool,
            namespace: namespace.map(str::to_owned),
            name: name.to_owned(),
            installation: None,
        }
    }
    fn is<T>(&self, object: &Object<T>) -> bool {
        // A label holds 63 characters of a name.
        let is_named = object.name == self.name
            || (self.name.len() >= 55 && object.name.starts_with(&self.name));
        is_named && (self.namespace.is_none() || self.namespace == object.namespace)
    }
}

impl Applier {
    fn is_local(&self) -> bool {
        let is_here = |it: &Destination| {
            it.server.contains("//kubernetes.default") || it.name == "in-cluster"
        };
        self.spec.kube_config.is_none() && self.spec.destination.as_ref().is_none_or(is_here)
    }
}

impl std::fmt::Display for Manager {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let tool = match self.tool {
            Tool::Application => "Argo CD Application",
            Tool::Kustomization => "Flux Kustomization",
            Tool::HelmRelease => "Flux HelmRelease",
            Tool::Release => "Helm release",
        };
        let namespace = self.namespace.as_ref().map(|it| format!("{it}/")).unwrap_or_default();
        write!(f, "the {tool} {namespace}{}", self.name)
    }
}

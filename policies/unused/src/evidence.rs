//! Which objects may refer to a candidate, and which parts of them count.

use kubectl_cleanup_sdk::prelude::*;
use kubectl_cleanup_sdk::{Discovery, Fields, ServedType, WholeJson};

use crate::conventions::{BUILT_IN_GROUPS, INVENTORIES, NAME_THE_NAMESPACE, NO_REFERENCES};
use crate::kind::Kind;
use crate::wire::{Definition, OnlyMetadata};
use crate::{Unused, access, class_secrets, programs};

/// More unreadable types than this point to rights in one namespace only.
const MOST_TYPES_NAMED: usize = 12;

/// Nothing runs from a template, and without the rights no account or role is judged.
const NOT_FOR_TENANTS: [&str; 6] = [
    "csistoragecapacities.storage.k8s.io",
    "podtemplates",
    "resourceclaims.resource.k8s.io",
    "resourceclaimtemplates.resource.k8s.io",
    "rolebindings.rbac.authorization.k8s.io",
    "roles.rbac.authorization.k8s.io",
];

/// A type whose objects are searched.
pub struct Source {
    pub served: ServedType,
    /// `deployments.apps`.
    pub name: String,
    /// Whether it is a namespaced type of another project than Kubernetes.
    pub is_custom: bool,
    /// A tree of field names, in which `true` marks a field that is not a use.
    pub not_a_use: Value,
}

pub struct Sources {
    pub all: Vec<Source>,
    /// Whether no type of role or binding is left out.
    pub show_all_rights: bool,
}

/// An object that may refer to candidates.
pub struct Witness<'a> {
    pub source: &'a Source,
    pub name: String,
    pub namespace: Option<String>,
    pub uid: String,
    pub json: String,
}

/// Every type that could hold a reference. Fails if some cannot be known.
pub fn sources(run: &Run, policy: &Unused) -> Result<Sources> {
    if policy.local_evidence {
        let namespace = run.namespace().context("--local-evidence needs one namespace, not -A")?;
        run.warn(format!("references from outside the namespace {namespace} are not looked for"));
    }
    let discovery = run.discover(&Cluster::main())?;
    check_complete(&discovery, &policy.ignore_type)?;

    let hidden = hidden_from_a_tenant(run, policy, &discovery);
    let ignored = |served: &ServedType| {
        let (name, group) = (served.api_type.to_string(), served.api_type.group());
        NO_REFERENCES.iter().any(|skipped| *skipped == name || *skipped == group)
            || policy.ignore_type.iter().any(|ignored| covers(ignored, served, &discovery))
            || (policy.local_evidence && !served.namespaced)
            || hidden.contains(&name)
    };
    let types = discovery.types.iter().filter(|served| served.supports("list") && !ignored(served));
    let mut all: Vec<_> = types.map(|served| Source::new(served.clone(), policy)).collect();
    all.sort_by_key(|it| (programs::turn_of(it), !class_secrets::is_class(&it.served.kind)));
    let mut of_rights = discovery.types.iter().filter(|it| it.api_type.group() == access::GROUP);
    Ok(Sources { all, show_all_rights: !of_rights.any(ignored) })
}

/// The built-in types that the stock roles do not show, and that this user may not read.
fn hidden_from_a_tenant(run: &Run, policy: &Unused, discovery: &Discovery) -> Vec<String> {
    let types = discovery.types.iter().map(|it| &it.api_type).filter(|_| policy.local_evidence);
    let types = types.filter(|it| NOT_FOR_TENANTS.contains(&&*it.to_string()));
    let open = |of: &Type| run.open::<Nothing>(of.clone().in_namespace(run.namespace()).optional());
    let lists: Vec<_> = types.map(|of| (of.to_string(), open(of))).collect();
    let hidden = lists.into_iter().filter_map(|(name, list)| list.all().is_err().then_some(name));
    let hidden: Vec<_> = hidden.collect();
    if !hidden.is_empty() {
        run.note(format!("you may not read {}, so they are not searched", hidden.join(", ")));
    }
    hidden
}

pub fn check_complete(discovery: &Discovery, ignored: &[String]) -> Result<()> {
    ensure!(
        !discovery.partial,
        "cannot tell what is unused from files: an object that they lack may refer to anything; \
         run it against the cluster, with --dry-run"
    );
    // Only the name of a silent group lifts it, since nobody knows which types it has.
    let excused = |group: &String| NO_REFERENCES.contains(&&**group) || ignored.contains(group);
    let down: Vec<_> = discovery.unavailable.iter().filter(|down| !excused(&down.group)).collect();
    let Some(first) = down.first() else { return Ok(()) };
    let groups = down.iter().map(|down| down.group.as_str()).collect::<Vec<_>>().join(",");
    bail!(
        "cannot tell what is unused: the API group {} did not answer ({}); \
         if it refers to nothing here, pass --ignore-type {groups}",
        first.group,
        first.reason
    )
}

/// A name means the one type that kubectl would pick, and not its namesakes in other groups.
fn covers(ignored: &str, served: &ServedType, discovery: &Discovery) -> bool {
    let is_the_type = || discovery.find(ignored).is_some_and(|of| of.api_type == served.api_type);
    (!ignored.is_empty() && ignored == served.api_type.group())
        || (served.is_called(ignored) && is_the_type())
}

/// Shows every object of every source to `examine`. A failure names all the unreadable types, so
/// that one more try is enough.
pub fn read(
    run: &Run,
    policy: &Unused,
    sources: &[Source],
    mut examine: impl FnMut(&Witness) -> Result<()>,
) -> Result<()> {
    let listings: Vec<_> = sources.iter().map(|source| source.open(run, policy)).collect();
    let mut failures = Vec::new();
    for (source, mut listing) in sources.iter().zip(listings) {
        if let Err(error) = listing.try_for_each(|witness| examine(&witness?)) {
            failures.push((source, error));
        }
    }
    failures.sort_by_key(|(source, _)| source.served.api_type.group());
    let unreadable: Vec<_> = failures.iter().map(|(source, _)| source.name.clone()).collect();
    let first = failures.into_iter().next();
    first.map_or(Ok(()), |(_, error)| Err(error.context(advice(&unreadable, policy))))
}

fn advice(unreadable: &[String], policy: &Unused) -> String {
    let ignore = format!("--ignore-type {}", unreadable.join(","));
    let local = "--local-evidence if your rights end at the namespace";
    let flags = match unreadable.len() {
        _ if policy.local_evidence => ignore,
        ..=MOST_TYPES_NAMED => format!("{ignore}, or {local}"),
        _ => format!("{local}, or else --ignore-type TYPE for each"),
    };
    format!("cannot tell what is unused without reading every type (to go on, pass {flags})")
}

type Witnesses<'a> = Box<dyn Iterator<Item = Result<Witness<'a>>> + 'a>;

impl Source {
    fn new(served: ServedType, policy: &Unused) -> Self {
        let mut not_a_use = json!({
            "apiVersion": true,
            "kind": true,
            "metadata": {
                "name": true, "generateName": true, "namespace": true, "selfLink": true,
                "uid": true, "resourceVersion": true, "creationTimestamp": true,
                "managedFields": true,
                "labels": {"kubernetes.io/metadata.name": true},
                "annotations": {"kubectl.kubernetes.io/last-applied-configuration": true},
            },
        });
        let name = served.api_type.to_string();
        if name == "persistentvolumes" {
            // A binding: every bound claim has one, used or not.
            not_a_use["spec"]["claimRef"] = true.into();
        }
        if policy.include_managed && INVENTORIES.contains(&name.as_str()) {
            not_a_use["status"] = true.into();
        }
        let is_custom = served.namespaced && !BUILT_IN_GROUPS.contains(&served.api_type.group());
        Self { name, is_custom, not_a_use, served }
    }

    /// Whether a bare name in it may mean an object of any namespace.
    pub fn reaches_everywhere(&self) -> bool {
        self.is_custom || !(self.served.namespaced || NAME_THE_NAMESPACE.contains(&&*self.name))
    }

    fn open(&self, run: &Run, policy: &Unused) -> Witnesses<'_> {
        let namespace = run.namespace().filter(|_| policy.local_evidence);
        let query = self.served.api_type.clone().in_namespace(namespace);
        match self.name.as_str() {
            "secrets" if !policy.wants(Kind::Secret) => {
                self.open_as(run, query, |secret: OnlyMetadata| json!(secret).to_string())
            }
            "customresourcedefinitions.apiextensions.k8s.io" => {
                self.open_as(run, query, |definition: Definition| json!(definition).to_string())
            }
            _ => self.open_as(run, query, |WholeJson(json)| json),
        }
    }

    fn open_as<T: Fields + 'static>(
        &self,
        run: &Run,
        query: Query,
        to_json: fn(T) -> String,
    ) -> Witnesses<'_> {
        Box::new(run.open(query).map(move |object| {
            let Object { name, namespace, uid, fields, .. } = object?;
            Ok(Witness { source: self, name, namespace, uid, json: to_json(fields) })
        }))
    }
}

impl Witness<'_> {
    /// Empty for a cluster-scoped object.
    pub fn namespace(&self) -> &str {
        self.namespace.as_deref().unwrap_or_default()
    }
}

/// `Kind namespace/name`.
impl std::fmt::Display for Witness<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (kind, name) = (&self.source.served.kind, &self.name);
        match &self.namespace {
            Some(namespace) => write!(f, "{kind} {namespace}/{name}"),
            None => write!(f, "{kind} {name}"),
        }
    }
}

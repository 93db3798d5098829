//! What keeps an orphan, beyond the references of built-in kinds, which the host follows.

use std::collections::{BTreeMap, HashMap, HashSet};

use kubectl_cleanup_sdk::Workload;
use kubectl_cleanup_sdk::prelude::*;
use kubectl_cleanup_sdk::{Discovery, ServedType};

use crate::candidates::{Orphan, optional};

/// A workload can use these only by naming them.
const USED_BY_NAME: [&str; 3] = ["ConfigMap", "PersistentVolumeClaim", "Secret"];

fields! {
    struct Scaled { spec: ScaledSpec }
    struct ScaledSpec { replicas: Option<i64>, suspend: bool }
    struct Selecting { spec: SelectingSpec }
    struct SelectingSpec { selector: BTreeMap<String, String> }
    struct Binding { subjects: Vec<Subject> }
    struct Subject { kind: String, name: String, namespace: String }
    struct Custom { metadata: Finalizers, spec: Value }
    struct Finalizers { finalizers: Vec<String> }
}

#[derive(Default)]
pub struct Uses {
    /// By the UID of each orphan that stays.
    reasons: HashMap<String, String>,
    /// By an orphan's reason, a workload of the same install that runs and stays.
    running: HashMap<String, String>,
    /// The types that could not be searched for names.
    unread: Option<String>,
    definitions: Vec<ServedType>,
}

type Live = Vec<(String, Object<Workload>)>;

impl Uses {
    /// `are_named` if the user has named the types of these orphans.
    pub fn read(
        run: &Run,
        discovery: &Discovery,
        orphans: &[Orphan],
        are_named: bool,
    ) -> Result<Self> {
        let mut uses = Self { definitions: discovery.types.clone(), ..Self::default() };
        if orphans.is_empty() {
            return Ok(uses);
        }
        let by_uid: HashMap<_, _> = orphans.iter().map(|it| (&*it.object.uid, it)).collect();
        let live = uses.find_running(run, &by_uid, are_named)?;
        uses.find_selected(run, orphans, &live);
        uses.find_subjects(run, orphans, &live);
        uses.find_mentions(run, discovery, orphans, are_named);
        for Orphan { object, .. } in
            orphans.iter().filter(|it| it.of.kind == "Namespace" && !are_named)
        {
            uses.add(&object.uid, "a Namespace goes only if its type is named".to_owned());
        }
        Ok(uses)
    }

    pub fn of(
        &self,
        run: &Run,
        Orphan { of, object, reason }: &Orphan,
        named_crds: &[String],
    ) -> Option<String> {
        let is_used_by_name = USED_BY_NAME.contains(&&*of.kind);
        let beside = self.running.get(reason).filter(|_| !is_used_by_name);
        let is_crd = of.kind == "CustomResourceDefinition" && !named_crds.contains(&object.name);
        (self.reasons.get(&object.uid).cloned())
            .or_else(|| Some(format!("its {} is running", beside?)))
            .or_else(|| self.unread.clone().filter(|_| is_used_by_name))
            .or_else(|| is_crd.then(|| self.contents(run, &object.name))?)
    }

    fn add(&mut self, uid: &str, why: String) {
        self.reasons.entry(uid.to_owned()).or_insert(why);
    }

    fn contents(&self, run: &Run, definition: &str) -> Option<String> {
        let served = self.definitions.iter().find(|it| it.api_type.to_string() == definition);
        match served.and_then(|it| optional::<Nothing>(run, it.api_type.clone())).map(|it| it.len())
        {
            Some(0) => None,
            Some(count) => {
                Some(format!("it holds {count} objects; `--crd {definition}` lets it go"))
            }
            None => Some("what it holds cannot be read".to_owned()),
        }
    }

    /// Gives the workloads that stay, and have not finished.
    fn find_running(
        &mut self,
        run: &Run,
        orphans: &HashMap<&str, &Orphan>,
        are_named: bool,
    ) -> Result<Live> {
        let mut live = Vec::new();
        for (of, kind) in Workload::TYPES {
            let query = || of.clone().in_namespace(run.namespace());
            let owners = run.list::<Owned>(query())?;
            let owned: HashSet<_> =
                owners.iter().filter(|it| it.is_a_workloads()).map(|it| &it.uid).collect();
            let is_idle = |it: &&Object<Scaled>| it.spec.replicas == Some(0) || it.spec.suspend;
            let scaled = if kind == "Pod" { Vec::new() } else { run.list::<Scaled>(query())? };
            let idle: HashSet<_> = scaled.iter().filter(is_idle).map(|it| &it.uid).collect();
            for workload in run.open::<Workload>(query()) {
                let workload = workload?;
                let (name, orphan) = (format!("{kind} {workload}"), orphans.get(&*workload.uid));
                let goes = orphan.is_some() && (are_named || idle.contains(&workload.uid));
                if goes || workload.has_finished() || owned.contains(&workload.uid) {
                    continue;
                }
                if let Some(orphan) = orphan {
                    self.add(&workload.uid, "it is running; name its type to delete it".to_owned());
                    self.running.entry(orphan.reason.clone()).or_insert(name.clone());
                }
                live.push((name, workload));
            }
        }
        Ok(live)
    }

    fn find_selected(&mut self, run: &Run, orphans: &[Orphan], live: &Live) {
        for (service, selecting) in described::<Selecting>(run, orphans, &["Service"]) {
            let selects = |it: &Object<Workload>| {
                let mut selector = selecting.iter().flat_map(|it| &it.spec.selector).peekable();
                it.namespace == service.object.namespace
                    && (selecting.is_none() || selector.peek().is_some())
                    && selector.all(|(key, value)| it.pod_labels().get(key) == Some(value))
            };
            if let Some((name, _)) = live.iter().find(|(_, it)| selects(it)) {
                self.add(&service.object.uid, format!("it serves {name}"));
            }
        }
    }

    fn find_subjects(&mut self, run: &Run, orphans: &[Orphan], live: &Live) {
        let users: HashMap<_, _> =
            live.iter().map(|(name, it)| ((it.namespace.as_deref(), it.account()), name)).collect();
        for (binding, fields) in
            described::<Binding>(run, orphans, &["RoleBinding", "ClusterRoleBinding"])
        {
            let home = binding.object.namespace.as_deref();
            let user = |Subject { kind, name, namespace }: &Subject| {
                let namespace = Some(&**namespace).filter(|it| !it.is_empty()).or(home);
                let is_unseen = kind != "ServiceAccount"
                    || run.namespace().is_some_and(|it| Some(it) != namespace);
                let workload = users.get(&(namespace, &**name)).map(|it| it.to_string());
                workload.or(is_unseen.then(|| format!("the {kind} {name}")))
            };
            let user =
                fields.map_or(Some("someone".to_owned()), |it| it.subjects.iter().find_map(user));
            user.into_iter()
                .for_each(|it| self.add(&binding.object.uid, format!("it gives {it} rights")));
        }
    }

    /// An operator may refer to an object under any key, or make a StatefulSet of its own name.
    fn find_mentions(
        &mut self,
        run: &Run,
        discovery: &Discovery,
        orphans: &[Orphan],
        are_named: bool,
    ) {
        let mut by_name = HashMap::<&str, Vec<&Orphan>>::new();
        orphans.iter().for_each(|it| by_name.entry(&it.object.name).or_default().push(it));
        let uids: HashSet<_> = orphans.iter().map(|it| &it.object.uid).collect();
        let claims: Vec<_> =
            orphans.iter().filter(|it| it.of.kind == "PersistentVolumeClaim").collect();
        let types = discovery.types.iter().filter(|it| it.supports("list") && is_custom(it));
        let types = types.filter(|it| it.namespaced || run.namespace().is_none());
        let open = |of: &ServedType| {
            run.open::<Custom>(of.api_type.clone().in_namespace(run.namespace()).optional())
        };
        for (of, list) in Vec::from_iter(types.map(|of| (of, open(of)))) {
            let Ok(all) = list.all() else {
                self.unread = Some(format!("{} cannot be read, and may refer to it", of.api_type));
                continue;
            };
            for user in all {
                if uids.contains(&user.uid) && (are_named || user.metadata.finalizers.is_empty()) {
                    continue;
                }
                self.add(
                    &user.uid,
                    "its finalizer may destroy something; name its type to delete it".to_owned(),
                );
                let text = user.spec.to_string();
                let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"-.".contains(c));
                let named = words.filter_map(|word| by_name.get(word)).flatten();
                let stem = format!("-{}-", user.name);
                let mentioned =
                    named.chain(claims.iter().filter(|it| it.object.name.contains(&stem)));
                for Orphan { object, .. } in mentioned {
                    if object.namespace.is_none()
                        || user.namespace.is_none()
                        || object.namespace == user.namespace
                    {
                        self.add(&object.uid, format!("{} {user} may refer to it", of.kind));
                    }
                }
            }
        }
    }
}

fields! {
    struct Owned { metadata: Owners }
    struct Owners { owner_references: Vec<OwnerReference> }
}

impl Owned {
    /// If so, its owner stands for it.
    fn is_a_workloads(&self) -> bool {
        self.metadata
            .owner_references
            .iter()
            .any(|it| matches!(&*it.api_version, "apps/v1" | "batch/v1" | "v1"))
    }
}

fn is_custom(served: &ServedType) -> bool {
    let group = served.api_type.group();
    let is_an_extension = ["gateway.networking.k8s.io", "snapshot.storage.k8s.io"].contains(&group);
    group.contains('.') && (!group.ends_with(".k8s.io") || is_an_extension)
}

/// The orphans of some kinds, each with further fields unless those cannot be read.
fn described<'o, T: kubectl_cleanup_sdk::Fields + Clone>(
    run: &Run,
    orphans: &'o [Orphan<'o>],
    kinds: &[&str],
) -> Vec<(&'o Orphan<'o>, Option<T>)> {
    let mut lists = HashMap::new();
    let of_kinds = orphans.iter().filter(|it| kinds.contains(&&*it.of.kind) && !is_custom(it.of));
    let described = of_kinds.map(|orphan| {
        let list: &mut HashMap<_, _> = lists.entry(&orphan.of.kind).or_insert_with(|| {
            let all = optional::<T>(run, orphan.of.api_type.clone().in_namespace(run.namespace()));
            all.into_iter().flatten().map(|it| (it.uid, it.fields)).collect()
        });
        (orphan, list.get(&orphan.object.uid).cloned())
    });
    described.collect()
}

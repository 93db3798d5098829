//! What keeps an orphan, beyond the references of built-in kinds, which the host follows.

use std::collections::{BTreeMap, HashMap, HashSet};

use kubectl_cleanup_sdk::prelude::*;
use kubectl_cleanup_sdk::{Discovery, Fields, ServedType, Workload};

use crate::candidates::{Orphan, optional};

/// A workload with no rights can use these only by naming them.
const USED_BY_NAME: [&str; 3] = ["ConfigMap", "PersistentVolumeClaim", "Secret"];

fields! {
    struct Scaled { metadata: Ties, spec: ScaledSpec }
    struct ScaledSpec { replicas: Option<i64>, suspend: bool }
    struct Ties { owner_references: Vec<OwnerReference>, finalizers: Vec<String> }
    struct Selecting { spec: SelectingSpec }
    struct SelectingSpec { selector: BTreeMap<String, String> }
    struct Binding { subjects: Vec<Subject> }
    struct Subject { kind: String, name: String, namespace: String }
    struct Custom { metadata: Ties, spec: Value }
}

pub struct Uses<'a> {
    run: &'a Run<'a>,
    discovery: &'a Discovery,
    /// By UID.
    orphans: HashMap<&'a str, &'a Orphan<'a>>,
    /// By the UID of each orphan that stays.
    reasons: HashMap<String, String>,
    /// By an orphan's reason, a workload of the same install that runs and stays.
    running: HashMap<&'a str, String>,
    /// The UIDs of the orphans that run, and go because their types are named.
    stopped: HashSet<&'a str>,
    /// The reasons of the installs that bind a role or run as an account of their own. Their
    /// workloads may read any object through the API.
    with_rights: HashSet<&'a str>,
    /// The UIDs of the owners of each custom resource and workload.
    owners: HashMap<String, Vec<String>>,
    /// A type that could not be searched for names.
    unread: Option<String>,
}

/// The workloads that stay and have not finished, by namespace, each with what to call it.
type Live = HashMap<Option<String>, Vec<(String, Object<Workload>)>>;

impl<'a> Uses<'a> {
    pub fn read(run: &'a Run<'a>, discovery: &'a Discovery, all: &'a [Orphan<'a>]) -> Result<Self> {
        let mut uses = Self {
            run,
            discovery,
            orphans: all.iter().map(|it| (&*it.object.uid, it)).collect(),
            reasons: HashMap::new(),
            running: HashMap::new(),
            stopped: HashSet::new(),
            with_rights: all
                .iter()
                .filter(|it| it.of.kind.ends_with("RoleBinding"))
                .map(|it| &*it.reason)
                .collect(),
            owners: HashMap::new(),
            unread: None,
        };
        if !all.is_empty() {
            uses.find_mentions(all);
            let live = uses.find_running()?;
            uses.find_selected(all, &live);
            uses.find_subjects(all, &live);
        }
        Ok(uses)
    }

    pub fn of(&self, orphan: &Orphan, named_crds: &[String]) -> Option<String> {
        let Orphan { of, object, reason, is_named } = orphan;
        let is_used_by_name = USED_BY_NAME.contains(&&*of.kind);
        let beside = self.running.get(&**reason).filter(|_| self.may_serve_its_install(orphan));
        let is_crd = of.kind == "CustomResourceDefinition" && !named_crds.contains(&object.name);
        let is_namespace = of.kind == "Namespace" && !is_named;
        (self.reasons.get(&object.uid).cloned())
            .or_else(|| Some(format!("its {} is running", beside?)))
            .or_else(|| self.unread.clone().filter(|_| is_used_by_name))
            .or_else(|| is_namespace.then(|| "a Namespace goes only if its type is named".into()))
            .or_else(|| is_crd.then(|| self.contents(&object.name))?)
    }

    pub fn is_stopped(&self, orphan: &Orphan) -> bool {
        self.stopped.contains(&*orphan.object.uid)
    }

    /// Whether a workload of the same install could use it without naming it.
    pub fn may_serve_its_install(&self, Orphan { of, reason, .. }: &Orphan) -> bool {
        !USED_BY_NAME.contains(&&*of.kind) || self.with_rights.contains(&**reason)
    }

    fn add(&mut self, uid: &str, why: String) {
        self.reasons.entry(uid.to_owned()).or_insert(why);
    }

    fn contents(&self, definition: &str) -> Option<String> {
        let served = self.discovery.types.iter().find(|it| it.api_type.to_string() == definition);
        match served
            .and_then(|it| optional::<Nothing>(self.run, it.api_type.clone()))
            .map(|it| it.len())
        {
            Some(0) => None,
            Some(count) => {
                Some(format!("it holds {count} objects; `--crd {definition}` lets it go"))
            }
            None => Some("what it holds cannot be read".to_owned()),
        }
    }

    fn note_owners(&mut self, uid: &str, ties: &Ties) {
        let owners = Vec::from_iter(ties.owner_references.iter().map(|it| it.uid.clone()));
        self.owners.extend((!owners.is_empty()).then(|| (uid.to_owned(), owners)));
    }

    /// The orphan that an object is, or that owns it through any levels.
    fn orphan_above(&self, uid: &str) -> Option<&'a Orphan<'a>> {
        const MOST_LEVELS: usize = 16;
        let chain = std::iter::successors(Some(uid), |it| Some(self.owners.get(*it)?[0].as_str()));
        chain.take(MOST_LEVELS).find_map(|it| self.orphans.get(it).copied())
    }

    fn find_running(&mut self) -> Result<Live> {
        let (run, mut live) = (self.run, Live::new());
        for (of, kind) in Workload::TYPES {
            let query = || of.clone().in_namespace(run.namespace());
            let (mut idle, mut parts) = (HashSet::new(), HashSet::new());
            for workload in run.open::<Scaled>(query()) {
                let Object { uid, fields: Scaled { metadata, spec }, .. } = workload?;
                if metadata.owner_references.iter().any(OwnerReference::is_a_workload) {
                    parts.insert(uid);
                } else {
                    self.note_owners(&uid, &metadata);
                    idle.extend((spec.replicas == Some(0) || spec.suspend).then_some(uid));
                }
            }
            for workload in run.open::<Workload>(query()) {
                let workload = workload?;
                let (name, orphan) =
                    (format!("{kind} {workload}"), self.orphan_above(&workload.uid));
                let is_an_idle_orphan = orphan.is_some() && idle.contains(&workload.uid);
                if is_an_idle_orphan || workload.has_finished() || parts.contains(&workload.uid) {
                    continue;
                }
                if let Some(Orphan { object, reason, is_named, .. }) = orphan {
                    self.with_rights.extend((workload.account() != "default").then_some(&**reason));
                    if *is_named && !self.reasons.contains_key(&object.uid) {
                        self.stopped.insert(&object.uid);
                        continue;
                    }
                    self.add(&object.uid, "it is running; name its type to delete it".to_owned());
                    self.running.entry(reason).or_insert(name.clone());
                }
                live.entry(workload.namespace.clone()).or_default().push((name, workload));
            }
        }
        Ok(live)
    }

    fn find_selected(&mut self, all: &[Orphan], live: &Live) {
        for (Orphan { object, .. }, service) in described::<Selecting>(self.run, all, &["Service"])
        {
            let selects = |it: &Object<Workload>| {
                service.as_ref().map(|it| &it.spec.selector).is_none_or(|selector| {
                    !selector.is_empty()
                        && selector
                            .iter()
                            .all(|(key, value)| it.pod_labels().get(key) == Some(value))
                })
            };
            let mut beside = live.get(&object.namespace).into_iter().flatten();
            if let Some((name, _)) = beside.find(|(_, it)| selects(it)) {
                self.add(&object.uid, format!("it serves {name}"));
            }
        }
    }

    fn find_subjects(&mut self, all: &[Orphan], live: &Live) {
        let (run, workloads) = (self.run, live.values().flatten());
        let users: HashMap<_, _> =
            workloads.map(|(name, it)| ((it.namespace.as_deref(), it.account()), name)).collect();
        for (Orphan { object, .. }, binding) in
            described::<Binding>(run, all, &["RoleBinding", "ClusterRoleBinding"])
        {
            let user = |Subject { kind, name, namespace }: &Subject| {
                let namespace =
                    Some(&**namespace).filter(|it| !it.is_empty()).or(object.namespace.as_deref());
                let is_unseen = kind != "ServiceAccount"
                    || run.namespace().is_some_and(|it| Some(it) != namespace);
                let workload = users.get(&(namespace, &**name)).map(|it| it.to_string());
                workload.or(is_unseen.then(|| format!("the {kind} {name}")))
            };
            let user =
                binding.map_or(Some("someone".to_owned()), |it| it.subjects.iter().find_map(user));
            user.into_iter().for_each(|it| self.add(&object.uid, format!("it gives {it} rights")));
        }
    }

    /// An operator may refer to an object under any key, or make a StatefulSet of its own name.
    /// A resource that is an orphan itself counts too, since much can still keep it.
    fn find_mentions(&mut self, all: &[Orphan]) {
        let (mut by_name, mut claims) =
            (HashMap::<&str, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        for Orphan { of, object, .. } in all {
            by_name.entry(&object.name).or_default().push(object);
            if of.kind == "PersistentVolumeClaim" {
                claims.entry(&object.namespace).or_default().push(object);
            }
        }
        let run = self.run;
        let types =
            self.discovery.types.iter().filter(|it| it.supports("list") && it.api_type.is_custom());
        let open = |of: &ServedType| {
            let namespace = run.namespace().filter(|_| of.namespaced);
            run.open::<Custom>(of.api_type.clone().in_namespace(namespace).optional())
        };
        for (of, list) in Vec::from_iter(types.map(|of| (of, open(of)))) {
            let users = list.all();
            // No tenant may see the cluster-scoped objects, and few of those point into a namespace.
            if users.is_err() && (of.namespaced || run.namespace().is_none()) {
                self.unread = Some(format!("{} cannot be read, and may refer to it", of.api_type));
            }
            for user in users.unwrap_or_default() {
                self.note_owners(&user.uid, &user.metadata);
                if self.orphans.get(&*user.uid).is_some_and(|it| !it.is_named)
                    && !user.metadata.finalizers.is_empty()
                {
                    self.add(
                        &user.uid,
                        "its finalizer may destroy something; name its type to delete it".into(),
                    );
                }
                let (text, stem) = (user.spec.to_string(), format!("-{}-", user.name));
                let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"-.".contains(c));
                let named = words.filter_map(|word| by_name.get(word)).flatten();
                let claims = claims.get(&user.namespace).into_iter().flatten();
                for object in named.chain(claims.filter(|it| it.name.contains(&stem))) {
                    let is_near = object.namespace.is_none()
                        || user.namespace.is_none()
                        || object.namespace == user.namespace;
                    if is_near && object.uid != user.uid {
                        self.add(&object.uid, format!("{} {user} may refer to it", of.kind));
                    }
                }
            }
        }
    }
}

/// The orphans of some kinds, each with further fields unless those cannot be read.
fn described<'o, T: Fields + Clone>(
    run: &Run,
    orphans: &'o [Orphan<'o>],
    kinds: &[&str],
) -> Vec<(&'o Orphan<'o>, Option<T>)> {
    let mut lists = HashMap::new();
    let of_kinds =
        orphans.iter().filter(|it| kinds.contains(&&*it.of.kind) && !it.of.api_type.is_custom());
    let described = of_kinds.map(|orphan| {
        let list: &mut HashMap<_, _> = lists.entry(&orphan.of.kind).or_insert_with(|| {
            let all = optional::<T>(run, orphan.of.api_type.clone().in_namespace(run.namespace()));
            all.into_iter().flatten().map(|it| (it.uid, it.fields)).collect()
        });
        (orphan, list.get(&orphan.object.uid).cloned())
    });
    described.collect()
}

//! The cluster-scoped parts of an operator, which outlive its namespace.

use std::collections::{HashMap, HashSet};

use kubectl_cleanup_sdk::prelude::*;

use crate::candidates::{Candidate, Orphan, optional, writers};

const RBAC: &str = "rbac.authorization.k8s.io/v1";
const ADMISSION: &str = "admissionregistration.k8s.io/v1";

fields! {
    struct Role { rules: Vec<Rule>, aggregation_rule: Option<Nothing> }
    struct Rule { api_groups: Vec<String>, verbs: Vec<String> }
    struct Binding { role_ref: Subject, subjects: Vec<Subject> }
    struct Subject { kind: String, name: String, namespace: String }
    struct Hooks { webhooks: Vec<Hook> }
    struct Hook { client_config: ClientConfig }
    struct ClientConfig { service: Option<Subject> }
}

/// Who is left to use each role.
struct Rights {
    /// By UID, the bindings all of whose subjects are accounts that are gone, each with the first.
    dead_bindings: HashMap<String, String>,
    /// Likewise, the cluster roles that only such bindings name.
    dead_roles: HashMap<String, String>,
    /// The API groups that those roles may write to.
    dead_groups: HashMap<String, String>,
    /// The groups that some other bound role names. `*` is there if an account may write to all.
    live_groups: HashSet<String>,
    bound_roles: HashSet<String>,
}

pub fn orphans<'a>(run: &Run, all: &[Candidate<'a>]) -> Result<Vec<Orphan<'a>>> {
    let (Some(rights), Some(hooks)) = (Rights::read(run), dead_hooks(run)) else {
        run.warn("roles or webhooks cannot be read, so no operator is judged");
        return Ok(Vec::new());
    };
    let definitions = all.iter().find(|it| it.of.kind == "CustomResourceDefinition");
    let writers = definitions.map(|it| writers(run, it.of)).unwrap_or_default();
    let orphans = all.iter().filter_map(|candidate @ Candidate { of, object }| {
        // The binding that showed a role or a CRD to be dead may have gone first, in this very run.
        let is_under_way = |is_used: bool| {
            let was_proposed = run.outcome(&Step::delete(object, "-")).is_some();
            (was_proposed && !is_used).then(|| "its operator is gone".to_owned())
        };
        let reason = match &*of.kind {
            "ClusterRoleBinding" => rights.dead_bindings.get(&object.uid)?.clone(),
            "ClusterRole"
                if object.metadata.labels.keys().any(|it| it.contains("aggregate-to-")) =>
            {
                return None;
            }
            "ClusterRole" => (rights.dead_roles.get(&object.uid).cloned())
                .or_else(|| is_under_way(rights.bound_roles.contains(&object.uid)))?,
            "CustomResourceDefinition" => {
                let (_, group) = object.name.split_once('.')?;
                (rights.why_unserved(group, writers.get(&object.uid)))
                    .or_else(|| is_under_way(rights.live_groups.contains(group)))?
            }
            _ => hooks.get(&object.uid)?.clone(),
        };
        Some(candidate.clone().orphaned(reason))
    });
    Ok(orphans.collect())
}

fn names(run: &Run, resource: &'static str) -> Option<HashSet<String>> {
    Some(
        optional::<Nothing>(run, Type::new("v1", resource))?
            .iter()
            .map(ToString::to_string)
            .collect(),
    )
}

/// By UID, the configurations none of whose webhooks has a Service.
fn dead_hooks(run: &Run) -> Option<HashMap<String, String>> {
    let mut all = optional::<Hooks>(run, Type::new(ADMISSION, "mutatingwebhookconfigurations"))?;
    all.extend(optional(run, Type::new(ADMISSION, "validatingwebhookconfigurations"))?);
    let services = names(run, "services")?;
    let dead = all.iter().filter_map(|it| {
        let called = it.webhooks.iter().map(|it| Some(it.client_config.service.as_ref()?.path()));
        let gone: Option<Vec<_>> =
            called.map(|it| it.filter(|it| !services.contains(it))).collect();
        Some((it.uid.clone(), format!("its operator's Service {} is gone", gone?.first()?)))
    });
    Some(dead.collect())
}

impl Rights {
    fn read(run: &Run) -> Option<Self> {
        let mut bindings = optional::<Binding>(run, Type::new(RBAC, "clusterrolebindings"))?;
        bindings.extend(optional(run, Type::new(RBAC, "rolebindings"))?);
        let mut roles = optional::<Role>(run, Type::new(RBAC, "clusterroles"))?;
        roles.extend(optional(run, Type::new(RBAC, "roles"))?);
        let accounts = names(run, "serviceaccounts")?;

        let (mut dead_bindings, mut uses) = (HashMap::new(), HashMap::<_, Vec<_>>::new());
        for binding in &bindings {
            let path = |it: &Subject| match (&*it.namespace, &binding.namespace) {
                ("", Some(own)) => format!("{own}/{}", it.name),
                _ => it.path(),
            };
            let is_gone = |it: &Subject| it.is_an_operator() && !accounts.contains(&path(it));
            let first = binding.subjects.first().filter(|_| binding.subjects.iter().all(is_gone));
            let reason = first.map(|it| format!("its operator's account {} is gone", path(it)));
            dead_bindings.extend(reason.clone().map(|it| (binding.uid.clone(), it)));
            let place = binding.namespace.clone().filter(|_| binding.role_ref.kind == "Role");
            let has_an_operator = !binding.name.starts_with("system:")
                && binding
                    .subjects
                    .iter()
                    .any(|it| it.kind == "ServiceAccount" && accounts.contains(&path(it)));
            uses.entry((place, &binding.role_ref.name))
                .or_default()
                .push((reason, has_an_operator));
        }
        let (mut dead_roles, mut dead_groups, mut live_groups) =
            <(HashMap<_, _>, HashMap<_, _>, HashSet<_>)>::default();
        let mut bound_roles = HashSet::new();
        for role in &roles {
            let Some(uses) = uses.get(&(role.namespace.clone(), &role.name)) else { continue };
            bound_roles.insert(role.uid.clone());
            let written = role
                .rules
                .iter()
                .filter(|it| it.writes())
                .flat_map(|it| it.api_groups.iter().cloned());
            match &uses[0].0 {
                Some(reason) if uses.iter().all(|it| it.0.is_some()) => {
                    let is_its_own = role.aggregation_rule.is_none();
                    dead_roles.extend(is_its_own.then(|| (role.uid.clone(), reason.clone())));
                    dead_groups.extend(written.map(|group| (group, reason.clone())));
                }
                _ => {
                    let named =
                        role.rules.iter().flat_map(|it| &it.api_groups).filter(|it| *it != "*");
                    live_groups.extend(
                        named.cloned().chain(written.filter(|_| uses.iter().any(|it| it.1))),
                    );
                }
            }
        }
        Some(Self { dead_bindings, dead_roles, dead_groups, live_groups, bound_roles })
    }

    /// Helm leaves a chart's `crds/` behind unmarked, with no role that would lead to them.
    fn why_unserved(&self, group: &str, writers: Option<&Vec<String>>) -> Option<String> {
        if self.live_groups.contains(group)
            || self.live_groups.contains("*")
            || group.ends_with(".k8s.io")
        {
            return None;
        }
        let is_helms = writers.is_some_and(|it| it.iter().any(|it| it == "helm"));
        let reason = "Helm installed it, and no account is left that may use it";
        let unserved = is_helms.then(|| reason.to_owned());
        self.dead_groups.get(group).cloned().or(unserved)
    }
}

impl Rule {
    fn writes(&self) -> bool {
        self.verbs.iter().any(|it| matches!(&**it, "*" | "update" | "patch"))
    }
}

impl Subject {
    fn path(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }

    /// Kubernetes makes the accounts of its own controllers only when they run.
    fn is_an_operator(&self) -> bool {
        self.kind == "ServiceAccount" && self.namespace != "kube-system"
    }
}

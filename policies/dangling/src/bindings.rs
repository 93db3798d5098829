//! RoleBindings and ClusterRoleBindings. Of their subjects, only accounts can be seen to be gone.

use std::collections::BTreeMap;

use kubectl_cleanup_sdk::prelude::*;

use crate::{Sweep, Verdict, names, namespace_of, workloads};

const ACCOUNTS: Type = Type::new("v1", "serviceaccounts");

/// The controllers of Kubernetes that other programs give rights to. Their accounts, in
/// `kube-system`, exist only while the controller manager runs with one for each.
const CONTROLLERS: [&str; 5] = [
    "generic-garbage-collector",
    "horizontal-pod-autoscaler",
    "namespace-controller",
    "persistent-volume-binder",
    "resourcequota-controller",
];

fields! {
    struct Binding { metadata: Metadata, subjects: Vec<Subject> }
    struct Subject { kind: String, name: String, namespace: String }
}

pub fn judge(sweep: &Sweep) -> Result<()> {
    let run = sweep.run;
    // What each search has found, by its namespace. With -A there is one for all.
    let mut found = BTreeMap::new();
    let mut exists = |namespace: &str, name: &str| -> Result<bool> {
        let scope = run.namespace().map(|_| namespace);
        let query = |of: Type| match of.in_namespace(scope) {
            here if scope == run.namespace() => here,
            elsewhere => elsewhere.optional(),
        };
        // A workload that names a missing account is waiting for it to be made.
        for by_workloads in [false, true] {
            let search = || match by_workloads {
                false => names(run, query(ACCOUNTS)),
                true => workloads::accounts(run, query),
            };
            match found.entry((scope.map(str::to_owned), by_workloads)).or_insert_with(search) {
                Ok(all) if all.contains(&format!("{namespace}/{name}")) => return Ok(true),
                Ok(_) => {}
                Err(why) => bail!("{why}"),
            }
        }
        Ok(false)
    };
    for binding in &sweep.suspects::<Binding>(|it| &it.metadata)? {
        let verdict = verdict(binding, &mut exists);
        let unknown = |why| Verdict::Stays(format!("its accounts cannot be looked up: {why}"));
        let verdict = verdict.unwrap_or_else(unknown);
        sweep.conclude(
            binding,
            sweep.unless_installed(verdict, (binding, &binding.metadata), None)?,
        );
    }
    Ok(())
}

fn verdict(
    binding: &Object<Binding>,
    mut exists: impl FnMut(&str, &str) -> Result<bool>,
) -> Result<Verdict> {
    if let Some(other) = binding.subjects.iter().find(|it| it.kind != "ServiceAccount") {
        return Ok(Verdict::Stays(format!("it binds the {} {}", other.kind, other.name)));
    }
    let mut accounts = Vec::new();
    for Subject { name, namespace, .. } in &binding.subjects {
        let namespace = if namespace.is_empty() { namespace_of(binding) } else { namespace };
        // The server does not check this field, and templates leave things like `$(NAMESPACE)`.
        let is_name = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
        ensure!(
            !namespace.is_empty() && namespace.chars().all(is_name),
            "`{namespace}` is no name"
        );
        // Kubernetes makes these whenever it needs them.
        let is_implied = (name == "default" && namespace == namespace_of(binding))
            || (namespace == "kube-system" && CONTROLLERS.contains(&name.as_str()));
        accounts.push((format!("{namespace}/{name}"), is_implied || exists(namespace, name)?));
    }
    Ok(Verdict::by_targets("ServiceAccount", accounts))
}

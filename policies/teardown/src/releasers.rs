//! The accounts of the controllers that release load balancers and disks, known by their rights.

use std::collections::HashSet;

use kubectl_cleanup_sdk::prelude::*;

const ROLES: Type = Type::new("rbac.authorization.k8s.io/v1", "clusterroles");
const BINDINGS: Type = Type::new("rbac.authorization.k8s.io/v1", "clusterrolebindings");
const WRITTEN_BY_RELEASERS: [&str; 5] = [
    "gateways/status",
    "ingresses/status",
    "persistentvolumes",
    "services/status",
    "volumesnapshotcontents",
];

fields! {
    struct Role { rules: Vec<Rule> }
    struct Rule { resources: Vec<String>, verbs: Vec<String> }
    struct Binding { role_ref: Subject, subjects: Vec<Subject> }
    struct Subject { name: String, namespace: String }
}

pub struct Releasers(HashSet<(String, String)>);

impl Releasers {
    /// Without the right to read roles, there are none.
    pub fn read(run: &Run) -> Self {
        let roles = run.open::<Role>(Query::from(ROLES).optional());
        let bindings = run.open::<Binding>(Query::from(BINDINGS).optional());
        let roles = roles.all().unwrap_or_default().into_iter();
        let roles: HashSet<_> =
            roles.filter(|it| it.rules.iter().any(releases)).map(|it| it.name).collect();
        let bindings = bindings.all().unwrap_or_default().into_iter();
        let subjects = bindings
            .filter(|it| roles.contains(&it.role_ref.name))
            .flat_map(|it| it.fields.subjects);
        Self(subjects.map(|it| (it.namespace, it.name)).collect())
    }

    pub fn include(&self, namespace: &str, account: &str) -> bool {
        self.0.contains(&(namespace.to_owned(), account.to_owned()))
    }
}

fn releases(rule: &Rule) -> bool {
    rule.resources.iter().any(|it| WRITTEN_BY_RELEASERS.contains(&&**it))
        && rule.verbs.iter().any(|it| matches!(&**it, "*" | "delete" | "patch" | "update"))
}

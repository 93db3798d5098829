//! Users with limited rights.

use serde_json::{Value, json};

use crate::api::{items, text};
use crate::{Access, Cluster, eventually, unique};

const RBAC: &str = "rbac.authorization.k8s.io/v1";

/// An RBAC rule from lists of words: `rule("list delete", "", "nodes persistentvolumes")`.
pub fn rule(verbs: &str, group: &str, resources: &str) -> Value {
    let words = |text: &str| text.split_whitespace().map(String::from).collect::<Vec<_>>();
    json!({"verbs": words(verbs), "apiGroups": [group], "resources": words(resources)})
}

impl Cluster {
    /// A new user with these rights in the whole cluster, and no others.
    pub fn user(&self, rules: impl IntoIterator<Item = Value>) -> Access {
        let user = self.service_account("default", &unique("user"));
        self.grant(&user, None, rules);
        user
    }

    /// A new user with these rights in one namespace, which is also its context's.
    pub fn user_in(&self, namespace: &str, rules: impl IntoIterator<Item = Value>) -> Access {
        let user = self.service_account(namespace, &unique("user")).in_namespace(namespace);
        self.grant(&user, Some(namespace), rules);
        user
    }

    /// A new user in a namespace, with only what `policy rbac` prints for these arguments.
    pub fn user_for(&self, namespace: &str, arguments: &str) -> Access {
        let name = unique("cleaner");
        let command =
            format!("policy rbac {arguments} --service-account {namespace}:{name} --name {name}");
        let user = self.service_account(namespace, &name);
        for document in crate::yaml(&self.cli().run(command).succeeds().stdout) {
            self.create(&document);
        }
        // The authorizer learns of each kind of role and binding in order, so a later grant that
        // holds shows that these do.
        for (scope, marker) in [(None, "first"), (Some(namespace), "second")] {
            let probe = self.service_account(namespace, &unique("probe"));
            self.grant(&probe, scope, [rule("get", "probe", marker)]);
        }
        user
    }

    /// A new user with a stock role, such as `admin`, in one namespace.
    pub fn tenant(&self, namespace: &str, role: &str) -> Access {
        let user = self.service_account(namespace, &unique("tenant")).in_namespace(namespace);
        // No controller gathers the stock roles' rules here, so these are their parts.
        let parts = ["view", "edit", "admin"];
        for part in &parts[..=parts.iter().position(|it| *it == role).expect("a stock role")] {
            self.create(&json!({
                "apiVersion": RBAC, "kind": "RoleBinding",
                "metadata": {"name": unique(part), "namespace": namespace},
                "roleRef": {"kind": "ClusterRole", "name": format!("system:aggregate-to-{part}")},
                "subjects": [{"kind": "User", "name": user.user}],
            }));
        }
        let probe = self.service_account(namespace, &unique("probe"));
        self.grant(&probe, Some(namespace), [rule("get", "probe", "last")]);
        user
    }

    /// A new token of a service account, which is created if need be.
    pub fn service_account(&self, namespace: &str, name: &str) -> Access {
        let metadata = json!({"name": name, "namespace": namespace});
        self.ensure(&json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}));
        let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token");
        let issued = self.call("POST", &path, &json!({"spec": {}}));
        Access {
            token: text(&issued["status"]["token"]).to_owned(),
            user: format!("system:serviceaccount:{namespace}:{name}"),
            ..self.admin()
        }
    }

    /// Gives a user further rights, waits until they hold, and returns the binding.
    pub fn grant(
        &self,
        user: &Access,
        namespace: Option<&str>,
        rules: impl IntoIterator<Item = Value>,
    ) -> Value {
        let (name, rules) = (unique("grant"), Value::from_iter(rules));
        let kind = if namespace.is_some() { "Role" } else { "ClusterRole" };
        let metadata = json!({"name": name, "namespace": namespace});
        self.create(
            &json!({"apiVersion": RBAC, "kind": kind, "metadata": metadata, "rules": rules}),
        );
        let binding = self.create(&json!({
            "apiVersion": RBAC, "kind": format!("{kind}Binding"), "metadata": metadata,
            "roleRef": {"kind": kind, "name": name},
            "subjects": [{"kind": "User", "name": user.user}],
        }));
        if let Some(rule) = items(&rules).find(|rule| rule["resourceNames"].is_null()) {
            let [verb, group, resource] =
                ["verbs", "apiGroups", "resources"].map(|field| text(&rule[field][0]));
            eventually("the rights hold", || self.allows(user, verb, group, resource, namespace));
        }
        binding
    }

    /// Whether the authorizer, which lags a little behind the roles, lets a user do something.
    pub fn allows(
        &self,
        user: &Access,
        verb: &str,
        group: &str,
        resource: &str,
        namespace: Option<&str>,
    ) -> bool {
        let attributes =
            json!({"verb": verb, "group": group, "resource": resource, "namespace": namespace});
        let review = json!({"spec": {"user": user.user, "resourceAttributes": attributes}});
        let path = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
        self.call("POST", path, &review)["status"]["allowed"] == true
    }
}

//! What a program may use by a name of its own.

use super::*;

const RBAC: &str = "rbac.authorization.k8s.io/v1";

fn labelled(header: &str, labels: Value) -> Value {
    object(header, json!({"metadata": {"labels": labels}}))
}

fn fleet() -> Value {
    json!({"app.kubernetes.io/part-of": "fleet"})
}

/// A label of the pilot's that names no install, and so counts only together with a right.
fn release() -> Value {
    json!({"a.io/release": "7"})
}

fn pilot() -> Value {
    let labels = json!({"app.kubernetes.io/part-of": "fleet", "app.kubernetes.io/version": "1"});
    let pod = json!({"metadata": {"labels": {"a.io/release": "7"}}, "spec": {"serviceAccountName": "sa"}});
    let fields = json!({"metadata": {"labels": labels}, "spec": {"template": pod}});
    object("apps/v1 Deployment shop/pilot-manager", fields)
}

fn rule(verb: &str, group: &str, resource: &str) -> Value {
    json!({"verbs": [verb], "apiGroups": [group], "resources": [resource]})
}

fn role(header: &str, rule: Value) -> Value {
    object(&format!("{RBAC} {header}"), json!({"rules": [rule]}))
}

fn binding(header: &str, role_kind: &str, subject: Value) -> Value {
    let fields = json!({"roleRef": {"kind": role_kind, "name": "r"}, "subjects": [subject]});
    object(&format!("{RBAC} {header}"), fields)
}

fn account() -> Value {
    json!({"kind": "ServiceAccount", "namespace": "shop", "name": "sa"})
}

/// The pilot, who may do this in all the cluster.
fn install(rule: Value) -> [Value; 3] {
    [
        pilot(),
        role("ClusterRole r", rule),
        binding("ClusterRoleBinding b", "ClusterRole", account()),
    ]
}

#[test]
fn a_reader_keeps_what_is_tied_to_it() {
    let cases = [
        ("shop/tuning", fleet(), Some("shop/pilot-manager may read it, and shares its label app.")),
        ("shop/tuning", json!({"a.io/release": "7"}), Some("shares its label a.io/release=7")),
        ("shop/pilot-manager-settings", json!({}), Some("its name begins with pilot-manager")),
        ("shop/pilot-settings", json!({}), Some("its name begins with pilot")),
        ("shop/route-defaults", json!({}), Some("its name begins with route")),
        ("shop/certs", json!({"net.routes.dev/id": "1"}), Some("by its label net.routes.dev/id")),
        ("shop/certs", json!({"other.dev/id": "1"}), None),
        ("public/tuning", fleet(), Some("shares its label")),
        ("busy/tuning", fleet(), None),
        ("public/pilot-settings", json!({}), None),
        ("shop/pilots", json!({}), None),
        ("shop/tuning", json!({"app.kubernetes.io/part-of": "other"}), None),
        ("shop/tuning", json!({"app.kubernetes.io/version": "1"}), None),
    ];
    let others =
        [object("api.routes.dev/v1 Route far/a", json!({})), object("v1 Pod busy/a", json!({}))];
    for (path, labels, expected) in cases {
        let map = labelled(&format!("v1 ConfigMap {path}"), labels);
        let cluster = install(rule("watch", "", "configmaps")).into_iter().chain(others.clone());
        assert_verdict(verdict(map, cluster), expected, path);
    }
}

#[test]
fn the_right_to_read_is_followed_through_every_kind_of_binding() {
    let reads = || rule("get", "", "configmaps");
    let named = |kind: &str, name: &str| json!({"kind": kind, "name": name});
    let local = |rule, subject| {
        vec![role("Role shop/r", rule), binding("RoleBinding shop/b", "Role", subject)]
    };
    let shared =
        |header| vec![role("ClusterRole r", reads()), binding(header, "ClusterRole", account())];
    let mut by_name = reads();
    by_name["resourceNames"] = json!(["another"]);
    let mut part = role("ClusterRole part", reads());
    part["metadata"]["labels"] = json!({"into": "r"});
    let selectors = json!({"clusterRoleSelectors": [{"matchLabels": {"into": "r"}}]});
    let whole = object(&format!("{RBAC} ClusterRole r"), json!({"aggregationRule": selectors}));
    let cases = [
        (local(reads(), account()), true),
        (local(rule("*", "*", "*"), named("ServiceAccount", "sa")), true),
        (local(reads(), named("User", "system:serviceaccount:shop:sa")), true),
        (local(reads(), named("Group", "system:serviceaccounts:shop")), true),
        (local(reads(), named("Group", "system:authenticated")), true),
        (shared("RoleBinding shop/b"), true),
        (vec![whole, part, binding("ClusterRoleBinding b", "ClusterRole", account())], true),
        (shared("RoleBinding other/b"), false),
        (local(reads(), named("ServiceAccount", "another")), false),
        (local(rule("get", "", "secrets"), account()), false),
        (local(rule("create", "", "configmaps"), account()), false),
        (local(by_name, account()), false),
        (vec![], false),
    ];
    for (rights, may_read) in cases {
        let cluster = rights.iter().cloned().chain([pilot()]);
        let why = verdict(labelled("v1 ConfigMap shop/tuning", release()), cluster);
        assert_eq!(why.is_some(), may_read, "{rights:?}");
    }
}

#[test]
fn with_nothing_more_to_tie_them_the_reason_names_the_reader() {
    let scenario = all_kinds(install(rule("list", "", "secrets")));
    let plan =
        scenario.objects([plain("ConfigMap", "x"), plain("Secret", "y")]).evaluate::<Unused>();
    assert_eq!(plan.steps[0].reason, "nothing refers to it");
    assert_eq!(
        plan.steps[1].reason,
        "nothing refers to it, but Deployment shop/pilot-manager could be reading it through the API"
    );
}

#[test]
fn rights_that_cannot_be_seen_are_assumed() {
    let cluster = all_kinds(install(rule("get", "", "configmaps")))
        .objects([labelled("v1 ConfigMap shop/tuning", fleet()), plain("ConfigMap", "litter")]);
    let blind = [
        cluster.clone().namespace("shop").argument("local-evidence", true),
        cluster.argument("ignore-type", ["clusterroles"]),
    ];
    for scenario in blind {
        assert_eq!(scenario.evaluate::<Unused>().summary(), ["delete ConfigMap/shop/litter"]);
    }
}

#[test]
fn an_operator_keeps_what_it_may_name_in_the_objects_that_it_creates() {
    let cases = [
        ("v1 ServiceAccount shop/worker", "batch", "jobs"),
        ("v1 PersistentVolumeClaim shop/work", "", "pods"),
        ("scheduling.k8s.io/v1 PriorityClass urgent", "apps", "daemonsets"),
        ("storage.k8s.io/v1 StorageClass scratch", "", "persistentvolumeclaims"),
        ("rbac.authorization.k8s.io/v1 ClusterRole tenant", "*", "rolebindings"),
    ];
    for (header, group, resource) in cases {
        for (verb, steps) in [("create", 0), ("list", 1)] {
            let cluster = Scenario::new().objects(install(rule(verb, group, resource)));
            let usual = object("storage.k8s.io/v1 StorageClass usual", json!({}));
            let user = object("v1 PersistentVolume v", json!({"class": "usual"}));
            let plan = cluster
                .objects([labelled(header, release()), usual, user])
                .argument("kinds", ["all"]);
            assert_eq!(plan.evaluate::<Unused>().steps.len(), steps, "{header}: {verb}");
        }
    }
}

//! `kubectl cleanup why`.

use e2e::objects::{config_map, crd, merged, name, object, owner_reference, service, workload};
use e2e::{Cli, Cluster, Proxy, Value, When, json, rule, unique};

const OPERATOR: &str = "store.example.com/v1";

struct Shop {
    cluster: &'static Cluster,
    cli: Cli,
    ns: String,
}

impl Shop {
    fn open() -> Self {
        static TYPES: std::sync::Once = std::sync::Once::new();
        let cluster = Cluster::shared();
        TYPES
            .call_once(|| cluster.install_crds([crd(OPERATOR, "Bucket", "buckets", "Namespaced")]));
        let ns = cluster.namespace("why");
        Self { cluster, cli: cluster.admin().in_namespace(&ns).cli(), ns }
    }

    fn bucket(&self, name: &str, rest: Value) -> Value {
        self.cluster.create(&object(&format!("{OPERATOR} Bucket"), &self.ns, name, rest))
    }

    fn why(&self, object: &str) -> Value {
        self.cli.run(format!("why {object} -o json")).succeeds().json()
    }
}

fn names(objects: &Value) -> Vec<&str> {
    objects.as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap()).collect()
}

fn verdict_of<'a>(answer: &'a Value, policy: &str) -> &'a Value {
    answer["verdicts"].as_array().unwrap().iter().find(|it| it["policy"] == policy).unwrap()
}

#[test]
fn it_names_users_owners_managers_and_what_would_go_and_writes_nothing() {
    let shop = Shop::open();
    let (cluster, ns, map) = (shop.cluster, &shop.ns, unique("settings"));
    let owner = shop.bucket("owner", json!({}));
    let metadata = json!({
        "ownerReferences": [owner_reference(&owner)],
        "annotations": {"meta.helm.sh/release-name": "shop", "kubectl-cleanup/ttl": "30d"},
    });
    let target = cluster.create(&merged(config_map(ns, &map), json!({"metadata": metadata})));
    let owned = json!({"metadata": {"ownerReferences": [owner_reference(&target)]}});
    cluster.create(&merged(config_map(ns, "child"), owned));
    let volumes = json!({"volumes": [{"name": "v", "configMap": {"name": map}}]});
    cluster.create(&workload("Deployment", ns, "web", volumes));
    shop.bucket("logs", json!({"spec": {"settingsFrom": map}}));
    shop.bucket("other", json!({"spec": {"settingsFrom": format!("{map}-2")}}));

    let answer = shop.why(&format!("cm/{map}"));
    let found = ["owners", "neededBy", "namedBy", "takes"].map(|it| names(&answer[it]));
    assert_eq!(found, [["owner"], ["web"], ["logs"], ["child"]]);
    assert_eq!(answer["namedBy"][0]["field"], "spec.settingsFrom");
    assert_eq!(answer["managers"][0], "the Helm release shop");
    assert_eq!(answer["expiry"], "kubectl-cleanup/ttl=30d");
    assert_eq!(verdict_of(&answer, "unused")["verdict"], "keep");
    assert_eq!(verdict_of(&answer, "finished")["verdict"], "notApplicable");

    let proxy = Proxy::start(cluster);
    let tree = proxy.cli().run(format!("why configmap {map} -n {ns}")).succeeds();
    tree.stdout_has("├─ needed by: deployment.apps/web").stdout_has("a match by name");
    assert_eq!(proxy.count(When::write()), 0);
    let page = shop.cli.run(format!("why cm/{map} -o markdown")).succeeds();
    page.stdout_has("```mermaid").stdout_has(r#"["deployment.apps/web"] -->|needs| n0"#);
}

#[test]
fn a_service_is_found_in_an_address_that_another_namespace_holds() {
    let (shop, other, db) = (Shop::open(), Shop::open(), unique("db"));
    shop.cluster.create(&service(&shop.ns, &db));
    let calling = |host: String| {
        let env = json!([{"name": "HOST", "value": host}]);
        json!({"containers": [{"name": db, "image": db, "env": env}]})
    };
    shop.cluster.create_all([
        workload("Deployment", &other.ns, "far", calling(format!("{db}.{}.svc", shop.ns))),
        workload("Deployment", &other.ns, "namesake", calling(db.clone())),
        workload("Deployment", &shop.ns, "near", calling(format!("{db}:5432"))),
        workload("Deployment", &shop.ns, "stranger", calling("elsewhere".into())),
    ]);
    let answer = shop.why(&format!("svc/{db}"));
    let mut users = names(&answer["namedBy"]);
    users.sort_unstable();
    assert_eq!(users, ["far", "near"]);
}

#[test]
fn it_gives_the_protection_and_each_policys_verdict() {
    let shop = Shop::open();
    let expiring = json!({"metadata": {"annotations": {"kubectl-cleanup/expires": "2020-01-01"}}});
    let map = shop.cluster.create(&merged(config_map(&shop.ns, "old"), expiring));
    shop.cli.write("mine.yaml", "rule: mine\ndelete: cm\nwhen: 'true'\nreason: all must go");
    shop.cli.run("policy install ./mine.yaml --yes").succeeds();
    let answer = shop.why("cm/old");
    assert_eq!(verdict_of(&answer, "expired")["verdict"], "delete");
    assert_eq!(verdict_of(&answer, "mine")["reason"], "all must go");
    assert!(answer["protection"].is_null());

    shop.cli.run("where cm/old --notice 7d --yes").succeeds();
    shop.cluster.patch(&map, json!({"metadata": {"labels": {"kubectl-cleanup/keep": "true"}}}));
    let tree = shop.cli.run("why cm/old").succeeds().stdout_has("under notice by: where-");
    tree.stdout_has("protected: it is marked").stdout_has("expired keeps it");
}

#[test]
fn a_terminating_object_names_the_workload_that_may_release_it() {
    let shop = Shop::open();
    let (cluster, ns) = (shop.cluster, &shop.ns);
    let bucket =
        shop.bucket("logs", json!({"metadata": {"finalizers": ["store.example.com/empty"]}}));
    cluster.delete(&bucket);
    shop.cli.run("why bucket/logs").succeeds().says("is being deleted").says("no workload here");

    let rules = [rule("get update", "store.example.com", "buckets")];
    let rbac =
        |kind: &str, rest| object(&format!("rbac.authorization.k8s.io/v1 {kind}"), ns, "op", rest);
    let subjects = json!([{"kind": "ServiceAccount", "name": "op"}]);
    cluster.create_all([
        rbac("Role", json!({"rules": rules})),
        rbac(
            "RoleBinding",
            json!({"roleRef": {"kind": "Role", "name": "op"}, "subjects": subjects}),
        ),
        workload("Deployment", ns, "operator", json!({"serviceAccountName": "op"})),
        workload("Deployment", ns, "bystander", json!({})),
    ]);
    assert_eq!(names(&shop.why("bucket/logs")["heldBy"][0]["objects"]), ["operator"]);
}

#[test]
fn for_an_object_that_is_gone_it_names_the_run() {
    let shop = Shop::open();
    let map = shop.cluster.create(&config_map(&shop.ns, "old"));
    let run = shop.cli.run("where cm/old --yes -o json").succeeds().json();
    assert_eq!(shop.why(&format!("cm/{}", name(&map)))["deletedBy"]["run"], run["run"]);
    shop.cli.run("why cm/old -n default").exits(1).says("not found in namespace default");
    shop.cli.run("why confgmap/old").exits(2).says("did you mean");
    shop.cli.run("why cm").exits(2);
}

#[test]
fn a_tenant_is_told_what_could_not_be_read() {
    let shop = Shop::open();
    shop.cluster.create(&config_map(&shop.ns, "settings"));
    let run = shop.cluster.tenant(&shop.ns, "edit").cli().run("why cm/settings -o json").succeeds();
    assert!(run.json()["unread"].to_string().contains("buckets.store.example.com"), "{run}");
}

#[test]
fn it_answers_from_files() {
    let cli = Cli::without_kubeconfig();
    let volumes = json!({"volumes": [{"name": "v", "configMap": {"name": "a"}}]});
    let items = [config_map("n", "a"), workload("Deployment", "n", "web", volumes)];
    cli.write("all.json", json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string());
    let answer = cli.run("why cm/a -f all.json -o json").succeeds().json();
    assert_eq!(names(&answer["neededBy"]), ["web"]);
}

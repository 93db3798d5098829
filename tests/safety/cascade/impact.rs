//! A plan says who still needs what goes, and what is left behind.

use e2e::objects::{config_map, merged, name, object, service, workload};
use e2e::{Proxy, Value, When, eventually, json};

use super::Shop;
use crate::safety::scene::*;

fn mounting(shop: &Shop, name: &str, map: &str) -> Value {
    let volumes = json!({"volumes": [{"name": "v", "configMap": {"name": map}}]});
    let deployment = shop.add(workload("Deployment", &shop.name, name, volumes));
    eventually("it has a Pod", || shop.cluster.get(&deployment)["status"]["replicas"] == 1);
    deployment
}

fn plan(shop: &Shop, targets: &str, flags: &str) -> e2e::Output {
    shop.cli.run(format!("where {targets} -n {} --dry-run {flags}", shop.name)).succeeds()
}

#[test]
fn a_step_names_the_workloads_that_still_need_its_target() {
    let shop = Shop::open();
    shop.add(config_map(&shop.name, "settings"));
    for name in ["a", "b", "c", "d"] {
        mounting(&shop, name, "settings");
    }
    plan(&shop, "cm/settings", "")
        .says("needed by deployment.apps/a, deployment.apps/b and 2 more");
    let step = plan(&shop, "cm/settings deploy/a deploy/b deploy/c", "-o json").step("settings");
    let [user] = &step["neededBy"].as_array().unwrap()[..] else { panic!("{step}") };
    assert_eq!((&user["kind"], &user["name"]), (&json!("Deployment"), &json!("d")));

    let mut asking = shop.cli.terminal(format!("where cm/settings -n {}", shop.name));
    asking.answer("y");
    asking.wait().succeeds().stderr_has("still needed by 4 objects");
}

#[test]
fn finding_users_lists_each_type_once_and_only_in_the_targets_namespace() {
    let shop = Shop::open();
    shop.add(config_map(&shop.name, "settings"));
    let proxy = Proxy::start(shop.cluster);
    proxy.cli().run(format!("where cm/settings -n {} --dry-run", shop.name)).succeeds();
    let lists = proxy.requests(When::any().verb("list"));
    assert!(lists.iter().all(|it| it.namespace == shop.name || it.resource == "namespaces"));
    assert_eq!(proxy.count(When::list("pods")), 1);
}

#[test]
fn a_step_says_what_it_leaves_or_cuts_off() {
    let shop = Shop::open();
    let (_, volume) = shop.claim("archive", "Retain");
    let left = format!("leaves the disk {0} of volume {0} (500Gi), still billed", name(&volume));
    plan(&shop, "pvc/archive", "").says(&left);

    shop.cluster.create_all(shop.snapshot("nightly", "Retain"));
    plan(&shop, "volumesnapshot/nightly", "").says("leaves the snapshot");

    let door =
        shop.add(merged(service(&shop.name, "door"), json!({"spec": {"type": "LoadBalancer"}})));
    shop.cluster.set_status(&door, json!({"loadBalancer": {"ingress": [{"ip": "192.0.2.9"}]}}));
    shop.add(workload("Deployment", &shop.name, "door", json!({})));
    let hook = json!({
        "name": "door.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None",
        "clientConfig": {"service": {"name": "door", "namespace": shop.name}},
    });
    let kind = "admissionregistration.k8s.io/v1 ValidatingWebhookConfiguration";
    shop.add(object(kind, "", &shop.name, json!({"webhooks": [hook]})));
    const BLOCKS: &str = "will point at nothing, and then block writes";
    plan(&shop, "svc/door", "").says("load balancer's address 192.0.2.9").says(BLOCKS);
    plan(&shop, "deploy/door", "").says("needed by service/door").says(BLOCKS);
    shop.cli.run(format!("where ns/{} --dry-run", shop.name)).succeeds().says(BLOCKS).says(&left);
}

#[test]
fn a_short_cascade_is_drawn_as_a_tree_and_a_long_one_on_request() {
    let shop = Shop::open();
    let owner = shop.add(shop.object("Run", "build"));
    let child = shop.add(owned_by(config_map(&shop.name, "child"), &owner));
    shop.add(owned_by(config_map(&shop.name, "grandchild"), &child));
    plan(&shop, "run/build", "").says("└─ configmap/child").says("   └─ configmap/grandchild");

    let many = (0..20).map(|at| owned_by(config_map(&shop.name, &format!("c{at}")), &owner));
    shop.cluster.create_all(many);
    plan(&shop, "run/build", "").says("with 22 ConfigMaps").never_says("grandchild");
    plan(&shop, "run/build", "--tree").says("grandchild");
    assert_eq!(
        plan(&shop, "run/build", "-o json").step("build")["takes"].as_array().unwrap().len(),
        22
    );
}

#[test]
fn a_notice_says_what_the_delete_will_destroy() {
    let shop = Shop::open();
    let (_, volume) = shop.claim("data", "Delete");
    plan(&shop, "pvc/data", "--notice 7d")
        .says("notify")
        .says(&format!("the data of volume {} (500Gi) will be destroyed", name(&volume)));
}

//! What comes back works again, or the restore says why not.

use e2e::objects::{config_map, merged, name, namespace, pod, uid};
use e2e::{Locate, Response, Value, eventually, json, unique};

use super::Shop;
use crate::safety::scene::*;

fn apply(shop: &Shop, object: &Value) -> Response {
    let path = format!("{}?fieldManager=deployer", object.path(shop.cluster));
    let format = [("content-type", "application/apply-patch+yaml")];
    shop.cluster.open("PATCH", &path, &format, object.to_string().as_bytes()).unwrap().0
}

fn service(shop: &Shop, name: &str, spec: Value) -> Value {
    merged(
        shop.object("Service", name),
        json!({"spec": merged(json!({"ports": [{"port": 53}]}), spec)}),
    )
}

#[test]
fn a_namespace_comes_back_in_working_order() {
    let shop = Shop::open();
    let (claim, volume) = shop.claim("data", "Retain");
    shop.add(shop.object("ServiceAccount", "web"));
    let token =
        annotated(shop.object("Secret", "token"), "kubernetes.io/service-account.name", "web");
    let token = shop.add(merged(token, json!({"type": "kubernetes.io/service-account-token"})));
    let has_token = || shop.cluster.get(&token)["data"]["token"].is_string();
    eventually("it has a token", has_token);
    let pinned = shop.add(service(&shop, "pinned", json!({"clusterIP": "10.0.0.14"})));
    let applied = config_map(&shop.name, "applied");
    assert!(apply(&shop, &applied).is_success());
    let pulls = json!({"imagePullSecrets": [{"name": "registry"}]});
    let account = shop.cluster.patch(&shop.object("ServiceAccount", "default"), pulls.clone());
    let worker =
        shop.add(merged(pod(&shop.name, "worker"), json!({"spec": {"serviceAccountName": "web"}})));

    shop.cluster.patch(&namespace(&shop.name), labelled(expired(json!({})), "shop", &shop.name));
    shop.cli.run(format!("expired ns -A -l shop={} --yes --backup-secrets", shop.name)).succeeds();
    assert!(!shop.cluster.exists(&claim));
    shop.restore("").succeeds();

    assert_eq!(shop.bound(&claim)["spec"]["volumeName"], name(&volume));
    eventually("it has a token again", has_token);
    let account_uid =
        &shop.cluster.get(&token)["metadata"]["annotations"]["kubernetes.io/service-account.uid"];
    assert_eq!(account_uid, uid(&shop.cluster.get(&shop.object("ServiceAccount", "web"))));
    assert_eq!(shop.cluster.get(&pinned)["spec"]["clusterIP"], "10.0.0.14");
    assert_eq!(apply(&shop, &merged(applied, json!({"data": {"key": "new"}}))).status, 200);
    assert_eq!(shop.cluster.get(&account)["imagePullSecrets"], pulls["imagePullSecrets"]);
    assert!(shop.cluster.is_alive(&worker));
}

#[test]
fn a_claim_whose_volume_is_gone_does_not_wait_for_it() {
    let shop = Shop::open();
    let (claim, volume) = shop.claim("data", "Retain");
    shop.cluster.patch(&claim, expired(json!({})));
    shop.expire("pvc", "--yes").succeeds();
    shop.cluster.delete(&volume);
    shop.cluster.wait_until_gone(&volume);

    shop.restore("").exits(1).says("comes back empty").says(name(&volume));
    assert!(shop.cluster.get(&claim)["spec"]["volumeName"].is_null());
}

#[test]
fn what_had_finished_does_not_run_again() {
    let shop = Shop::open();
    let finished = json!({"status": {"phase": "Completed"}});
    let [run, replay] = ["Run", "Replay"].map(|kind| {
        shop.add(merged(expired(shop.object(kind, &kind.to_lowercase())), finished.clone()))
    });
    shop.expire("runs,replays", "--yes").succeeds();

    let restored = shop.restore("").succeeds().has_steps("done", ["replay"]);
    assert!(restored.kept_reason("run").contains("--include-finished"), "{restored}");
    assert_eq!(shop.cluster.get(&replay)["status"], finished["status"]);
    assert!(!shop.cluster.exists(&run));
}

#[test]
fn finished_jobs_come_back_on_request_and_suspended() {
    let shop = Shop::open();
    let template =
        merged(json!({"spec": pod("", "")["spec"]}), json!({"spec": {"restartPolicy": "Never"}}));
    let job = json!({"apiVersion": "batch/v1", "spec": {"template": template}});
    let job = shop.add(merged(shop.object("Job", "report"), job));
    let pod = e2e::eventually_some("it has a Pod", || shop.all("/api/v1", "pods").pop());
    let pod = shop.object("Pod", name(&pod));
    shop.cluster.set_status(&pod, json!({"phase": "Succeeded"}));
    eventually("it is complete", || shop.cluster.get(&job)["status"]["completionTime"].is_string());
    shop.cli.run(format!("finished -n {} --older-than 0s --yes", shop.name)).succeeds();
    shop.cluster.wait_until_gone(&pod);

    shop.cli
        .run("restore last --yes")
        .succeeds()
        .says("--include-finished")
        .never_says("nothing to do");
    shop.restore("--include-finished").succeeds().has_steps("done", ["report"]);
    let state = || shop.cluster.get(&job)["status"]["conditions"][0]["type"].clone();
    eventually("its controller has seen it", || state() == "Suspended");
    assert!(shop.all("/api/v1", "pods").is_empty());
}

#[test]
fn what_admission_needs_comes_back_first() {
    let (shop, urgent) = (Shop::open(), unique("urgent"));
    let class =
        json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "value": 1000});
    let own = |object| labelled(expired(object), "shop", &shop.name);
    shop.add(own(merged(class, json!({"metadata": {"name": urgent}}))));
    let hurried =
        own(merged(pod(&shop.name, "hurried"), json!({"spec": {"priorityClassName": urgent}})));
    let pods = shop.cluster.collection(&hurried);
    eventually("it is admitted", || shop.cluster.request("POST", &pods, &hurried).is_success());
    shop.cli.run(format!("expired pods,priorityclasses -A -l shop={} --yes", shop.name)).succeeds();

    let plan = shop.restore("--dry-run").succeeds();
    assert_eq!(plan.step("hurried")["after"], json!([plan.step(&urgent)["id"]]));
    shop.restore("").succeeds().has_steps("done", ["hurried", &urgent]);
}

#[test]
fn a_port_that_has_been_taken_is_chosen_again_and_missed_only_if_it_was_asked_for() {
    for (asked_for, code) in [(None, 0), (Some(30_053), 1)] {
        let shop = Shop::open();
        let on_port = |name, port: Value| {
            service(
                &shop,
                name,
                json!({"type": "NodePort", "ports": [{"port": 53, "nodePort": port}]}),
            )
        };
        let old = shop.add(expired(on_port("old", json!(asked_for))));
        shop.expire("svc", "--yes").succeeds();
        shop.add(on_port("squatter", old["spec"]["ports"][0]["nodePort"].clone()));
        shop.restore("").exits(code).has_steps("done", ["old"]).says("a new node port");
    }
}

#[test]
fn what_has_expired_can_come_back_to_stay() {
    let shop = Shop::open();
    let old = shop.add(expired(config_map(&shop.name, "old")));
    shop.expire("cm", "--yes").succeeds();
    shop.restore("--dry-run").succeeds().says("`--keep`");
    shop.restore("--keep").succeeds().never_says("`--keep`");
    shop.expire("cm", "--yes -o json").succeeds().has_no_steps();
    assert!(shop.cluster.is_alive(&old));
}

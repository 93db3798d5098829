//! Each test plays the part of Fleet's hub controller.

use e2e::objects::*;
use e2e::*;

use crate::systems::support::*;

const EVICTIONS: &str = "clusterresourceplacementevictions";

fn taint(key: &str, value: &str) -> Value {
    json!({"key": key, "value": value, "effect": "NoSchedule"})
}

fn cordon() -> Value {
    taint("cordon-key", "cordon-value")
}

/// A member cluster. The names of its placements start with its own.
#[derive(Clone)]
struct Member(String);

impl Member {
    fn join() -> Self {
        let member = Self(unique("member"));
        let identity = json!({"kind": "ServiceAccount", "name": "agent"});
        let spec = json!({"spec": {"identity": identity, "taints": [taint("gpu", "none")]}});
        hub().create(&merged(member.object(), spec));
        member
    }

    fn object(&self) -> Value {
        json!({"apiVersion": FLEET_CLUSTER, "kind": "MemberCluster", "metadata": {"name": self.0}})
    }

    fn taints(&self) -> Value {
        hub().get(&self.object())["spec"]["taints"].take()
    }

    fn drain(&self, flags: &str) -> String {
        format!("fleet-drain {} -o json {flags}", self.0)
    }

    fn placement(&self, stem: &str) -> String {
        format!("{}-{stem}", self.0)
    }

    fn bind(&self, stem: &str) -> Value {
        let labels = json!({"kubernetes-fleet.io/parent-CRP": self.placement(stem)});
        hub().create(&json!({
            "apiVersion": FLEET_PLACEMENT, "kind": "ClusterResourceBinding",
            "metadata": {"name": unique("binding"), "labels": labels},
            "spec": {
                "targetCluster": self.0, "state": "Bound",
                "resourceSnapshotName": "snapshot", "schedulingPolicySnapshotName": "snapshot",
                "clusterDecision": {"clusterName": self.0, "reason": "picked", "selected": true},
            },
        }))
    }

    /// Creates a placement of a namespace, and binds it to the member.
    fn place(&self, stem: &str, namespace: &str, policy: Value) -> (Value, Value) {
        let selector =
            json!({"group": "", "version": "v1", "kind": "Namespace", "name": namespace});
        let placement = hub().create(&json!({
            "apiVersion": FLEET_PLACEMENT, "kind": "ClusterResourcePlacement",
            "metadata": {"name": self.placement(stem)},
            "spec": {"resourceSelectors": [selector], "policy": policy},
        }));
        (placement, self.bind(stem))
    }

    fn evictions(&self) -> Vec<Value> {
        let mut evictions = hub().list(&format!("/apis/{FLEET_PLACEMENT}/{EVICTIONS}"));
        evictions.retain(|eviction| eviction["spec"]["clusterName"] == self.0);
        evictions
    }

    /// Waits for a placement's eviction, and gives it a condition.
    fn answer(&self, stem: &str, r#type: &str, status: &str, message: &str) {
        let eviction = eventually_some("the eviction is created", || {
            self.evictions()
                .into_iter()
                .find(|it| it["spec"]["placementName"] == self.placement(stem))
        });
        let reason = match (r#type, status) {
            ("Valid", "False") => "Invalid",
            ("Executed", "False") => "NotExecuted",
            _ => r#type,
        };
        let condition = json!({
            "type": r#type, "status": status, "message": message,
            "reason": format!("ClusterResourcePlacementEviction{reason}"),
            "observedGeneration": 1, "lastTransitionTime": "2030-01-01T00:00:00Z",
        });
        hub().set_status(&eviction, json!({"conditions": [condition]}));
    }

    fn evict(&self, stem: &str, binding: &Value) {
        self.answer(stem, "Executed", "True", "evicted");
        hub().delete(binding);
    }
}

#[test]
fn a_drain_outlasts_a_slow_controller_with_the_generated_roles() {
    let member = Member::join();
    let [quick, slow] = ["quick", "slow"].map(|stem| member.bind(stem));
    let needless = [
        ("missing", "Failed to find ClusterResourcePlacement targeted by eviction"),
        ("deleting", "Found deleting ClusterResourcePlacement targeted by eviction"),
        (
            "undecided",
            "Failed to find scheduler decision for placement in cluster targeted by eviction",
        ),
    ];
    let unevicted = needless.map(|(stem, _)| member.bind(stem));
    let leaving = hub().patch(&member.bind("leaving"), held_by("example.com/work"));
    hub().delete(&leaving);
    Member::join().bind("elsewhere");
    hub().create(&json!({
        "apiVersion": FLEET_PLACEMENT, "kind": "ClusterResourcePlacement",
        "metadata": {"name": member.placement("slow")},
        "spec": {"resourceSelectors": [{"group": "", "version": "v1", "kind": "Namespace"}]},
        "status": {"selectedResources": [
            {"version": "v1", "kind": "Namespace", "name": "work"},
            {"version": "v1", "kind": "ConfigMap", "namespace": "work", "name": "inside"},
        ]},
    }));

    let cli = least_privileged(hub(), &format!("fleet-drain {}", member.0)).cli();
    let mut running = cli.spawn(member.drain("--yes"));
    member.answer("slow", "Executed", "Unknown", "working on it");
    needless.iter().for_each(|(stem, message)| member.answer(stem, "Valid", "False", message));
    member.evict("quick", &quick);
    running.wait_for_stderr("quick was evicted");
    assert!(!running.stderr().contains("slow was evicted"));
    member.answer("slow", "Executed", "True", "evicted");
    running.wait_for_stderr("''/v1/Namespace/''/work");
    assert!(running.is_running(), "the binding is still there");
    unevicted.iter().chain([&slow]).for_each(|binding| hub().delete(binding));
    hub().patch(&leaving, no_finalizers());

    let out = running.wait().succeeds().never_says("inside");
    assert!(out.json()["warnings"].to_string().contains(&member.placement("quick")), "{out}");
    assert_eq!(member.taints(), json!([taint("gpu", "none"), cordon()]));
    assert_eq!(member.evictions().len(), 5);
    let run = out.json()["run"].as_str().unwrap().to_owned();
    out.step(&format!("drain-eviction-{}-{}-{run}", member.placement("slow"), member.0));
}

#[test]
fn a_refusal_fails_its_placement_alone() {
    let member = Member::join();
    let [web, ..] = ["web", "budgeted", "fixed"].map(|stem| member.bind(stem));
    let proxy = Proxy::start(hub());
    let fixed = When::create(EVICTIONS).and(|request| name(&request.json()).contains("fixed"));
    proxy.on(fixed, Fault::respond(Response::failure(403, "the placement is PickFixed")));

    let running = proxy.cli().spawn(member.drain("--yes"));
    member.answer("budgeted", "Executed", "False", "blocked by a disruption budget");
    member.evict("web", &web);
    let out = running.wait().exits(1).says("PickFixed").says("web was evicted");
    let out = out.stderr_has("budgeted was not evicted: blocked by a disruption budget");
    assert_eq!(out.steps("failed").len(), 1, "{out}");
}

#[test]
fn a_namespaced_placement_is_named_and_keeps_its_namespace() {
    let (member, shop) = (Member::join(), hub().namespace("shop"));
    member.place("carrier", &shop, json!({}));
    let (_, other) = member.place("other", "blog", json!({}));
    let labels = json!({"kubernetes-fleet.io/parent-CRP": "api"});
    hub().create(&json!({
        "apiVersion": FLEET_PLACEMENT, "kind": "ResourceBinding",
        "metadata": {"namespace": shop, "name": "api-1", "labels": labels},
        "spec": {"targetCluster": member.0, "state": "Bound"},
    }));

    let cli = hub().cli();
    let running = cli.spawn(member.drain("--yes"));
    member.evict("other", &other);
    let out = running.wait().exits(1).stderr_has(&format!("ResourcePlacement {shop}/api stays"));
    out.stderr_has(&format!("carrier is not evicted: it carries the namespace {shop}"));
    assert_eq!(member.evictions().len(), 1);
}

#[test]
fn a_placement_that_would_return_fails_at_once_and_one_that_is_leaving_is_awaited() {
    let (member, proxy) = (Member::join(), Proxy::start(hub()));
    let (leaving, binding) = member.place("leaving", "blog", json!({}));
    hub().delete(&hub().patch(&leaving, held_by("kubernetes-fleet.io/crp-cleanup")));
    let webhook = Response::failure(403, "the placement is being deleted");
    proxy.on(When::create(EVICTIONS), Fault::respond(webhook));
    let mut running = proxy.cli().spawn(member.drain("--yes"));
    running.wait_for_stderr("leaving needed no eviction");
    hub().delete(&binding);
    running.wait().succeeds();

    member.place("agent", "monitoring", json!({"tolerations": [{"operator": "Exists"}]}));
    let out = proxy.cli().run(member.drain("--yes")).exits(1).has_no_steps();
    out.stderr_has("agent is not evicted: it tolerates the cordon");
}

#[test]
fn files_that_lack_a_type_say_what_could_not_be_seen() {
    let member = Member::join();
    let objects = [hub().get(&member.object()), member.bind("web")];
    let cli = Cli::without_kubeconfig();
    let file = cli.write(
        "hub.json",
        json!({"kind": "List", "apiVersion": "v1", "items": objects}).to_string(),
    );
    let files =
        format!("-f {} --assume-empty {EVICTIONS}.placement.kubernetes-fleet.io", file.display());
    let out =
        cli.run(member.drain(&files)).succeeds().stderr_has("cannot look for ResourceBinding");
    assert_eq!(out.steps("planned").len(), 2, "{out}");
}

#[test]
fn a_controller_that_never_answers_is_a_timeout() {
    let member = Member::join();
    member.bind("ignored");
    let out = hub().cli().run(member.drain("--yes --timeout 1s"));
    out.exits(1).stderr_has(&format!("Fleet to answer {}", name(&member.evictions()[0])));
}

#[test]
fn a_conflict_on_the_cordon_and_a_binding_just_after_it_are_both_caught() {
    let member = Member::join();
    let proxy = Proxy::start(hub());
    let rival = member.clone();
    let taints = json!({"spec": {"taints": [taint("gpu", "none"), taint("rival", "first")]}});
    let conflict = Fault::before(move |_| _ = hub().patch(&rival.object(), taints.clone()));
    proxy.on(When::patch("memberclusters").once(), conflict);
    let (scheduler, (bound, binding)) = (member.clone(), std::sync::mpsc::channel());
    let late = Fault::after(move |_| bound.send(scheduler.bind("late")).unwrap());
    proxy.on(When::patch("memberclusters").after(1).once(), late);

    let running = proxy.cli().spawn(member.drain("--yes"));
    member.answer(
        "late",
        "Valid",
        "False",
        "Found deleting ClusterResourcePlacement targeted by eviction",
    );
    hub().delete(&binding.recv().unwrap());
    running.wait().succeeds();
    assert_eq!(member.taints(), json!([taint("gpu", "none"), taint("rival", "first"), cordon()]));
}

#[test]
fn a_dry_run_shows_the_cordon_and_each_eviction() {
    let member = Member::join();
    ["web", "web", "db"].iter().for_each(|stem| _ = member.bind(stem));
    let steps = hub().cli().run(member.drain("--dry-run")).succeeds().steps("planned");
    assert_eq!(Vec::from_iter(steps.iter().map(|it| &it["action"])), ["patch", "create", "create"]);
    assert_eq!(member.taints(), json!([taint("gpu", "none")]));
    assert!(member.evictions().is_empty());
}

#[test]
fn an_unlabelled_binding_leaves_the_cordon_which_uncordon_lifts() {
    let (member, cli) = (Member::join(), hub().cli());
    member.bind("web");
    let unlabelled = hub().patch(&member.bind("unknown"), json!({"metadata": {"labels": null}}));
    for _ in 0..2 {
        cli.run(member.drain("--yes")).exits(1).stderr_has(name(&unlabelled));
        assert_eq!(member.taints(), json!([taint("gpu", "none"), cordon()]));
    }
    cli.run(member.drain("--yes --uncordon")).succeeds().has_steps("done", [&member.0]);
    assert_eq!(member.taints(), json!([taint("gpu", "none")]));
    assert!(member.evictions().is_empty());
}

#[test]
fn a_member_that_cannot_be_cordoned_is_not_drained() {
    let (member, proxy) = (Member::join(), Proxy::start(hub()));
    member.bind("web");
    let refusal = proxy.on(When::patch("memberclusters"), Fault::status(403));
    proxy.cli().run(member.drain("--yes")).exits(1).says("could not be cordoned");

    refusal.lift();
    hub()
        .patch(&member.object(), json!({"metadata": {"labels": {"kubectl-cleanup/keep": "true"}}}));
    let out = proxy.cli().run(member.drain("--yes --timeout 20s"));
    out.exits(1).says("kubectl-cleanup/keep").says("could not be cordoned");
    assert!(member.evictions().is_empty());
}

#[test]
fn an_unknown_member_and_a_cluster_without_fleet_are_errors() {
    hub().cli().run("fleet-drain nobody --yes").exits(1).stderr_has("no member nobody");
    let out = modern_hub().cli().run("fleet-drain nobody --yes");
    out.exits(1).stderr_has("KubeFleet").stderr_has("installed");
}

#[test]
fn a_second_drain_fails_while_the_member_is_still_full() {
    let member = Member::join();
    let binding = hub().patch(&member.bind("web"), held_by("example.com/work"));
    hub().delete(&binding);
    for _ in 0..2 {
        hub().cli().run(member.drain("--yes --timeout 1s")).exits(1).says(name(&binding));
    }
    hub().patch(&binding, no_finalizers());
    hub().cli().run(member.drain("--yes")).succeeds();
}

//! What the host protects, whatever a policy proposes.

use e2e::objects::{config_map, crd, merged, name, namespace, uid};
use e2e::{Cluster, Fault, Output, Proxy, Request, Value, When, json, rule, unique};

use crate::safety::guest::{Guest, config_maps_in, query};
use crate::safety::scene::*;

const ARGO: &str = "argocd.argoproj.io/sync-options";
const FLUX: &str = "kustomize.toolkit.fluxcd.io/prune";
const HELM: &str = "helm.sh/resource-policy";

#[test]
fn each_mark_keeps_its_object_and_only_another_tools_can_be_lifted() {
    type Mark = fn(Value, &str, &str) -> Value;
    let marks: [(Mark, _, _, _); 17] = [
        (labelled, KEEP, "true", true),
        (labelled, KEEP, "", true),
        (annotated, KEEP, "until the audit", true),
        (annotated, KEEP, "false", false),
        (annotated, HELM, "keep", true),
        (annotated, HELM, "delete", false),
        (labelled, "kor/used", "true", true),
        (labelled, "kor/used", "false", false),
        (annotated, FLUX, "disabled", true),
        (labelled, FLUX, "disabled", true),
        (annotated, FLUX, "enabled", false),
        (annotated, "kustomize.toolkit.fluxcd.io/reconcile", "disabled", true),
        (annotated, "kustomize.toolkit.fluxcd.io/ssa", "Ignore", true),
        (annotated, "kustomize.toolkit.fluxcd.io/ssa", "Merge", false),
        (annotated, ARGO, "Validate=false, Prune=false", true),
        (annotated, ARGO, "Delete=false", true),
        (annotated, ARGO, "Validate=false", false),
    ];
    let scene = Scene::config_maps(marks.len());
    for ((mark, key, value, _), target) in marks.iter().zip(&scene.targets) {
        scene.cluster.patch(target, mark(json!({}), key, value));
    }
    let those = |wanted: fn(&str, bool) -> bool| {
        Vec::from_iter((0..marks.len()).filter(|at| wanted(marks[*at].1, marks[*at].3)))
    };

    let run = scene.run("--yes").succeeds();
    scene.assert_deleted(&run, those(|_, protects| !protects));
    for at in those(|_, protects| protects) {
        let (key, reason) = (marks[at].1, run.kept_reason(scene.names()[at]));
        assert!(reason.contains(key), "{reason}");
        assert_eq!(reason.contains(&format!("--ignore-mark {key}")), key != KEEP, "{reason}");
    }

    scene.run(&format!("--yes --ignore-mark {KEEP}")).exits(2);
    scene.run(&format!("--yes --ignore-mark {HELM} --ignore-mark {ARGO}")).succeeds();
    let gone = those(|key, protects| !protects || [HELM, ARGO].contains(&key));
    assert_eq!(scene.gone(), Vec::from_iter(gone.iter().map(|at| scene.names()[*at])));
}

#[test]
fn a_mark_on_the_namespace_stops_every_kind_of_write() {
    let scene = Scene::config_maps(2);
    scene.cluster.patch(&namespace(&scene.name), annotated(json!({}), KEEP, "yes"));
    let new = config_map(&scene.name, "new");
    let guest = Guest::granted("read delete patch create", "configmaps")
        .read(config_maps_in(&scene.name))
        .delete(0)
        .patch(1, json!({"data": null}))
        .propose(json!({"action": "create", "type": query("configmaps")["type"], "body": new}));
    let run = guest.run(&scene.cli, "--yes -o json").succeeds().has_no_steps();
    scene.assert_no_writes(&run);
    for kept in scene.names().into_iter().chain(["new"]) {
        assert!(run.kept_reason(kept).contains("its namespace is marked"), "{run}");
    }
}

#[test]
fn a_policy_that_ignores_the_namespace_flag_is_held_to_it() {
    let scene = Scene::config_maps(1);
    let guest = Guest::granted("read delete", "configmaps")
        .manifest(json!({"namespace": "targets"}))
        .delete_each(config_maps_in(&scene.name));
    let run = guest.run(&scene.cli, "-n default --yes -o json").succeeds().has_no_steps();
    assert!(run.kept_reason("spared").contains("not in namespace default"), "{run}");
    scene.assert_no_writes(&run);
}

#[test]
fn a_policy_cannot_patch_a_mark_away() {
    let scene = Scene::config_maps(1);
    scene.cluster.patch(&scene.targets[0], keep_mark());
    let guest = Guest::granted("read delete patch", "configmaps")
        .read(config_maps_in(&scene.name))
        .patch(0, json!({"metadata": {"labels": null}}))
        .delete(0);
    scene.assert_no_writes(&guest.run(&scene.cli, "--yes -o json").succeeds().has_no_steps());
}

#[test]
fn a_mark_on_a_pod_keeps_the_job_that_would_take_it_along() {
    let scene = Scene::config_maps(0);
    let (job, pod) = finished_job(scene.cluster, &scene.name, "report");
    scene.cluster.patch(&pod, keep_mark());
    let run = scene
        .cli
        .run(format!("finished -n {} --older-than 0s --yes -o json", scene.name))
        .succeeds();
    assert!(run.kept_reason(name(&job)).contains(name(&pod)), "{run}");
    scene.assert_no_writes(&run);
}

#[test]
fn a_user_who_may_not_read_the_namespace_is_warned_once() {
    let scene = Scene::config_maps(2);
    let user = scene.cluster.user_in(&scene.name, [rule("list delete", "", "configmaps")]);
    let run = user.cli().run(scene.command("--yes -o json")).succeeds();
    scene.assert_deleted(&run, 0..2);
    assert_eq!(run.stderr.matches("Namespaces cannot be read").count(), 1, "{run}");
}

#[test]
fn a_user_who_may_only_get_the_namespace_sees_its_mark() {
    let scene = Scene::config_maps(1);
    scene.cluster.patch(&namespace(&scene.name), keep_mark());
    let rules = [rule("list delete", "", "configmaps"), rule("get", "", "namespaces")];
    let cli = scene.cluster.user_in(&scene.name, rules).through(&scene.proxy).cli();
    scene.assert_no_writes(&cli.run(scene.command("--yes -o json")).succeeds().says(KEEP));

    scene.proxy.on(When::resource("namespaces").verb("get"), Fault::status(500));
    scene.assert_no_writes(&cli.run(scene.command("--yes -o json")).exits(1));
}

#[test]
fn a_namespace_that_fails_to_be_read_is_not_taken_for_unmarked() {
    let scene = Scene::config_maps(1);
    scene.proxy.on(When::resource("namespaces"), Fault::status(500));
    scene.assert_no_writes(&scene.run("--yes").exits(1).has_no_steps());
}

#[test]
fn system_namespaces_and_their_contents_need_allow_system() {
    let (cluster, system) = (Cluster::shared(), ["kube-node-lease", "kube-public", "kube-system"]);
    let (cli, stem) = (cluster.cli(), unique("system"));
    let inside = cluster.create_all(system.map(|it| config_map(it, &stem)));
    let named = |resource, name: &str| merged(query(resource), json!({"name": name}));
    let guest = Guest::granted("read delete", "configmaps namespaces")
        .delete_each(named("configmaps", &stem));
    let namespaces = system.into_iter().chain(["default"]).map(|name| named("namespaces", name));
    let with_namespaces = namespaces.fold(guest.clone(), Guest::delete_each);

    let run = with_namespaces.run(&cli, "--yes -o json").succeeds().has_no_steps();
    assert_eq!(run.kept_names().len(), 7, "{run}");
    assert!(
        run.kept_names().iter().all(|it| run.kept_reason(it).contains("--allow-system")),
        "{run}"
    );
    assert!(inside.iter().all(|object| cluster.is_alive(object)));

    guest.run(&cli, "--yes --allow-system").succeeds();
    assert!(inside.iter().all(|object| !cluster.exists(object)));
}

#[test]
fn an_object_that_is_already_terminating_is_only_awaited() {
    let scene = Scene::config_maps(1);
    scene.cluster.patch(&scene.targets[0], finalizer());
    scene.cluster.delete(&scene.targets[0]);
    let release =
        patching(scene.cluster, &scene.targets[0], json!({"metadata": {"finalizers": null}}));
    scene.proxy.on(When::watch("configmaps").once(), Fault::before(release));
    // A plan of waits needs no approval.
    let run = scene.run("").succeeds();
    scene.assert_deleted(&run, [0]);
    scene.assert_no_writes(&run);
}

/// An expired Namespace with a ConfigMap in it, on the server whose types never change.
struct Doomed {
    proxy: Proxy,
    name: String,
    inside: Value,
}

impl Doomed {
    fn new() -> Self {
        let (cluster, name) = (Cluster::shared_with_controllers(), unique("doomed"));
        cluster.create(&labelled(expired(namespace(&name)), "test", &name));
        let inside = cluster.create(&config_map(&name, "inside"));
        Self { proxy: Proxy::start(cluster), name, inside }
    }

    fn try_to_run(&self, flags: &str) -> Output {
        self.proxy.cli().run(format!("expired namespaces -A -l test={} -o json {flags}", self.name))
    }

    fn run(&self, flags: &str) -> Output {
        self.try_to_run(flags).succeeds()
    }

    #[track_caller]
    fn assert_refused(&self, why: &str) {
        let run = self.try_to_run("--yes").exits(1).has_no_steps().stderr_has(why);
        assert!(run.kept_reason(&self.name).contains(why), "{run}");
        assert_eq!(self.proxy.count(When::write()), 0);
    }

    #[track_caller]
    fn assert_kept(&self, flags: &str, why: &str) {
        let run = self.run(&format!("--yes --show-kept {flags}")).has_no_steps();
        assert!(run.kept_reason(&self.name).contains(why), "{run}");
        assert_eq!(self.proxy.count(When::write()), 0);
    }

    fn with_a_group_down(self, group: &'static str) -> Self {
        let stale = json!({"version": "v1", "freshness": "Stale"});
        let down = json!({"metadata": {"name": group}, "versions": [stale]});
        let add =
            move |index: &mut Value| index["items"].as_array_mut().unwrap().push(down.clone());
        let groups = When::discovery().and(|request| request.path == "/apis");
        self.proxy.on(
            groups.clone(),
            Fault::edit_request(|it| drop(it.headers.remove("accept-encoding"))),
        );
        self.proxy.on(groups, Fault::edit_response(move |_, response| response.edit(&add)));
        self
    }
}

#[test]
fn a_namespace_stays_if_anything_in_it_is_protected_or_unknown() {
    let cases: [(_, fn(Doomed)); 4] = [
        ("a mark", |doomed| {
            Cluster::shared_with_controllers()
                .patch(&doomed.inside, annotated(json!({}), HELM, "keep"));
            doomed.assert_kept("", "inside");
        }),
        ("an exclusion", |doomed| doomed.assert_kept("--exclude configmap/inside", "--exclude")),
        ("a type that cannot be listed", |doomed| {
            doomed.proxy.on(When::list("leases"), Fault::status(403));
            doomed.assert_refused("leases");
        }),
        ("a group that is down", |doomed| {
            doomed.with_a_group_down("shop.example.com").assert_refused("shop.example.com");
        }),
    ];
    each(cases, |check| check(Doomed::new()));
}

#[test]
fn a_namespace_shows_its_contents_and_metrics_that_are_down_do_not_keep_it() {
    let doomed = Doomed::new().with_a_group_down("metrics.k8s.io");
    let run = doomed.run("--dry-run");
    assert_eq!(run.step(&doomed.name)["contents"], json!({"ConfigMap": 1}), "{run}");
}

#[test]
fn a_definition_stays_if_one_of_its_objects_is_protected() {
    let scene = Scene::config_maps(0);
    let definition = crd("kept.example.com/v1", "Widget", "widgets", "Namespaced");
    scene.cluster.install_crds([labelled(expired(definition.clone()), "test", &scene.name)]);
    let metadata = json!({"name": "precious", "namespace": scene.name});
    scene.cluster.create(
        &json!({"apiVersion": "kept.example.com/v1", "kind": "Widget", "metadata": metadata}),
    );
    scene.cluster.patch(&namespace(&scene.name), keep_mark());

    let run =
        scene.cli.run(format!("expired crds -A -l test={} --yes -o json", scene.name)).succeeds();
    assert!(run.kept_reason(name(&definition)).contains("precious"), "{run}");
    scene.assert_no_writes(&run);
}

#[test]
fn a_namespace_that_is_served_under_another_type_keeps_its_protection() {
    let cluster = Cluster::shared();
    cluster.install_crds([crd("project.openshift.io/v1", "Project", "projects", "Cluster")]);
    let (shop, proxy) = (cluster.namespace("shop"), Proxy::start(cluster));
    let namespace = cluster.get(&namespace(&shop));
    let project = json!({"apiVersion": "project.openshift.io/v1", "kind": "Project"});
    cluster.create(&expired(merged(project, json!({"metadata": {"name": shop}}))));
    let shared = json!(uid(&namespace));
    let as_twin = move |_: &Request, it: &mut Value| it["metadata"]["uid"] = shared.clone();
    proxy.on(When::resource("projects"), Fault::edit_objects(as_twin));
    let run =
        |flags: &str| proxy.cli().run(format!("expired projects -A -o json --show-kept {flags}"));

    run("--dry-run").succeeds().has_steps("planned", [&shop]);
    run("--yes --exclude-namespace shop-*").succeeds().has_no_steps();
    cluster.create(&labelled(config_map(&shop, "ledger"), KEEP, "true"));
    assert!(run("--yes").has_no_steps().kept_reason(&shop).contains("ledger"));
    cluster.delete(&config_map(&shop, "ledger"));
    cluster.patch(&namespace, keep_mark());
    assert!(run("--yes").has_no_steps().kept_reason(&shop).contains(KEEP));
    assert_eq!(proxy.count(When::write()), 0);
}

#[test]
fn a_patch_that_can_have_its_object_collected_is_guarded_and_undone_as_a_delete() {
    let (cluster, cli) =
        (Cluster::shared_with_controllers(), Cluster::shared_with_controllers().cli());
    let namespace = cluster.namespace("disowned");
    let target = cluster.create(&config_map(&namespace, "a"));
    let dependent =
        cluster.create(&labelled(owned_by(config_map(&namespace, "b"), &target), KEEP, "1"));
    let nobody = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "gone", "uid": "gone"});
    let guest = Guest::granted("read patch delete", "configmaps")
        .read(config_maps_in(&namespace))
        .patch(0, json!({"metadata": {"ownerReferences": [nobody]}}));
    let run = |flags: &str| guest.clone().run(&cli, &format!("--yes -o json {flags}"));

    assert!(run("").has_no_steps().kept_reason("a").contains("/b,"));
    cluster.patch(&dependent, labelled(json!({}), KEEP, "false"));
    run("--exclude cm/a").succeeds().has_no_steps();
    run("-l a=b").succeeds().has_no_steps();
    run("--max-deletes 0").exits(1);
    assert_eq!(cluster.get(&target), target);

    run("").succeeds().has_steps("done", ["a"]);
    cluster.wait_until_gone(&dependent);
    cli.run("restore last --yes -o json").succeeds().has_steps("done", ["a", "b"]);
    assert!(cluster.get(&target)["metadata"]["ownerReferences"].is_null());
}

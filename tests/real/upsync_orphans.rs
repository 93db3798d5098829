//! The syncer makes the copies and is then stopped, so that deletions downstream leave orphans.

use e2e::objects::*;
use e2e::*;

use crate::kcp::*;

fn cli(kcp: &Access) -> Cli {
    Kubeconfig::new().context("kcp", kcp).context("west", &downstream().admin()).cli()
}

fn command(target: &Target, flags: &str) -> String {
    let name = name(&target.object);
    format!("upsync-orphans --bind downstream=west --sync-target {name} -o json {flags}")
}

/// No controller runs downstream, so this does the namespace controller's work.
fn remove_namespace(namespace: &Value) {
    let path = format!("/api/v1/namespaces/{}", name(namespace));
    downstream().delete(&path);
    downstream().call("DELETE", &format!("{path}/pods"), &Value::Null);
    let finalized = merged(downstream().get(&path), json!({"spec": {"finalizers": []}}));
    downstream().call("PUT", &format!("{path}/finalize"), &finalized);
    downstream().wait_until_gone(&path);
}

#[test]
fn it_deletes_the_copies_that_the_syncer_itself_would_and_no_others() {
    let target = Target::create();
    let home = &target.home;
    target.host(home);
    let syncer = target.start_syncer();
    let [prod, test] = ["prod", "test"].map(|name| target.mirror(home, name));
    let pod = |mirror, name| target.upsync_pod(home, mirror, name);
    let alive = [pod(&prod, "alive"), target.upsync_volume(home, &prod)];
    let lost = [pod(&prod, "lost"), target.upsync_volume(home, &prod), pod(&test, "homeless")];
    let cli = cli(&home.admin);
    cli.run(command(&target, "--yes")).succeeds().has_no_steps();

    drop(syncer);
    lost.iter().for_each(|pair| downstream().delete(&pair.original));
    remove_namespace(&test);
    let out = cli.run(command(&target, "--yes")).succeeds().stderr_has("does not serve endpoints");
    out.has_steps("done", lost.iter().map(|pair| name(&pair.copy)));
    assert!(lost.iter().all(|pair| !home.api.exists(&pair.copy)));
    let is_intact = |pair: &Pair| {
        let (now, before) = (&home.api.get(&pair.copy)["metadata"], &pair.copy["metadata"]);
        ["uid", "finalizers", "deletionTimestamp"].iter().all(|field| now[field] == before[field])
    };
    assert!(alive.iter().all(is_intact));

    // Given the same orphans, the syncer comes to the same verdicts.
    cli.run("restore last --yes").succeeds();
    assert!(lost.iter().all(|pair| home.api.exists(&pair.copy)));
    let _syncer = target.start_syncer();
    lost.iter().for_each(|pair| home.api.wait_until_gone(&pair.copy));
    assert!(alive.iter().all(is_intact));
}

#[test]
fn all_workspaces_tells_namesakes_apart_and_follows_deletions() {
    let target = Target::create();
    let workspaces = [kcp().workspace(), kcp().workspace()];
    workspaces.iter().for_each(|workspace| target.host(workspace));
    let syncer = target.start_syncer();
    let [[a_web, a_db], [b_web, b_db]] = workspaces.each_ref().map(|workspace| {
        let mirror = target.mirror(workspace, "prod");
        ["web", "db"].map(|name| target.upsync_pod(workspace, &mirror, name))
    });
    drop(syncer);
    [&a_db, &b_web].iter().for_each(|pair| downstream().delete(&pair.original));

    let [a, b] = &workspaces;
    let out = cli(&a.admin).run(command(&target, "--all-workspaces --yes"));
    out.exits(1).has_no_steps().stderr_has("system:masters");

    let cli = cli(&kcp().master());
    let by_path = format!("--all-workspaces --sync-target-cluster {} --dry-run", target.home.path);
    cli.run(command(&target, &by_path)).succeeds().has_steps("planned", ["db", "web"]);
    let out = cli.run(command(&target, "--all-workspaces --yes")).succeeds();
    assert_eq!(out.step("db")["prefix"], format!("/clusters/{}", a.cluster));
    assert_eq!(out.step("web")["prefix"], format!("/clusters/{}", b.cluster));
    let left = || {
        [(a, &a_web), (a, &a_db), (b, &b_web), (b, &b_db)]
            .map(|(it, pair)| it.api.exists(&pair.copy))
    };
    assert_eq!(left(), [true, false, false, true]);

    let mut running = cli.spawn(command(&target, "--all-workspaces --watch --yes"));
    running.wait_for_stderr("watching");
    downstream().delete(&b_db.original);
    running.wait_for_stdout("db");
    running.stop(Signal::TERM).succeeds();
    assert_eq!(left(), [true, false, false, false]);
}

#[test]
fn a_workspace_without_the_sync_target_is_cleaned_with_both_flags_and_the_generated_role() {
    let (target, shop) = (Target::create(), kcp().workspace());
    target.host(&shop);
    let syncer = target.start_syncer();
    let mirror = target.mirror(&shop, "prod");
    let [alive, lost] = ["alive", "lost"].map(|name| target.upsync_pod(&shop, &mirror, name));
    drop(syncer);
    downstream().delete(&lost.original);

    let flags = |cluster| {
        format!("--sync-target-cluster {cluster} --sync-target-uid {}", uid(&target.object))
    };
    let (admin, cluster) = (cli(&shop.admin), &target.home.cluster);
    admin.run(command(&target, "--yes")).exits(1).stderr_has("another workspace");
    let out = admin.run(command(&target, &format!("{} --yes", flags(&target.home.path))));
    out.exits(1).stderr_has(&format!("pass --sync-target-cluster {cluster}"));

    let policy =
        format!("upsync-orphans --sync-target {} {}", name(&target.object), flags(cluster));
    let roles = format!("policy rbac {policy} --service-account default:cleaner");
    let roles = Cli::without_kubeconfig().run(roles).succeeds().never_says("synctargets");
    yaml(&roles.stdout).iter().for_each(|object| _ = shop.api.create(object));
    let account = service_account(&shop, "cleaner");
    eventually("the role holds", || {
        account.api().request("GET", "/api/v1/pods", &Value::Null).is_success()
    });
    let out = cli(&account).run(command(&target, &format!("{} --yes", flags(cluster))));
    out.succeeds().has_steps("done", ["lost"]);
    assert!(shop.api.is_alive(&alive.copy) && !shop.api.exists(&lost.copy));
}

fn service_account(workspace: &Workspace, name: &str) -> Access {
    let metadata = json!({"namespace": "default", "name": name});
    workspace
        .api
        .create(&json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}));
    let path = format!("/api/v1/namespaces/default/serviceaccounts/{name}/token");
    let issued = workspace.api.call("POST", &path, &json!({"spec": {}}));
    let token = issued["status"]["token"].as_str().expect("a token").to_owned();
    Access { token, ..workspace.admin.clone() }
}

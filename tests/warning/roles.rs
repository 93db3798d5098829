//! What `policy rbac` adds for the host's own flags.

use e2e::objects::*;
use e2e::*;

use crate::warning::scene::*;

/// An account with just the roles that are printed for these flags.
fn account(scene: &Scene, flags: &str) -> Cli {
    let (ns, name) = (&scene.ns, unique("cleaner"));
    let command = scene.command(&format!("{flags} --name {name} --service-account {ns}:{name}"));
    scene
        .cluster
        .create_all(yaml(&scene.cli.run(format!("policy rbac {command}")).succeeds().stdout));
    let user = scene.cluster.service_account(ns, &name);
    eventually("the roles hold", || {
        scene.cluster.allows(&user, "delete", "", "configmaps", Some(ns))
    });
    user.cli()
}

#[test]
fn they_are_enough_for_notices_events_and_owners() {
    let scene = Scene::new();
    scene.label(&namespace(&scene.ns), json!({"team": "shop"}));
    let map = scene.expired("old");
    let flags = "--notice 1s --events --owner-key team --max-deletes 100%";
    account(&scene, "").run(scene.command(&format!("{flags} --yes"))).exits(1).says("`patch`");

    let (cli, command) = (account(&scene, flags), scene.command(&format!("{flags} --yes -o json")));
    assert_eq!(cli.run(&command).succeeds().step("old")["owner"], "shop");
    scene.wait_out_the_notice_of(&map);
    cli.run(&command).succeeds();
    assert_eq!((scene.cluster.exists(&map), scene.events().len()), (false, 2));
}

#[test]
fn the_search_for_dependents_is_granted_only_on_request() {
    let scene = Scene::new();
    let map = scene.expired("old");
    let strict = scene.command("--cascade-check=strict --yes");
    account(&scene, "").run(&strict).exits(1);
    assert!(scene.cluster.is_alive(&map));
    account(&scene, "--cascade-check=strict").run(&strict).succeeds().never_says("warning:");
    assert!(!scene.cluster.exists(&map));
}

#[test]
fn a_role_reaches_only_the_members_that_are_named() {
    let rule_on = |arguments: &str, resource: &str| {
        let run = Cli::without_kubeconfig().run(format!("policy rbac {arguments}")).succeeds();
        let rules = yaml(&run.stdout)[0]["rules"].as_array().unwrap().clone();
        rules.into_iter().find(|rule| rule["resources"][0] == resource)
    };
    let members = rule_on("fleet-drain east", "memberclusters").unwrap();
    assert_eq!(members["resourceNames"], json!(["east"]));
    assert_eq!(rule_on("fleet-drain east", "namespaces"), None);
    let gateway = rule_on("vela-trackers shop --cluster-name east,west", "clustergateways/proxy");
    assert_eq!(gateway.unwrap()["resourceNames"], json!(["east", "west"]));
}

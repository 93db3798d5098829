//! `scan`: the everyday policies together, on one screen.

use e2e::objects::*;
use e2e::*;

use crate::everyday::fixtures::*;

fn section(out: &Output, policy: &str) -> Value {
    let report = out.json();
    let mut sections = report["policies"].as_array().into_iter().flatten();
    let section = sections.find(|section| section["policy"]["name"] == policy);
    section.unwrap_or_else(|| panic!("no section for {policy}\n{out}")).clone()
}

fn found(out: &Output, policy: &str) -> Vec<String> {
    Output { stdout: section(out, policy).to_string(), ..out.clone() }.names("planned")
}

#[test]
fn it_shows_what_each_policy_found_and_the_command_that_cleans_it() {
    let cluster = cluster();
    let ns = littered_namespace(cluster);
    let big = json!({"spec": {"resources": {"requests": {"storage": "4Gi"}}}});
    cluster.create_all([merged(claim(&ns, "orphan-big"), big), config_map(&ns, "young-map")]);
    let proxy = aged(cluster);
    let cli = proxy.cli();

    let out = cli.run(format!("scan -n {ns} -o json")).succeeds();
    assert_eq!(found(&out, "expired"), ["stale"]);
    assert_eq!(found(&out, "finished"), ["done", "done-pod"]);
    assert_eq!(found(&out, "unused"), [&["orphan-big"], &ORPHANS[..], &["stale"]].concat());
    assert_eq!(section(&out, "unused")["storageBytes"], 5_u64 << 30);

    let mut screen = cli.run(format!("scan -n {ns}")).succeeds();
    for text in [
        &ns,
        "serviceaccount/stale",
        "job.batch/done",
        "4.0 GiB",
        "nothing found: dangling",
        "1 object held back",
    ] {
        screen = screen.stdout_has(text);
    }
    assert!(screen.stdout.lines().count() <= 30, "{screen}");
    assert_eq!(proxy.count(When::write()), 0);
    assert!(!cli.state_dir().exists());

    for policy in ["expired", "finished", "unused"] {
        let command = section(&out, policy)["command"].as_str().unwrap().to_owned();
        screen = screen.stdout_has(&command);
        let arguments = command.strip_prefix("kubectl cleanup ").unwrap();
        let cleaned = cli.run(format!("{arguments} --settle 0s --yes --no-backup -o json"));
        // `expired` has come first to the account.
        let left =
            found(&out, policy).into_iter().filter(|it| policy == "expired" || it != "stale");
        cleaned.succeeds().has_steps("done", left);
    }
}

#[test]
fn it_tells_what_would_be_freed_from_what_stays_billed_for_each_owner() {
    let volume = |name: &str, policy: &str, size: &str| {
        let spec = json!({
        "claimRef": {"namespace": "shop", "name": name, "uid": name}, "capacity": {"storage": size},
        "persistentVolumeReclaimPolicy": policy, "csi": {"driver": "d", "volumeHandle": name},
        });
        object("v1 PersistentVolume", "", name, json!({"spec": spec}))
    };
    let application = |name: &str, policy, size| {
        let marks = json!({"kubectl-cleanup/expires": "2020-01-01", "team": name});
        let uid = format!("of-{name}");
        let owner = merged(
            config_map("shop", name),
            json!({"metadata": {"uid": uid, "annotations": marks}}),
        );
        let metadata = json!({"uid": name, "ownerReferences": [owner_reference(&owner)]});
        [
            owner,
            merged(claim("shop", name), json!({"metadata": metadata})),
            volume(name, policy, size),
        ]
    };
    let cli = Cli::without_kubeconfig();
    let mut all =
        [application("web", "Delete", "8Gi"), application("db", "Retain", "1Ti")].concat();
    // Each claim goes by a step of its own, and with its owner too.
    for at in [1, 4] {
        all[at]["metadata"]["annotations"] = all[at - 1]["metadata"]["annotations"].clone();
    }
    cli.write("all.json", json!(all).to_string());
    let out = cli.run("scan -f all.json --owner-key team");
    let words = Vec::from_iter(out.stdout.split_whitespace()).join(" ");
    let headline =
        "at stake: the commands below would free 8.0 GiB of storage; 1.0 TiB of disks would stay";
    assert!(words.starts_with(headline) && words.contains("web 2 8.0 GiB db 2 1.0 TiB"), "{out}");
}

#[test]
fn across_namespaces_the_policies_share_their_reads() {
    let cluster = cluster();
    let [first, second] = [(); 2].map(|()| littered_namespace(cluster));
    let proxy = aged(cluster);

    let out = proxy.cli().run("scan -A -o json").succeeds();

    for policy in ["expired", "finished", "unused"] {
        let steps = section(&out, policy)["steps"].to_string();
        assert!(steps.contains(&first) && steps.contains(&second), "{policy}\n{out}");
    }
    assert_eq!(proxy.count(When::discovery().and(|request| request.path == "/apis")), 1);
    // All three read Pods: one list of their metadata, and one of the rest.
    let first_pages = When::list("pods")
        .and(|list| list.namespace.is_empty() && list.parameter("continue").is_empty());
    assert!(proxy.count(first_pages) <= 2, "{:#?}", proxy.requests(When::list("pods")));
}

#[test]
fn it_says_what_could_not_be_checked_and_shows_the_rest() {
    let cluster = cluster();
    let ns = littered_namespace(cluster);
    let cli = cluster.user_in(&ns, [rule("list", "*", "*")]).cli();

    cli.run("scan --older-than 0s")
        .succeeds()
        .stdout_has("to clean: kubectl cleanup finished")
        .stdout_has("--local-evidence")
        .stdout_has("released-pvs, which needs rights beyond the namespace");
    let proxy = Proxy::start(cluster);
    proxy.on(When::list("limitranges"), Fault::status(403));
    let out = proxy.cli().run(format!("scan -n {ns} --older-than 0s -o json")).exits(1);
    assert_eq!(found(&out, "expired"), ["stale"]);
    assert!(found(&out, "unused").is_empty());
    assert!(section(&out, "unused")["errors"].to_string().contains("cannot list"), "{out}");
}

#[test]
fn what_any_policy_cannot_check_is_exit_1() {
    let cluster = cluster();
    let ns = cluster.namespace("narrow");
    cluster.create(&object("v1 ServiceAccount", &ns, "idle", json!({})));
    let rules = [rule("list", "", "configmaps secrets persistentvolumeclaims pods")];
    let cli = cluster.user_in(&ns, rules.into_iter().chain([rule("list", "batch", "jobs")])).cli();

    let out = cli.run("scan").exits(1).stdout_has("revisions: could not be checked");
    assert_eq!(out.stdout.matches("times: v1/").count(), 2, "for expired and stuck\n{out}");
    cli.run("released-pvs").exits(1);
}

#[test]
fn the_bare_command_leads_with_scan_and_the_everyday_policies() {
    let out = Cli::without_kubeconfig().run("");
    let help = format!("{}{}", out.stdout, out.stderr);
    let place = |word| help.find(word).unwrap_or_else(|| panic!("no {word}\n{out}"));
    for everyday in ["expired", "finished", "unused"] {
        assert!(
            place("scan") < place(everyday) && place(everyday) < place("stale-local-pvs"),
            "{out}"
        );
    }
}

#[test]
fn an_installed_policy_that_opts_in_gets_a_section() {
    let cli = cluster().cli();
    let installed = repository().join("tests/authoring/frozen/policies");
    std::fs::create_dir_all(cli.data_dir()).unwrap();
    cli.program("cp", "-R").arg(installed).arg(cli.data_dir()).run().succeeds();

    let out = cli.run("scan -o json").succeeds();
    let command = "kubectl cleanup frozen --batch none -n default";
    assert_eq!(section(&out, "frozen")["command"], command);
}

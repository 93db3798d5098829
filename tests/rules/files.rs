//! A rule file is a policy in every way.

use e2e::objects::*;
use e2e::*;

use crate::rules::support::*;

/// Deletes the ConfigMaps that no Pod of their namespace names in its label `uses`.
const UNNAMED: &str = r#"
rule: unnamed
summary: Deletes ConfigMaps that no Pod names
delete: cm
parameters:
  sparedPrefix: {type: string, default: keep-}
read:
  pods: {type: pods, selector: uses, by: object.metadata.namespace}
when: '!pods[object.metadata.namespace].exists(p, p.metadata.labels.uses == object.metadata.name)'
unless:
  - if: object.metadata.name.startsWith(params.sparedPrefix)
    because: it begins with ${params.sparedPrefix}
reason: no Pod names ${object.metadata.name}
propagation: Orphan
"#;

fn scene() -> String {
    let ns = config_maps(&["used", "idle", "keep-me"].map(|name| (name, json!({}))));
    Cluster::shared().create(&labelled(pod(&ns, "user"), json!({"uses": "used"})));
    Cluster::shared().create(&pod(&ns, "other"));
    ns
}

#[test]
fn a_rule_joins_explains_and_takes_flags() {
    let (ns, cli) = (scene(), with_rule(UNNAMED));
    let out =
        cli.run(format!("rule.yaml -n {ns} {PLAN}")).succeeds().has_steps("planned", ["idle"]);
    assert_eq!(out.step("idle")["reason"], "no Pod names idle");
    assert_eq!(out.step("idle")["propagation"], "Orphan");
    assert_eq!(out.kept_reason("keep-me"), "it begins with keep-");

    let out = cli.run(format!("./rule.yaml -n {ns} --spared-prefix id {PLAN}"));
    out.succeeds().has_steps("planned", ["keep-me"]);
    cli.run("./rule.yaml --help").succeeds().stdout_has("--spared-prefix");
}

#[test]
fn evidence_that_cannot_be_read_or_indexed_deletes_nothing() {
    let (ns, proxy) = (scene(), Proxy::start(Cluster::shared()));
    let cli = proxy.cli();
    let by = "selector: uses, by: object.metadata.namespace";
    cli.write("rule.yaml", UNNAMED.replace(by, "by: object.metadata.labels.uses"));
    cli.run(format!("./rule.yaml -n {ns} --yes"))
        .exits(1)
        .says("cannot index pods")
        .says("rule.yaml:8:");

    cli.write("rule.yaml", UNNAMED);
    proxy.on(When::list("pods"), Fault::status(403));
    cli.run(format!("./rule.yaml -n {ns} --yes")).exits(1).says("pods");
    assert_eq!(proxy.count(When::write()), 0);
}

#[test]
fn evidence_from_other_namespaces_counts() {
    let (ns, elsewhere) = (config_maps(&[(&unique("shared"), json!({}))]), config_maps(&[]));
    let map = Cluster::shared().list(&format!("/api/v1/namespaces/{ns}/configmaps")).remove(0);
    Cluster::shared().create(&labelled(pod(&elsewhere, "user"), json!({"uses": name(&map)})));
    let cli = with_rule(
        "rule: a\ndelete: cm\nread: {users: {type: pods, by: object.metadata.?labels.uses}}\n\
         when: size(users[object.metadata.name]) == 0",
    );
    cli.run(format!("./rule.yaml -n {ns} {PLAN}")).succeeds().has_no_steps();
}

#[test]
fn a_saved_plan_is_refused_once_its_rule_has_changed() {
    let (ns, cli) = (scene(), with_rule(UNNAMED));
    cli.write("plan.json", cli.run(format!("./rule.yaml -n {ns} {PLAN}")).succeeds().stdout);
    cli.write("rule.yaml", UNNAMED.replace("keep-", "x"));
    cli.run("apply plan.json --yes").exits(1).stderr_has("digest");

    cli.write("moved.yaml", UNNAMED);
    cli.run("apply plan.json --policy moved.yaml --yes --wait=false").succeeds();
    assert!(!Cluster::shared().is_alive(&config_map(&ns, "idle")) && exists(&ns, "keep-me"));
}

#[test]
fn an_installed_rule_is_listed_shown_scanned_and_run() {
    let (ns, cli) = (scene(), with_rule(UNNAMED));
    cli.run("policy install rule.yaml")
        .exits(3)
        .says("read, delete: configmaps")
        .says("read: pods");
    cli.run("policy install rule.yaml --yes").succeeds();
    cli.write("rule.yaml", UNNAMED.replace("delete: cm", "delete: [cm, secrets]"));
    cli.run("policy install rule.yaml").exits(3).says("(new)");
    cli.write("rule.yaml", "rule: volumes\ndelete: pv\nwhen: 'false'");
    cli.run("policy install rule.yaml --yes").succeeds();

    cli.run("policy list").succeeds().stdout_has("Deletes ConfigMaps that no Pod names");
    cli.run("policy show unnamed").succeeds().stdout_has("--spared-prefix").stdout_has("unless:");
    let scanned = |cli: &Cli, flags: &str| {
        let report = cli.run(format!("scan {flags} -o json")).succeeds().json();
        let sections = report["policies"].as_array().unwrap().iter();
        let steps = |it: &Value| it["steps"].as_array().unwrap().len();
        let sections =
            sections.map(|it| (it["policy"]["name"].as_str().unwrap().to_owned(), steps(it)));
        sections.filter(|(name, _)| name == "unnamed" || name == "volumes").collect::<Vec<_>>()
    };
    assert_eq!(scanned(&cli, &format!("-n {ns}")), [("unnamed".to_owned(), 1)]);
    assert_eq!(scanned(&cli, "").len(), 2);
    cli.run(format!("unnamed -n {ns} {PLAN}")).succeeds().has_steps("planned", ["idle"]);
    for name in ["unnamed", "volumes"] {
        cli.run(format!("policy remove {name}")).succeeds();
    }
    assert_eq!(cli.data_dir().join("policies").read_dir().unwrap().count(), 0);
}

#[test]
fn a_rule_runs_with_the_roles_that_it_prints() {
    let (cluster, ns, rule_text) =
        (Cluster::shared(), scene(), UNNAMED.replace("Orphan", "Background"));
    let user = cluster.service_account(&ns, "cleaner");
    let command =
        format!("policy rbac ./rule.yaml -n {ns} --service-account {ns}:cleaner --name {ns}");
    for document in yaml(&with_rule(&rule_text).run(command).succeeds().stdout) {
        cluster.create(&document);
    }
    eventually("the roles hold", || cluster.allows(&user, "list", "", "pods", Some(&ns)));

    let cli = user.cli();
    cli.write("rule.yaml", rule_text);
    cli.run(format!("./rule.yaml -n {ns} {AT_ONCE}")).succeeds().has_steps("done", ["idle"]);
    assert!(!cluster.allows(&user, "list", "", "pods", Some("default")));
    assert!(!cluster.allows(&user, "delete", "", "pods", Some(&ns)));
}

#[test]
fn a_new_rule_passes_its_own_test() {
    let cli = Cli::without_kubeconfig();
    cli.run("policy new tidy --language rule").succeeds();
    cli.command("policy test").in_dir("tidy").run().succeeds().stdout_has("1 passed");
    let rule = std::fs::read_to_string(cli.home().join("tidy/tidy.yaml")).unwrap();
    cli.write("tidy/tidy.yaml", rule.replace("startsWith", "endsWith"));
    cli.run("policy test tidy/tidy.yaml").exits(1).stdout_has("1 failed");
    cli.write("tidy/tidy.yaml", rule.replace("startsWith", "startsWth"));
    cli.run("policy test tidy/tidy.yaml tidy/cases").exits(2).stderr_has("tidy.yaml:7:");
}

//! A Secret's data stays out of everything but a backup that was asked for.

use base64::prelude::*;
use e2e::objects::*;
use e2e::*;

use crate::everyday::fixtures::*;

/// It is also the name of a ConfigMap, which `unused` would keep if it could see the data.
const PASSWORD: &str = "hunter2-hunter2";

#[test]
fn no_secret_data_reaches_a_policy_a_plan_a_log_or_an_error() {
    let cluster = cluster();
    let (ns, bait_ns) = (cluster.namespace("secrets"), cluster.namespace("bait"));
    let encoded = BASE64_STANDARD.encode(PASSWORD);
    let holding = |ns, name| {
        let secret =
            merged(secret(ns, name), json!({"stringData": {"key": PASSWORD, PASSWORD: ""}}));
        let applied = secret.to_string();
        annotated(secret, "kubectl.kubernetes.io/last-applied-configuration", &applied)
    };
    cluster.create_all([
        expired(holding(&ns, "login")),
        holding(&bait_ns, "login"),
        config_map(&bait_ns, PASSWORD),
    ]);
    let bait = format!("unused configmaps,secrets -n {bait_ns} --older-than 0s --dry-run -o json");
    cluster.cli().run(bait).succeeds().has_steps("planned", [PASSWORD, "login"]);

    let proxy = aged(cluster);
    let cli = proxy.cli();
    let check = |command: &str, code| {
        let out = cli.run(format!("{command} -n {ns} -v 9"));
        out.exits(code).never_says(PASSWORD).never_says(&encoded)
    };
    check("scan -o json", 0).stdout_has("login");
    check("expired --dry-run -o yaml", 0).stdout_has("login");
    check("unused secrets --dry-run=server --show-kept -o json", 0).stdout_has("login");
    check("expired secrets --yes", 1).stderr_has("--backup-secrets");

    // A list that cannot be understood, and one that breaks off.
    let misshape =
        |_: &Request, secret: &mut Value| secret["metadata"] = secret["data"]["key"].take();
    for fault in [Fault::edit_objects(misshape), Fault::cut_body()] {
        let rule = proxy.on(When::list("secrets"), fault);
        check("unused secrets --dry-run", 1);
        rule.lift();
    }

    check("expired secrets --yes --no-backup -o json", 0).has_steps("done", ["login"]);
    for journal in cli.state_dir().read_dir().into_iter().flatten() {
        let journal = std::fs::read_to_string(journal.unwrap().path()).unwrap();
        assert!(!journal.contains(PASSWORD) && !journal.contains(&encoded), "{journal}");
    }
}

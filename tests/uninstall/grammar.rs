//! `delete` picks what kubectl picks, and refuses what it refuses.

use std::collections::BTreeSet;

use e2e::objects::{config_map, merged, pod, service};
use e2e::{Cli, Cluster, Fault, Output, Proxy, When, json, unique};

use super::stand_ins::as_file;
use crate::safety::scene::{each, keep_mark, labelled};

const SUBJECTS: [&str; 26] = [
    "cm",
    "cm a",
    "configmaps a b",
    "ConfigMap a a",
    "cm,svc a",
    "cm,svc a b",
    "cm/a svc/b",
    "po/a",
    "pods.v1. a",
    "all",
    "svc,po",
    "cm a missing",
    "cm/missing",
    "cm cm/a",
    "cm/a b",
    "cm/a/b",
    "cn a",
    "deployments.apps a",
    "",
    "-f top",
    "-f top -R",
    "-f 'top/*.yaml'",
    "-f top/a.yaml,top/sub/b.json",
    "-f top/a.yaml cm",
    "-f nowhere",
    "-k kust",
];
const FLAGS: [&str; 16] = [
    "",
    "",
    "",
    "",
    "--all",
    "--all=false",
    "-l team=web",
    "-l 'team in (web,db),!x'",
    "-l team!=web",
    "--field-selector metadata.name!=a",
    "--ignore-not-found",
    "--cascade=orphan",
    "--cascade=sideways",
    "--now",
    "--grace-period=5",
    "--force",
];

fn shop() -> (Cli, String) {
    let (cluster, cli) = (Cluster::shared(), Cluster::shared().cli());
    let ns = cluster.namespace("grammar");
    for (name, team) in [("a", "web"), ("b", "db"), ("c", "web")] {
        let all = [config_map(&ns, name), service(&ns, name), pod(&ns, name)];
        cluster.create_all(all.map(|it| labelled(it, "team", team)));
    }
    let unplaced = merged(
        labelled(config_map("", "a"), "team", "db"),
        json!({"metadata": {"namespace": null}}),
    );
    cli.write("top/a.yaml", as_file(&[unplaced.clone(), pod(&ns, "c")]).replace('\n', "\r\n"));
    cli.write("top/sub/b.json", service(&ns, "b").to_string());
    cli.write("top/notes.txt", "no manifest");
    cli.write("kust/a.yaml", unplaced.to_string());
    cli.write("kust/kustomization.yaml", "resources: [a.yaml]");
    (cli, ns)
}

#[test]
fn generated_command_lines_mean_what_they_do_to_kubectl() {
    let ((cli, ns), mut random) = (shop(), fastrand::Rng::with_seed(26));
    let lines = (0..8).flat_map(|_| SUBJECTS).map(|subject| {
        let [one, other] = [(); 2].map(|()| FLAGS[random.usize(..FLAGS.len())]);
        let repeats = one.split([' ', '=']).next() == other.split([' ', '=']).next();
        format!("{subject} {one} {}", if repeats { "" } else { other })
    });
    // kubectl ignores a field selector beside files, which would delete more than was said.
    let lines = lines.filter(|it| !(it.starts_with('-') && it.contains("--field-selector")));
    each(BTreeSet::from_iter(lines).into_iter().map(|it| (it.clone(), it)), |line| {
        let run = |prefix, how| {
            cli.kubectl(format!("{prefix} delete {line} -n {ns} --dry-run={how} -o name")).run()
        };
        let (theirs, ours) = (run("", "server"), run("cleanup", "client"));
        let picked = |run: &Output| {
            BTreeSet::from_iter(run.stdout.lines().filter(|it| it.contains('/')).map(str::to_owned))
        };
        assert!(theirs.code == ours.code && picked(&theirs) == picked(&ours), "{theirs}\n{ours}");
    });
}

#[test]
fn no_flag_lifts_the_guard_or_the_question() {
    let (cli, ns) = shop();
    let cluster = Cluster::shared();
    let kept = cluster.patch(&config_map(&ns, "a"), keep_mark());
    cli.run(format!("delete cm a -n {ns} --force --yes")).exits(1).stderr_has("is not deleted");
    cli.run(format!("delete cm b -n {ns}")).exits(3);
    cli.run("delete --raw /api/v1/namespaces/x --yes").exits(1).stderr_has("--raw");
    cli.run("delete -f top/a.yaml -n default --yes").exits(1).stderr_has("does not match");
    for (namespace, name) in [("b", ""), ("", &*format!("{ns}/b"))] {
        let run = cli.command("delete -f - --yes").stdin(config_map(namespace, name).to_string());
        run.run().exits(1).stderr_has("no valid name");
    }
    for (metadata, flags) in [("namespace: 1234", ""), ("labels: {tier: db, v: 1}", "-l tier!=db")]
    {
        let file =
            format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: b, {metadata}}}}}");
        let run = cli.command(format!("delete -f - -n {ns} {flags} --yes")).stdin(file);
        run.run().exits(1).stderr_has("put it in quotes");
    }
    for words in ["all b", "all/b"] {
        cli.run(format!("delete {words} -n {ns} --yes")).exits(1);
    }
    assert!(cluster.is_alive(&kept) && cluster.is_alive(&config_map(&ns, "b")));

    let piped = format!("-c 'cat top/sub/b.json | \"$0\" delete -f -' {}", e2e::binary().display());
    let mut asked = cli.program("setsid", format!("--ctty --wait sh {piped}")).terminal();
    asked.answer("y");
    asked.wait().succeeds().says("service \"b\" deleted");
}

#[test]
fn force_removes_a_pod_whose_node_never_answers() {
    let (cli, ns) = shop();
    let stuck =
        Cluster::shared().create(&merged(pod(&ns, "stuck"), json!({"spec": {"nodeName": "gone"}})));
    cli.run(format!("delete pod stuck -n {ns} --yes --wait=false")).succeeds();
    assert!(Cluster::shared().exists(&stuck));
    cli.run(format!("delete pod stuck -n {ns} --yes --force --grace-period=0")).succeeds();
    assert!(!Cluster::shared().exists(&stuck));
}

#[test]
fn a_url_names_objects_and_the_plan_can_be_saved() {
    let ((cli, ns), web) = (shop(), Proxy::start(Cluster::shared()));
    let manifest = config_map(&ns, "c");
    web.on(
        When::any(),
        Fault::respond(e2e::Response {
            status: 200,
            headers: Default::default(),
            body: manifest.to_string().into(),
        }),
    );
    let run =
        cli.command(format!("delete -f {}/{}.yaml --dry-run -o json", web.url(), unique("file")));
    let plan = run.env("SSL_CERT_FILE", cli.write("ca.pem", e2e::authority_pem())).run();
    cli.write("plan.json", plan.succeeds().stdout);
    cli.run("apply plan.json --yes -o json").succeeds().has_steps("done", ["c"]);
}

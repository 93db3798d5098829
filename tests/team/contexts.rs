//! `--contexts`.

use e2e::*;

use crate::team::support::*;

/// The contexts `east` and `west`, whose clusters have a namespace of the same name.
struct Fleet {
    east: &'static Cluster,
    west: &'static Cluster,
    ns: String,
    kubeconfig: Kubeconfig,
}

impl Fleet {
    fn with(in_east: &[&str], in_west: &[&str]) -> Self {
        let (east, west, ns) = (Cluster::shared(), other_cluster(), unique("fleet"));
        lettered(east, &ns, in_east);
        lettered(west, &ns, in_west);
        let kubeconfig =
            Kubeconfig::new().context("east", &east.admin()).context("west", &west.admin());
        Self { east, west, ns, kubeconfig }
    }

    fn and(mut self, context: &str, access: &Access) -> Self {
        self.kubeconfig = self.kubeconfig.context(context, access);
        self
    }

    /// The command that deletes the ConfigMaps with an `a`, everywhere.
    fn sweep(&self, more: &str) -> String {
        format!("where configmaps -l a -n {} --contexts '*' {more}", self.ns)
    }

    fn remaining(&self) -> [String; 2] {
        [self.east, self.west].map(|cluster| remaining(cluster, &self.ns).join(" "))
    }
}

#[test]
fn one_prompt_lists_the_clusters_and_restore_puts_each_object_back_where_it_was() {
    let fleet = Fleet::with(&["a", "ae", "x"], &["a", "aw"]);
    let cli = fleet.kubeconfig.cli();
    let mut run = cli.terminal(fleet.sweep(""));
    run.wait_for_prompt();
    run.answer("y");
    let output = run.wait().succeeds().says("CONTEXT").says("4 deleted");
    output.says("4 to delete on 2 contexts: east (2), west (2). Go on?").says("[west] configmap");
    assert_eq!(fleet.remaining(), ["x", ""]);
    cli.run("history").succeeds().stdout_has("east,west");

    cli.run("restore last configmap/nowhere --yes").exits(1).stderr_has("configmap/nowhere");
    cli.run("restore last --token secret --yes").exits(2).stderr_has("for one cluster");
    let one = cli.run(format!("restore last configmap/aw {AT_ONCE}")).succeeds();
    assert_eq!(placed(&one, "done"), ["west/aw"]);
    cli.run("restore last --context east --yes").succeeds();
    assert_eq!(fleet.remaining(), ["a ae x", "aw"]);
    cli.run("restore last --yes").succeeds();
    assert_eq!(fleet.remaining(), ["a ae x", "a aw"]);
}

#[test]
fn restore_refuses_a_context_that_now_leads_elsewhere() {
    let fleet = Fleet::with(&["ae"], &["aw"]);
    let cli = fleet.kubeconfig.cli();
    cli.run(fleet.sweep("--yes")).succeeds();
    let east = fleet.east.admin();
    cli.write(
        ".kube/config",
        Kubeconfig::new().context("east", &east).context("west", &east).to_string(),
    );
    cli.run("restore last --yes").exits(1).stderr_has("[west] ");
    assert_eq!(fleet.remaining(), ["ae", ""]);
}

#[test]
fn a_journal_that_does_not_say_where_it_was_written_is_restored_nowhere() {
    let fleet = Fleet::with(&["ae"], &["aw"]);
    let cli = fleet.kubeconfig.cli();
    cli.run(fleet.sweep("--yes")).succeeds();
    for path in cli.state_dir().read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let text = std::fs::read_to_string(&path).unwrap();
        if text.contains("\"west\"") {
            std::fs::write(path, format!("x{text}")).unwrap();
        }
    }
    cli.run("restore last --yes").exits(1).stderr_has("damaged");
    assert_eq!(fleet.remaining(), ["ae", ""]);
}

#[test]
fn limits_count_for_each_cluster() {
    let fleet = Fleet::with(&["a", "ab"], &["a", "ab", "ac"]);
    let output = fleet.kubeconfig.cli().run(fleet.sweep("--max-deletes 2 --yes")).exits(1);
    output.stderr_has("[west] the plan holds 3 deletes");
    assert_eq!(fleet.remaining(), ["", "a ab ac"]);
}

#[test]
fn a_dead_cluster_delays_no_other_and_makes_it_exit_1() {
    let dead = Proxy::start(Cluster::shared());
    dead.on(When::any(), Fault::hang());
    let fleet = Fleet::with(&["a"], &["a"]).and("dead", &dead.admin());
    let cli = fleet.kubeconfig.cli();
    let mut run = cli.spawn(fleet.sweep("--yes --request-timeout 0"));
    run.wait_for_stdout("[east] configmap \"a\" deleted");
    run.wait_for_stdout("[west] configmap \"a\" deleted");
    run.stop(Signal::INT).exits(130);
    assert_eq!(fleet.remaining(), ["", ""]);

    lettered(fleet.west, &fleet.ns, &["ab"]);
    let output = cli.run(fleet.sweep(&format!("{AT_ONCE} --request-timeout 3s"))).exits(1);
    assert_eq!(placed(&output.stderr_has("error: [dead] "), "done"), ["west/ab"]);
}

#[test]
fn two_contexts_of_one_cluster_are_run_once() {
    let detour = Proxy::start(Cluster::shared());
    let fleet = Fleet::with(&["a"], &["a"]).and("east-again", &detour.admin());
    let output = fleet.kubeconfig.cli().run(fleet.sweep(PLAN)).succeeds();
    assert_eq!(output.stderr_has("it is the same cluster as").steps("planned").len(), 2);
}

#[test]
fn a_glob_that_matches_nothing_or_a_flag_for_one_cluster_is_an_error() {
    let fleet = Fleet::with(&["a"], &["a"]);
    let cli = fleet.kubeconfig.cli();
    cli.run(fleet.sweep("--yes --contexts 'north*'")).exits(2).stderr_has("matches `north*`");
    for flag in ["--context east", "--token secret", "--user east", "-f ."] {
        cli.run(fleet.sweep(&format!("--yes {flag}"))).exits(2);
    }
    assert_eq!(fleet.remaining(), ["a", "a"]);
}

#[test]
fn a_file_on_many_clusters_makes_one_plan_for_apply() {
    let fleet = Fleet::with(&["a", "ab"], &["ab", "b"]);
    let cli = with_file(fleet.kubeconfig.cli(), &fleet.ns, &[entry('a', ""), entry('b', "")]);
    let plan = cli.run(format!("run cleanup.yaml --contexts east,west {PLAN}")).succeeds();
    assert_eq!(placed(&plan, "planned"), ["east/a", "east/ab", "west/ab", "west/b"]);
    cli.write("plan.json", plan.stdout);
    cli.run("apply plan.json --contexts 'w*' --yes").succeeds();
    assert_eq!(fleet.remaining(), ["a ab", ""]);
    let rest = cli.run(format!("apply plan.json {AT_ONCE}")).succeeds();
    assert_eq!(placed(&rest, "done"), ["east/a", "east/ab"]);
    assert_eq!(placed(&rest, "skipped"), ["west/ab", "west/b"]);
    cli.run("restore last --yes").succeeds();
    assert_eq!(fleet.remaining(), ["a ab", "ab b"]);
}

#[test]
fn a_message_says_which_cluster_each_step_was_on() {
    let (fleet, chat) = (Fleet::with(&["ae"], &["aw"]), Proxy::start(Cluster::shared()));
    chat.on(When::any(), Fault::respond(Response::new(200, "text/plain", "ok")));
    let cli = fleet.kubeconfig.cli();
    let run = || cli.command(fleet.sweep(&format!("--yes --webhook {}/hook", chat.url())));
    run().env("SSL_CERT_FILE", cli.write("authority.pem", authority_pem())).run().succeeds();
    let [post] = &chat.requests(When::any())[..] else { panic!("not one message") };
    let text = post.json()["text"].as_str().unwrap().to_owned();
    assert!(text.starts_with("kubectl cleanup `where`: 2 deleted"), "{text}");
    assert!(text.contains(r#"[west] configmap "aw" deleted"#), "{text}");

    run().run().exits(1).stderr_has("cannot post to the webhook");
    assert_eq!(chat.count(When::any()), 1, "it posted to a server that it cannot trust");
}

#[test]
fn scan_has_a_context_column_and_offers_a_command_for_all() {
    let fleet = Fleet::with(&["scan1"], &["scan1", "scan2"]);
    let cli = fleet.kubeconfig.cli();
    let scan = format!("scan -n {} --older-than 0s --contexts '*'", fleet.ns);
    let output = cli.run(&scan).succeeds().stdout_has("unused: 3 found").stdout_has("CONTEXT");
    let offer = output.stdout.lines().find_map(|it| it.split_once("to clean: kubectl cleanup "));
    let plan = cli.run(format!("{} {PLAN}", offer.unwrap().1)).succeeds();
    assert_eq!(placed(&plan, "planned"), ["east/scan1", "west/scan1", "west/scan2"]);
    cli.run(format!("{scan} --fail-on-findings -o json")).exits(3);
}

#[test]
fn a_slow_login_does_not_decide_which_namespace_is_cleaned() {
    let (cluster, [first, second]) = (Cluster::shared(), ["first", "second"].map(unique));
    lettered(cluster, &first, &["a"]);
    lettered(cluster, &second, &["ab"]);
    let [slow, quick] = [&first, &second].map(|ns| cluster.admin().in_namespace(ns));
    let mut kubeconfig = Kubeconfig::new().context("one", &slow).context("two", &quick);
    let version = "client.authentication.k8s.io/v1";
    let login =
        json!({"apiVersion": version, "kind": "ExecCredential", "status": {"token": slow.token}});
    kubeconfig.0["users"][0]["user"] = json!({"exec": {
        "apiVersion": version, "interactiveMode": "Never",
        "command": "sh", "args": ["-c", format!("sleep 2; echo '{login}'")],
    }});
    let output = kubeconfig.cli().run(format!("where cm -l a --contexts '*' {PLAN}")).succeeds();
    assert_eq!(placed(&output, "planned"), ["one/a"]);
}

#[test]
fn a_create_that_is_struck_for_one_cluster_goes_on_in_the_other() {
    let fleet = Fleet::with(&["a"], &["a"]);
    let cli = fleet.kubeconfig.cli();
    cli.run(fleet.sweep("--yes")).succeeds();
    let editor = format!("sh {}", cli.write("editor", r#"sed -i '/ west /d' "$1""#).display());
    let mut run = cli.command("restore last").env("EDITOR", editor).terminal();
    run.answer("e");
    run.wait().succeeds();
    assert_eq!(fleet.remaining(), ["a", ""]);
}

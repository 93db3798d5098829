//! Where the configuration comes from. A mistake in it never leads to another cluster.

use e2e::{Access, Cli, Identity, Kubeconfig, Proxy, Value, When, authority_pem, json};

use crate::command_line::connection::{assert_connects, with_bad_token};
use crate::command_line::litter::Litter;

/// A kubeconfig of one context, named `test`.
pub fn of(access: &Access) -> Kubeconfig {
    Kubeconfig::new().context("test", access)
}

fn with_user(access: &Access, user: Value) -> Kubeconfig {
    let mut config = of(access);
    config.0["users"][0]["user"] = user;
    config
}

#[test]
fn the_flag_beats_the_variable_which_beats_the_home() {
    let litter = Litter::new(1);
    let [home, variable, flag] = [(); 3].map(|()| Proxy::start(litter.cluster));
    let cli = home.cli();
    cli.write("variable", of(&variable.admin()).to_string());
    cli.write("flag", of(&flag.admin()).to_string());
    let reached = |flags: &str, kubeconfig: &str| {
        cli.command(litter.policy(flags))
            .arg("--dry-run")
            .env("KUBECONFIG", kubeconfig)
            .run()
            .succeeds();
        [&home, &variable, &flag].map(|proxy| {
            let reached = proxy.count(When::any()) > 0;
            proxy.forget_requests();
            reached
        })
    };
    assert_eq!(reached("", ""), [true, false, false]);
    assert_eq!(reached("", "variable"), [false, true, false]);
    assert_eq!(reached("--kubeconfig flag", "variable"), [false, false, true]);
}

#[test]
fn files_merge_with_the_first_winning_and_missing_or_empty_ones_skipped() {
    let (litter, cli) = (Litter::new(1), Cli::without_kubeconfig());
    let admin = litter.cluster.admin();
    cli.write("empty", "");
    cli.write("user", json!({"current-context": "", "users": of(&admin).0["users"]}).to_string());
    cli.write("rest", of(&with_bad_token(&admin)).to_string());
    cli.write("last", Kubeconfig::new().context("other", &with_bad_token(&admin)).to_string());
    let run = cli.command(litter.policy("--dry-run -o json"));
    let run = run.env("KUBECONFIG", "missing:empty::user:rest:last").run();
    run.succeeds().has_steps("planned", litter.names());
}

#[test]
fn a_file_saved_on_windows_is_read_the_same() {
    let (litter, cli) = (Litter::new(1), Cli::without_kubeconfig());
    let text =
        format!("\u{feff}# work\n---\n{}", of(&litter.cluster.admin())).replace('\n', "\r\n");
    cli.write("notepad", &text);
    cli.write("powershell", text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    assert_connects(&litter, &cli, "--kubeconfig notepad");
    assert_connects(&litter, &cli, "--kubeconfig powershell");
}

#[test]
fn paths_are_relative_to_the_file_that_holds_them() {
    let (litter, cli) = (Litter::new(1), Cli::without_kubeconfig());
    let (admin, identity) = (litter.cluster.admin(), Identity::client("me", "system:masters"));
    cli.write("work/ca.crt", authority_pem());
    cli.write("work/me.crt", identity.certificate);
    cli.write("work/me.key", identity.key);
    cli.write("work/token", format!("{}\n", admin.token));
    for user in [
        json!({"tokenFile": "token"}),
        json!({"client-certificate": "me.crt", "client-key": "me.key"}),
    ] {
        let mut config = with_user(&admin, user);
        config.0["clusters"][0]["cluster"] =
            json!({"server": admin.server, "certificate-authority": "ca.crt"});
        cli.write("work/config", config.to_string());
        assert_connects(&litter, &cli, "--kubeconfig work/config");
    }
}

fn with_login(access: &Access, script: &str) -> Cli {
    let version = "client.authentication.k8s.io/v1";
    let credential =
        json!({"apiVersion": version, "kind": "ExecCredential", "status": {"token": access.token}});
    let exec = json!({
        "apiVersion": version, "command": "sh", "args": ["-c", script], "interactiveMode": "Never",
        "env": [{"name": "CREDENTIAL", "value": credential.to_string()}],
    });
    with_user(access, json!({"exec": exec})).cli()
}

#[test]
fn an_exec_plugin_gives_the_credentials_and_does_not_run_for_each_request() {
    let litter = Litter::new(8);
    let cli = with_login(&litter.cluster.admin(), r#"echo >> logins; echo "$CREDENTIAL""#);
    cli.run(litter.policy("--yes")).succeeds();
    litter.assert_cleaned();
    let logins = std::fs::read_to_string(cli.home().join("logins")).unwrap().lines().count();
    assert!(logins <= 3, "{logins} logins");
}

#[test]
fn an_exec_plugin_that_fails_is_quoted_without_its_secrets() {
    let litter = Litter::new(1);
    let admin = litter.cluster.admin();
    let run = with_login(&admin, "echo session $((6 * 7)) has ended >&2; exit 1")
        .run(litter.policy("--yes"));
    run.exits(1).stderr_has("session 42 has ended").never_says(&admin.token);
    litter.assert_untouched();
}

#[test]
fn a_mistake_is_named_with_a_hint_and_nothing_else_is_tried() {
    let litter = Litter::new(1);
    let proxy = Proxy::start(litter.cluster);
    let (cli, admin) = (proxy.cli(), proxy.admin());
    cli.write("broken", format!("users:\n- user: {{token: {}\n  name: [", admin.token));
    let mut dangling = of(&admin);
    dangling.0["current-context"] = json!("renamed");
    cli.write("dangling", dangling.to_string());
    dangling.0["current-context"] = json!("");
    cli.write("unset", dangling.to_string());

    for (flags, kubeconfig, named) in [
        ("--context tset", "", "tset"),
        ("--cluster tset", "", "tset"),
        ("--user tset", "", "tset"),
        ("--kubeconfig missing", "", "missing"),
        ("--kubeconfig broken", "", "broken"),
        ("", "missing", "missing"),
        ("", "broken:.kube/config", "broken"),
        ("", "dangling", "renamed"),
        ("", "unset", "--context"),
    ] {
        let run =
            cli.command(litter.policy(flags)).arg("--yes").env("KUBECONFIG", kubeconfig).run();
        let run = run.exits(1).stderr_has(named).stderr_has("hint:").never_says(&admin.token);
        assert!(run.stderr.lines().count() <= 5, "{run}");
    }
    assert_eq!(proxy.count(When::any()), 0);
}

#[cfg(target_os = "linux")]
#[test]
fn a_pods_credentials_are_used_only_when_there_is_no_kubeconfig() {
    let (litter, cli) = (Litter::new(1), Cli::without_kubeconfig());
    let (own_cluster, configured) = (Proxy::start(litter.cluster), Proxy::start(litter.cluster));
    let in_pod = |flags: &str| cli.in_pod(&own_cluster.admin(), litter.policy(flags)).run();

    in_pod("--yes --context other").exits(1);
    in_pod("--yes --kubeconfig missing").exits(1);
    cli.write(".kube/config", "clusters: [");
    in_pod("--yes").exits(1);
    let kubeconfig = cli.write(".kube/config", of(&configured.admin()).to_string());
    in_pod("--dry-run").succeeds();
    assert_eq!(own_cluster.count(When::any()), 0);

    std::fs::remove_file(kubeconfig).unwrap();
    in_pod("--yes").succeeds();
    assert_eq!(own_cluster.count(When::write()), 1);
    litter.assert_cleaned();
}

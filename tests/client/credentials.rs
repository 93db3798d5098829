//! Credential plugins, and the `oidc` provider.

use std::time::{Duration, Instant};

use e2e::{Cli, Fault, Identity, Kubeconfig, Proxy, Request, Value, When, eventually, json};

use crate::client::scene::Scene;

/// A plugin that counts its runs, and then runs `script`. `issue SECONDS` prints `$STATUS` with
/// that much time left.
fn plugin(status: Value, script: &str) -> Value {
    let version = "client.authentication.k8s.io/v1";
    let script = format!(
        r#"issue() {{
            printf '{{"apiVersion": "{version}", "kind": "ExecCredential", "status": %s, "expirationTimestamp": "%s"}}}}' \
                "${{STATUS%?}}" "$(date -u -d "$1 seconds" +%FT%TZ)"
        }}
        echo "$KUBERNETES_EXEC_INFO" >> logins; run=$(wc -l < logins); {script}"#
    );
    json!({"exec": {
        "apiVersion": version, "command": "sh", "args": ["-c", script], "provideClusterInfo": true,
        "env": [{"name": "STATUS", "value": status.to_string()}], "interactiveMode": "IfAvailable",
    }})
}

fn with_plugin(scene: &Scene, script: &str) -> Cli {
    scene.cli_as(plugin(json!({"token": scene.cluster.admin().token}), script))
}

fn logins(cli: &Cli) -> Vec<Value> {
    let text = std::fs::read_to_string(cli.home().join("logins")).unwrap_or_default();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn a_plugin_runs_once_even_in_its_tokens_last_minute() {
    let scene = Scene::new(30);
    let cli = with_plugin(&scene, "issue 50");
    cli.run(scene.command("--yes")).succeeds().has_steps("done", scene.names());
    let [request] = &logins(&cli)[..] else { panic!("{:?}", logins(&cli)) };
    assert_eq!(request["spec"]["interactive"], false);
    assert_eq!(request["spec"]["cluster"]["server"], scene.proxy.url());
}

#[test]
fn a_plugin_runs_again_when_its_token_has_expired() {
    let scene = Scene::new(2);
    scene.proxy.on(When::delete("configmaps").once(), Fault::delay(Duration::from_secs(3)));
    let cli = with_plugin(&scene, "issue $((run == 1 ? 3 : 600))");
    cli.run(scene.command("--yes --concurrency 1")).succeeds().has_steps("done", scene.names());
    assert_eq!(logins(&cli).len(), 2);
}

#[test]
fn a_token_that_is_refused_to_many_requests_costs_one_login() {
    for refused in [When::list("configmaps"), When::delete("configmaps")] {
        let scene = Scene::new(10);
        let first = r#"[ $run = 1 ] && STATUS='{"token": "first"}'; issue 600"#;
        let bears_first = |request: &Request| request.header("authorization") == "Bearer first";
        scene.proxy.on(refused.and(bears_first), Fault::status(401));
        let as_admin = |request: &mut Request| _ = request.headers.remove("authorization");
        scene.proxy.on(When::any(), Fault::edit_request(as_admin));
        let cli = with_plugin(&scene, first);
        cli.run(scene.command("--yes")).succeeds().has_steps("done", scene.names());
        assert_eq!(logins(&cli).len(), 2);
    }
}

#[test]
fn a_plugins_new_certificate_is_used_in_place_of_the_old() {
    let scene = Scene::new(1);
    let status = |user, group| {
        let Identity { certificate, key } = Identity::client(user, group);
        json!({"clientCertificateData": certificate, "clientKeyData": key})
    };
    let mut config = Kubeconfig::new().context("test", &scene.cluster.admin());
    let script = r#"[ $run = 1 ] || STATUS=$(cat second); issue 2"#;
    config.0["users"][0]["user"] = plugin(status("first", "nobody"), script);
    let cli = config.cli();
    cli.write("second", status("second", "system:masters").to_string());
    let mut run = cli.spawn(scene.command("--yes --watch"));
    run.wait_for_stderr("first");
    scene.cluster.wait_until_gone(&scene.targets[0]);
}

#[test]
fn no_write_waits_out_a_login_after_its_last_check() {
    let scene = Scene::new(40);
    let cli = with_plugin(&scene, "rm slow 2>&- && sleep 2 && touch waiting && sleep 3; issue 600");
    let run = cli.spawn(scene.command("--yes --qps 3 --cascade-check=off"));
    eventually("it watches the Namespace", || scene.proxy.open_watches("namespaces") > 0);
    // By now, a client that rests after logging in is ready to do so again.
    eventually("it has been at work", || scene.proxy.count(When::write()) > 10);

    cli.write("slow", "");
    scene.proxy.on(When::delete("configmaps").once(), Fault::status(401));
    eventually("it is halfway through a login", || cli.home().join("waiting").exists());
    scene.keep_the_namespace();
    let too_late = Instant::now() + Duration::from_secs(2);
    let run = run.wait().succeeds().says("kubectl-cleanup/keep");
    assert_eq!(scene.proxy.count(When::write().and(move |it| it.time > too_late)), 0, "{run}");
}

#[test]
fn a_plugin_that_is_missing_or_prints_nonsense_is_named() {
    let scene = Scene::new(1);
    let mut missing = plugin(json!({}), "");
    missing["exec"]["command"] = "no-such-login".into();
    missing["exec"]["installHint"] = "ask the help desk".into();
    let run = scene.cli_as(missing).run(scene.command("--yes")).exits(1);
    run.stderr_has("`no-such-login` is not installed").stderr_has("hint: ask the help desk");
    let run = with_plugin(&scene, "echo s3cr3t").run(scene.command("--yes")).exits(1);
    run.stderr_has("printed no credentials").never_says("s3cr3t");
    let mut asking = plugin(json!({}), "");
    asking["exec"]["interactiveMode"] = "Always".into();
    scene.cli_as(asking).run(scene.command("--yes")).exits(1).stderr_has("not a terminal");
    assert_eq!(scene.proxy.count(When::any()), 0);
}

#[test]
fn oidc_sends_the_stored_token_and_never_spends_the_refresh_token() {
    let scene = Scene::new(1);
    let issuer = Proxy::start(scene.cluster);
    let run_with = |token: &str| {
        let config = json!({
            "id-token": token, "refresh-token": "good-once", "client-id": "kubectl",
            "idp-issuer-url": issuer.url(),
        });
        let user = json!({"auth-provider": {"name": "oidc", "config": config}});
        scene.cli_as(user).run(scene.command("--yes"))
    };
    for lapsed in ["expired", ""] {
        run_with(lapsed).exits(1).stderr_has("hint: run `kubectl");
    }
    run_with(&scene.cluster.admin().token).succeeds().has_steps("done", scene.names());
    assert_eq!(issuer.count(When::any()), 0);
}

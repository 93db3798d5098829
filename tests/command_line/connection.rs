//! kubectl's connection flags.

use e2e::{Access, Cli, Fault, Identity, Kubeconfig, Port, Proxy, When, authority_pem, json, rule};

use crate::command_line::litter::Litter;

/// Asserts that a dry run with these flags reaches the litter's server and may read there.
#[track_caller]
pub fn assert_connects(litter: &Litter, cli: &Cli, flags: &str) {
    let run = cli.run(litter.policy(format!("--dry-run -o json {flags}")));
    run.succeeds().has_steps("planned", litter.names());
}

pub fn with_bad_token(access: &Access) -> Access {
    Access { token: "expired".into(), ..access.clone() }
}

#[test]
fn context_cluster_and_user_pick_entries() {
    let (litter, closed) = (Litter::new(1), Port::reserve());
    let good = litter.cluster.admin();
    let cli = Kubeconfig::new()
        .context("bad", &with_bad_token(&good).at(format!("https://{closed}")))
        .context("good", &good)
        .cli();
    assert_connects(&litter, &cli, "--context good");
    assert_connects(&litter, &cli, "--cluster good --user good");
    assert_connects(&litter, &cli, &format!("-s {} --token {}", good.server, good.token));
    cli.run(litter.policy("--dry-run --cluster good")).exits(1).stderr_has("Unauthorized");
}

#[test]
fn flags_alone_need_no_kubeconfig() {
    let (litter, cli) = (Litter::new(1), Cli::without_kubeconfig());
    let Access { server, token, .. } = litter.cluster.admin();
    let identity = Identity::client("operator", "system:masters");
    cli.write("ca.crt", authority_pem());
    cli.write("me.crt", identity.certificate);
    cli.write("me.key", identity.key);

    let trusting = format!("--server {server} --certificate-authority ca.crt");
    assert_connects(&litter, &cli, &format!("{trusting} --token {token}"));
    assert_connects(
        &litter,
        &cli,
        &format!("{trusting} --client-certificate me.crt --client-key me.key"),
    );
}

#[test]
fn the_servers_certificate_is_checked_unless_the_user_says_not_to() {
    let litter = Litter::new(1);
    let cli = litter.cluster.cli();
    assert_connects(&litter, &cli, "--tls-server-name localhost");
    cli.run(litter.policy("--yes --tls-server-name other.invalid"))
        .exits(1)
        .stderr_has("certificate");

    let cli = Cli::without_kubeconfig();
    let Access { server, token, .. } = litter.cluster.admin();
    let flags = format!("--server {server} --token {token}");
    cli.run(litter.policy(format!("--yes {flags}"))).exits(1).stderr_has("certificate");
    assert_connects(&litter, &cli, &format!("{flags} --insecure-skip-tls-verify"));
}

#[test]
fn impersonation_applies_to_every_request() {
    let litter = Litter::new(1);
    let proxy = Proxy::start(litter.cluster);
    proxy.cli().run(litter.policy("--yes --as nobody")).exits(1).stderr_has("nobody");
    litter.assert_untouched();

    proxy.forget_requests();
    let user = litter.cluster.user([rule("list watch delete", "", "nodes persistentvolumes")]).user;
    let flags = format!("--yes --as {user} --as-group red --as-group blue --as-uid 42");
    proxy.cli().run(litter.policy(flags)).succeeds();
    for request in proxy.requests(When::any()) {
        let sent = ["user", "group", "uid"].map(|of| request.header(&format!("impersonate-{of}")));
        assert_eq!(sent, [&user, "red\nblue", "42"], "{}", request.path);
    }
    litter.assert_cleaned();
}

#[test]
fn request_timeout_ends_a_request_that_hangs() {
    let litter = Litter::new(1);
    let proxy = Proxy::start(litter.cluster);
    proxy.on(When::list("nodes"), Fault::hang());
    let run = proxy.cli().run(litter.policy("--yes --request-timeout 1s"));
    run.exits(1).stderr_has("within 1s").stderr_has("--request-timeout");
    litter.assert_untouched();
}

#[test]
fn a_server_that_is_down_gets_a_short_error_and_no_other_context_is_tried() {
    let (litter, closed) = (Litter::new(1), Port::reserve());
    let other = Proxy::start(litter.cluster);
    let down = other.admin().at(format!("https://{closed}"));
    let cli = Kubeconfig::new().context("down", &down).context("up", &other.admin()).cli();
    let run = cli.run(litter.policy("--yes")).exits(1).stderr_has(&down.server).stderr_has("hint:");
    assert!(run.stderr.lines().count() <= 5, "{run}");
    assert_eq!(other.count(When::any()), 0);
}

#[test]
fn rejected_credentials_are_named_as_the_cause_and_not_shown() {
    let litter = Litter::new(1);
    let access = Access { token: "s3cr3t-token".into(), ..litter.cluster.admin() };
    let run = access.cli().run(litter.policy("--yes -o json")).exits(1);
    let run = run.stderr_has("Unauthorized").stderr_has("hint:").never_says(&access.token);
    assert_ne!(run.json()["errors"], json!([]), "{run}");
}

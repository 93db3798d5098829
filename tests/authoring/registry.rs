//! Sharing through a real registry, with oras as the other client.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use e2e::objects::config_map;
use e2e::registry::{LOGIN, Registry};
use e2e::*;
use sha2::{Digest, Sha256};

use crate::authoring::stub;

fn rule(prefix: &str) -> String {
    format!("rule: sweep\ndelete: configmaps\nwhen: object.metadata.name.startsWith('{prefix}')\n")
}

/// With a cache of its own, which holds nothing that another test has pulled.
fn plugin(cli: &Cli, arguments: &str) -> Invocation {
    let cache = cli.home().join("cache/kubectl-cleanup");
    if !cache.exists() {
        let compiled = tools::cache().unwrap().join("compiled/kubectl-cleanup/compiled");
        fs::create_dir_all(&cache).and(fs::create_dir_all(&compiled)).unwrap();
        std::os::unix::fs::symlink(compiled, cache.join("compiled")).unwrap();
    }
    cli.command(arguments).env("XDG_CACHE_HOME", cli.home().join("cache"))
}

fn plain(cli: &Cli, arguments: &str) -> Output {
    plugin(cli, &format!("policy {arguments} --plain-http")).run()
}

fn oras(cli: &Cli, arguments: &str) -> Invocation {
    let oras = tools::conda(&["oras=1.2"]).unwrap().join("oras");
    cli.program(oras, arguments.replace("oci://", ""))
}

fn line(output: Output) -> String {
    output.succeeds().stdout.trim().to_owned()
}

fn digest(bytes: impl AsRef<[u8]>) -> String {
    format!("sha256:{:x}", Sha256::digest(bytes))
}

fn shown(cli: &Cli) -> Value {
    plugin(cli, "policy show sweep -o json").run().succeeds().json()
}

#[test]
fn a_component_has_the_wasm_layout_and_oras_pulls_it() {
    let (registry, cli) = (Registry::plain(), Cli::without_kubeconfig());
    let (tag, component) =
        (registry.address("team/sweep:v1"), stub::component(&stub::manifest("sweep", &["read"])));
    cli.write("any.wasm", &component);
    let pinned = line(plain(&cli, &format!("push any.wasm {tag}")));
    assert_eq!(line(plain(&cli, &format!("push any.wasm {tag}"))), pinned);
    let resolved = line(oras(&cli, &format!("resolve --plain-http {tag}")).run());
    assert_eq!(pinned, registry.address(&format!("team/sweep@{resolved}")));

    let fetch = |what: &str| {
        oras(&cli, &format!("manifest {what} --plain-http {tag}")).run().succeeds().json()
    };
    let (manifest, config) = (fetch("fetch"), fetch("fetch-config"));
    assert_eq!(manifest["config"]["mediaType"], "application/vnd.wasm.config.v0+json");
    assert_eq!(manifest["layers"][0]["mediaType"], "application/wasm");
    assert_eq!((&config["architecture"], &config["os"]), (&json!("wasm"), &json!("wasip2")));
    assert_eq!(config["layerDigests"], json!([digest(&component)]));
    assert_eq!(config["component"]["exports"], json!(["kubectl-cleanup:policy/policy@1.0.0"]));
    oras(&cli, &format!("pull --plain-http {tag}")).run().succeeds();
    assert_eq!(fs::read(cli.home().join("sweep.wasm")).unwrap(), component);

    plain(&cli, &format!("install {tag}")).exits(3).stderr_has("configmaps").stderr_has(&pinned);
    plain(&cli, &format!("install {tag} --yes")).succeeds();
    assert_eq!(shown(&cli)["digest"], digest(&component));
}

#[test]
fn a_moved_tag_changes_nothing_that_is_installed() {
    let (registry, cli) = (Registry::plain(), Cli::without_kubeconfig());
    let tag = registry.address("sweep:v1");
    let push = |text: &str| {
        cli.write("sweep.yaml", text);
        oras(&cli, &format!("push --plain-http {tag} sweep.yaml")).run().succeeds();
        line(plain(&cli, &format!("pull {tag}")))
    };
    let first = push(&rule("old-"));
    plain(&cli, &format!("install {tag} --yes")).succeeds();
    let wider = rule("").replace("configmaps", "[configmaps, secrets]");
    assert_ne!(push(&wider), first);
    plain(&cli, &format!("install {tag}")).exits(3).stderr_has("(new)");
    plain(&cli, &format!("install {tag} --yes --sha256 {}", digest(rule("old-")))).exits(1);
    assert_eq!(
        (&shown(&cli)["origin"], &shown(&cli)["digest"]),
        (&json!(first), &json!(digest(rule("old-"))))
    );

    plain(&cli, &format!("install {tag} --yes")).succeeds();
    assert_eq!(shown(&cli)["digest"], digest(wider));
}

#[test]
fn a_run_by_digest_pulls_once_and_then_works_offline() {
    let (cluster, mut registry) = (Cluster::shared(), Registry::private());
    let (cli, namespace) = (cluster.cli(), cluster.namespace("pulled"));
    let (tag, authority) = (registry.address("sweep:v1"), cli.write("ca.pem", authority_pem()));
    let run = |arguments: &str| plugin(&cli, arguments).env("SSL_CERT_FILE", &authority).run();
    let login = format!("login --ca-file ca.pem -u {} --password-stdin {}", LOGIN.0, registry.port);
    oras(&cli, &login).stdin(LOGIN.1).run().succeeds();
    cli.write("sweep.yaml", rule("old-"));
    let pinned = line(run(&format!("policy push sweep.yaml {tag}")));

    let [old, other] = ["old-1", "new-1"].map(|name| cluster.create(&config_map(&namespace, name)));
    run(&format!("{tag} -n {namespace} --yes")).exits(2).stderr_has("a tag can be moved");
    let plan = run(&format!("{pinned} -n {namespace} --dry-run -o json")).succeeds();
    cli.write("plan.json", plan.has_steps("planned", ["old-1"]).stdout);

    // A cache that was tampered with is fetched again.
    let cached = cli.home().join("cache/kubectl-cleanup/pulled").join(&digest(rule("old-"))[7..]);
    fs::write(&cached, rule("")).unwrap();
    run(&format!("{pinned} -n {namespace} --dry-run -o json")).has_steps("planned", ["old-1"]);

    registry.stop();
    run(&format!("policy rbac {pinned} -n {namespace}")).succeeds().stdout_has("configmaps");
    let entry = json!({"policy": pinned, "namespace": namespace});
    cli.write("team/cleanup.yaml", json!({"policies": [entry]}).to_string());
    run("run team/cleanup.yaml --dry-run -o json").succeeds().has_steps("planned", ["old-1"]);
    run("apply plan.json --yes -o json").succeeds().has_steps("done", ["old-1"]);
    assert!(!cluster.exists(&old) && cluster.is_alive(&other));
    fs::remove_file(cached).unwrap();
    run(&format!("{pinned} -n {namespace} --yes")).exits(1).stderr_has("cannot reach");
}

#[test]
fn dockers_helpers_log_in_and_a_refusal_says_what_to_do() {
    let (registry, cli) = (Registry::private(), Cli::without_kubeconfig());
    let authority = cli.write("ca.pem", authority_pem());
    cli.write("sweep.yaml", rule("old-"));
    let push = || plugin(&cli, &format!("policy push sweep.yaml {}", registry.address("sweep:v1")));
    let trusting = || push().env("SSL_CERT_FILE", &authority).run();
    let helper = |script: String| {
        let path = cli.write(
            ".local/bin/docker-credential-test",
            format!("#!/bin/sh\ncat >asked\n{script}\n"),
        );
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    };
    let answering =
        |secret: &str| format!("echo '{}'", json!({"Username": LOGIN.0, "Secret": secret}));

    push().run().exits(1).stderr_has("SSL_CERT_FILE");
    trusting().exits(1).stderr_has("without a login").stderr_has("docker login");
    for config in ["", r#"{"credsStore": ""}"#] {
        cli.write(".docker/config.json", config);
        trusting().exits(1).stderr_has("without a login");
    }
    let stale = json!({registry.port.to_string(): {"auth": ""}});
    cli.write(".docker/config.json", json!({"credsStore": "test", "auths": stale}).to_string());
    trusting().exits(1).stderr_has("`docker-credential-test`");
    helper("echo credentials not found in native keychain; exit 1".into());
    trusting().exits(1).stderr_has("without a login");
    helper(answering("wrong-secret"));
    trusting().exits(1).stderr_has("refuses this login").never_says("wrong-secret");
    helper(answering(LOGIN.1));
    trusting().succeeds();
    assert_eq!(fs::read_to_string(cli.home().join("asked")).unwrap(), registry.port.to_string());
}

#[test]
fn a_registry_that_hands_out_tokens_lets_a_user_push_and_anyone_install() {
    let (registry, address) = (Registry::hosted(), "team/sweep:v1");
    let [author, stranger] = [(); 2].map(|()| Cli::without_kubeconfig());
    let policy = |cli: &Cli, words: &str| {
        let command = plugin(cli, &format!("policy {words} {}", registry.address(address)));
        command.env("SSL_CERT_FILE", cli.write("ca.pem", authority_pem())).run()
    };
    author.write("sweep.yaml", rule("old-"));
    policy(&author, "push sweep.yaml").exits(1).stderr_has("docker login");
    let login = json!({"username": LOGIN.0, "password": LOGIN.1});
    let logins = json!({"auths": {registry.port.to_string(): login}});
    author.write(".docker/config.json", logins.to_string());
    let pinned = line(policy(&author, "push sweep.yaml"));

    policy(&stranger, "install --yes").succeeds();
    assert!(shown(&stranger).to_string().contains(&pinned));
}

#[test]
fn a_registry_can_neither_have_a_login_sent_in_the_clear_nor_send_without_end() {
    let (registry, cli) = (Proxy::start(Cluster::shared()), Cli::without_kubeconfig());
    let pull = || {
        let command =
            plugin(&cli, &format!("policy pull oci://127.0.0.1:{}/a/b:v1", registry.port()));
        command.env("SSL_CERT_FILE", cli.write("ca.pem", authority_pem())).run()
    };
    let challenge = format!(r#"Bearer realm="http://127.0.0.1:{}/token""#, registry.port());
    let refusal = Response::failure(401, "who?").header("www-authenticate", &challenge);
    registry.on(When::any().once(), Fault::respond(refusal));
    pull().exits(1).stderr_has("over plain HTTP");
    registry.on(When::any(), Fault::respond(Response::new(200, "text/plain", vec![b' '; 5 << 20])));
    pull().exits(1).stderr_has("larger than 4 MiB");
}

#[test]
fn a_namesake_from_another_repository_or_a_lower_age_is_no_silent_upgrade() {
    let (registry, cli) = (Registry::plain(), Cli::without_kubeconfig());
    let install = |place: &str, age: &str, flags: &str| {
        cli.write("sweep.yaml", format!("{}olderThan: {age}\n", rule("old-")));
        plain(&cli, &format!("push sweep.yaml {}", registry.address(place))).succeeds();
        plain(&cli, &format!("install {} {flags}", registry.address(place)))
    };
    install("ours:v1", "7d", "--yes").succeeds();
    install("ours:v2", "30d", "").succeeds();
    install("ours:v3", "1d", "").exits(3);
    install("theirs:v1", "30d", "").exits(3).stderr_has("it replaces the `sweep`");

    let pull = plugin(&cli, &format!("policy pull {} --plain-http", registry.address("ours:v1")));
    pull.env("XDG_CACHE_HOME", cli.write("file", "")).run().exits(1).stderr_has("cannot keep");
}

#[test]
fn what_is_wrong_is_refused_and_nothing_is_installed() {
    let (registry, cli) = (Registry::plain(), Cli::without_kubeconfig());
    let tag = registry.address("sweep:v1");
    let install = |address: &str| plain(&cli, &format!("install {address} --yes")).exits(1);
    cli.write("sweep.yaml", rule("old-"));
    cli.write("notes.yaml", "not: a policy");
    cli.run(format!("policy push sweep.yaml {tag}")).exits(1).stderr_has("--plain-http");
    plain(&cli, &format!("push notes.yaml {tag}")).exits(2);
    plain(&cli, &format!("push unused {tag}")).exits(2);
    plain(&cli, "push sweep.yaml oci://team/sweep").exits(2);
    install(&tag).stderr_has("does not have it");

    let pinned = line(plain(&cli, &format!("push sweep.yaml {tag}")));
    plugin(&cli, &format!("{pinned} --dry-run")).run().exits(1).stderr_has("--plain-http");
    let two = registry.address("sweep:two");
    oras(&cli, &format!("push --plain-http {two} sweep.yaml notes.yaml")).run().succeeds();
    install(&two).stderr_has("2 layers");

    for (size, why) in [(1_u64 << 30, "larger than 128"), (5, "larger than its manifest says")] {
        let mut manifest = oras(&cli, &format!("manifest fetch --plain-http {tag}")).run().json();
        manifest["layers"][0]["size"] = size.into();
        cli.write("manifest.json", manifest.to_string());
        let sized = registry.address("sweep:sized");
        oras(&cli, &format!("manifest push --plain-http {sized} manifest.json")).run().succeeds();
        install(&sized).stderr_has(why);
    }

    fs::write(registry.blob_path(&digest(rule("old-"))), rule("new-")).unwrap();
    install(&pinned).stderr_has("digest");
    let manifest = registry.blob_path(pinned.split_once('@').unwrap().1);
    let text = fs::read_to_string(&manifest).unwrap();
    fs::write(manifest, text.replace(&digest(rule("old-")), &digest("not: a policy"))).unwrap();
    install(&pinned).stderr_has("digest");
    assert!(!cli.data_dir().join("policies").exists());
}

#[test]
fn cosign_verifies_the_digest_that_a_push_prints() {
    let (registry, cli) = (Registry::plain(), Cli::without_kubeconfig());
    let closed = Port::reserve();
    let program = tools::conda(&["cosign=3.0"]).unwrap().join("cosign");
    let cosign = |arguments: &str| {
        let cosign =
            cli.program(&program, arguments.replace("oci://", "")).env("COSIGN_PASSWORD", "");
        // It looks for Sigstore's roots even when it needs none.
        let nowhere = format!("http://{closed}");
        cosign.env("TUF_MIRROR", &nowhere).env("HTTPS_PROXY", &nowhere).run()
    };
    let [signed, unsigned] = ["old-", ""].map(|prefix| {
        cli.write("sweep.yaml", rule(prefix));
        line(plain(&cli, &format!("push sweep.yaml {}", registry.address("sweep:v1"))))
    });
    cosign("generate-key-pair").succeeds();
    // With no transparency log, so that nothing leaves this machine.
    let offline = "--use-signing-config=false --tlog-upload=false --new-bundle-format=false";
    cosign(&format!("sign --yes --key cosign.key {offline} {signed}")).succeeds();
    let verify = "verify --key cosign.pub --insecure-ignore-tlog --new-bundle-format=false";
    cosign(&format!("{verify} {signed}")).succeeds().stdout_has(signed.split_once('@').unwrap().1);
    cosign(&format!("{verify} {unsigned}")).exits(10);
    plain(&cli, &format!("install {signed} --yes")).succeeds();
    assert_eq!(shown(&cli)["origin"], signed);
}

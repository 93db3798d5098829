//! Journals in a bucket that many runs share.

use std::sync::LazyLock;

use e2e::objects::name;
use e2e::{Cli, Fault, Invocation, ObjectStore, Proxy, Signal, When, authority_pem, unique};

use super::scene::Scene;

/// A folder of the bucket, behind a proxy of its own.
struct Shared {
    proxy: Proxy,
    url: String,
}

impl Shared {
    fn new() -> Self {
        static STORE: LazyLock<ObjectStore> = LazyLock::new(ObjectStore::start);
        let proxy = Proxy::start(&STORE.api);
        proxy.on(When::any(), Fault::edit_request(|it| drop(it.headers.remove("authorization"))));
        Self { proxy, url: format!("s3://journals/{}", unique("team")) }
    }

    fn command(&self, cli: &Cli, arguments: impl AsRef<str>) -> Invocation {
        let run = cli.command(arguments).env("SSL_CERT_FILE", cli.write("ca.pem", authority_pem()));
        ObjectStore::reached_at(&self.proxy.url(), run).env("KUBECTL_CLEANUP_BACKUP_DIR", &self.url)
    }
}

fn put() -> When {
    When::any().and(|request| request.method == "PUT")
}

#[test]
fn runs_on_several_machines_share_a_bucket_and_another_undoes_them() {
    let (bucket, scenes) = (Shared::new(), [Scene::config_maps(3), Scene::config_maps(2)]);
    let start = |it: &Scene| bucket.command(&it.cli, it.command("--yes -o json")).spawn();
    let runs = scenes.each_ref().map(start).map(|run| run.wait().succeeds());

    for (scene, run) in scenes.iter().zip(runs) {
        assert!(scene.gone() == scene.names() && !scene.cli.state_dir().exists(), "{run}");
        let (colleague, report) = (scene.proxy.cli(), run.json());
        let id = report["run"].as_str().unwrap();
        let found = format!("history cm/{}", name(&scene.targets[0]));
        bucket.command(&colleague, found).run().succeeds().says(id);
        let restore = bucket.command(&colleague, format!("restore {id} --yes -o json")).run();
        restore.succeeds().has_steps("done", scene.names());
    }
    let cli = &scenes[0].cli;
    bucket.command(cli, "history prune --older-than 0s").run().succeeds();
    bucket.command(cli, "restore last --yes").run().exits(1);
}

#[test]
fn nothing_is_deleted_until_the_bucket_has_its_backup() {
    let (bucket, scene) = (Shared::new(), Scene::config_maps(2));
    let run = || bucket.command(&scene.cli, scene.command("--yes -o json")).run();
    for fault in [Fault::status(403), Fault::status(500), Fault::lose_response()] {
        let rule = bucket.proxy.on(put(), fault);
        scene.assert_no_writes(&run().exits(1).says(&bucket.url));
        rule.lift();
    }
    bucket.proxy.on(put().times(2), Fault::status(503));
    scene.assert_deleted(&run().succeeds(), [0, 1]);
}

#[test]
fn a_killed_run_is_undone_from_the_bucket() {
    let (bucket, scene) = (Shared::new(), Scene::config_maps(1));
    scene.proxy.on(When::delete("configmaps"), Fault::hang());
    let run = bucket.command(&scene.cli, scene.command("--yes")).spawn();
    scene.proxy.wait_for(When::delete("configmaps"));
    run.stop(Signal::KILL);
    scene.cluster.delete(&scene.targets[0]);
    let restore = bucket.command(&scene.proxy.cli(), "restore last --yes -o json").run();
    restore.succeeds().has_steps("done", scene.names());
}

//! `--max-deletes` as a percentage.

use e2e::objects::*;
use e2e::*;

use crate::warning::scene::*;

#[test]
fn a_share_is_of_each_type_in_scope() {
    let (scene, elsewhere) = (Scene::new(), Scene::new());
    let old = scene.expired("old");
    for name in ["a", "b", "c"] {
        scene.fresh(name);
        elsewhere.fresh(name);
        scene.cluster.create(&pod(&scene.ns, name));
    }
    let run = |flags: &str| scene.cli.run(format!("expired cm,pods -n {} {flags}", scene.ns));
    run("--max-deletes 20% --yes").exits(1).stderr_has("1 of the 4 configmaps");
    run("--max-deletes 25% --yes --exclude cm/a").exits(1).stderr_has("1 of the 3 configmaps");
    for bad in ["101%", "%", "NaN%", "1.5"] {
        run(&format!("--max-deletes {bad} --yes")).exits(2);
    }

    scene.cli.write("plan.json", run("--max-deletes 25% --dry-run -o json").succeeds().stdout);
    scene.cli.run("apply plan.json --yes --max-deletes 10%").exits(1);
    assert!(scene.cluster.is_alive(&old));
    scene.cli.run("apply plan.json --yes").succeeds();
    assert!(!scene.cluster.exists(&old));
}

#[test]
fn a_selector_narrows_the_scope_unless_it_is_the_whole_rule() {
    let scene = Scene::new();
    let old = scene.expired("old");
    let others = ["a", "b", "c"].map(|name| scene.fresh(name));
    let flags = format!("-n {} -l {TTL} --yes", scene.ns);
    let run =
        |rule: &str, share: &str| scene.cli.run(format!("{rule} {flags} --max-deletes {share}"));
    run("expired cm", "50%").exits(1).stderr_has("1 of the 1 configmaps");
    run("where cm true", "50%").exits(1).stderr_has("1 of the 1 configmaps");
    run("where cm", "20%").exits(1).stderr_has("1 of the 4 configmaps");
    assert!(scene.cluster.is_alive(&old));
    run("where cm", "25%").succeeds();
    assert!(!scene.cluster.exists(&old) && others.iter().all(|it| scene.cluster.is_alive(it)));
}

#[test]
fn under_watch_it_is_for_each_minute() {
    let scene = Scene::new();
    let maps = Vec::from_iter((0..10).map(|number| scene.expired(&format!("old-{number}"))));
    let mut watch = scene.cli.spawn(scene.command("--max-deletes 20% --watch --yes"));
    watch.wait_until("two have gone", |run| run.stdout().lines().count() >= 2);
    watch.stop(Signal::TERM).succeeds();
    assert_eq!(maps.iter().filter(|map| scene.cluster.exists(*map)).count(), 8);
}

//! Pages that are too large to hold whole.

use e2e::objects::{config_map, crd, merged, name};
use e2e::{Fault, Request, Value, When, json};

use crate::client::scene::{Scene, expired};

/// Twelve megabytes, of which half is more than is held back before any is passed on.
fn fill(scene: &mut Scene, object: impl Fn(&str) -> Value) {
    let bulk = json!({"data": {"bulk": "x".repeat(500_000)}});
    let objects = (0..24).map(|number| merged(object(&format!("big-{number:02}")), bulk.clone()));
    scene.targets = scene.cluster.create_all(objects.map(expired));
}

fn is_whole(request: &Request) -> bool {
    !request.header("accept").contains("PartialObjectMetadata")
}

#[test]
fn a_large_page_that_breaks_off_is_neither_lost_nor_counted_twice() {
    let mut scene = Scene::new(0);
    let namespace = scene.namespace.clone();
    fill(&mut scene, |name| config_map(&namespace, name));
    let plan = format!("unused configmaps -n {namespace} --local-evidence --older-than 0s");
    let first = |request: &Request| request.parameter("continue").is_empty();
    for cuts_the_first in [true, false] {
        scene.proxy.clear();
        let limit = if cuts_the_first { "500" } else { "1" };
        let shorten = move |it: &mut Request| _ = it.query.insert("limit".into(), limit.into());
        scene.proxy.on(When::list("configmaps").and(first), Fault::edit_request(shorten));
        let page = When::list("configmaps").and(move |it| first(it) == cuts_the_first);
        let cut = scene.proxy.on(page.once(), Fault::cut_body());
        let run = scene.proxy.cli().run(format!("{plan} --dry-run -o json")).succeeds();
        run.has_steps("planned", scene.names());
        assert_eq!(cut.hits(), 1);
    }
}

#[test]
fn a_failure_of_the_page_that_is_asked_for_ahead_counts_like_any_other() {
    let mut scene = Scene::new(0);
    let namespace = scene.namespace.clone();
    fill(&mut scene, |name| config_map(&namespace, name));
    let plan = format!("unused configmaps -n {namespace} --local-evidence --older-than 0s");
    let is_later = |request: &Request| !request.parameter("continue").is_empty();
    for (code, exit) in [(410, 0), (403, 1)] {
        scene.proxy.clear();
        let shorten = |it: &mut Request| _ = it.query.insert("limit".into(), "1".into());
        let pages = || When::list("configmaps").and(is_whole);
        scene.proxy.on(pages().and(move |it| !is_later(it)), Fault::edit_request(shorten));
        let third = scene.proxy.on(pages().and(is_later).after(1).once(), Fault::status(code));
        let run = scene.proxy.cli().run(format!("{plan} --dry-run -o json")).exits(exit);
        run.has_steps("planned", if exit == 0 { scene.names() } else { Vec::new() });
        assert_eq!(third.hits(), 1);
    }
}

/// Their lists give the kind and the version last.
#[test]
fn large_custom_objects_are_backed_up_and_restored_even_with_one_read_at_a_time() {
    let mut scene = Scene::new(0);
    let namespace = scene.namespace.clone();
    scene.cluster.install_crds([crd("example.com/v1", "Blob", "blobs", "Namespaced")]);
    let blob = json!({"apiVersion": "example.com/v1", "kind": "Blob"});
    fill(&mut scene, |name| merged(config_map(&namespace, name), blob.clone()));
    let cli = scene.proxy.cli();
    let run = cli.run(format!("expired blobs -n {namespace} --yes --concurrency 1 -o json"));
    run.succeeds().has_steps("done", scene.names());
    assert_eq!(scene.proxy.count(When::list("blobs").and(is_whole)), 1);

    cli.run("restore last --yes").succeeds();
    for target in &scene.targets {
        assert!(scene.cluster.get(target)["data"] == target["data"], "{}", name(target));
    }
}

#[test]
fn a_compressed_list_reads_the_same() {
    let mut scene = Scene::new(0);
    let namespace = scene.namespace.clone();
    fill(&mut scene, |name| config_map(&namespace, name));
    // Nothing is compressed for a server that has a loopback address.
    let cli = crate::client::proxies::far_away(scene.cluster);
    let run = cli.run(scene.command("--yes"));
    run.succeeds().has_steps("done", scene.names());
}

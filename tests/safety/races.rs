//! A step runs only on the object that was judged, and only while it still holds.

use std::time::Duration;

use e2e::objects::{name, namespace, node};
use e2e::{Api, Fault, Output, Value, When, json};

use crate::safety::scene::*;

const COUNT: usize = 3;
const LAST: usize = COUNT - 1;

/// Something that happens to the last volume of a plan, after which it must stay.
#[derive(Clone, Copy, PartialEq)]
enum Change {
    /// The namesake is just as stale, but nobody has approved it.
    Recreated,
    Bound,
    Marked,
    NodeReturns,
}

const CHANGES: [(&str, Change); 4] = [
    ("a namesake is recreated", Change::Recreated),
    ("the volume is bound", Change::Bound),
    ("a keep mark is added", Change::Marked),
    ("the node returns", Change::NodeReturns),
];

impl Change {
    fn make(self, api: &Api, volume: &Value) {
        match self {
            Self::Recreated => recreate(api, volume),
            Self::Bound => drop(api.set_status(volume, json!({"phase": "Bound"}))),
            Self::Marked => drop(api.patch(volume, keep_mark())),
            // A scene's node is named like its class.
            Self::NodeReturns => {
                api.ensure(&node(volume["spec"]["storageClassName"].as_str().unwrap()))
            }
        }
    }

    /// `sent` deletes were on their way before the change.
    #[track_caller]
    fn assert_heeded(self, scene: &Scene, run: &Output, sent: usize) {
        let deleted = if self == Self::NodeReturns { sent } else { LAST };
        let names = scene.names();
        let run = run
            .clone()
            .has_steps("done", &names[..deleted])
            .has_steps("skipped", &names[deleted..]);
        let left = scene.targets.iter().filter(|volume| scene.cluster.is_alive(*volume));
        assert_eq!(Vec::from_iter(left.map(name)), names[deleted..], "the volumes left\n{run}");
        assert!(run.steps("skipped").iter().all(|step| step["detail"].is_string()), "{run}");
    }
}

#[test]
fn a_change_before_the_prompt_is_answered_is_heeded() {
    each(CHANGES, |change| {
        let scene = Scene::volumes(COUNT);
        scene.proxy.on(When::any().verb("watch"), Fault::silence_watch());
        let mut run = scene.cli.terminal(scene.command("-o json"));
        run.wait_for_prompt();
        change.make(scene.cluster, &scene.targets[LAST]);
        run.answer("y");
        change.assert_heeded(&scene, &run.wait().succeeds(), 0);
    });
}

#[test]
fn a_change_between_plan_and_apply_is_heeded() {
    each(CHANGES, |change| {
        let scene = Scene::volumes(COUNT);
        scene.save_plan("");
        change.make(scene.cluster, &scene.targets[LAST]);
        // The namesake is a step that was planned and not approved.
        let code = if change == Change::Recreated { 3 } else { 0 };
        change.assert_heeded(
            &scene,
            &scene.cli.run("apply plan.json --yes -o json").exits(code),
            0,
        );
    });
}

#[test]
fn a_change_in_the_middle_of_a_run_is_heeded() {
    each(CHANGES, |change| {
        let scene = Scene::volumes(COUNT);
        let volume = scene.targets[LAST].clone();
        scene.during_first_delete(UNJUDGED, move |api| change.make(api, &volume));
        change.assert_heeded(&scene, &scene.run("--yes --concurrency 1").succeeds(), 1);
    });
}

#[test]
fn a_change_to_the_target_is_heeded_even_at_the_last_moment() {
    each(CHANGES.into_iter().filter(|(_, it)| *it != Change::NodeReturns), |change| {
        let scene = Scene::volumes(COUNT);
        let (api, volume) = (scene.cluster.api(), scene.targets[LAST].clone());
        let its_delete = When::write().named(name(&volume)).once();
        scene.proxy.on(When::watch(VOLUMES), Fault::silence_watch());
        scene.proxy.on(its_delete, Fault::before(move |_| change.make(&api, &volume)));
        change.assert_heeded(&scene, &scene.run("--yes").succeeds(), LAST);
    });
}

#[test]
fn a_keep_mark_on_the_namespace_stops_a_run() {
    let scene = Scene::config_maps(COUNT);
    let marked = namespace(&scene.name);
    scene.during_first_delete(UNJUDGED, move |api| drop(api.patch(&marked, keep_mark())));
    let run = scene.run("--yes --concurrency 1").succeeds().says(KEEP);
    scene.assert_deleted(&run.has_steps("skipped", &scene.names()[1..]), [0]);
}

#[test]
fn a_run_does_not_chase_a_controller_that_recreates_things() {
    let scene = Scene::config_maps(2);
    let (api, targets) = (scene.cluster.api(), scene.targets.clone());
    let put_back = move |_: &_| targets.iter().for_each(|target| api.ensure(&as_new(target)));
    scene.proxy.on(When::write(), Fault::after(put_back));
    scene.proxy.on(When::write(), Fault::delay(Duration::from_millis(300)));
    scene.assert_deleted(&scene.run("--yes --concurrency 1").succeeds(), 0..2);
    assert_eq!(scene.proxy.count(When::write()), 2);
}

#[test]
fn a_run_does_not_wait_for_deletes_that_an_outage_swallowed() {
    let scene = Scene::config_maps(40);
    let lost = scene.proxy.on(When::write().after(10), Fault::disconnect());
    let run = scene.cli.spawn(scene.command("--yes --timeout 30s -o json"));
    lost.wait_for_hits(30);
    // A server that is starting refuses at once, so the list fails before the deletes give up.
    let down = scene.proxy.on(When::list("configmaps"), Fault::status(403));
    scene.proxy.expire_watches("configmaps");
    down.wait_for_hits(3);
    scene.proxy.clear();

    let run = run.wait().never_says("is not being deleted");
    assert_eq!(run.names("done"), scene.gone(), "{run}");
    assert_eq!(run.code == Some(0), scene.gone().len() == 40, "{run}");
}

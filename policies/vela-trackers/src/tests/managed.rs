use super::modern::{compression, typed, versioned};
use super::*;

const WEB: &str = "ConfigMap/prod/web";

fn listing<const N: usize>(tracker: Value, references: [Value; N]) -> Value {
    with(tracker, ["spec", "managedResources"], references)
}

fn old() -> Value {
    listing(versioned(1), [reference("web"), reference("gone")])
}

fn owned_by(name: &str) -> Value {
    let labels = json!({"app.oam.dev/name": name, "app.oam.dev/namespace": "prod"});
    with(config_map("web"), ["metadata", "labels"], labels)
}

fn shared(owner: &str, sharers: &str) -> Value {
    annotated(owned_by(owner), "app.oam.dev/shared-by", sharers)
}

/// What the delete of the tracker `v1` takes.
fn takes(scenario: Scenario) -> Vec<String> {
    let plan = plan(scenario);
    let step = plan.steps.iter().find(|step| step.summary == delete("v1"));
    step.unwrap_or_else(|| panic!("{plan:#?}")).takes.clone()
}

#[test]
fn an_outdated_tracker_takes_what_no_staying_tracker_lists() {
    let web = |field, value: &str| [with(reference("web"), [field], value)];
    let packed = compression("zstd", json!([reference("web")]));
    let root = || listing(typed("root", "root", 0), [reference("web")]);
    for (others, taken) in [
        (vec![versioned(3)], true),
        (vec![listing(versioned(3), web("cluster", "local"))], false),
        (vec![listing(versioned(3), web("apiVersion", "v2"))], false),
        (vec![with(versioned(3), ["spec", "compression"], packed)], false),
        (vec![listing(versioned(3), web("cluster", "east"))], true),
        (vec![listing(versioned(3), web("namespace", "test"))], true),
        (vec![listing(versioned(3), web("apiVersion", "example.com/v1"))], true),
        (vec![versioned(3), root()], false),
        (vec![versioned(3), terminating(root())], true),
        (vec![versioned(3), listing(versioned(2), [reference("web")])], true),
    ] {
        let scenario = hub([app(), old(), config_map("web")]).objects(others.clone());
        assert_eq!(takes(scenario), Vec::from_iter(taken.then_some(WEB)), "{others:?}");
    }
}

#[test]
fn a_cluster_scoped_object_is_the_same_under_any_namespace() {
    let listed = |namespace| {
        [json!({"apiVersion": "v1", "kind": "Node", "name": "n", "namespace": namespace})]
    };
    let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n"}});
    let scenario = hub([app(), node, listing(versioned(1), listed("prod"))]);
    assert_eq!(takes(scenario.clone().object(versioned(3))), ["Node/n"]);
    assert!(takes(scenario.object(listing(versioned(3), listed("")))).is_empty());
}

#[test]
fn what_vela_lets_go_of_is_not_taken_and_holds_no_abandoned_tracker() {
    let skipping = || listing(versioned(1), [with(reference("web"), ["skipGC"], true)]);
    let packed = compression("gzip", &skipping()["spec"]["managedResources"]);
    for (tracker, object, why) in [
        (old(), config_map("web"), None),
        (old(), owned_by("shop"), None),
        (old(), shared("shop", "prod/shop"), None),
        (old(), shared("blog", "prod/shop"), None),
        (skipping(), owned_by("shop"), Some("it is marked skipGC")),
        (
            with(versioned(1), ["spec", "compression"], packed),
            owned_by("shop"),
            Some("it is marked skipGC"),
        ),
        (old(), owned_by("blog"), Some("it belongs to prod/blog")),
        (old(), shared("blog", "prod/blog"), Some("it is shared with prod/blog")),
        (old(), shared("shop", "prod/shop,test/shop"), Some("it is shared with test/shop")),
    ] {
        let scenario = hub([tracker, object.clone()]);
        let taken = takes(scenario.clone().objects([app(), versioned(3)]));
        assert_eq!(taken.is_empty(), why.is_some(), "{object}");

        let abandoned = plan(scenario.argument("all", true));
        assert_eq!(abandoned.summary(), Vec::from_iter(why.map(|_| delete("v1"))), "{object}");
        assert!(abandoned.steps.iter().all(|step| step.takes.is_empty()));
        assert_eq!(abandoned.why_kept(WEB), why);
    }
}

#[test]
fn a_terminating_application_takes_everything_unless_it_orphans() {
    let trackers = [old(), listing(versioned(3), [reference("web")])];
    let scenario = hub(trackers).object(config_map("web")).argument("all", true);
    assert_eq!(takes(scenario.clone().object(terminating(app()))), [WEB]);
    let orphaning = with(app(), ["metadata", "finalizers"], ["app.oam.dev/orphan-resource"]);
    assert!(takes(scenario.object(terminating(orphaning))).is_empty());
}

#[test]
fn a_member_that_is_down_holds_back_only_the_trackers_that_would_take_from_it() {
    let in_east = |name| [with(reference(name), ["cluster"], "east")];
    let trackers =
        [(1, "web"), (2, "api"), (3, "api")].map(|(n, it)| listing(versioned(n), in_east(it)));
    let scenario = hub(trackers).object(app());
    assert_eq!(takes(scenario.clone().objects_on(&gateway("east"), [config_map("web")])), [WEB]);

    let plan = plan(scenario.unavailable(&gateway("east"), ""));
    assert_eq!(plan.summary(), [delete("v2")]);
    assert!(plan.errors[0].starts_with("tracker v1: ") && plan.errors[0].contains("cluster east"));
}

#[test]
fn a_current_tracker_that_cannot_be_unpacked_keeps_the_old_ones() {
    let garbled = json!({"type": "gzip", "data": "AAAA"});
    let plan = plan(hub([app(), old(), with(versioned(3), ["spec", "compression"], garbled)]));
    assert!(plan.steps.is_empty() && plan.errors[0].contains("what v3 manages"));
}

#[test]
fn a_type_that_resource_leaves_out_keeps_the_tracker() {
    let scenario = hub([app(), old(), versioned(3), config_map("web")]);
    assert_eq!(takes(scenario.clone().argument("resource", ["pods", "ConfigMap"])), [WEB]);
    let plan = plan(scenario.argument("resource", ["pods"]));
    assert!(plan.steps.is_empty() && plan.errors[0].contains("configmaps, which --resource"));
}

#[test]
fn what_a_staying_tracker_lists_is_protected_from_whatever_goes() {
    let current = listing(versioned(3), [reference("kept")]);
    let plan = plan(hub([app(), old(), current, config_map("web"), config_map("kept")]));
    assert_eq!(plan.protected, [("ConfigMap/prod/kept".to_owned(), "v3 lists it".to_owned())]);
}

#[test]
fn the_root_trackers_skip_gc_beats_an_older_entry_and_so_it_goes_last() {
    let root = listing(typed("root", "root", 0), [with(reference("web"), ["skipGC"], true)]);
    let all =
        |root| hub([terminating(app()), old(), root, config_map("web")]).argument("all", true);
    assert!(takes(all(root.clone())).is_empty());
    let plan = plan(all(root.clone()));
    let last = plan.steps.iter().find(|step| step.summary == delete("root")).unwrap();
    assert_eq!(last.after, [delete("v1")]);
    assert_eq!(takes(all(terminating(root))), [WEB]);
}

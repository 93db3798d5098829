use std::io::Read;

use base64::prelude::{BASE64_STANDARD, Engine};
use ruzstd::encoding::{CompressionLevel, compress_to_vec};

use super::*;
use crate::compression::MOST_MIB;

const FINALIZER: &str = "resourcetracker.core.oam.dev/finalizer";
const VERSION: &str = "app.oam.dev/publishVersion";

pub fn typed(name: &str, r#type: &str, generation: i64) -> Value {
    let spec = json!({"type": r#type, "applicationGeneration": generation});
    with(with(tracker(name), ["spec"], spec), ["metadata", "finalizers"], [FINALIZER])
}

pub fn versioned(generation: i64) -> Value {
    typed(&format!("v{generation}"), "versioned", generation)
}

fn abandoned(field: &str, value: Value) -> Scenario {
    hub([with(versioned(1), ["spec", field], value), config_map("web")]).argument("all", true)
}

pub fn compression(r#type: &str, json: impl ToString) -> Value {
    let json = json.to_string();
    let mut data = Vec::new();
    if r#type == "gzip" {
        let level = flate2::Compression::fast();
        flate2::read::GzEncoder::new(json.as_bytes(), level).read_to_end(&mut data).unwrap();
    } else {
        data = compress_to_vec(json.as_bytes(), CompressionLevel::Fastest);
    }
    json!({"type": r#type, "data": BASE64_STANDARD.encode(data)})
}

fn packed(r#type: &str, json: impl ToString) -> Scenario {
    abandoned("compression", compression(r#type, json))
}

#[test]
fn versioned_trackers_other_than_the_current_one_go() {
    let lasting = [typed("root", "root", 0), typed("revisions", "component-revision", 0)];
    let ours = with(versioned(3), ["metadata", "labels", "app.oam.dev/uid"], "uid-shop");
    let plan = plan(hub([app(), versioned(1), versioned(2), ours]).objects(lasting));
    assert_eq!(plan.summary(), [delete("v1"), delete("v2")]);
    assert_eq!(plan.steps[0].reason, "superseded by v3");
    assert!(plan.steps[0].json["clearFinalizers"].is_null());
}

#[test]
fn a_publish_version_decides_over_the_generation() {
    let published = |object| annotated(object, VERSION, "beta");
    let plan = plan(hub([published(app()), published(versioned(2)), versioned(1)]));
    assert_eq!(plan.summary(), [delete("v1")]);
}

#[test]
fn in_doubt_every_tracker_stays() {
    let policy = json!([{"type": "garbage-collect", "properties": {"keepLegacyResource": true}}]);
    let foreign = with(versioned(3), ["metadata", "labels", "app.oam.dev/uid"], "another");
    let published = |object| annotated(object, VERSION, "beta");
    for (objects, because) in [
        (vec![published(app()), published(versioned(2)), versioned(3)], "v3 is of a later"),
        (vec![published(app()), published(versioned(2)), published(versioned(3))], "both"),
        (vec![app(), terminating(versioned(3))], "no current tracker"),
        (vec![app(), typed("root", "root", 3)], "no current tracker"),
        (vec![annotated(app(), VERSION, "beta"), versioned(3)], "no current tracker"),
        (vec![app(), foreign], "another application"),
        (vec![app(), versioned(3), versioned(4)], "later generation"),
        (vec![with(app(), ["spec", "policies"], policy), versioned(3)], "keepLegacyResource"),
    ] {
        let plan = plan(hub(objects).object(versioned(1)));
        assert!(plan.steps.is_empty() && plan.notes[0].contains(because), "{plan:#?}");
    }
}

#[test]
fn a_members_own_trackers_stay() {
    let scenario = hub([]).objects_on(&Cluster::role("east"), [versioned(1)]).roles(&["east"]);
    let plan = plan(scenario.argument("all", true));
    assert!(plan.steps.is_empty() && plan.notes[0].contains("of its own"));
}

#[test]
fn the_finalizer_is_left_to_vela_while_the_application_terminates() {
    let plan = plan(hub([terminating(app()), typed("root", "root", 0)]).argument("all", true));
    assert_eq!(plan.summary(), [delete("root")]);
    assert!(plan.steps[0].json["clearFinalizers"].is_null());
}

#[test]
fn an_abandoned_tracker_is_released_once_all_that_it_manages_is_gone() {
    let gone = json!([reference("gone")]);
    for scenario in [
        abandoned("managedResources", Value::Null),
        abandoned("managedResources", gone.clone()),
        abandoned("compression", json!({})),
        packed("gzip", &gone),
        packed("zstd", &gone),
        packed("gzip", "null"),
    ] {
        let plan = plan(scenario);
        assert_eq!(plan.summary(), [delete("v1")], "{plan:#?}");
        assert_eq!(plan.steps[0].json["clearFinalizers"], true);
    }
}

#[test]
fn an_abandoned_tracker_stays_and_names_what_is_left() {
    let web = json!([reference("gone"), reference("web")]);
    let in_east = json!([with(reference("api"), ["cluster"], "east")]);
    let east =
        abandoned("managedResources", in_east).objects_on(&gateway("east"), [config_map("api")]);
    for (scenario, left) in [
        (abandoned("managedResources", web.clone()), "web in cluster local"),
        (packed("gzip", &web), "web in cluster local"),
        (packed("zstd", &web), "web in cluster local"),
        (east, "api in cluster east"),
    ] {
        let plan = plan(scenario);
        assert!(plan.steps.is_empty());
        let why = format!("it still manages ConfigMap prod/{left}");
        assert_eq!(plan.why_kept("ResourceTracker/v1"), Some(why.as_str()));
    }
}

#[test]
fn a_list_that_cannot_be_read_is_not_empty_and_fails_its_tracker_alone() {
    let raw = |r#type, data| abandoned("compression", json!({"type": r#type, "data": data}));
    let in_east = json!([with(reference("api"), ["cluster"], "east")]);
    let east_down = abandoned("managedResources", in_east).unavailable(&gateway("east"), "");
    for (scenario, because) in [
        (raw("gzip", ""), "spec.compression"),
        (raw("gzip", "not base64"), "spec.compression"),
        (raw("zstd", "AAAA"), "spec.compression"),
        (raw("lz4", "AAAA"), "neither gzip nor zstd"),
        (raw("", "AAAA"), "neither gzip nor zstd"),
        (packed("gzip", "{"), "spec.compression"),
        (east_down, "cluster east"),
    ] {
        let plan = plan(scenario.object(versioned(2)));
        assert_eq!(plan.summary(), [delete("v2")]);
        assert!(plan.errors[0].starts_with("tracker v1: ") && plan.errors[0].contains(because));
    }
}

#[test]
fn unpacking_has_a_limit() {
    let mut mebibyte = Vec::new();
    let spaces = std::io::repeat(b' ').take(1 << 20);
    flate2::read::GzEncoder::new(spaces, Default::default()).read_to_end(&mut mebibyte).unwrap();
    let data = BASE64_STANDARD.encode(mebibyte.repeat(MOST_MIB as usize + 1));
    let plan = plan(abandoned("compression", json!({"type": "gzip", "data": data})));
    assert!(plan.errors[0].contains("more than 64 MiB"));
}

#[test]
fn another_controllers_finalizer_is_left_alone() {
    let tracker = with(versioned(1), ["metadata", "finalizers"], [FINALIZER, "example.com/audit"]);
    let plan = plan(hub([tracker]).argument("all", true));
    assert_eq!(plan.summary(), ["patch ResourceTracker/v1", &delete("v1")]);
    assert_eq!(plan.steps[0].json["body"]["metadata"]["finalizers"], json!(["example.com/audit"]));
    assert!(plan.steps[1].json["clearFinalizers"].is_null());
}

#[test]
fn the_garbage_collect_policy_is_read_as_go_reads_it() {
    for (properties, goes) in [
        (json!({"keeplegacyresource": true}), false),
        (json!({"KeepLegacyResource": true, "keepLegacyResource": false}), false),
        (json!({"keepLegacyResource": "true"}), false),
        (json!({"KEEPLEGACYRESOURCE": false, "rules": []}), true),
        (Value::Null, true),
    ] {
        let policies = [json!({"type": "garbage-collect", "properties": properties})];
        let plan =
            plan(hub([with(app(), ["spec", "policies"], policies), versioned(1), versioned(3)]));
        assert_eq!(plan.steps.len(), usize::from(goes), "{properties}");
    }
}

#[test]
fn the_tracker_of_a_namesake_is_named_though_the_rollout_is_stuck() {
    let foreign = with(versioned(2), ["metadata", "labels", "app.oam.dev/uid"], "earlier");
    let plan = plan(hub([with(app(), ["status", "status"], "starting"), foreign]));
    assert!(
        plan.steps.is_empty() && plan.notes[0].starts_with("v2 belongs to another"),
        "{plan:?}"
    );
}

//! What a rule can know besides an object's own fields.

use e2e::objects::*;
use e2e::*;

use crate::rules::support::*;

#[test]
fn an_optional_type_counts_once_it_is_installed_and_must_then_be_readable() {
    let (cluster, ns) = (Cluster::shared(), config_maps(&[("a", json!({})), ("b", json!({}))]));
    let rule = "rule: unread\ndelete: cm\nwhen: '!readers[?object.metadata.name].hasValue()'\n\
        read: {readers: {type: readers.evidence.example.com, by: object.metadata.name, optional: true}}";
    let proxy = Proxy::start(cluster);
    let cli = proxy.cli();
    cli.write("rule.yaml", rule);
    let plan = || cli.run(format!("./rule.yaml -n {ns} {PLAN}"));
    plan().succeeds().has_steps("planned", ["a", "b"]).says("there is no type readers");

    cluster.install_crds([crd("evidence.example.com/v1beta2", "Reader", "readers", "Namespaced")]);
    cluster.create(&json!({"apiVersion": "evidence.example.com/v1beta2", "kind": "Reader",
        "metadata": {"name": "a", "namespace": ns}}));
    plan().succeeds().has_steps("planned", ["b"]);

    proxy.on(When::list("readers"), Fault::status(403));
    plan().exits(1).has_no_steps();
}

#[test]
fn the_last_write_is_anyones_but_our_own() {
    let ns = config_maps(&["stopped", "idle"].map(|name| (name, json!({"a": "b"}))));
    let proxy = Proxy::start(Cluster::shared());
    let backdate = Fault::edit_objects(|_, object| {
        let manager =
            if object["metadata"]["name"] == "idle" { "kubectl-cleanup" } else { "downscaler" };
        object["metadata"]["creationTimestamp"] = "2020-01-01T00:00:00Z".into();
        let recently = object["metadata"]["managedFields"][0]["time"].clone();
        object["metadata"]["managedFields"] = json!([{"manager": manager, "time": recently}]);
    });
    proxy.on(When::list("configmaps"), backdate);
    let out = proxy.cli().command(format!("where cm -n {ns} {PLAN}"));
    out.arg("age(lastWrite(object)) > duration('30d')")
        .run()
        .succeeds()
        .has_steps("planned", ["idle"]);
}

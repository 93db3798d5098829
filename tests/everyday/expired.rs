//! `expired`: its marks, and what a deletion takes along.

use e2e::objects::*;
use e2e::*;

use crate::everyday::fixtures::*;

type Mark = fn(Value, &str, &str) -> Value;

#[test]
fn every_mark_deletes_what_is_due_and_keeps_what_is_not() {
    let cluster = cluster();
    let ns = cluster.namespace("marks");
    let cases: [(Mark, _, _, _); _] = [
        (labelled, "kubectl-cleanup/ttl", "1h30m", "9000w"),
        (annotated, "kubectl-cleanup/ttl", "7d", "90000d"),
        (annotated, "kubectl-cleanup/expires", "2021-01-01T10:00:00+02:00", "2999-01-01T00:00:00Z"),
        (annotated, "kubectl-cleanup/expires", "2021-01-01", "2999-01-01"),
        (annotated, "janitor/ttl", "2w", "9000w"),
        (annotated, "janitor/ttl", "1s", "0s"),
        (annotated, "janitor/ttl", "5m", "forever"),
        (annotated, "janitor/expires", "2019-02-28T20:40:00Z", "2999-02-28T20:40:00Z"),
        (annotated, "janitor/expires", "2019-02-28T20:40", "2999-02-28T20:40"),
        (annotated, "janitor/expires", "2019-02-28", "2999-02-28"),
        (labelled, "cleanup.kyverno.io/ttl", "1h30m", "900000h"),
        (labelled, "cleanup.kyverno.io/ttl", "1d", "90000d"),
        (labelled, "cleanup.kyverno.io/ttl", "2023-10-04T003000Z", "2999-10-04T003000Z"),
        (labelled, "cleanup.kyverno.io/ttl", "2023-10-04", "2999-10-04"),
    ];
    let map = |name: &str| config_map(&ns, name);
    let mut due = vec![
        annotated(
            annotated(map("earliest"), "janitor/ttl", "forever"),
            "janitor/expires",
            "2021-01-01",
        ),
        // Its CRD's first version is not served.
        expired(database(&ns, "custom", json!({}))),
        // Two groups serve it.
        expired(object("v1 Event", &ns, "event", json!({"involvedObject": {"namespace": ns}}))),
    ];
    let mut kept = vec![
        labelled(map("young"), "kubectl-cleanup/ttl", "1h"),
        annotated(expired(map("unparsable")), "janitor/ttl", "soon"),
        labelled(map("not-a-label"), "janitor/ttl", "1s"),
        annotated(map("not-an-annotation"), "cleanup.kyverno.io/ttl", "1s"),
        labelled(expired(map("protected")), "kubectl-cleanup/keep", "true"),
    ];
    for (index, (mark, key, past, future)) in cases.into_iter().enumerate() {
        due.push(mark(map(&format!("due-{index}")), key, past));
        kept.push(mark(map(&format!("later-{index}")), key, future));
    }
    let unmarked = [map("unmarked"), expired(config_map(&cluster.namespace("elsewhere"), "far"))];
    cluster.create_all(due.iter().chain(&kept).chain(&unmarked).cloned());

    let proxy = aged(cluster);
    let out = proxy.cli().run(format!("expired -n {ns} --yes --show-kept -o json"));
    let out = out.succeeds().has_steps("done", due.iter().map(name));

    assert!(due.iter().all(|object| !cluster.exists(object)));
    assert!(kept.iter().chain(&unmarked).all(|object| cluster.is_alive(object)));
    assert_eq!(out.kept_names().len(), kept.len(), "{out}");
    assert_eq!(out.json()["warnings"].as_array().unwrap().len(), 3, "{out}");
    out.stderr_has("janitor/ttl=soon is not").stderr_has("must be a label");
    for list in proxy.requests(When::list("secrets")) {
        assert!(list.header("accept").contains("PartialObjectMetadataList"), "{list:?}");
    }
}

#[test]
fn the_propagation_mark_decides_what_becomes_of_dependents() {
    let cluster = cluster();
    let ns = cluster.namespace("propagation");
    let policies = ["Background", "Foreground", "Orphan"];
    let [background, foreground, orphan] = policies.map(|policy| {
        let owner = expired(config_map(&ns, &policy.to_lowercase()));
        let owner =
            cluster.create(&annotated(owner, "cleanup.kyverno.io/propagation-policy", policy));
        let dependent = cluster.create(&owned_by(config_map(&ns, &unique("dependent")), &owner));
        // The collector orphans only the dependents that it knows of. It has seen this one once it
        // has collected a later object of the same type.
        let gone = merged(owner, json!({"metadata": {"name": "gone", "uid": unique("gone")}}));
        cluster.wait_until_gone(&cluster.create(&owned_by(config_map(&ns, "probe"), &gone)));
        dependent
    });

    let proxy = Proxy::start(cluster);
    proxy.cli().run(format!("expired cm -n {ns} --yes")).succeeds();

    for policy in policies {
        let delete = proxy.wait_for(When::delete("configmaps").named(&policy.to_lowercase()));
        assert_eq!(delete.json()["propagationPolicy"], policy);
    }
    cluster.wait_until_gone(&background);
    cluster.wait_until_gone(&foreground);
    assert!(cluster.get(&orphan)["metadata"]["ownerReferences"].is_null());
}

#[test]
fn an_expired_namespace_shows_its_contents_and_comes_back_with_restore() {
    let cluster = cluster();
    let ns = unique("preview");
    let preview = cluster.create(&labelled(expired(namespace(&ns)), "test", &ns));
    let contents = cluster.create_all([
        config_map(&ns, "one"),
        config_map(&ns, "two"),
        secret(&ns, "login"),
        database(&ns, "records", json!({"size": 3})),
    ]);
    let cli = cluster.cli();

    cli.run(format!("expired -n {ns} --yes -o json")).succeeds().has_no_steps();
    cli.run(format!("expired namespaces -n {ns} --yes")).exits(1).stderr_has("pass -A");
    assert!(cluster.is_alive(&preview));

    let command = format!("expired namespaces -A -l test={ns}");
    cli.run(format!("{command} --dry-run"))
        .succeeds()
        .stdout_has("ConfigMap")
        .stdout_has("Database");
    let out = cli.run(format!("{command} --yes --backup-secrets -o json"));
    let out = out.succeeds().has_steps("done", [&ns]);
    assert_eq!(out.step(&ns)["contents"], json!({"ConfigMap": 2, "Database": 1, "Secret": 1}));
    assert!(!cluster.exists(&preview));

    cli.run("restore last --yes").succeeds().says("kubectl-cleanup/expires");
    for before in &contents {
        let after = cluster.get(before);
        assert_eq!((&after["data"], &after["spec"]), (&before["data"], &before["spec"]));
    }
}

#[test]
fn a_conflict_on_one_object_does_not_stop_the_others() {
    let cluster = cluster();
    let ns = cluster.namespace("conflict");
    cluster.create_all(["a", "busy", "z"].map(|name| expired(config_map(&ns, name))));
    let proxy = Proxy::start(cluster);
    let api = cluster.api();
    let edit = move |request: &Request| {
        api.patch(&request.path, json!({"data": {"key": unique("edit")}}));
    };
    proxy.on(When::delete("configmaps").named("busy"), Fault::before(edit));

    let out = proxy.cli().run(format!("expired configmaps -n {ns} --yes -o json"));
    out.exits(1).has_steps("done", ["a", "z"]).has_steps("failed", ["busy"]);
}

#[test]
fn filters_hold_for_every_type() {
    let cluster = cluster();
    let ns = cluster.namespace("filters");
    let makers: [fn(&str, &str) -> Value; _] =
        [config_map, secret, claim, pod, |ns, name| database(ns, name, json!({}))];
    let names = ["old", "young", "excluded", "unselected"];
    let objects = makers.iter().flat_map(|make| names.map(|name| expired(make(&ns, name))));
    cluster.create_all(objects.map(|object| labelled(object.clone(), "is", name(&object))));

    let excluded =
        ["cm", "secret", "pvc", "pod", "database"].map(|of| format!("--exclude {of}/excluded"));
    let filters = format!("--older-than 1h -l is!=unselected {}", excluded.join(" "));
    let out = aged(cluster).cli().run(format!("expired -n {ns} {filters} --dry-run -o json"));
    out.succeeds().has_steps("planned", ["old"; 5]);
}

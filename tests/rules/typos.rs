//! A typo must not delete.

use e2e::objects::*;
use e2e::*;

use crate::rules::support::*;

#[test]
fn what_the_schema_rules_out_is_refused_before_any_list() {
    let proxy = Proxy::start(Cluster::shared());
    let cases = [
        (
            "pv",
            "!has(object.spec.claimRf)",
            "expression:1:18: PersistentVolume has no field `spec.claimRf`",
        ),
        ("pv", "!object.?spec.claimRf.hasValue()", "did you mean `claimRef`?"),
        ("pv", r#"!("claimRf" in object.spec)"#, "did you mean `claimRef`?"),
        ("pv", r#"object.status.phase != "bound""#, r#"did you mean "Bound"?"#),
        ("pods", "object.spec.containers.all(c, !has(c.imge))", "`spec.containers[].imge`"),
        ("pods", "[object.spec].map(s, s.volumes).all(v, !has(v[0].secrt))", "`secret`"),
        ("pods", "!has(object.spec.containers.image)", "is a list"),
        ("pods", "!has(namespaceObject.metadata.lables)", "did you mean `labels`?"),
        ("pods", "object.status.phase", "must be a boolean"),
        ("pods,jobs", "!has(object.status.startTme)", "did you mean `startTime`?"),
        ("deploy", r#"object.spec.replicas != "0""#, "a number, which never equals a string"),
        ("secrets", "!has(object.data.token)", "Secret's data"),
        ("pods", r#"object.metadata.creationTimestamp < "30d""#, "is not a date"),
        ("pods", r#""1m" <= object.?status.startTime.orValue("")"#, "is not a date"),
    ];
    for (types, expression, said) in cases {
        proxy
            .cli()
            .command(format!("where {types} -A --yes"))
            .arg(expression)
            .run()
            .exits(2)
            .stderr_has(said);
    }
    for resource in ["persistentvolumes", "pods", "deployments", "secrets"] {
        assert_eq!(proxy.count(When::resource(resource)), 0);
    }
}

#[test]
fn a_custom_type_is_checked_as_far_as_its_schema_goes() {
    let (cluster, ns) = (Cluster::shared(), config_maps(&[]));
    let mut definition = crd("rules.example.com/v1", "Widget", "widgets", "Namespaced");
    let free = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let spec =
        json!({"type": "object", "properties": {"size": {"type": "integer"}, "values": free}});
    definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"] =
        json!({"type": "object", "properties": {"spec": spec}});
    cluster.install_crds([definition]);
    cluster.create(&json!({"apiVersion": "rules.example.com/v1", "kind": "Widget",
        "metadata": {"name": "w", "namespace": ns}, "spec": {"values": {"owner": "x"}}}));
    let run =
        |expression| cluster.cli().run(format!("where widgets '{expression}' -n {ns} {PLAN}"));

    eventually("the schema is published", || run("!has(object.spec.sise)").code == Some(2));
    let out = run("!has(object.spec.values.onwer)").succeeds().has_steps("planned", ["w"]);
    out.says("no object has `spec.values.onwer`");
    run("has(object.spec.values.owner)")
        .succeeds()
        .has_steps("planned", ["w"])
        .never_says("no object has");
}

#[test]
fn with_no_schema_it_warns_and_with_a_failing_one_it_stops() {
    let ns = config_maps(&[("a", json!({}))]);
    let command = format!("where cm '!has(object.immutible)' -n {ns} --dry-run");
    let proxy = Proxy::start(Cluster::shared());
    let denied = proxy.on(When::under("/openapi"), Fault::status(403));
    proxy.cli().run(&command).succeeds().says("no schema").says("no object has `immutible`");
    denied.lift();
    proxy.on(When::under("/openapi"), Fault::status(400));
    proxy.cli().run(&command).exits(1).says("cannot check the rule's fields");

    let cli = Cli::without_kubeconfig();
    cli.write("objects.json", config_map(&ns, "a").to_string());
    cli.run(format!("{command} -f objects.json")).succeeds().says("no object has `immutible`");
}

#[test]
fn an_object_on_which_the_rule_fails_is_kept() {
    let ns = config_maps(&[("a", json!({"n": "1"})), ("b", json!({"n": "x"})), ("c", json!({}))]);
    let run = || {
        Cluster::shared().cli().run(format!("where cm 'int(object.data.n) < 5' -n {ns} {AT_ONCE}"))
    };
    let out = run().succeeds().has_steps("done", ["a"]).says("2 objects cannot be judged");
    assert!(out.kept_reason("c").contains("no such key: data"), "{out}");
    run().exits(1).has_no_steps().says("fails on every object");
    assert!(exists(&ns, "b") && exists(&ns, "c"));
}

#[test]
fn reading_only_some_fields_changes_no_answer() {
    let (cluster, ns) = (Cluster::shared(), config_maps(&[]));
    let more =
        json!({"spec": {"nodeSelector": {"disk": "ssd"}, "tolerations": [{"operator": "Exists"}]}});
    cluster.create(&merged(labelled(pod(&ns, "p"), json!({"app": "web"})), more));
    let truths = [
        "has(object.metadata.labels)",
        "!has(object.metadata.labels.other)",
        "size(object.spec.nodeSelector) == 1 && !has(object.spec.nodeSelector.zone)",
        "object.spec.nodeSelector.exists(key, true)",
        r#"object.spec.nodeSelector == {"disk": "ssd"} && size(object.spec.containers) == 1"#,
        r#"object.spec.tolerations.filter(t, !has(t.key))[0] == {"operator": "Exists"}"#,
        r#"has({"s": object.spec}.s.nodeSelector)"#,
        r#"has(object["sp" + "ec"].tolerations)"#,
        "has((true ? object.spec : object.spec).containers[0].image)",
        "(object.spec.containers + object.spec.?initContainers.orValue([])).all(c, has(c.image))",
        "object.spec.containers.sortBy(c, c.name).first().optMap(c, has(c.image)).value()",
        "namespaceObject.metadata.name == object.metadata.namespace",
    ];
    for truth in truths {
        let out = cluster.cli().command(format!("where pods -n {ns} {PLAN}")).arg(truth).run();
        out.succeeds().has_steps("planned", ["p"]);
    }
}

#[test]
fn an_expression_that_is_nested_too_deep_is_refused() {
    for (open, close) in
        [("(", ")"), ("[", "]"), ("size(", ")"), ("true ? true : ", ""), ("{1: ", "}")]
    {
        let deep = format!("{}true{}", open.repeat(1000), close.repeat(1000));
        Cli::without_kubeconfig()
            .command("where pods")
            .arg(deep)
            .run()
            .exits(2)
            .stderr_has("limit");
    }
}

#[test]
fn a_runaway_expression_is_stopped() {
    let ns = config_maps(&[("a", json!({}))]);
    let endless = "lists.range(99999).all(a, lists.range(99999).all(b, a + b >= 0))";
    let out = Cluster::shared().cli().run(format!("where cm '{endless}' -n {ns} --yes"));
    out.exits(1).says("time limit");
    assert!(exists(&ns, "a"));
}

#[test]
fn a_selector_under_read_that_matches_nothing_gets_a_warning() {
    let ns = config_maps(&[("a", json!({}))]);
    let read = "read: {users: {type: pods, selector: no-such-label=web}}";
    let cli = with_rule(&format!("rule: a\ndelete: cm\n{read}\nwhen: size(users) == 0"));
    cli.run(format!("./rule.yaml -n {ns} {PLAN}")).says("no pods match `no-such-label=web`");
}

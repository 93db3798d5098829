//! Kyverno's DeletingPolicy, beside Kyverno's own command line.

use std::collections::BTreeSet;

use e2e::objects::*;
use e2e::*;

use crate::rules::support::*;

fn resources(resources: &[&str]) -> Value {
    json!({"apiGroups": [""], "apiVersions": ["v1"], "resources": resources})
}

fn policy(constraints: Value, conditions: &[&str]) -> Value {
    let conditions =
        (1..).zip(conditions).map(|(n, it)| json!({"name": format!("c{n}"), "expression": it}));
    let constraints = merged(json!({"resourceRules": [resources(&["configmaps"])]}), constraints);
    json!({"apiVersion": "policies.kyverno.io/v1", "kind": "DeletingPolicy", "metadata": {"name": "tidy"},
        "spec": {"schedule": "0 1 * * *", "matchConstraints": constraints, "conditions": Vec::from_iter(conditions)}})
}

#[test]
fn kyverno_would_delete_the_same_objects() {
    let kyverno = tools::conda(&["kyverno-cli=1.17.1"]).unwrap().join("kyverno");
    let created =
        |time: &str| json!({"metadata": {"creationTimestamp": format!("{time}-01-01T00:00:00Z")}});
    let objects = [
        labelled(namespace("test"), json!({"env": "test"})),
        labelled(namespace("prod"), json!({"env": "prod"})),
        merged(labelled(config_map("test", "a"), json!({"tier": "web"})), created("2020")),
        merged(labelled(config_map("test", "b"), json!({"tier": "db"})), created("2090")),
        merged(merged(config_map("prod", "c"), json!({"data": {"size": "2Gi"}})), created("2090")),
        merged(labelled(pod("prod", "p"), json!({"tier": "web"})), created("2020")),
    ];
    let requirement = |operator, values: &[&str]| json!({"objectSelector": {"matchExpressions": [{"key": "tier", "operator": operator, "values": values}]}});
    let both = json!({"resourceRules": [resources(&["configmaps", "pods"])]});
    let named = |names: &[&str]| {
        merged(resources(&["configmaps"]), json!({"resourceNames": names, "operations": ["*"]}))
    };
    let policies = [
        policy(json!({}), &[]),
        policy(json!({"objectSelector": {"matchLabels": {"tier": "web"}}}), &[]),
        policy(requirement("NotIn", &["web"]), &[]),
        policy(requirement("In", &["web", "db"]), &[]),
        policy(requirement("DoesNotExist", &[]), &[]),
        policy(json!({"namespaceSelector": {"matchLabels": {"env": "test"}}}), &[]),
        policy(json!({"resourceRules": [named(&["a", "c"]), resources(&["pods"])]}), &[]),
        policy(json!({"excludeResourceRules": [named(&["b"])]}), &[]),
        policy(both.clone(), &["object.kind == 'Pod' || object.metadata.name.matches('^[ab]$')"]),
        policy(
            both,
            &["time.now() - timestamp(object.metadata.creationTimestamp) > duration('72h')"],
        ),
        policy(
            json!({}),
            &["has(object.data.size)", "quantity(object.data.size).isGreaterThan(quantity('1Gi'))"],
        ),
        policy(json!({}), &["object.metadata.?labels.tier.orValue('') != 'db'"]),
        policy(json!({}), &["namespaceObject.metadata.labels.env == 'prod'"]),
    ];
    let cli = Cli::without_kubeconfig();
    cli.write("objects.yaml", objects.each_ref().map(|it| format!("---\n{it}\n")).concat());
    let namespaces =
        objects[..2].iter().map(|it| json!({"name": name(it), "labels": it["metadata"]["labels"]}));
    let values = json!({"apiVersion": "cli.kyverno.io/v1alpha1", "kind": "Values", "namespaces": objects[..2],
        "namespaceSelector": Vec::from_iter(namespaces)});
    cli.write("values.yaml", values.to_string());
    let mut all = String::new();
    for (number, policy) in policies.iter().enumerate() {
        let policy = merged(policy.clone(), json!({"metadata": {"name": format!("p{number}")}}));
        cli.write(&format!("p{number}.yaml"), policy.to_string());
        all += &format!("---\n{policy}\n");
    }
    cli.write("all.yaml", all);
    let arguments =
        "apply all.yaml -r objects.yaml -f values.yaml --policy-report --output-format json";
    let out = cli.program(kyverno, arguments).run();
    let report =
        out.stdout.lines().find(|line| line.starts_with('{')).unwrap_or_else(|| panic!("{out}"));
    let report: Value = serde_json::from_str(report).unwrap();

    for (number, policy) in policies.iter().enumerate() {
        let results = report["results"].as_array().unwrap().iter();
        let passed =
            results.filter(|it| it["policy"] == format!("p{number}") && it["result"] == "pass");
        let theirs: BTreeSet<_> =
            passed.map(|it| it["resources"][0]["name"].as_str().unwrap()).collect();
        assert!(!theirs.is_empty(), "{policy}\n{out}");
        let ours =
            cli.run(format!("p{number}.yaml -f objects.yaml -o json")).succeeds().names("planned");
        assert_eq!(BTreeSet::from_iter(ours.iter().map(String::as_str)), theirs, "{policy}");
    }
}

#[test]
fn a_policy_has_its_own_scope_unless_a_namespace_narrows_it() {
    let (cluster, mark) = (Cluster::shared(), json!({"scope": unique("mark")}));
    let [one, two] = ["one", "two"].map(|name| {
        let ns = config_maps(&[]);
        cluster.create(&labelled(config_map(&ns, name), mark.clone()));
        ns
    });
    let wide = policy(json!({"objectSelector": {"matchLabels": mark}}), &[]);
    let cli = with_rule(&wide.to_string());
    let plan = |flags: &str| cli.run(format!("./rule.yaml {flags} {PLAN}"));
    plan("").succeeds().has_steps("planned", ["one", "two"]).says("`0 1 * * *` is ignored");
    plan(&format!("-n {two}")).succeeds().has_steps("planned", ["two"]);

    let namespaced = json!({"apiVersion": "policies.kyverno.io/v1beta1",
        "kind": "NamespacedDeletingPolicy", "metadata": {"namespace": one}});
    cli.write("rule.yaml", merged(wide, namespaced).to_string());
    plan(&format!("-n {two}")).exits(2).stderr_has(&one);
    plan("-A").succeeds().has_steps("planned", ["one"]);
    cli.write("plan.json", plan("").succeeds().stdout);
    cli.run(format!("apply plan.json {AT_ONCE}")).succeeds().has_steps("done", ["one"]);
}

#[test]
fn variables_are_lazy_and_resources_are_looked_up() {
    let cluster = Cluster::shared();
    let maps =
        [("settings", json!({"go": "a,b"})), ("a", json!({})), ("b", json!({})), ("c", json!({}))];
    let ns = config_maps(&maps);
    cluster.create(&labelled(pod(&ns, "user"), json!({"uses": "b"})));
    let variables = [
        ("broken", "object.data.missing".to_owned()),
        ("settings", format!("resource.Get('v1', 'configmaps', '{ns}', 'settings')")),
        ("listed", "object.metadata.name in variables.settings.data.go.split(',')".to_owned()),
    ];
    let variables =
        variables.map(|(name, expression)| json!({"name": name, "expression": expression}));
    let conditions = [
        "variables.listed",
        "true || variables.broken == ''",
        "resource.List('v1', 'pods', object.metadata.namespace, {'uses': object.metadata.name}).items.size() == 0",
    ];
    let more = json!({"spec": {"variables": variables, "deletionPropagationPolicy": "Foreground"}});
    let cli = with_rule(&merged(policy(json!({}), &conditions), more).to_string());
    let out = cli.run(format!("./rule.yaml -n {ns} {PLAN}")).succeeds().has_steps("planned", ["a"]);
    assert_eq!(out.step("a")["propagation"], "Foreground");

    cluster.delete(&config_map(&ns, "settings"));
    cli.run(format!("./rule.yaml -n {ns} {PLAN}")).succeeds().has_no_steps().says("not found");
}

#[test]
fn a_wildcard_may_only_exclude() {
    let ns = config_maps(&[("map", json!({}))]);
    let all = json!({"apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*"]});
    let cli = with_rule(&policy(json!({"resourceRules": [all]}), &[]).to_string());
    cli.run(format!("./rule.yaml -n {ns} --yes")).exits(2).stderr_has("Kyverno deletes nothing");
    assert!(exists(&ns, "map"));

    let by_name = merged(all, json!({"resourceNames": ["map"]}));
    cli.write("rule.yaml", policy(json!({"excludeResourceRules": [by_name]}), &[]).to_string());
    cli.run(format!("./rule.yaml -n {ns} {PLAN}")).succeeds().has_no_steps();
}

#[test]
fn a_namespace_is_its_own_namespace_object() {
    let (cluster, mark) = (Cluster::shared(), json!({"preview": unique("mark")}));
    let [scratch, _] = [json!({}), json!({"protected": "true"})].map(|labels| {
        cluster.create(&labelled(namespace(&unique("preview")), merged(labels, mark.clone())))
    });
    let constraints = json!({"resourceRules": [resources(&["namespaces"])], "objectSelector": {"matchLabels": mark}});
    let condition = "namespaceObject.?metadata.?labels.?protected.orValue('') != 'true'";
    let cli = with_rule(&policy(constraints, &[condition]).to_string());
    cli.run(format!("./rule.yaml {PLAN}")).succeeds().has_steps("planned", [name(&scratch)]);
}

#[test]
fn a_namespaced_policy_looks_in_its_own_namespace() {
    let maps = [("switch", json!({"on": "yes"})), ("used", json!({})), ("unused", json!({}))];
    let (cluster, ns, other) = (Cluster::shared(), config_maps(&maps), config_maps(&[]));
    cluster.create(&labelled(pod(&ns, "near"), json!({"uses": "used"})));
    cluster.create(&labelled(pod(&other, "far"), json!({"uses": "unused"})));
    let conditions = [
        "resource.get('v1', 'configmaps', 'switch').data.on == 'yes'",
        "resource.list('v1', 'pods', {'uses': object.metadata.name}).items.size() == 0",
        "resource.List('v1', 'pods').items.size() == 1",
    ];
    let namespaced = json!({"kind": "NamespacedDeletingPolicy", "metadata": {"namespace": ns}});
    let cli = with_rule(&merged(policy(json!({}), &conditions), namespaced).to_string());
    cli.run(format!("./rule.yaml {PLAN}")).succeeds().has_steps("planned", ["switch", "unused"]);
}

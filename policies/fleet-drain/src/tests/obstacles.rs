use super::*;

fn placement(name: &str, spec: Value) -> Value {
    json!({
        "apiVersion": PLACEMENTS.api_version, "kind": "ClusterResourcePlacement",
        "metadata": {"name": name}, "spec": spec,
    })
}

/// A binding of the ResourcePlacement `shop/api`.
fn namespaced(member: &str) -> Value {
    let mut binding = binding(Some("api"), member);
    binding["kind"] = json!("ResourceBinding");
    binding["metadata"]["namespace"] = json!("shop");
    binding
}

#[test]
fn a_namespaced_placement_on_the_member_is_a_problem() {
    let plan_with = |binding| plan(cordoned().object(binding));
    let stays = plan_with(namespaced("m1"));
    assert!(stays.errors[0].starts_with("the ResourcePlacement shop/api stays on m1"));
    assert!(stays.waiting.is_empty());
    assert!(plan_with(namespaced("m2")).errors.is_empty());
    assert!(plan_with(terminating(namespaced("m1"))).errors.is_empty());
}

#[test]
fn the_placement_that_may_carry_its_namespace_is_not_evicted() {
    let namespace =
        |name: Option<&str>| json!({"version": "v1", "kind": "Namespace", "name": name});
    let web = |selector: Option<&str>, selected: Option<&str>| {
        let mut web = placement("web", json!({"resourceSelectors": [namespace(selector)]}));
        web["status"] = json!({"selectedResources": selected.map(|it| [namespace(Some(it))])});
        Some(web)
    };
    for (web, evicted) in [
        (web(Some("shop"), None), false),
        (web(None, Some("shop")), false),
        (web(None, None), false),
        (None, false),
        (web(Some("blog"), None), true),
        (web(None, Some("blog")), true),
    ] {
        let others = [namespaced("m1"), bound("web"), bound("db"), placement("db", json!({}))];
        let plan = plan(cordoned().objects(others).objects(web.clone()));
        let expected = [evict("db")].into_iter().chain(evicted.then(|| evict("web")));
        assert_eq!(plan.summary(), Vec::from_iter(expected), "{web:?}");
        assert_eq!(plan.errors.iter().any(|it| it.contains("the namespace shop")), !evicted);
    }
}

#[test]
fn nothing_is_evicted_while_placements_cannot_be_read() {
    for unknown in [NAMESPACED_BINDINGS, PLACEMENTS] {
        let objects = [namespaced("m2"), bound("web"), placement("web", json!({}))];
        let plan = plan(cordoned().objects(objects).unreadable(&Cluster::main(), unknown));
        assert!(plan.steps.is_empty() && plan.errors[0].contains("cannot list"));
    }
}

#[test]
fn a_placement_that_tolerates_every_taint_of_the_cordoned_member_is_a_problem() {
    let gpu = json!({"key": "gpu", "effect": "NoSchedule"});
    let exists = |key: &str| json!({"key": key, "operator": "Exists"});
    for (taints, tolerations, returns) in [
        (vec![], json!([{"operator": "Exists"}]), true),
        (vec![gpu.clone()], json!([{"operator": "Exists", "effect": "NoSchedule"}]), true),
        (vec![cordon()], json!([cordon()]), true),
        (vec![], json!([exists("cordon-key")]), true),
        (vec![gpu.clone()], json!([exists("cordon-key"), {"key": "gpu"}]), true),
        (vec![gpu.clone()], json!([exists("cordon-key")]), false),
        (vec![gpu], json!([exists("gpu")]), false),
        (vec![], json!([other_taint()]), false),
        (vec![], json!([{"operator": "Exists", "effect": "NoExecute"}]), false),
    ] {
        let web = placement("web", json!({"policy": {"tolerations": tolerations}}));
        let plan = plan(hub("m1", &taints).objects([bound("web"), web]));
        assert_eq!(plan.summary().contains(&evict("web").as_str()), !returns, "{tolerations}");
        assert_eq!(plan.errors.iter().any(|it| it.contains("tolerates the cordon")), returns);
    }
}

#[test]
fn what_the_webhook_would_refuse_is_not_asked_for() {
    let fixed = || placement("web", json!({"policy": {"placementType": "PickFixed"}}));
    let plan_with = |web| plan(cordoned().objects([bound("web"), web]));
    let stays = plan_with(fixed());
    assert!(stays.steps.is_empty() && stays.errors[0].contains("PickFixed"));

    let leaving = plan_with(terminating(fixed()));
    assert!(leaving.summary() == [AWAIT] && leaving.errors.is_empty());
    assert_eq!(leaving.notes, ["web needed no eviction: it is being deleted"]);
}

fn in_state(mut binding: Value, state: &str) -> Value {
    binding["spec"]["state"] = json!(state);
    binding
}

#[test]
fn a_binding_that_is_on_its_way_out_is_awaited() {
    let fixed = placement("web", json!({"policy": {"placementType": "PickFixed"}}));
    for (objects, awaited) in [
        (vec![terminating(bound("web"))], "ClusterResourceBinding/b"),
        (vec![in_state(bound("web"), "Unscheduled"), fixed], "ClusterResourceBinding/b"),
        (vec![bound("web"), terminating(placement("web", json!({})))], "ClusterResourceBinding/b"),
        (vec![terminating(namespaced("m1"))], "ResourceBinding/shop/b"),
        (vec![in_state(namespaced("m1"), "Unscheduled")], "ResourceBinding/shop/b"),
    ] {
        let plan = plan(cordoned().objects(objects));
        assert_eq!(plan.summary(), [format!("await {awaited}")]);
        assert!(plan.errors.is_empty(), "{plan:?}");
    }
}

#[test]
fn advice_that_was_followed_is_not_given_again() {
    let tolerant = |affinity: Value| {
        let required = json!({"requiredDuringSchedulingIgnoredDuringExecution": affinity});
        let policy = json!({"tolerations": [{"operator": "Exists"}], "affinity": {"clusterAffinity": required}});
        placement("web", json!({"policy": policy}))
    };
    let others =
        json!({"clusterSelectorTerms": [{"labelSelector": {"matchLabels": {"name": "m2"}}}]});
    for objects in [
        [tolerant(json!({})), in_state(bound("web"), "Unscheduled")],
        [tolerant(others), bound("web")],
    ] {
        let plan = plan(cordoned().objects(objects));
        assert!(plan.summary() == [evict("web")] && plan.errors.is_empty(), "{plan:?}");
    }
}

#[test]
fn the_carrier_of_a_namespace_waits_for_the_placements_that_are_leaving_it() {
    let selectors = [json!({"version": "v1", "kind": "Namespace", "name": "shop"})];
    let carrier = placement("web", json!({"resourceSelectors": selectors}));
    let plan = plan(cordoned().objects([
        carrier,
        bound("web"),
        in_state(namespaced("m1"), "Unscheduled"),
    ]));
    assert_eq!(plan.waiting, ["the placements in shop to leave before web"]);
    assert!(plan.errors.is_empty() && !plan.summary().contains(&&*evict("web")));
}

#[test]
fn it_says_what_has_nowhere_else_to_run_and_what_was_never_rolled_out() {
    let other = |taints: &[Value]| {
        json!({
            "apiVersion": MEMBERS.api_version, "kind": "MemberCluster",
            "metadata": {"name": "m2"}, "spec": {"taints": taints},
        })
    };
    let picks = |how: &str| placement("web", json!({"policy": {"placementType": how}}));
    for (objects, warning) in [
        (vec![bound("web"), picks("PickN"), other(&[])], ""),
        (vec![bound("web"), picks("PickN"), other(&[cordon()])], "web has nowhere else"),
        (vec![bound("web"), picks("PickAll"), other(&[])], "web has nowhere else"),
        (vec![bound("web"), picks("PickAll"), binding(Some("web"), "m2")], ""),
        (vec![in_state(bound("web"), "Scheduled"), picks("PickAll")], "web was never rolled out"),
    ] {
        let plan = plan(cordoned().objects(objects));
        let said = plan.warnings.concat();
        assert!(said.starts_with(warning) && said.is_empty() == warning.is_empty(), "{plan:?}");
        assert_eq!(plan.summary(), [evict("web")]);
    }
}

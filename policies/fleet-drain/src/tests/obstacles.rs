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
    assert!(leaving.steps.is_empty() && leaving.errors.is_empty() && leaving.waiting.is_empty());
    assert_eq!(leaving.notes, ["web needed no eviction: it is being deleted"]);
}

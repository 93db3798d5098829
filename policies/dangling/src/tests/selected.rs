//! The kinds that select their targets.

use super::*;

fn workload(header: &str, labels: Value) -> Value {
    object(header, json!({"spec": {"replicas": 0, "template": {"metadata": {"labels": labels}}}}))
}

fn web() -> Value {
    json!({"app": "web"})
}

#[test]
fn any_workload_that_may_make_a_pod_keeps_what_selects_it() {
    let template = json!({"template": {"metadata": {"labels": web()}}});
    let kinds = ["apps/v1 Deployment", "apps/v1 StatefulSet", "apps/v1 DaemonSet", "batch/v1 Job"];
    let mut workloads = kinds.map(|kind| workload(&format!("{kind} shop/w"), web())).to_vec();
    workloads.extend([
        workload("v1 ReplicationController shop/w", web()),
        object("v1 Pod shop/w", json!({"metadata": {"labels": web()}})),
        object("batch/v1 CronJob shop/w", json!({"spec": {"jobTemplate": {"spec": template}}})),
        object("keda.sh/v1alpha1 ScaledJob shop/w", json!({"spec": {"jobTargetRef": template}})),
        object("a.io/v1 Pool shop/w", json!({"spec": {"groups": [{"podLabels": web()}]}})),
    ]);
    let selectors = [
        service(web()),
        object(
            "policy/v1 PodDisruptionBudget shop/x",
            json!({"spec": {"selector": {"matchLabels": web()}}}),
        ),
        object(
            "networking.k8s.io/v1 NetworkPolicy shop/x",
            json!({"spec": {"podSelector": {"matchLabels": web()}}}),
        ),
    ];
    let monitor = json!({"spec": {"selector": {"matchLabels": web()}}});
    let strangers = [
        workload("apps/v1 Deployment other/w", web()),
        workload("apps/v1 Deployment shop/web", json!({"app": "db"})),
        object("monitoring.coreos.com/v1 ServiceMonitor shop/web", monitor),
    ];
    for selector in selectors {
        let cluster = Scenario::new().object(selector).objects(strangers.clone());
        assert_eq!(verdict_in(cluster.clone()), "goes: no Pod or workload has the labels app=web");
        for workload in &workloads {
            let expected = format!("stays: it may select {} w", workload["kind"].as_str().unwrap());
            assert_eq!(verdict_in(cluster.clone().object(workload.clone())), expected);
        }
    }
}

#[test]
fn labels_that_controllers_set_later_are_allowed_for() {
    let labels = json!({"app": "db", "version": "2", "role": "replica"});
    let cases = [
        (json!({"app": "db", "vault-active": "true"}), true),
        (json!({"app": "db", "role": "primary"}), true),
        (json!({"statefulset.kubernetes.io/pod-name": "db-3"}), true),
        (json!({"vm.kubevirt.io/name": "stopped"}), true),
        (json!({"app": "db", "version": "1"}), false),
        (json!({"role": "primary"}), false),
        (json!({"statefulset.kubernetes.io/pod-name": "cache-0"}), false),
        (json!({"app": "stopped"}), false),
    ];
    for (selector, stays) in cases {
        let verdict = verdict([
            service(selector),
            workload("apps/v1 StatefulSet shop/db", labels.clone()),
            bare("kubevirt.io/v1 VirtualMachine shop/stopped"),
        ]);
        assert_eq!(verdict.starts_with("stays"), stays, "{verdict}");
    }
}

#[test]
fn expressions_are_followed_and_a_selector_of_everything_stays() {
    let only = |key: &str, operator: &str, values: Value| json!({"matchExpressions": [{"key": key, "operator": operator, "values": values}]});
    let cases = [
        (only("app", "In", json!(["db", "web"])), true),
        (only("app", "Exists", Value::Null), true),
        (only("app", "NotIn", json!(["web"])), true),
        (json!({}), true),
        (only("app", "In", json!(["db"])), false),
        (only("tier", "Exists", Value::Null), false),
    ];
    for (selector, stays) in cases {
        let budget =
            object("policy/v1 PodDisruptionBudget shop/x", json!({"spec": {"selector": selector}}));
        let verdict = verdict([budget, workload("apps/v1 Deployment shop/w", web())]);
        assert_eq!(verdict.starts_with("stays"), stays, "{verdict}");
    }
}

#[test]
fn a_service_that_needs_no_pods_here_stays() {
    let labels = json!({"kubernetes.io/service-name": "x"});
    let slice = |endpoints: Value| {
        let fields = json!({"metadata": {"labels": labels}, "endpoints": endpoints});
        object("discovery.k8s.io/v1 EndpointSlice shop/s", fields)
    };
    let mut global = service(web());
    global["metadata"]["annotations"] = json!({"service.cilium.io/global": "true"});
    assert_eq!(verdict([service(Value::Null)]), "stays: it has no selector");
    assert!(verdict([global]).starts_with("stays: its Pods may be in other clusters"));
    let by_hand = slice(json!([{"addresses": ["192.0.2.1"]}]));
    assert_eq!(verdict([service(web()), by_hand]), "stays: it has endpoints");
    assert!(verdict([service(web()), slice(Value::Null)]).starts_with("goes"));
}

#[test]
fn a_load_balancer_is_called_one() {
    let mut balancer = service(web());
    balancer["spec"]["type"] = "LoadBalancer".into();
    let plan = Scenario::new().object(balancer).evaluate::<Dangling>();
    assert!(plan.steps[0].reason.contains("it is a load balancer"));
    assert_eq!(plan.steps[0].json["tag"], "load-balancer");
}

#[test]
fn nothing_selects_nothing_while_a_type_of_workload_cannot_be_read() {
    let (main, pools) = (Cluster::main(), Type::new("a.io/v1", "pools"));
    let cluster = Scenario::new().object(service(web())).unavailable(&main, "metrics.k8s.io");
    let unreadable = cluster.clone().serves(&main, pools.clone(), "Pool", true);
    let cases = [
        (unreadable.unreadable(&main, pools), "pools.a.io"),
        (cluster.clone().unavailable(&main, "b.io"), "b.io"),
    ];
    for (blind, name) in cases {
        let plan = blind.evaluate::<Dangling>();
        assert!(plan.steps.is_empty() && plan.errors[0].contains(&format!("--ignore-type {name}")));
        assert_eq!(blind.argument("ignore-type", [name]).evaluate::<Dangling>().steps.len(), 1);
    }
    let plan = cluster.unreadable(&main, Type::new("batch/v1", "cronjobs")).evaluate::<Dangling>();
    assert!(plan.steps.is_empty() && plan.errors.len() == 1, "{plan:?}");
}

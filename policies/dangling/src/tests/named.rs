//! The kinds that name their targets.

use super::*;

#[test]
fn an_autoscaler_goes_only_if_its_workload_is_known_to_be_gone() {
    let main = Cluster::main();
    let rollouts = Type::new("argoproj.io/v1alpha1", "rollouts");
    let cluster = Scenario::new()
        .objects([bare("apps/v1 Deployment shop/web"), bare("apps/v1 Deployment other/far")])
        .serves(&main, rollouts.clone(), "Rollout", true)
        .unreadable(&main, rollouts)
        .unavailable(&main, "down.io");
    let cases = [
        ("apps/v1", "Deployment", "web", "stays: its Deployment web is not gone"),
        ("apps/v1beta2", "Deployment", "web", "stays: its Deployment web is not gone"),
        ("apps/v1", "Deployment", "far", "goes: its Deployment far is gone"),
        ("extensions/v1beta1", "Deployment", "web", "stays: its target cannot be looked up"),
        ("argoproj.io/v1alpha1", "Rollout", "web", "stays: its target cannot be looked up"),
        ("down.io/v1", "Fleet", "web", "stays: its target cannot be looked up"),
    ];
    for (api_version, kind, name, expected) in cases {
        let target = json!({"apiVersion": api_version, "kind": kind, "name": name});
        let spec = json!({"spec": {"scaleTargetRef": target}});
        let autoscaler = object("autoscaling/v2 HorizontalPodAutoscaler shop/x", spec);
        let verdict = verdict_in(cluster.clone().object(autoscaler));
        assert!(verdict.starts_with(expected), "{target}: {verdict}");
    }
}

#[test]
fn a_binding_goes_when_all_its_subjects_are_accounts_that_are_gone() {
    let account = |namespace: &str, name: &str| json!({"kind": "ServiceAccount", "namespace": namespace, "name": name});
    let template = json!({"spec": {"serviceAccountName": "awaited"}});
    let gone = account("shop", "gone");
    let cases = [
        (json!([gone]), "goes: its ServiceAccount shop/gone is gone"),
        (json!([gone, account("lost", "default")]), "goes: its ServiceAccounts lost/default, shop"),
        (json!([gone, account("ci", "runner")]), "stays: its ServiceAccount ci/runner is not gone"),
        (json!([account("ci", "awaited")]), "stays: its ServiceAccount ci/awaited is not gone"),
        (json!([account("", "web")]), "stays: its ServiceAccount shop/web is not gone"),
        (json!([account("shop", "default")]), "stays: its ServiceAccount shop/default is not gone"),
        (json!([account("$(NS)", "web")]), "stays: its accounts cannot be looked up"),
        (json!([gone, {"kind": "User", "name": "ann"}]), "stays: it binds the User ann"),
        (json!([{"kind": "Group", "name": "devs"}]), "stays: it binds the Group devs"),
        (json!([]), "stays: it names no ServiceAccount"),
    ];
    for (subjects, expected) in cases {
        let binding = json!({"subjects": subjects});
        let cluster = Scenario::new().objects([
            object("rbac.authorization.k8s.io/v1 RoleBinding shop/x", binding),
            bare("v1 ServiceAccount shop/web"),
            bare("v1 ServiceAccount ci/runner"),
            object("apps/v1 Deployment ci/d", json!({"spec": {"template": template}})),
        ]);
        for scenario in [cluster.clone(), cluster.namespace("shop")] {
            assert!(verdict_in(scenario).starts_with(expected), "{expected}");
        }
    }
}

#[test]
fn an_ingress_goes_when_it_has_nothing_to_answer_with() {
    let to = |name: &str| json!({"service": {"name": name}});
    let redirect = json!({"nginx.ingress.kubernetes.io/permanent-redirect": "https://a.example"});
    let https = json!({"nginx.ingress.kubernetes.io/ssl-redirect": "true"});
    let cases = [
        (to("gone"), Value::Null, https, "goes: its Service shop/gone is gone"),
        (to("far"), to("gone"), json!({}), "goes: its Services shop/far, shop/gone are gone"),
        (to("gone"), to("web"), json!({}), "stays: its Service shop/web is not gone"),
        (json!({"resource": {}}), to("gone"), json!({}), "stays: it has a backend that is no"),
        (to("gone"), Value::Null, redirect, "stays: it may answer with no Service"),
    ];
    for (backend, default, annotations, expected) in cases {
        let rules = json!([{"host": "a"}, {"http": {"paths": [{"backend": backend}]}}]);
        let spec = json!({"rules": rules, "defaultBackend": default});
        let fields = json!({"metadata": {"annotations": annotations}, "spec": spec});
        let ingress = object("networking.k8s.io/v1 Ingress shop/x", fields);
        let verdict = verdict([ingress, bare("v1 Service shop/web"), bare("v1 Service other/far")]);
        assert!(verdict.starts_with(expected), "{verdict}");
    }
}

#[test]
fn webhooks_and_apis_go_with_their_services() {
    let to = |name: &str| json!({"service": {"namespace": "shop", "name": name}});
    for (backend, goes) in [(to("gone"), true), (to("web"), false), (json!({"url": "a"}), false)] {
        let hooks = json!({"webhooks": [{"clientConfig": to("gone")}, {"clientConfig": backend}]});
        let senders = [
            object("admissionregistration.k8s.io/v1 MutatingWebhookConfiguration x", hooks.clone()),
            object("admissionregistration.k8s.io/v1 ValidatingWebhookConfiguration x", hooks),
            object("apiregistration.k8s.io/v1 APIService x", json!({"spec": backend})),
        ];
        for sender in senders {
            let verdict = verdict([sender, bare("v1 Service shop/web")]);
            assert_eq!(verdict.starts_with("goes"), goes, "{verdict}");
        }
    }
}

#[test]
fn an_attachment_goes_when_both_its_ends_are_gone() {
    let cases = [
        ("gone", Some("gone"), true),
        ("node", Some("gone"), false),
        ("gone", Some("volume"), false),
        ("gone", None, false),
    ];
    for (node, volume, goes) in cases {
        let spec = json!({"spec": {"nodeName": node, "source": {"persistentVolumeName": volume}}});
        let attachment = object("storage.k8s.io/v1 VolumeAttachment x", spec);
        let verdict =
            verdict([attachment, bare("v1 Node node"), bare("v1 PersistentVolume volume")]);
        assert_eq!(verdict.starts_with("goes"), goes, "{verdict}");
    }
}

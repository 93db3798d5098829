//! Every way of being in use, in one namespace and one run. Beside each object in use stands one
//! of the same kind that nothing uses.

use e2e::objects::*;
use e2e::*;

use crate::everyday::fixtures::*;

type Make = fn(&str, &str) -> Value;

#[test]
fn nothing_in_use_is_deleted_and_all_litter_is() {
    let cluster = cluster();
    let mut cases = Cases { cluster, ns: cluster.namespace("uses"), used: vec![], litter: vec![] };
    through_containers(&mut cases);
    through_volumes(&mut cases);
    through_idle_workloads(&mut cases);
    through_other_types(&mut cases);
    from_other_namespaces(&mut cases);
    through_ownership(&mut cases);
    by_convention(&mut cases);
    by_a_manager(&mut cases);
    only_mentioned(&mut cases);
    let Cases { ns, used, litter, .. } = cases;
    cluster.create_all(used.iter().map(|(object, _)| object).chain(&litter).cloned());

    let command = format!("unused configmaps,secrets,pvcs -n {ns} {AT_ONCE} --show-kept");
    let out = cluster.cli().run(command).succeeds();
    let hold = out.steps("done").into_iter().find(|step| step["heldUntil"].is_string()).unwrap();
    let out = out.has_steps("done", litter.iter().map(name).chain(hold["name"].as_str()));

    assert!(litter.iter().all(|object| !cluster.exists(object)));
    for (object, why) in &used {
        assert!(cluster.is_alive(object));
        let reason = out.kept_reason(name(object));
        assert!(reason.contains(why), "{}: {reason}", name(object));
    }
    assert!(!out.stderr.contains("destroy"), "{out}");
}

struct Cases {
    cluster: &'static Cluster,
    ns: String,
    /// Each with a part of the reason why it stays.
    used: Vec<(Value, String)>,
    litter: Vec<Value>,
}

impl Cases {
    /// Adds an object that `user` keeps, and returns its name.
    fn used_by(&mut self, user: &str, make: Make) -> String {
        let name = unique("used");
        self.keep(make(&self.ns, &name), user);
        name
    }

    fn keep(&mut self, object: Value, why: &str) {
        let make: Make = match object["kind"].as_str() {
            Some("ConfigMap") => config_map,
            Some("Secret") => secret,
            _ => claim,
        };
        self.litter.push(make(&self.ns, &format!("{}-litter", name(&object))));
        self.used.push((object, why.to_owned()));
    }

    fn create(&self, of: &str, name: &str, fields: Value) -> Value {
        self.cluster.create(&object(of, &self.ns, name, fields))
    }
}

fn through_containers(cases: &mut Cases) {
    let mut container = |name: &str, field: &str| {
        let mut used = |make: Make| json!({"name": cases.used_by(field, make), "key": "key"});
        json!([{
            "name": name, "image": "example.invalid/app",
            "env": [
                {"name": "A", "valueFrom": {"configMapKeyRef": used(config_map)}},
                {"name": "B", "valueFrom": {"secretKeyRef": used(secret)}},
            ],
            "envFrom": [{"configMapRef": used(config_map)}, {"secretRef": used(secret)}],
        }])
    };
    let ephemeral = container("debug", "spec.ephemeralContainers");
    let spec = json!({
        "containers": container("main", "spec.containers"),
        "initContainers": container("init", "spec.initContainers"),
        "imagePullSecrets": [{"name": cases.used_by("spec.imagePullSecrets", secret)}],
    });
    let path = cases.create("v1 Pod", "containers", json!({"spec": spec})).path(cases.cluster);
    let patch = json!({"spec": {"ephemeralContainers": ephemeral}});
    cases.cluster.patch(&format!("{path}/ephemeralcontainers"), patch);
}

fn through_volumes(cases: &mut Cases) {
    let mut used = |make: Make| cases.used_by("/volumes in spec.volumes", make);
    let ephemeral = |field: &str, source: String| {
        let source = json!({field: {"kind": "PersistentVolumeClaim", "name": source}});
        json!({"ephemeral": {
            "volumeClaimTemplate": {"spec": merged(claim("", "")["spec"].take(), source)},
        }})
    };
    let iqn = "iqn.2001-04.com.example:storage";
    let volumes = [
        json!({"configMap": {"name": used(config_map)}}),
        json!({"secret": {"secretName": used(secret)}}),
        json!({"persistentVolumeClaim": {"claimName": used(claim)}}),
        json!({"projected": {"sources": [{"configMap": {"name": used(config_map)}}]}}),
        json!({"projected": {"sources": [{"secret": {"name": used(secret)}}]}}),
        json!({"azureFile": {"secretName": used(secret), "shareName": "a"}}),
        json!({"cephfs": {"secretRef": {"name": used(secret)}, "monitors": ["a"]}}),
        json!({"cinder": {"secretRef": {"name": used(secret)}, "volumeID": "a"}}),
        json!({"csi": {"nodePublishSecretRef": {"name": used(secret)}, "driver": "a"}}),
        json!({"flexVolume": {"secretRef": {"name": used(secret)}, "driver": "a"}}),
        json!({"iscsi": {
            "secretRef": {"name": used(secret)}, "targetPortal": "a", "iqn": iqn, "lun": 0,
        }}),
        json!({"rbd": {"secretRef": {"name": used(secret)}, "monitors": ["a"], "image": "a"}}),
        json!({"scaleIO": {
            "secretRef": {"name": used(secret)}, "gateway": "a", "system": "a", "volumeName": "a",
        }}),
        json!({"storageos": {"secretRef": {"name": used(secret)}, "volumeName": "a"}}),
        ephemeral("dataSource", used(claim)),
        ephemeral("dataSourceRef", used(claim)),
    ];
    let volumes = volumes.map(|volume| merged(volume, json!({"name": unique("volume")})));
    let made = format!("volumes-{}", volumes.last().unwrap()["name"].as_str().unwrap());
    cases.keep(claim(&cases.ns, &made), "made from a template of Pod");
    cases.cluster.create(&merged(pod(&cases.ns, "volumes"), json!({"spec": {"volumes": volumes}})));
}

fn through_idle_workloads(cases: &mut Cases) {
    let mut mounting = |user| {
        json!({"volumes": [
            {"name": "a", "configMap": {"name": cases.used_by(user, config_map)}},
            {"name": "b", "persistentVolumeClaim": {"claimName": cases.used_by(user, claim)}},
        ]})
    };
    let (between_runs, scaled_down) = (mounting("CronJob"), mounting("Deployment"));
    let idle = |pod| {
        json!({
            "replicas": 0, "selector": {"matchLabels": {"app": "a"}},
            "template": template(pod),
        })
    };
    cases.cluster.create(&cron_job(&cases.ns, "between-runs", between_runs));
    cases.create("apps/v1 Deployment", "scaled-down", json!({"spec": idle(scaled_down)}));

    let templates = json!([{"metadata": {"name": "disk"}, "spec": claim("", "")["spec"]}]);
    let spec = merged(idle(json!({})), json!({"volumeClaimTemplates": templates}));
    cases.create("apps/v1 StatefulSet", "my-db", json!({"spec": spec}));
    cases.keep(claim(&cases.ns, "disk-my-db-4"), "made from a template of StatefulSet");
}

fn through_other_types(cases: &mut Cases) {
    let tls = json!([{"secretName": cases.used_by("Ingress", secret)}]);
    let without_http = json!({"spec": {"tls": tls, "rules": [{"host": "shop.example.com"}]}});
    cases.create("networking.k8s.io/v1 Ingress", "shop", without_http);

    let pull = json!({"imagePullSecrets": [{"name": cases.used_by("ServiceAccount", secret)}]});
    cases.create("v1 ServiceAccount", "puller", pull);

    let spec = json!({
        "superuser": cases.used_by("Database", secret),
        "users": {cases.used_by("Database", secret): {}},
        "flags": format!("--settings={}.yaml,other", cases.used_by("Database", config_map)),
        "embedded": format!("secrets:\n{}", cases.used_by("Database", secret)),
        "escaped": format!("<{}>", cases.used_by("Database", secret)),
    });
    cases.cluster.create(&database(&cases.ns, "orders", spec));

    let parameters = json!({"secret-name": cases.used_by("StorageClass", secret)});
    let class = json!({"provisioner": "example.com/disks", "parameters": parameters});
    cases.create("storage.k8s.io/v1 StorageClass", &unique("class"), class);
}

fn from_other_namespaces(cases: &mut Cases) {
    let (ns, other) = (cases.ns.clone(), cases.cluster.namespace("other"));
    let path = format!("{ns}/{}", cases.used_by(&other, secret));
    let pair = json!({"name": cases.used_by(&other, secret), "namespace": ns});
    let bare = cases.used_by(&other, secret);
    // The source of a mirrored Secret, of which only the copy is mounted.
    let source = cases.used_by(&other, secret);
    let copy =
        annotated(secret(&other, "copy"), "mirror.example.com/from", &format!("{ns}/{source}"));

    cases.litter.push(secret(&ns, "namesake"));
    let pull = json!({"imagePullSecrets": [{"name": "copy"}, {"name": "namesake"}]});
    cases.cluster.create_all([
        merged(config_map(&other, "path"), json!({"data": {"key": path}})),
        annotated(config_map(&other, "pair"), "reference", &pair.to_string()),
        database(&other, "bare", json!({"login": bare})),
        copy,
        merged(pod(&other, "neighbour"), json!({"spec": pull})),
    ]);
}

fn through_ownership(cases: &mut Cases) {
    let owner = cases.create("v1 ServiceAccount", "owner", json!({}));
    cases.keep(owned_by(secret(&cases.ns, "dependent"), &owner), "owned by ServiceAccount owner");

    // It needs its UID now, so it is not among the cases. The exact list of deletes covers it.
    let parent = cases.cluster.create(&config_map(&cases.ns, "parent"));
    cases.cluster.create(&owned_by(pod(&cases.ns, "child"), &parent));
}

fn by_convention(cases: &mut Cases) {
    let ns = cases.ns.clone();
    let names =
        "kube-root-ca.crt openshift-service-ca.crt istio-ca-root-cert istio-ca-secret cacerts
        velero-repo-credentials argocd-secret argocd-cm workflow-controller-configmap";
    for name in names.split_whitespace() {
        cases.keep(config_map(&ns, name), "fixed name");
    }

    let types = "helm.sh/release.v1 kubernetes.io/service-account-token
        bootstrap.kubernetes.io/token cluster.x-k8s.io/secret";
    for of in types.split_whitespace() {
        let typed = merged(secret(&ns, &unique("typed")), json!({"type": of}));
        cases.keep(annotated(typed, "kubernetes.io/service-account.name", "a"), of);
    }

    let labels = "owner=helm grafana_dashboard grafana_datasource grafana_alert loki_rule
        argocd.argoproj.io/secret-type app.kubernetes.io/part-of=argocd
        sealedsecrets.bitnami.com/sealed-secrets-key tfstate istio/multiCluster
        jenkins.io/credentials-type strimzi.io/cluster cnpg.io/cluster velero.io/plugin-config
        trust.cert-manager.io/bundle openpolicyagent.org/policy
        cli-utils.sigs.k8s.io/inventory-id applyset.kubernetes.io/id";
    for label in labels.split_whitespace() {
        let (key, value) = label.split_once('=').unwrap_or((label, "1"));
        cases.keep(labelled(secret(&ns, &unique("labelled")), key, value), label);
    }

    let annotations = "control-plane.alpha.kubernetes.io/leader cert-manager.io/certificate-name
        reflector.v1.k8s.emberstack.com/reflection-allowed replicator.v1.mittwald.de/replicate-to";
    for key in annotations.split_whitespace() {
        let (domain, _) = key.split_once('/').unwrap();
        cases.keep(annotated(config_map(&ns, &unique("annotated")), key, "1"), domain);
    }
}

fn by_a_manager(cases: &mut Cases) {
    let ns = cases.ns.clone();
    let map = || config_map(&ns, &unique("managed"));
    cases.keep(labelled(map(), "app.kubernetes.io/managed-by", "Helm"), "Helm manages it");
    cases.keep(annotated(map(), "argocd.argoproj.io/tracking-id", "a"), "Argo CD manages it");
    cases.keep(labelled(map(), "kustomize.toolkit.fluxcd.io/name", "a"), "Flux manages it");
}

fn only_mentioned(cases: &mut Cases) {
    let ns = cases.ns.clone();
    let involved = json!({"involvedObject": {"namespace": ns, "name": "only-in-an-event"}});
    cases.create("v1 Event", "event", involved);

    let service = object("v1 ServiceAccount", &ns, "only-an-own-name", json!({}));
    let applied = "kubectl.kubernetes.io/last-applied-configuration";
    let service = annotated(service, applied, r#"{"name":"only-last-applied"}"#);
    let path = format!("{}?fieldManager=only-a-field-manager", cases.cluster.collection(&service));
    cases.cluster.call("POST", &path, &service);

    let binding =
        json!({"spec": {"claimRef": {"namespace": ns, "name": "only-bound"}}, "status": null});
    cases.cluster.create(&merged(local_pv(&unique("pv"), "none", "a"), binding));

    let names =
        "only-in-an-event only-an-own-name only-last-applied only-a-field-manager only-in-a-schema";
    cases.litter.extend(names.split(' ').map(|name| config_map(&ns, name)));
    cases.litter.push(claim(&ns, "only-bound"));
}

//! Where a name counts as a use.

use super::*;

fn is_kept_by(header: &str, fields: Value) -> bool {
    verdict(plain("Secret", "db-login"), [object(header, fields)]).is_some()
}

#[test]
fn the_cases_that_users_of_other_tools_reported_are_kept() {
    let template = |volume| json!({"template": {"spec": {"volumes": [volume]}}});
    let claim = json!({"persistentVolumeClaim": {"claimName": "x"}});
    let map = json!({"configMap": {"name": "x"}});
    let env_from = |key: &str| json!({"initContainers": [{"envFrom": [{key: {"name": "x"}}]}]});
    let projected =
        |key: &str| json!({"volumes": [{"projected": {"sources": [{key: {"name": "x"}}]}}]});
    let idle = |volume| json!({"replicas": 0, "template": template(volume)["template"]});
    let cases = [
        ("Secret", "v1 Pod", env_from("secretRef")),
        ("ConfigMap", "v1 Pod", env_from("configMapRef")),
        ("Secret", "v1 Pod", projected("secret")),
        ("ConfigMap", "v1 Pod", projected("configMap")),
        ("Secret", "v1 Pod", json!({"imagePullSecrets": [{"name": "x"}]})),
        ("ConfigMap", "batch/v1 CronJob", json!({"jobTemplate": {"spec": template(&map)}})),
        (CLAIM, "batch/v1 CronJob", json!({"jobTemplate": {"spec": template(&claim)}})),
        ("ConfigMap", "apps/v1 Deployment", idle(&map)),
        (CLAIM, "apps/v1 Deployment", idle(&claim)),
        (
            "Secret",
            "networking.k8s.io/v1 Ingress",
            json!({"tls": [{"secretName": "x"}], "rules": [{}]}),
        ),
        (
            "Secret",
            "db.example.com/v1 Database",
            json!({"size": 1.5, "on": true, "n": -1, "login": "x"}),
        ),
    ];
    for (kind, user, spec) in cases {
        let user = object(&format!("{user} shop/user"), json!({"spec": spec}));
        let why = verdict(plain(kind, "x"), [user.clone()]);
        assert!(why.is_some_and(|why| why.contains(" shop/user in spec.")), "{user}");
    }
}

#[test]
fn the_reason_names_the_object_and_the_field() {
    let pod = json!({"spec": {"volumes": [{"secret": {"secretName": "x"}}]}});
    let why = verdict(plain("Secret", "x"), [object("v1 Pod shop/web", pod)]);
    assert_eq!(why.unwrap(), "named by Pod shop/web in spec.volumes.secret.secretName");
}

#[test]
fn a_name_counts_wherever_it_stands_apart_in_a_string() {
    let cases = [
        ("db-login", "--secret=db-login", true),
        ("db-login", "a,db-login,b", true),
        ("db-login", "auth:\n\tdb-login\r\n", true),
        ("db-login", "secret:\ndb-login", true),
        ("db-login", r#"{"secret":"db-login"}"#, true),
        ("db-login", r#"{"list":"a\ndb-login"}"#, true),
        ("db-login", r"secret\u003ddb-login", true),
        ("db-login", r"secret\x3ddb-login", true),
        ("db-login", r"C:\db-login", true),
        ("db-login", "?secret=shop%2fdb-login", true),
        ("db-login", "${SECRET:-db-login}", true),
        ("db-login", "db-login-$(SUFFIX)", true),
        ("db-login", "SECRET_db-login_KEY", true),
        ("db-login", "«db-login»\u{1}", true),
        ("db-login", "See db-login.", true),
        ("db-login", "/etc/db-login.yaml", true),
        ("db-login", "secrets.db-login.password", true),
        ("tls.shop.io", "tls.shop.io", true),
        ("tls.shop.io", "tls.tls.shop.io.pem", true),
        ("tls.shop.io", "tls.shop", false),
        ("tls.shop.io", "tls.shop.iox", false),
        ("tls.shop.io", "tls..shop.io", false),
        ("db-login", "db-login-2", false),
        ("db-login", "old-db-login", false),
        ("db-login", "db-logins", false),
        ("db-login", "db login", false),
        ("db-login", r"%é \u \", false),
    ];
    for (name, text, counts) in cases {
        let pod = object("v1 Pod shop/web", json!({"spec": {"args": [text]}}));
        assert_eq!(verdict(plain("Secret", name), [pod]).is_some(), counts, "{name} in {text}");
    }
}

#[test]
fn a_key_counts_unless_it_is_a_camel_case_field() {
    for key in ["db-login", "checksum/db-login", "\"db-login\"", "A_db-login"] {
        assert!(is_kept_by("v1 Pod shop/web", json!({"spec": {key: {}}})), "{key}");
    }
    let pod = object("v1 Pod shop/web", json!({"spec": {"configMap": {}}}));
    assert_eq!(verdict(plain("ConfigMap", "config"), [pod]), None);
}

#[test]
fn from_elsewhere_a_built_in_type_must_mention_the_namespace_too() {
    let cases = [
        ("v1 Pod other/a", json!("db-login"), false),
        ("v1 Pod other/a", json!("other/db-login"), false),
        ("apps/v1 Deployment other/a", json!({"name": "db-login", "namespace": "third"}), false),
        ("v1 Pod other/a", json!("shop/db-login"), true),
        ("v1 Pod other/a", json!({"name": "db-login", "namespace": "shop"}), true),
        ("v1 Pod other/a", json!(["--secret=db-login", "--secret-namespace=shop"]), true),
        ("v1 ConfigMap other/a", json!("name: db-login\nnamespace: shop\n"), true),
        ("example.com/v1 Widget other/a", json!("db-login"), true),
        ("gateway.networking.k8s.io/v1 Gateway other/a", json!("db-login"), true),
        ("storage.k8s.io/v1 StorageClass a", json!("db-login"), true),
    ];
    for (header, value, counts) in cases {
        assert_eq!(is_kept_by(header, json!({"any": value})), counts, "{header}: {value}");
    }
}

#[test]
fn the_default_account_is_not_the_default_namespace() {
    let pod = json!({"spec": {"serviceAccountName": "default", "secret": "x"}});
    let secret = object("v1 Secret default/x", json!({}));
    assert_eq!(verdict(secret, [object("v1 Pod other/a", pod)]), None);
}

#[test]
fn some_appearances_are_not_uses() {
    let applied = json!({"kubectl.kubernetes.io/last-applied-configuration": "db-login"});
    let cases = [
        ("v1 Event shop/e", json!({"involvedObject": {"name": "db-login"}})),
        ("events.k8s.io/v1 Event shop/e", json!({"regarding": {"name": "db-login"}})),
        ("v1 Pod shop/a", json!({"metadata": {"managedFields": [{"manager": "db-login"}]}})),
        ("v1 Pod shop/a", json!({"metadata": {"annotations": applied}})),
        ("v1 Service shop/db-login", json!({})),
        ("example.com/v1 Widget db-login/a", json!({})),
        (
            "v1 Namespace db-login",
            json!({"metadata": {"labels": {"kubernetes.io/metadata.name": "db-login"}}}),
        ),
        (
            "apiextensions.k8s.io/v1 CustomResourceDefinition a",
            json!({"spec": {"versions": [{"schema": "db-login"}]}}),
        ),
        (
            "v1 PersistentVolume a",
            json!({"spec": {"claimRef": {"name": "db-login", "namespace": "shop"}}}),
        ),
    ];
    for (header, fields) in cases {
        assert!(!is_kept_by(header, fields), "{header}");
    }
}

#[test]
fn fields_that_only_resemble_those_are_uses() {
    let injected = json!({"cert-manager.io/inject-ca-from-secret": "shop/db-login"});
    let cases = [
        ("example.com/v1 Widget shop/a", json!({"spec": {"claimRef": {"name": "db-login"}}})),
        ("example.com/v1 Widget shop/a", json!({"spec": {"metadata": {"name": "db-login"}}})),
        (
            "v1 PersistentVolume a",
            json!({"spec": {"csi": {"nodeStageSecretRef": {"name": "db-login"}}}}),
        ),
        (
            "apiextensions.k8s.io/v1 CustomResourceDefinition a",
            json!({"metadata": {"annotations": injected}}),
        ),
        (
            "v1 Pod shop/a",
            json!({"metadata": {"ownerReferences": [{"kind": "Secret", "name": "db-login"}]}}),
        ),
    ];
    for (header, fields) in cases {
        assert!(is_kept_by(header, fields), "{header}");
    }
}

#[test]
fn candidates_keep_each_other_but_not_themselves() {
    let naming = |header, name| object(header, json!({"metadata": {"labels": {"for": name}}}));
    let plan = all_kinds([
        naming("v1 ConfigMap shop/head", "tail"),
        naming("v1 ConfigMap shop/tail", "tail"),
        naming("v1 ConfigMap shop/vain", "shop.vain"),
        naming("v1 ConfigMap shop/twin", "twin"),
        plain("Secret", "twin"),
        naming("v1 Secret shop/egg", "hen"),
        naming("v1 Secret shop/hen", "egg"),
    ])
    .evaluate::<Unused>();
    let expected = ["head", "vain", "twin"].map(|name| format!("delete ConfigMap/shop/{name}"));
    assert_eq!(plan.summary(), expected);
}

#[test]
fn a_secret_is_evidence_when_it_is_no_candidate() {
    let owner = json!({"ownerReferences": [{"kind": "ConfigMap", "name": "x"}]});
    let objects = [plain("ConfigMap", "x"), object("v1 Secret shop/s", json!({"metadata": owner}))];
    let plan = Scenario::new().objects(objects).evaluate::<Unused>();
    let why = plan.why_kept("ConfigMap/shop/x");
    assert_eq!(why, Some("named by Secret shop/s in metadata.ownerReferences.name"));
}

#[test]
fn claims_made_from_templates_are_kept() {
    let set = json!({"spec": {
        "replicas": 0, "volumeClaimTemplates": [{"metadata": {"name": "data"}}, {}],
    }});
    let pod = json!({"spec": {"volumes": [{"name": "tmp", "ephemeral": {}}, {"name": "cache"}]}});
    let users = [
        object("apps/v1 StatefulSet shop/my-db", set.clone()),
        object("apps.kruise.io/v1beta1 StatefulSet shop/kruise", set.clone()),
        object("apps/v1 StatefulSet other/far", set),
        object("v1 Pod shop/web-0", pod),
        object("example.com/v1 Widget shop/odd", json!({"spec": ["ephemeral"]})),
    ];
    let cases = [
        ("data-my-db-0", Some("StatefulSet shop/my-db")),
        ("data-my-db-17", Some("StatefulSet shop/my-db")),
        ("data-kruise-1", Some("StatefulSet shop/kruise")),
        ("web-0-tmp", Some("Pod shop/web-0")),
        ("data-my-db-old", None),
        ("logs-my-db-0", None),
        ("data-far-0", None),
        ("web-0-cache", None),
    ];
    for (name, user) in cases {
        let expected = user.map(|user| format!("made from a template of {user}"));
        assert_eq!(verdict(plain(CLAIM, name), users.clone()), expected, "{name}");
    }
}

#[test]
fn a_name_that_a_convention_derives_is_in_use() {
    let users = [
        object("networking.istio.io/v1 Gateway edge/door", json!({"credentialName": "shop-tls"})),
        object("monitoring.coreos.com/v1 Alertmanager shop/main", json!({})),
        object("db.example.com/v1 Database other/far", json!({})),
        object("apps/v1 Deployment shop/web", json!({})),
    ];
    let cases = [
        ("shop-tls-cacert", Some("it is read beside shop-tls, which is named by Gateway")),
        ("alertmanager-main", Some("its name is derived from that of Alertmanager shop/main")),
        ("main-credentials", Some("its name is derived")),
        ("main", Some("its name is derived")),
        ("old-tls-cacert", None),
        ("shop-tls-old", None),
        ("main-credentials-old", None),
        ("far-credentials", None),
        ("web-credentials", None),
    ];
    for (name, expected) in cases {
        assert_verdict(verdict(plain("Secret", name), users.clone()), expected, name);
    }
}

#[test]
fn a_label_that_a_container_is_told_is_in_use() {
    let variable = |value: &str| json!({"env": [{"name": "LABEL", "value": value}]});
    let argument = |text: &str| json!({"args": [text]});
    let cases = [
        ("board", "shop", variable("board"), true),
        ("board", "monitoring", variable("board"), true),
        ("a.io/board", "monitoring", argument("--label=a.io/board"), true),
        ("board", "shop", argument("--selector=x=y,board==on"), true),
        ("board", "shop", json!({"command": ["kubectl get cm -lboard=on | load"]}), true),
        ("app", "shop", argument("--selector=app=on"), true),
        ("app", "shop", variable("app"), true),
        ("board", "shop", argument("--selector=board=off"), false),
        ("board", "shop", variable("board-2"), false),
        ("board", "shop", json!({"name": "board"}), false),
        ("app", "other", variable("app"), false),
        ("app", "shop", argument("start the app now"), false),
    ];
    for (key, namespace, container, counts) in cases {
        let map = object("v1 ConfigMap shop/m", json!({"metadata": {"labels": {key: "on"}}}));
        let pod =
            object(&format!("v1 Pod {namespace}/p"), json!({"spec": {"containers": [&container]}}));
        assert_eq!(verdict(map, [pod]).is_some(), counts, "{key} in {container}");
    }
}

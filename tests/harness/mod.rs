//! The support library itself: a fault that silently did nothing would let other tests pass.

use std::io::{BufRead, BufReader, Read};
use std::time::Duration;

use e2e::objects::{config_map, crd, local_pv, name};
use e2e::{Api, Cli, Cluster, Fault, Proxy, Signal, Value, When, eventually, json, rule, unique};

/// Returns once the watch has delivered the one ConfigMap that the namespace holds. It starts at
/// any version: for the latest, the server waits until its cache of ConfigMaps has seen the last
/// write to any type, which may take another write to a ConfigMap.
fn watch(api: &Api, namespace: &str) -> impl Iterator<Item = Value> + use<> {
    let path = format!("/api/v1/namespaces/{namespace}/configmaps?watch=true&resourceVersion=0");
    let (_, body) = api.open("GET", &path, &[], &[]).unwrap();
    let lines = BufReader::new(body).lines();
    let mut events = lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    let first = events.next().unwrap();
    assert_eq!(first["type"], "ADDED", "{first}");
    events
}

#[test]
fn objects_are_created_with_their_status_and_users_have_only_their_rights() {
    let cluster = Cluster::shared();
    let volume = cluster.create(&local_pv(&unique("pv"), "local", "gone"));
    assert_eq!(volume["status"]["phase"], "Available");
    cluster.install_crds([crd("example.com/v1", "Widget", "widgets", "Cluster")]);

    let user = cluster.user([rule("list", "example.com", "widgets")]).api();
    assert!(user.list("/apis/example.com/v1/widgets").is_empty());
    assert_eq!(user.request("GET", "/api/v1/nodes", &Value::Null).status, 403);
}

#[test]
fn the_proxy_forwards_a_delete_with_its_preconditions() {
    let cluster = Cluster::shared();
    let proxy = Proxy::start(cluster);
    let map = cluster.create(&config_map("default", &unique("map")));
    let path = format!("/api/v1/namespaces/default/configmaps/{}", name(&map));
    let options = json!({"preconditions": {"uid": "another"}});
    assert_eq!(proxy.admin().api().request("DELETE", &path, &options).status, 409);
    assert_eq!(proxy.wait_for(When::delete("configmaps").named(name(&map))).json(), options);

    proxy.on(When::write(), Fault::lose_response());
    assert!(proxy.admin().api().try_request("DELETE", &path, &json!({})).is_err());
    assert!(!cluster.exists(&map));
}

#[test]
fn rules_count_cut_and_route() {
    let cluster = Cluster::shared();
    let proxy = Proxy::start(cluster);
    let api = proxy.admin().api();
    proxy.route("/clusters/one", cluster);
    proxy.on(When::list("nodes").after(1).once(), Fault::status(503));
    let list = || api.request("GET", "/clusters/one/api/v1/nodes", &Value::Null).status;
    assert_eq!([list(), list(), list()], [200, 503, 200]);

    proxy.on(When::any(), Fault::cut_body());
    let (head, mut body) = api.open("GET", "/api/v1/nodes", &[], &[]).unwrap();
    assert_eq!(head.status, 200);
    assert!(body.read_to_end(&mut Vec::new()).is_err());
}

#[test]
fn an_open_watch_streams_then_falls_silent_then_expires() {
    let cluster = Cluster::shared();
    let (proxy, namespace) = (Proxy::start(cluster), cluster.namespace("watch"));
    cluster.create(&config_map(&namespace, "first"));
    let mut events = watch(&proxy.admin().api(), &namespace);
    let mut lagging = watch(&proxy.admin().api(), &namespace);
    eventually("only these two are open", || proxy.open_watches("configmaps") == 2);
    let lag = proxy.on(When::watch("configmaps"), Fault::lag_watch(Duration::from_millis(50)));
    cluster.create(&config_map(&namespace, "seen"));
    assert_eq!(name(&events.next().unwrap()["object"]), "seen");
    assert_eq!(name(&lagging.next().unwrap()["object"]), "seen");
    assert_eq!(lag.hits(), 2);
    drop(lagging);
    eventually("the proxy sees a client leave", || proxy.open_watches("configmaps") == 1);

    proxy.on(When::watch("configmaps"), Fault::silence_watch());
    cluster.create(&config_map(&namespace, "unseen"));
    proxy.expire_watches("configmaps");
    assert_eq!(events.map(|event| event["object"]["code"].clone()).collect::<Vec<_>>(), [410]);
}

#[test]
fn a_prompt_is_answered_on_a_terminal_and_a_signal_arrives() {
    let script = r#"-c 'test -t 0 && printf "Sure? [y/N] " >&2; read a; echo "got $a"; read b'"#;
    let mut shell = Cli::without_kubeconfig().program("sh", script).terminal();
    shell.answer("y");
    shell.wait_for_stdout("got y");
    assert_eq!(shell.stop(Signal::KILL).signal, Some(9));
}

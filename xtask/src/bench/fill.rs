//! Filling a cluster in seconds.
//!
//! One object of each shape goes through the API server, with placeholders in it. Its stored bytes
//! are then copied straight into etcd, with other text of the same length in their place.

use std::ops::Range;

use anyhow::{Context, Result};
use base64::prelude::*;
use e2e::objects::{self, merged};
use e2e::{Cluster, Value, eventually, json};

pub const CLASS: &str = "local";
pub const VOLUMES: &str = "/api/v1/persistentvolumes";

const NODES: usize = 100;
/// The most that etcd takes in one transaction.
const BATCH: usize = 128;
const BATCH_BYTES: usize = 1 << 20;

/// Placeholders for an object's own number, another object's, and its node's or namespace's.
const OWN: &str = "xxxxxx";
const OTHER: &str = "yyyyyy";
const PLACE: &str = "zzzzzz";

pub fn nodes(cluster: &Cluster) {
    cluster.create_all((0..NODES).map(|number| objects::node(&format!("live-{number:06}"))));
}

/// Volumes on the [`nodes`], named `live-NUMBER`.
pub fn live_volumes(cluster: &Cluster, numbers: Range<usize>) -> Result<()> {
    volumes(cluster, "live", numbers)
}

/// Volumes on nodes that do not exist, named `dead-NUMBER`.
pub fn stale_volumes(cluster: &Cluster, numbers: Range<usize>) -> Result<()> {
    volumes(cluster, "dead", numbers)
}

pub fn stale_name(number: usize) -> String {
    format!("dead-{number:06}")
}

/// Asks etcd, so that the API server has no list to serve.
pub fn has_stale_volumes(cluster: &Cluster) -> bool {
    let [key, end] = ["dead-", "dead."].map(|name| format!("/registry/persistentvolumes/{name}"));
    let range = json!({"key": encode(key), "range_end": encode(end), "limit": 1});
    !cluster.etcd().call("POST", "/v3/kv/range", &range)["kvs"].is_null()
}

/// Running Pods and their ConfigMaps. Returns how many of those no Pod uses: a tenth.
pub fn workloads(
    cluster: &Cluster,
    pods: usize,
    config_maps: usize,
    namespaces: usize,
) -> Result<usize> {
    let namespace = format!("team-{PLACE}");
    cluster.create(&objects::namespace(&namespace));
    cluster.create_all((0..namespaces).map(|n| objects::namespace(&format!("team-{n:06}"))));
    let settings = "log.level=info\nlisten.port=8080\ncache.size=4096\n".repeat(8);
    let map = objects::config_map(&namespace, &format!("config-{OWN}"));
    let map = merged(map, json!({"data": {"app.properties": settings}}));
    replicate(cluster, &map, 0..config_maps, |own| [own, 0, own % namespaces])?;

    let used = config_maps - config_maps / 10;
    replicate(cluster, &pod(&namespace), 0..pods, |own| {
        [own, own % used, own % used % namespaces]
    })?;
    Ok(config_maps - used)
}

/// ConfigMaps in `default` with this much data and this time to live.
pub fn bulky_config_maps(cluster: &Cluster, count: usize, bytes: usize, ttl: &str) -> Result<()> {
    let line = "log.level=info listen.port=8080 cache.size=4096\n";
    let details = json!({
        "metadata": {"labels": {"kubectl-cleanup/ttl": ttl}},
        "data": {"app.properties": line.repeat(bytes / line.len())},
    });
    let map = merged(objects::config_map("default", &format!("bulky-{OWN}")), details);
    replicate(cluster, &map, 0..count, |own| [own, 0, 0])
}

pub fn custom_types(cluster: &Cluster, count: usize) {
    let definition = |number| {
        let (kind, plural) = (format!("Kind{number}"), format!("kind{number}s"));
        objects::crd("wide.example.com/v1", &kind, &plural, "Namespaced")
    };
    cluster.create_all((1..count).map(definition));
    cluster.install_crds([definition(0)]);
}

fn pod(namespace: &str) -> Value {
    let container = json!({
        "name": "main", "image": "example.invalid/app:1.2.3", "args": ["--config=/etc/app"],
        "env": [{"name": "MODE", "value": "production"}, {"name": "REGION", "value": "north"}],
        "ports": [{"name": "http", "containerPort": 8080}],
        "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}},
        "volumeMounts": [{"name": "config", "mountPath": "/etc/app"}],
    });
    let conditions = ["Initialized", "Ready", "ContainersReady", "PodScheduled"]
        .map(|condition| json!({"type": condition, "status": "True"}));
    let details = json!({
        "metadata": {"labels": {"app": format!("app-{OTHER}"), "tier": "backend"}},
        "spec": {
            "containers": [container],
            "volumes": [{"name": "config", "configMap": {"name": format!("config-{OTHER}")}}],
        },
        "status": {"phase": "Running", "conditions": conditions},
    });
    merged(objects::pod(namespace, &format!("app-{OTHER}-{OWN}")), details)
}

fn volumes(cluster: &Cluster, stem: &str, numbers: Range<usize>) -> Result<()> {
    let volume = objects::local_pv(&format!("{stem}-{OWN}"), CLASS, &format!("{stem}-{PLACE}"));
    replicate(cluster, &volume, numbers, |own| [own, 0, own % NODES])
}

fn replicate(
    cluster: &Cluster,
    template: &Value,
    numbers: Range<usize>,
    values: impl Fn(usize) -> [usize; 3],
) -> Result<()> {
    copy_stored(cluster, &cluster.create(template), numbers, values)
}

fn copy_stored(
    cluster: &Cluster,
    stored: &Value,
    numbers: Range<usize>,
    values: impl Fn(usize) -> [usize; 3],
) -> Result<()> {
    let etcd = cluster.etcd();
    let collection = cluster.collection(stored);
    let resource = collection.rsplit('/').next().context("a collection ends in its resource")?;
    let namespace = stored["metadata"]["namespace"].as_str().map(|name| format!("{name}/"));
    let name = objects::name(stored);
    let key = format!("/registry/{resource}/{}{name}", namespace.unwrap_or_default());

    // Read at its revision, since a policy under --watch may have deleted it already.
    let range = json!({"key": encode(&key), "revision": stored["metadata"]["resourceVersion"]});
    let found = etcd.call("POST", "/v3/kv/range", &range);
    let bytes = BASE64_STANDARD.decode(found["kvs"][0]["value"].as_str().context("not stored")?)?;
    cluster.request("DELETE", &format!("{collection}/{name}"), &Value::Null);

    let uid = objects::uid(stored);
    let copy = |original: &[u8], number: usize| {
        let [own, other, place] = values(number).map(|value| format!("{value:06}"));
        let mut copy = original.to_vec();
        for (from, to) in [(OWN, &own), (OTHER, &other), (PLACE, &place), (uid, &own)] {
            for start in memchr::memmem::find_iter(original, from) {
                copy[start..][..to.len()].copy_from_slice(to.as_bytes());
            }
        }
        copy
    };
    let numbers: Vec<_> = numbers.collect();
    let mut revision = String::new();
    for batch in numbers.chunks((BATCH_BYTES / bytes.len()).clamp(1, BATCH)) {
        let put = |&number: &usize| {
            let [key, value] = [key.as_bytes(), &bytes].map(|part| encode(copy(part, number)));
            json!({"requestPut": {"key": key, "value": value}})
        };
        let transaction = json!({"success": Value::from_iter(batch.iter().map(put))});
        let done = etcd.call("POST", "/v3/kv/txn", &transaction);
        revision = done["header"]["revision"].as_str().context("no revision")?.to_owned();
    }
    let cached = format!("{collection}?resourceVersion={revision}&fieldSelector=metadata.name%3D-");
    eventually("the API server's cache has caught up", || {
        cluster.request("GET", &cached, &Value::Null).is_success()
    });
    Ok(())
}

fn encode(bytes: impl AsRef<[u8]>) -> String {
    BASE64_STANDARD.encode(bytes)
}

//! The tests write what Vela's controller would.

mod legacy;
mod modern;

use e2e::objects::*;
use e2e::*;

use crate::systems::support::*;

/// The application `shop` in a namespace of its own.
struct App {
    namespace: String,
}

impl App {
    fn new(clusters: &[&Cluster]) -> Self {
        let name = unique("prod");
        clusters.iter().for_each(|cluster| _ = cluster.create(&namespace(&name)));
        Self { namespace: name }
    }

    /// Running, at its third revision.
    fn object(&self) -> Value {
        json!({
            "apiVersion": VELA, "kind": "Application",
            "metadata": {"namespace": self.namespace, "name": "shop"},
            "spec": {"components": []},
            "status": {"status": "running", "latestRevision": {"name": "shop-v3", "revision": 3}},
        })
    }

    fn tracker(&self, revision: &str) -> Value {
        let labels = json!({"app.oam.dev/name": "shop", "app.oam.dev/namespace": self.namespace});
        let metadata =
            json!({"name": format!("shop-{revision}-{}", self.namespace), "labels": labels});
        json!({"apiVersion": VELA, "kind": "ResourceTracker", "metadata": metadata})
    }

    fn reference(&self, name: &str) -> Value {
        json!({"apiVersion": "v1", "kind": "ConfigMap", "namespace": self.namespace, "name": name})
    }

    fn command(&self, flags: &str) -> String {
        format!("vela-trackers shop -n {} -o json {flags}", self.namespace)
    }
}

fn annotated(object: Value, key: &str, value: &str) -> Value {
    merged(object, json!({"metadata": {"annotations": {key: value}}}))
}

fn gateway(member: &str) -> String {
    format!("/apis/cluster.core.oam.dev/v1alpha1/clustergateways/{member}/proxy")
}

#[test]
fn a_hub_without_vela_says_so() {
    let proxy = Proxy::start(hub());
    proxy.on(
        When::under("/apis/core.oam.dev"),
        Fault::respond(Response::new(404, "text/plain", "404 page not found")),
    );
    proxy
        .cli()
        .run("vela-trackers shop --yes")
        .exits(1)
        .stderr_has("KubeVela")
        .stderr_has("installed");
}

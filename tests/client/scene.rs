//! Expired ConfigMaps in a namespace of their own, behind a proxy.

use e2e::objects::{config_map, merged, name, namespace};
use e2e::{Cli, Cluster, Invocation, Kubeconfig, Proxy, Value, binary, json};

pub struct Scene {
    pub cluster: &'static Cluster,
    pub proxy: Proxy,
    pub namespace: String,
    pub targets: Vec<Value>,
}

impl Scene {
    pub fn new(count: usize) -> Self {
        let cluster = Cluster::shared();
        let namespace = cluster.namespace("client");
        let maps = (0..count).map(|number| config_map(&namespace, &format!("map-{number:03}")));
        let targets = cluster.create_all(maps.map(expired));
        Self { cluster, proxy: Proxy::start(cluster), namespace, targets }
    }

    pub fn command(&self, flags: &str) -> String {
        format!("expired configmaps -n {} -o json {flags}", self.namespace)
    }

    /// The binary, with this as the kubeconfig's user.
    pub fn cli_as(&self, user: Value) -> Cli {
        let mut config = Kubeconfig::new().context("test", &self.proxy.admin());
        config.0["users"][0]["user"] = user;
        config.cli()
    }

    pub fn names(&self) -> Vec<&str> {
        self.targets.iter().map(name).collect()
    }

    pub fn left(&self) -> usize {
        self.cluster.list(&format!("/api/v1/namespaces/{}/configmaps", self.namespace)).len()
    }

    pub fn keep_the_namespace(&self) {
        let mark = json!({"metadata": {"labels": {"kubectl-cleanup/keep": "true"}}});
        self.cluster.patch(&namespace(&self.namespace), mark);
    }
}

pub fn expired(object: Value) -> Value {
    merged(object, json!({"metadata": {"labels": {"kubectl-cleanup/ttl": "0s"}}}))
}

/// A run that may open as many files as on macOS.
pub fn with_few_files(cli: &Cli, arguments: &str) -> Invocation {
    cli.program("sh", format!(r#"-c 'ulimit -n 256; exec "$0" {arguments}'"#)).arg(binary())
}

//! Expired ConfigMaps in a namespace of their own.

use e2e::objects::*;
use e2e::*;

pub const DELETE_AFTER: &str = "kubectl-cleanup/delete-after";
pub const TTL: &str = "kubectl-cleanup/ttl";

pub struct Scene {
    pub cluster: &'static Cluster,
    pub cli: Cli,
    pub ns: String,
}

impl Scene {
    pub fn new() -> Self {
        let cluster = Cluster::shared();
        Self { cluster, cli: cluster.cli(), ns: cluster.namespace("warning") }
    }

    pub fn fresh(&self, name: &str) -> Value {
        self.cluster.create(&config_map(&self.ns, name))
    }

    pub fn expired(&self, name: &str) -> Value {
        let labels = json!({"metadata": {"labels": {TTL: "0s"}}});
        self.cluster.create(&merged(config_map(&self.ns, name), labels))
    }

    pub fn command(&self, flags: &str) -> String {
        format!("expired configmaps -n {} {flags}", self.ns)
    }

    pub fn run(&self, flags: &str) -> Output {
        self.cli.run(self.command(flags))
    }

    pub fn label(&self, object: &Value, labels: Value) {
        self.cluster.patch(object, json!({"metadata": {"labels": labels}}));
    }

    pub fn annotate(&self, object: &Value, annotations: Value) {
        self.cluster.patch(object, json!({"metadata": {"annotations": annotations}}));
    }

    pub fn annotations(&self, object: &Value) -> Value {
        self.cluster.get(object)["metadata"]["annotations"].clone()
    }

    pub fn date_on(&self, object: &Value) -> Option<String> {
        self.annotations(object)[DELETE_AFTER].as_str().map(String::from)
    }

    pub fn wait_out_the_notice_of(&self, object: &Value) {
        let date = self.date_on(object).expect("it has notice");
        eventually("the date has passed", || time(0) >= date);
    }

    /// The text of them all.
    pub fn journals(&self) -> String {
        let files = self.cli.program("find", ". -path '*/state/*' -type f -exec cat {} +");
        Some(files.run().succeeds().stdout).filter(|text| !text.is_empty()).expect("a journal")
    }

    pub fn events(&self) -> Vec<Value> {
        self.cluster.list(&format!("/api/v1/namespaces/{}/events", self.ns))
    }
}

/// This many seconds from now, in RFC 3339.
pub fn time(seconds: i64) -> String {
    format!("{:.0}", jiff::Timestamp::now() + jiff::SignedDuration::from_secs(seconds))
}

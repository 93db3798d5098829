use e2e::objects::*;
use e2e::*;

pub const PLAN: &str = "--dry-run -o json --show-kept";
pub const AT_ONCE: &str = "--yes -o json --show-kept";

pub fn labelled(object: Value, labels: Value) -> Value {
    merged(object, json!({"metadata": {"labels": labels}}))
}

/// A new namespace with a ConfigMap for each name, which has that data.
pub fn config_maps(maps: &[(&str, Value)]) -> String {
    let (cluster, ns) = (Cluster::shared(), Cluster::shared().namespace("rules"));
    for (name, data) in maps {
        let mut map = config_map(&ns, name);
        map["data"] = data.clone();
        cluster.create(&map);
    }
    ns
}

/// The administrator's binary, with this as `rule.yaml`.
pub fn with_rule(rule: &str) -> Cli {
    let cli = Cluster::shared().cli();
    cli.write("rule.yaml", rule);
    cli
}

pub fn exists(ns: &str, name: &str) -> bool {
    Cluster::shared().exists(&config_map(ns, name))
}

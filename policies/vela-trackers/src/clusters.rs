//! The clusters that an application reaches, and the way to each.

use std::collections::BTreeSet;

use kubectl_cleanup_sdk::from_go_json;
use kubectl_cleanup_sdk::prelude::*;

use crate::wire::{Application, EnvBinding};

pub const HUB: &str = "local";
pub const GATEWAY: &str = "/apis/cluster.core.oam.dev/v1alpha1/clustergateways/*/proxy";

/// The clusters that an application's status names.
pub fn of(app: &Application) -> Vec<String> {
    let mut names = Vec::new();
    let mut undecodable = false;
    for policy in app.status.policy.iter().filter(|policy| policy.r#type == "env-binding") {
        match from_go_json::<Option<EnvBinding>>(policy.status.clone()) {
            Ok(binding) => {
                let connections = binding.and_then(|it| it.cluster_connections).unwrap_or_default();
                names.extend(connections.into_iter().map(|connection| connection.cluster_name));
            }
            Err(_) => undecodable = true,
        }
    }
    if undecodable {
        names.extend(app.status.applied_resources.iter().map(|applied| applied.cluster.clone()));
    }
    names
}

/// These clusters and the hub, each once.
pub fn with_hub(names: &[String]) -> BTreeSet<&str> {
    names.iter().map(|name| canonical(name)).chain([HUB]).collect()
}

/// Vela also writes the hub's name as nothing.
pub fn canonical(name: &str) -> &str {
    if name.is_empty() { HUB } else { name }
}

pub fn reach(run: &Run, name: &str) -> Cluster {
    if name == HUB {
        Cluster::main()
    } else if run.roles().iter().any(|role| role == name) {
        Cluster::role(name)
    } else {
        Cluster::main().under(GATEWAY.replace('*', name))
    }
}

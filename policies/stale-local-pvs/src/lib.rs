//! Deletes the local PersistentVolumes of nodes that no longer exist.

mod claims;
mod nodes;
#[cfg(test)]
mod tests;
mod wire;

use std::collections::{BTreeMap, BTreeSet};

use kubectl_cleanup_sdk::prelude::*;

use claims::Claims;
use nodes::{Nodes, hosts_of};
use wire::{CLAIMS, NODES, PODS, VOLUMES, Volume};

const HELP: &str = "\
A local volume is stale when every node that its node affinity names is gone. It is deleted if it \
is Available, or Released with the reclaim policy Delete. A node that is only not ready keeps its \
volumes.

Examples:
  # See what would go, and why the rest stays
  kubectl cleanup stale-local-pvs --storage-class local --dry-run --show-kept

  # Let a StatefulSet move off a node that is gone
  kubectl cleanup stale-local-pvs --storage-class local --node worker-3 --claims";

parameters! {
    pub struct StaleLocalPvs {
        /// The storage classes whose local volumes are considered
        storage_class: Vec<String> [required(), value_name("NAME")],
        /// Only the volumes of these nodes
        node: Vec<String> [value_name("NAME")],
        /// Also delete the claims bound to stale volumes, once the node has stayed away for 60s
        claims: bool,
        /// Go on even if the cluster has no Node at all
        allow_no_nodes: bool,
    }
}

impl Policy for StaleLocalPvs {
    fn manifest() -> Manifest {
        Manifest::new("stale-local-pvs", "1.0.0", "Delete the local volumes of nodes that are gone")
            .help(HELP)
            .grant(Grant::on([VOLUMES]).read().delete())
            .grant(Grant::on([NODES]).read())
            .grant(Grant::on([CLAIMS]).read().delete().when("claims", true))
            .grant(Grant::on([PODS]).read().when("claims", true))
    }

    fn evaluate(&self, run: &Run) -> Result<Answer> {
        let volumes = self.candidates(run)?;
        let claims = self.claims.then(|| Claims::read(run)).transpose()?;
        let nodes = run.list(NODES)?;
        ensure!(
            !nodes.is_empty() || self.allow_no_nodes,
            "the cluster has no Node at all: check the context, or pass --allow-no-nodes"
        );
        let nodes = Nodes::new(&nodes);
        let chosen = nodes.hosts_called(&self.node);

        let mut stale = Vec::new();
        let mut on_unready = BTreeMap::<&str, usize>::new();
        let mut on_newer = BTreeMap::<&str, Vec<&str>>::new();
        for volume in &volumes {
            let Some(hosts) = hosts_of(volume) else {
                run.keep(volume, "its node affinity does not tie it to named nodes");
                continue;
            };
            if !chosen.is_empty() && chosen.is_disjoint(&hosts) {
                run.keep(volume, "it is on none of the nodes given with --node");
            } else if let Some(node) = nodes.best_of(&hosts) {
                let is_older = volume.is_older_than(node);
                if is_older {
                    on_newer.entry(&node.name).or_default().push(&volume.name);
                }
                if node.is_ready() && is_older {
                    run.keep(
                        volume,
                        format!("its node {node} exists, but it is older than that Node"),
                    );
                } else if node.is_ready() {
                    run.keep(volume, format!("its node {node} exists"));
                } else {
                    run.keep(volume, format!("its node {node} is not ready, but exists"));
                    *on_unready.entry(&node.name).or_default() += 1;
                }
            } else {
                stale.push(Stale { volume, nodes_gone: nodes_gone(hosts) });
            }
        }

        for (node, count) in on_unready {
            let volumes = if count == 1 { "volume" } else { "volumes" };
            run.note(format!(
                "node {node} is not ready and holds {count} {volumes}; \
                 if it is gone for good, run `kubectl delete node {node}`"
            ));
        }
        for (node, volumes) in on_newer {
            let which = match volumes[..] {
                [only] => format!("the volume {only} is"),
                _ => format!("{} volumes, such as {}, are", volumes.len(), volumes[0]),
            };
            run.note(format!(
                "{which} older than the Node {node}; if a new machine has taken that name, \
                 the data is gone"
            ));
        }
        if let Some(claims) = claims {
            stale = claims.release(run, stale)?;
        }
        for stale in stale {
            match self.why_it_stays(stale.volume) {
                Some(why) => run.keep(stale.volume, format!("{}, but {why}", stale.nodes_gone)),
                None => _ = run.propose(stale.delete()),
            }
        }
        Ok(Answer::Done)
    }
}

impl StaleLocalPvs {
    /// The local volumes of the named classes.
    fn candidates(&self, run: &Run) -> Result<Vec<Object<Volume>>> {
        let classes = BTreeSet::from_iter(&self.storage_class);
        let mut candidates = Vec::new();
        for volume in run.open::<Volume>(VOLUMES) {
            let volume = volume?;
            let class = &volume.spec.storage_class_name;
            match (volume.spec.local.is_some(), classes.contains(class)) {
                (true, true) => candidates.push(volume),
                (true, false) => run.keep(&volume, format!("its storage class is {class:?}")),
                (false, true) => run.keep(&volume, "it is not a local volume"),
                (false, false) => {}
            }
        }
        Ok(candidates)
    }

    /// A stale volume goes only if Kubernetes holds no data on it for anybody.
    fn why_it_stays(&self, volume: &Volume) -> Option<String> {
        match (volume.status.phase.as_str(), volume.reclaim_policy()) {
            ("Available", _) | ("Released", "Delete") => None,
            ("Released", policy) => Some(format!("its reclaim policy is {policy}")),
            ("Bound", _) if self.claims => Some("it is Bound, and no claim matches it".into()),
            ("Bound", _) => Some("it is Bound; --claims deletes its claim".into()),
            ("", _) => Some("it has no phase yet".into()),
            (phase, _) => Some(format!("it is {phase}")),
        }
    }
}

/// A volume that has nodes, none of which exists.
struct Stale<'a> {
    volume: &'a Object<Volume>,
    nodes_gone: String,
}

impl Stale<'_> {
    fn delete(&self) -> Step {
        let phase = &self.volume.status.phase;
        Step::delete(self.volume, format!("{phase}, and {}", self.nodes_gone)).tag(phase)
    }
}

fn nodes_gone(hosts: BTreeSet<&str>) -> String {
    match Vec::from_iter(hosts).as_slice() {
        [host] => format!("its node {host} no longer exists"),
        hosts => format!("its nodes {} no longer exist", hosts.join(", ")),
    }
}

export!(StaleLocalPvs);

//! Gives back what a cluster holds outside itself, while the controllers for it still run.

mod custom;
mod gitops;
mod progress;
mod releasers;
mod storage;
#[cfg(test)]
mod tests;
mod traffic;
mod wire;

use kubectl_cleanup_sdk::Workload;
use kubectl_cleanup_sdk::prelude::*;

use progress::Progress;
use wire::*;

const HELP: &str = "\
Run it before you destroy a cluster, or its load balancers and disks stay, and are billed. It \
pauses Argo CD and Flux; deletes LoadBalancer Services, Ingresses and Gateways with an address, \
claims with the workloads that mount them, and snapshots; waits until they are really gone; and \
ends with what will outlive the cluster.

A custom resource with a finalizer may stand for something that is meant to survive, so it is \
deleted only if you name its type. Node pools go last.

Examples:
  kubectl cleanup teardown -n preview-42
  kubectl cleanup teardown -A buckets,nodepools --context staging --yes --timeout 20m";

parameters! {
    pub struct Teardown {
        /// Types of custom resource to delete too
        types: Vec<String> [positional(), value_name("TYPE")],
    }
}

impl Policy for Teardown {
    fn manifest() -> Manifest {
        let summary = "Give back load balancers and disks before a cluster is destroyed";
        let workloads = Workload::TYPES.map(|(of, _)| of);
        let others = [SERVICES, INGRESSES, GATEWAYS, CLAIMS, SNAPSHOTS];
        Manifest::new("teardown", "1.0.0", summary)
            .help(HELP)
            .namespace(NamespaceUse::OneOrAll)
            .drastic()
            .grant(Grant::on_all().read().cluster_wide())
            .grant(Grant::on(workloads.into_iter().chain(others)).delete())
            .grant(Grant::on_all().delete().narrowed_by("types"))
            .grant(Grant::on(gitops::TYPES).patch().cluster_wide())
    }

    fn evaluate(&self, run: &Run) -> Result<Answer> {
        let discovery = run.discover(&Cluster::main())?;
        let mut progress = Progress::new(run, &discovery);
        let pools = custom::give_back(&mut progress, &self.types)?;
        traffic::give_back(&mut progress)?;
        storage::give_back(&mut progress)?;
        gitops::pause(&mut progress)?;
        // The controllers that do the releasing run on these nodes.
        let has_succeeded = progress.has_succeeded();
        for pool in &pools {
            if has_succeeded || run.outcome(&Step::delete(pool, custom::NAMED)).is_some() {
                progress.propose(pool, Step::delete(pool, custom::NAMED));
            } else {
                run.note(format!("{pool} is deleted last, once all else is gone"));
            }
        }
        Ok(progress.answer())
    }
}

export!(Teardown);

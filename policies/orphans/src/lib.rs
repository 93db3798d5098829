//! Deletes what a release, an application, a StatefulSet or an operator has left behind.

mod candidates;
mod claims;
mod managers;
mod operators;
#[cfg(test)]
mod tests;
mod uses;

use std::collections::HashMap;

use kubectl_cleanup_sdk::prelude::*;

use candidates::Orphan;

const HELP: &str = "\
Deletes the objects of a Helm release, a Flux Kustomization or HelmRelease, or an Argo CD \
Application that is gone; the claims of a StatefulSet that is gone; and with -A the CRDs, \
webhooks and cluster roles of an operator that is gone.

Whatever something live still needs stays. So do running workloads, Namespaces, and custom \
resources with a finalizer, unless you name their types. --show-kept says what keeps each one.

Examples:
  kubectl cleanup orphans -A --dry-run --show-kept
  kubectl cleanup orphans -n shop deployments,services,configmaps";

parameters! {
    pub struct Orphans {
        /// Only these types, even if their objects are running
        types: Vec<String> [positional(), value_name("TYPE")],
        /// Also the claims of a StatefulSet that are beyond its replicas
        beyond_replicas: bool,
        /// Let this CRD go though it holds objects
        crd: Vec<String> [value_name("NAME")],
    }
}

impl Policy for Orphans {
    fn manifest() -> Manifest {
        let summary = "Delete what a release, a StatefulSet or an operator that is gone has left";
        let week = Duration::from_hours(7 * 24);
        Manifest::new("orphans", "1.0.0", summary)
            .help(HELP)
            .namespace(NamespaceUse::Targets)
            .older_than(week)
            .hold_disks(week)
            .scan(&[])
            .grant(Grant::on_all().read().cluster_wide())
            .grant(Grant::on_all().delete().narrowed_by("types"))
    }

    fn evaluate(&self, run: &Run) -> Result<Answer> {
        let discovery = run.discover(&Cluster::main())?;
        if discovery.partial {
            run.warn("files cannot show that a manager is gone, so nothing is judged");
            return Ok(Answer::Done);
        }
        let named = self.types.iter().map(|name| {
            let served =
                discovery.find(name).with_context(|| format!("no type is called `{name}`"))?;
            Ok(&served.api_type)
        });
        let named = named.collect::<Result<Vec<_>>>()?;
        let (managed, unmanaged) = candidates::read(run, &discovery);
        let mut orphans = managers::orphans(run, &discovery, managed);
        claims::spare_those_of_sets(run, &mut orphans)?;
        orphans.extend(claims::orphans(run, &unmanaged, self.beyond_replicas)?);
        if run.namespace().is_none() {
            orphans.extend(operators::orphans(run, &unmanaged)?);
        }
        orphans.iter_mut().for_each(|it| it.is_named = named.contains(&&it.of.api_type));
        let uses = uses::Uses::read(run, &discovery, &orphans)?;
        let mut wanted =
            Vec::from_iter(orphans.iter().filter(|it| it.is_named || named.is_empty()));
        wanted.sort_by_key(|it| !uses.is_stopped(it));
        let mut stops = HashMap::<_, Vec<_>>::new();
        for orphan @ Orphan { of, object, reason, .. } in wanted {
            let step = Step::delete(object, reason).unless_needed();
            match uses.of(orphan, &self.crd) {
                Some(why) => run.keep(object, format!("{reason}, but {why}")),
                None if uses.is_stopped(orphan) => {
                    stops.entry(reason).or_default().push(run.propose(step))
                }
                // The host may yet keep a running workload, and then what serves it must stay too.
                // Custom resources and webhooks are left to the host, which deletes them before it.
                None if of.namespaced
                    && !of.api_type.is_custom()
                    && uses.may_serve_its_install(orphan) =>
                {
                    run.propose(step.after(stops.get(reason).into_iter().flatten().copied()));
                }
                None => drop(run.propose(step)),
            }
        }
        Ok(Answer::Done)
    }
}

export!(Orphans);

//! Deletes old revisions of Helm releases, and ReplicaSets that run nothing.

mod helm;
mod replica_sets;
#[cfg(test)]
mod tests;

use kubectl_cleanup_sdk::prelude::*;

const HELP: &str = "\
Deletes history that nobody will roll back to:

  helm         superseded revisions of a release, beyond its newest --keep
  replicasets  ReplicaSets with no replicas and no owner
  deployments  a Deployment's empty ReplicaSets, beyond its newest --keep; only when named

Helm keeps revisions in Secrets, so --yes needs a key: see `kubectl cleanup key`.

Examples:
  kubectl cleanup revisions -A --dry-run
  kubectl cleanup revisions helm,deployments --keep 3";

parameters! {
    pub struct Revisions {
        /// What to clean up
        kinds: Vec<String> [
            positional(), value_name("KIND"), choices(["helm", "replicasets", "deployments"]),
            default(["helm", "replicasets"])
        ],
        /// How many of the newest revisions to keep
        keep: i64 [default(10), value_name("N")],
        /// Also delete what Helm, Argo CD or Flux manages, and may put back
        include_managed: bool,
    }
}

impl Policy for Revisions {
    fn manifest() -> Manifest {
        let replica_sets = || Grant::on([replica_sets::TYPE]).read().delete();
        Manifest::new("revisions", "1.0.0", "Delete old Helm revisions and empty ReplicaSets")
            .help(HELP)
            .namespace(NamespaceUse::Targets)
            .older_than(Duration::from_hours(24))
            .scan(&[])
            .scan_omits("the old ReplicaSets of Deployments")
            .grant(Grant::on(helm::STORES).read().delete().when("kinds", "helm"))
            .grant(replica_sets().when("kinds", "replicasets"))
            .grant(replica_sets().when("kinds", "deployments"))
    }

    fn evaluate(&self, run: &Run) -> Result<Answer> {
        let keep =
            usize::try_from(self.keep.min(i32::MAX.into())).context("--keep cannot be negative")?;
        match run.part() {
            None => self.split(run),
            Some(part) => match helm::STORES.into_iter().find(|store| store.resource == part) {
                Some(store) => helm::judge(run, self, store, keep)?,
                None => replica_sets::judge(run, self, keep)?,
            },
        }
        Ok(Answer::Done)
    }
}

export!(Revisions);

impl Revisions {
    fn wants(&self, kind: &str) -> bool {
        self.kinds.iter().any(|wanted| wanted == kind)
    }

    fn split(&self, run: &Run) {
        if self.wants("helm") {
            let [secrets, config_maps] = helm::STORES;
            run.split(&secrets.resource);
            // Few have Helm keep its releases there.
            run.split_optional(&config_maps.resource);
        }
        if self.wants("replicasets") || self.wants("deployments") {
            run.split(&replica_sets::TYPE.resource);
        }
    }

    fn propose_unless_managed<T>(&self, run: &Run, old: &Object<T>, of: &Metadata, step: Step) {
        match of.why_managed(self.include_managed) {
            Some(why) => run.keep(old, why),
            None => _ = run.propose(step),
        }
    }
}

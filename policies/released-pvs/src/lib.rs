//! Deletes PersistentVolumes whose claim has long been gone.

mod holds;
#[cfg(test)]
mod tests;
mod wire;

use std::collections::HashMap;

use kubectl_cleanup_sdk::prelude::*;

use wire::{CLAIMS, Claim, ClaimRef, NODES, Node, VOLUMES, Volume};

const HELP: &str = "\
Deletes PersistentVolumes that have been Released for --older-than. The disk of a retained \
volume stays at its provider, and the plan names it. With --reclaim the provisioner destroys \
the disk too, which nothing can undo.

The disk of a volume that --hold-disks has held is destroyed once its date has passed.

-n looks only at the volumes whose claim was in that namespace.

Examples:
  kubectl cleanup released-pvs --dry-run
  kubectl cleanup released-pvs --older-than 30d --reclaim";

parameters! {
    pub struct ReleasedPvs {
        /// Have the provisioner destroy each disk, with its data
        reclaim: bool,
        /// Also delete what Helm, Argo CD or Flux manages, and may put back
        include_managed: bool,
    }
}

impl Policy for ReleasedPvs {
    fn manifest() -> Manifest {
        Manifest::new("released-pvs", "1.0.0", "Delete PersistentVolumes whose claim is long gone")
            .help(HELP)
            .namespace(NamespaceUse::OneOrAll)
            .older_than(Duration::from_hours(7 * 24))
            .scan(&[])
            .grant(Grant::on([VOLUMES]).read().delete().patch())
            .grant(Grant::on([CLAIMS]).read().cluster_wide())
            .grant(Grant::on([NODES]).read().cluster_wide().when("reclaim", false))
    }

    fn evaluate(&self, run: &Run) -> Result<Answer> {
        let mut released = Vec::new();
        for volume in run.open::<Volume>(VOLUMES) {
            let volume = volume?;
            let in_scope = run.namespace().is_none_or(|it| it == volume.spec.claim_ref.namespace);
            if in_scope && volume.status.phase == "Released" {
                released.push(volume);
            }
        }
        if released.is_empty() {
            return Ok(Answer::Done);
        }

        let claims = run.list::<Claim>(CLAIMS)?;
        let claims = Claims::new(&claims);
        let needs_nodes = !self.reclaim && released.iter().any(|it| is_discovered(it));
        let nodes =
            if needs_nodes { run.list(Query::from(NODES).optional()) } else { Ok(Vec::new()) };
        let (held, released): (Vec<_>, Vec<_>) =
            released.iter().partition(|it| holds::end(it).is_some());
        holds::judge(run, &held, &claims);
        for volume in released {
            let stays = claims
                .wanting(volume)
                .or_else(|| volume.metadata.why_owned())
                .or_else(|| volume.metadata.why_managed(self.include_managed))
                .or_else(|| undated(volume).filter(|_| !run.older_than().is_zero()));
            match stays {
                Some(why) => run.keep(volume, why),
                None if self.reclaim => {
                    reclaim(run, volume, volume.status.last_phase_transition_time)
                }
                None => match why_its_disk_needs_it(volume, &nodes) {
                    Some(why) => run.keep(volume, why),
                    None => delete(run, volume),
                },
            }
        }
        Ok(Answer::Done)
    }
}

export!(ReleasedPvs);

/// A volume is the only record that its disk has yet to be destroyed or wiped.
fn why_its_disk_needs_it(volume: &Volume, nodes: &Result<Vec<Object<Node>>>) -> Option<String> {
    let disk = volume.spec.disk();
    if is_discovered(volume) {
        let unwiped = format!("its provisioner would find {disk} again, and offer it unwiped");
        return match nodes {
            Ok(nodes) => {
                let node = nodes.iter().find(|node| volume.may_be_on(node))?;
                Some(format!("its node {node} exists, so {unwiped}"))
            }
            Err(why) => Some(format!("if its node exists, {unwiped} ({why})")),
        };
    }
    let provisioner = volume.provisioner().unwrap_or("its provisioner");
    (!is_retained(volume))
        .then(|| format!("{provisioner} has yet to destroy {disk}, and would not without it"))
}

/// A provisioner of local volumes makes one for each disk that it finds without.
fn is_discovered(volume: &Volume) -> bool {
    volume.spec.local.is_some() && volume.provisioner().is_some()
}

fn delete(run: &Run, volume: &Object<Volume>) {
    let place = if is_discovered(volume) { "went with its node" } else { "stays at the provider" };
    let fate = format!("{} {place}", volume.spec.disk());
    let released = volume.status.last_phase_transition_time;
    run.propose(described(Step::delete(volume, reason(volume, &fate)), volume, released));
}

/// The provisioner removes the volume after its disk. Deleting it here could leave the disk behind.
fn reclaim(run: &Run, volume: &Object<Volume>, since: Option<Timestamp>) {
    let Some(provisioner) = volume.provisioner() else {
        return run.keep(volume, "no provisioner made it, so none would destroy its disk");
    };
    let fate = format!("{provisioner} will destroy {} and its data", volume.spec.disk());
    let patch = json!({"spec": {"persistentVolumeReclaimPolicy": "Delete"}});
    let patch = described(Step::patch(volume, patch, reason(volume, &fate)), volume, since);
    let gone = Step::await_gone(volume, format!("{provisioner} removes it after its disk"));
    if is_retained(volume) {
        run.warn("this destroys disks, and a backup does not hold their data");
        let patch = run.propose(patch);
        run.propose(gone.after([patch]));
    } else if run.outcome(&patch).is_some() {
        run.propose(gone);
    } else {
        run.keep(volume, format!("{provisioner} has already been asked to destroy its disk"));
    }
}

fn reason(volume: &Volume, fate: &str) -> String {
    let ClaimRef { namespace, name, .. } = &volume.spec.claim_ref;
    let size = volume.spec.capacity.storage.as_deref().unwrap_or("it");
    format!("{size} was released by the claim {namespace}/{name}; {fate}")
}

fn described(mut step: Step, volume: &Volume, since: Option<Timestamp>) -> Step {
    if let Some(size) = &volume.spec.capacity.storage {
        step = step.storage(size);
    }
    match since {
        Some(time) => step.since(time),
        None => step,
    }
}

fn is_retained(volume: &Volume) -> bool {
    volume.spec.persistent_volume_reclaim_policy != "Delete"
}

/// Its creation says nothing: a volume of last year may have been released a minute ago.
fn undated(volume: &Volume) -> Option<String> {
    let why = "its status does not say when it was released; --older-than 0s lifts this";
    volume.status.last_phase_transition_time.is_none().then(|| why.to_owned())
}

struct Claims<'a> {
    by_name: HashMap<(&'a str, &'a str), &'a Object<Claim>>,
    by_volume: HashMap<&'a str, &'a Object<Claim>>,
}

impl<'a> Claims<'a> {
    fn new(claims: &'a [Object<Claim>]) -> Self {
        let place =
            |it: &'a Object<Claim>| (it.namespace.as_deref().unwrap_or_default(), &*it.name);
        Self {
            by_name: claims.iter().map(|claim| (place(claim), claim)).collect(),
            by_volume: claims.iter().map(|claim| (&*claim.spec.volume_name, claim)).collect(),
        }
    }

    /// A later claim of the same name counts until it has another volume: someone may be about to
    /// give it this one.
    fn wanting(&self, volume: &Object<Volume>) -> Option<String> {
        if let Some(claim) = self.by_volume.get(&*volume.name) {
            return Some(format!("the claim {claim} asks for it"));
        }
        let ClaimRef { namespace, name, uid } = &volume.spec.claim_ref;
        let claim = self.by_name.get(&(namespace, name))?;
        let has_moved_on =
            !uid.is_empty() && claim.uid != *uid && !claim.spec.volume_name.is_empty();
        (!has_moved_on).then(|| format!("its claim {claim} exists"))
    }
}

//! Deletes the copies that kcp's syncer made of objects that no longer exist downstream.

mod locator;
mod target;
#[cfg(test)]
mod tests;
mod wire;
mod workspaces;

use std::collections::{BTreeSet, HashSet};

use kubectl_cleanup_sdk::prelude::*;
use kubectl_cleanup_sdk::{Discovery, ServedType};

use locator::Namespaces;
use target::SyncTarget;
use wire::{API_BINDINGS, InWorkspace, NAMESPACES, SYNC_TARGETS};
use workspaces::{WILDCARD, logical_cluster};

const HELP: &str = "\
kcp's syncer copies some objects up from a physical cluster and labels them Upsync. This deletes \
the copies whose original is gone, after clearing their finalizers. The context is kcp; \
--bind downstream=CONTEXT names the physical cluster, which is only read.

Example:
  kubectl cleanup upsync-orphans --context kcp --bind downstream=west --sync-target us-west1";

/// The types that the syncer copies up.
const UPSYNCED: [&str; 3] = ["pods", "endpoints", "persistentvolumes"];
const DOWNSTREAM: &str = "downstream";
/// A part is named `pods` or, for one logical cluster of many, `pods in root:org:ws`.
const IN: &str = " in ";

parameters! {
    pub struct UpsyncOrphans {
        /// The name of the SyncTarget that stands for the downstream cluster
        sync_target: String [value_name("NAME")],
        /// The SyncTarget's logical cluster, as in its annotation kcp.io/cluster; by default read from it
        sync_target_cluster: Option<String> [value_name("NAME")],
        /// The UID of the SyncTarget; by default read from it
        sync_target_uid: Option<String> [value_name("UID")],
        /// The types to clean up
        resource: Vec<String> [default(UPSYNCED), value_name("TYPE")],
        /// Clean up every logical cluster; the context's server must serve /clusters/*
        all_workspaces: bool,
        /// Go on even if no downstream namespace belongs to the sync target
        allow_empty_downstream: bool,
    }
}

impl Policy for UpsyncOrphans {
    fn manifest() -> Manifest {
        let chosen_types = || Grant::on_all().narrowed_by("resource").read();
        let copies = || chosen_types().delete().clear_finalizers();
        let sync_targets_without = |flag| Grant::on([SYNC_TARGETS]).read().when(flag, false);
        Manifest::new("upsync-orphans", "1.0.0", "Delete kcp's copies of objects that are gone")
            .help(HELP)
            .role(DOWNSTREAM, "The physical cluster that the objects were copied from")
            .grant(copies().when("all-workspaces", false))
            .grant(copies().under(WILDCARD).when("all-workspaces", true))
            .grant(Grant::on([API_BINDINGS]).read().under(WILDCARD).when("all-workspaces", true))
            .grant(sync_targets_without("sync-target-cluster"))
            .grant(sync_targets_without("sync-target-cluster").under(WILDCARD))
            .grant(sync_targets_without("sync-target-uid"))
            .grant(sync_targets_without("sync-target-uid").under(WILDCARD))
            .grant(chosen_types().role(DOWNSTREAM))
            .grant(Grant::on([NAMESPACES]).read().role(DOWNSTREAM))
    }

    fn evaluate(&self, run: &Run) -> Result<Answer> {
        let target = SyncTarget::resolve(run, self)?;
        let Some(part) = run.part() else {
            self.resource.iter().for_each(|name| run.split(name));
            return Ok(Answer::Done);
        };

        match part.split_once(IN) {
            Some((name, workspace)) => self.clean_up(run, &target, name, Some(workspace))?,
            None if self.all_workspaces => {
                for workspace in workspaces::to_visit(run, &target, part)? {
                    run.split(&format!("{part}{IN}{workspace}"));
                }
            }
            None => self.clean_up(run, &target, part, None)?,
        }
        Ok(Answer::Done)
    }
}

impl UpsyncOrphans {
    /// Cleans up the type that a user calls `name`, in one logical cluster or in the context's.
    fn clean_up(
        &self,
        run: &Run,
        target: &SyncTarget,
        name: &str,
        workspace: Option<&str>,
    ) -> Result<()> {
        let kcp = workspace.map_or_else(Cluster::main, logical_cluster);
        let types = run.discover(&kcp)?;
        let Some(served) = types.find(name) else {
            ensure!(self.may_lack(&types), "kcp does not serve this type: check --resource");
            run.note(format!("kcp does not serve {name} here, so there are no copies of them"));
            return Ok(());
        };
        let original_type = original_type(run, served)?;
        let copies = served.api_type.clone().on(&kcp).labelled(&target.label(), "Upsync");
        let mut copies = run.list::<InWorkspace>(copies)?;
        copies.retain(|copy| workspace.is_none_or(|name| name == target.workspace_of(copy)));
        self.delete_orphans(run, target, &copies, original_type)
    }

    /// A workspace seldom binds all the default types. One with none is likely the wrong context.
    fn may_lack(&self, types: &Discovery) -> bool {
        self.resource == UPSYNCED
            && !types.partial
            && UPSYNCED.iter().any(|name| types.find(name).is_some())
    }

    fn delete_orphans(
        &self,
        run: &Run,
        target: &SyncTarget,
        copies: &[Object<InWorkspace>],
        original_type: Type,
    ) -> Result<()> {
        let downstream = downstream();
        let originals = run.open::<Nothing>(original_type.on(&downstream));
        let namespaces = Namespaces::of(target, run.list(NAMESPACES.on(&downstream))?);
        let originals = originals.map(|it| it.map(|it| (it.namespace, it.name)));
        let originals = originals.collect::<Result<_>>()?;
        ensure!(
            copies.is_empty() || !namespaces.is_empty() || self.allow_empty_downstream,
            "no downstream namespace belongs to the sync target {target}: check its UID and \
             --bind downstream, or pass --allow-empty-downstream"
        );

        let mut doubts = BTreeSet::new();
        for copy in copies {
            match find_original(copy, target.workspace_of(copy), &namespaces, &originals) {
                Original::Gone(why) => {
                    _ = run.propose(Step::delete(copy, why).clearing_finalizers())
                }
                Original::Exists(why) => run.keep(copy, why),
                Original::Unknown(why) => {
                    run.keep(copy, &why);
                    doubts.insert(why);
                }
            }
        }
        doubts.iter().for_each(|doubt| run.problem(doubt));
        Ok(())
    }
}

fn downstream() -> Cluster {
    Cluster::role(DOWNSTREAM)
}

/// The type downstream that matches one of kcp's.
fn original_type(run: &Run, copy: &ServedType) -> Result<Type> {
    let types = run.discover(&downstream())?;
    let original = types
        .lookup_kind(&copy.api_type.api_version, &copy.kind)?
        .filter(|original| original.namespaced == copy.namespaced)
        .context("downstream does not serve this type, so its copies cannot be judged")?;
    Ok(original.api_type.clone())
}

/// What is known of a copy's original, and how.
enum Original {
    Exists(String),
    Gone(String),
    Unknown(String),
}

fn find_original(
    copy: &Object<InWorkspace>,
    workspace: &str,
    namespaces: &Namespaces,
    originals: &HashSet<(Option<String>, String)>,
) -> Original {
    let look_in = |namespace: Option<&String>| {
        let place =
            namespace.map_or("downstream".into(), |it| format!("downstream namespace {it}"));
        if originals.contains(&(namespace.cloned(), copy.name.clone())) {
            Original::Exists(format!("its original exists in {place}"))
        } else {
            Original::Gone(format!("its original is gone from {place}"))
        }
    };
    let Some(namespace) = &copy.namespace else { return look_in(None) };
    match (namespaces.standing_for(workspace, namespace), namespaces.unreadable()) {
        ([only], _) => look_in(Some(only)),
        ([], None) => {
            Original::Gone(format!("no downstream namespace stands for {namespace} of {workspace}"))
        }
        ([], Some(unreadable)) => Original::Unknown(format!(
            "the locator of downstream namespace {unreadable} does not parse, \
             and may stand for {namespace} of {workspace}"
        )),
        (several, _) => Original::Unknown(format!(
            "downstream namespaces {} each claim to stand for {namespace} of {workspace}",
            several.join(" and ")
        )),
    }
}

export!(UpsyncOrphans);
